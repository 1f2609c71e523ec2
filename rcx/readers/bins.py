"""With `resample`, a bin is learnt only when it is full. Until then its rows stay in the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rcx.readers.keys import bin_width
from rcx.readers.layout import Layout, WaitingRows
from rcx.readers.rows import Rows, bin_ends


@dataclass
class LastBins:
    """Joins `waiting` rows to the new ones; and if it is to `hold`, keeps back each last bin."""

    layout: Layout
    waiting: WaitingRows
    learnt: Mapping[str, Any] = field(default_factory=dict)  # each id's last time, if that goes on
    hold: bool = True
    reach: int = 1  # the most bins that may lie from a waiting row to the new ones
    held: WaitingRows = field(default_factory=dict)  # what is to wait next, of the new rows' ids

    def __call__(self, groups: Sequence[Rows]) -> list[Rows]:
        """Each id's sorted rows, as they are to be binned."""
        if not self.layout.resample:
            return list(groups)
        groups = [self._joined(rows) for rows in groups]
        lasts = [self._times(rows)[rows.scored(self.layout)][-1:] for rows in groups]
        if self.layout.missing == "zero":  # an id's silence up to the others' end counts too
            lasts = [np.sort(np.concatenate(lasts))[-1:]] * len(groups)
        return list(map(self._without_open_bin, groups, lasts)) if self.hold else groups

    @property
    def count(self) -> int:
        return sum(map(len, self.held.values()))

    def _joined(self, rows: Rows) -> Rows:
        times, earlier = self._times(rows), np.array(self.waiting.get(rows.id, ()), float)
        if not len(earlier):
            return rows
        old = earlier[:, 0].astype(times.dtype)
        ends, end = self._ends(times[[0, -1]]).astype(float), self._ends(old).astype(float)[0]
        if ends[1] < end:  # the new rows are the older ones
            return rows
        self.held[rows.id] = []
        bins = round((ends[0] - end) / bin_width(self.layout.resample or ""))
        lacking = ~np.isin(old, times)
        if times[0] == old[-1] and self.layout.duplicates != "error":
            # Events may share a time, so where the rows meet, only an equal one comes again.
            given = {*map(tuple, np.nan_to_num(rows.values[times == old[-1]]))}
            lacking |= [tuple(row) not in given for row in np.nan_to_num(earlier[:, 1:])]
        lacking &= 0 <= bins <= self.reach or ends[1] == end
        at = np.searchsorted(times, old[lacking])
        values = np.insert(rows.values, at, earlier[lacking, 1:], axis=0)
        index = np.insert(rows.index, at, rows.index[0])
        return replace(rows, index=index, values=values, times=np.insert(times, at, old[lacking]))

    def _without_open_bin(self, rows: Rows, last: np.ndarray) -> Rows:
        """A bin is known to be full once a row stands at its end, or past it."""
        times, end = self._times(rows), self._ends(last)
        apart = np.abs(end - last).astype(float) / bin_width(self.layout.resample or "")
        learnt = self.learnt.get(rows.id)
        if not (apart > 1e-9).any() or (learnt is not None and last[0] <= learnt):
            return rows
        inside = self._ends(times) == end
        kept = np.c_[times.astype(float), rows.values][inside].tolist()
        self.held[rows.id] = [[None if np.isnan(cell) else cell for cell in row] for row in kept]
        if inside[-1]:
            return rows[~inside]
        values = rows.values.copy()  # future rows follow, so its known inputs are still needed
        values[inside, : len(self.layout.targets)] = np.nan
        return replace(rows, values=values)

    def _ends(self, times: np.ndarray) -> np.ndarray:
        return bin_ends(times, self.layout.resample or "")

    def _times(self, rows: Rows) -> np.ndarray:
        assert rows.times is not None
        return rows.times

"""Where a saved model of series stands: each id's last row, and the files that it has learnt."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rcx.data.base import Recording, Series
from rcx.models.state import Bookmark
from rcx.readers.layout import Layout, Seen
from rcx.store.saved import Saved


class Cursor(NamedTuple):
    """The last row of an id."""

    step: int  # of the next row
    time: Any
    values: np.ndarray  # (channels,): the last known ones; NaN where there is none

    @classmethod
    def at(cls, mark: Bookmark, layout: Layout, forecasts: bool) -> "Cursor":
        time: Any = None
        values = np.full(len(layout.channels(layout.roles)), np.nan)
        if mark.state.queue is not None and len(mark.state.queue) and forecasts:
            values[: mark.state.queue.shape[1]] = mark.state.last_known[-1]
        if not forecasts:
            values[: len(layout.targets)] = 0  # never read: an empty target is not carried
        if layout.clock and mark.time is not None:
            time = np.datetime64(mark.time.rstrip("Z"), "us") if layout.dated else float(mark.time)
        return cls(mark.step, time, values)

    def end(self, id: str) -> Recording:
        """A series with no new rows: only where it ends."""
        times = None if self.time is None else np.array([self.time])
        return replace(Recording.of(np.empty((1, 0))), id=id, times=times)


def learnt_files(
    layout: Layout, cursors: Mapping[str, Cursor], test_too: bool
) -> list[tuple[Seen, int]]:
    """The undated files, each with how many of its rows the model has learnt."""
    found = []
    for seen in layout.seen:
        cursor, learnt = cursors.get(seen.id), seen.learnt
        if cursor and not seen.final and not (test_too and layout.seen_in_test):
            learnt = min(learnt, cursor.step)
        found.append((seen, learnt))
    return found + [(seen, seen.learnt) for seen in layout.seen_in_test if test_too]


def stored_layout(saved: Saved) -> Layout:
    if saved.model.layout:
        return Layout(**saved.model.layout)
    data = saved.config.data.load()  # a generator, which needs no file
    assert isinstance(data, Series)
    inputs, targets = tuple(data.input_names), tuple(data.target_names)
    known = tuple(data.known_names)
    columns = inputs + known + targets
    return Layout(
        targets=targets, inputs=inputs, known_inputs=known, time=False, columns=columns, levels={}
    )

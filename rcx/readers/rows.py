"""A table's rows as numbers, grouped by id and put in time order."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rcx.errors import DataError
from rcx.readers.clock import JITTER, Clock
from rcx.readers.dates import Times, read_times
from rcx.readers.grid import Grid, counted
from rcx.readers.layout import Layout

log = logging.LoggerAdapter(logging.getLogger("rcx"), {"once": True})


@dataclass(frozen=True)
class Rows:
    """The rows of one id."""

    grid: Grid
    id: str
    index: np.ndarray  # (rows,): where each is in the grid
    values: np.ndarray  # (rows, channels): targets, inputs, known inputs; NaN where empty
    times: np.ndarray | None

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        times = None if self.times is None else self.times[rows]
        return replace(self, index=self.index[rows], values=self.values[rows], times=times)

    def places(self, clock: Clock | None) -> np.ndarray:
        """Each row's sample index, with absent times counted."""
        if self.times is None or clock is None:
            return np.arange(len(self))
        steps = clock.steps(self.times[:-1], self.times[1:])
        if np.all(steps == 1):
            return np.arange(len(self))
        whole = np.round(steps)
        if (off := (whole < 1) | (np.abs(steps - whole) > JITTER) | (whole > 1e12)).any():
            at = int(off.argmax())
            before, after = clock.text(self.times[at : at + 2])
            raise DataError(
                f"{self.grid.at(self.index[at + 1], clock.name)}: {after} follows {before}, but "
                f"the rows come {clock}. Resample the file, or take the rows as they come with "
                "data.time=false"
            )
        return np.append(0, np.cumsum(whole.astype(np.int64)))


def read_rows(
    grid: Grid, layout: Layout, unnamed: str = "", live: Mapping[str, Any] | None = None
) -> tuple[list[Rows], Times | None]:
    """Each id's rows. Without an id column, they all go under `unnamed`.

    A stream's rows stay in the order in which they came; `live` holds each id's last time in it.
    """
    values = layout.encode(grid, layout.roles)
    codes, ids = grid.groups(layout.id) if layout.id else (np.zeros(len(grid), int), [unnamed])
    times = None
    if layout.time:
        times = read_times(grid, layout.time, layout.usual_date_format, layout.local)
        if layout.clock and (layout.clock.unit == "number") != (times.values.dtype.kind != "M"):
            raise DataError(
                f"{grid.at(0, layout.time[0])}: one of this file and the training file has "
                "dates, and the other plain numbers. See data.date_format"
            )
    whole = Rows(grid, ids[0], np.arange(len(grid)), values, times.values if times else None)
    groups = [whole]
    if len(ids) > 1:
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        groups = [replace(whole[rows], id=id) for id, rows in zip(ids, members, strict=True)]
    if times is None:
        return groups, None
    zoned = layout.timezone is not None and not (times.utc or times.local)
    if layout.clock and layout.clock.utc != (times.utc or zoned):
        raise DataError(
            f"{grid.at(0, layout.time_columns[0])}: one of this file and the training file gives "
            "its times' offsets from UTC, and the other does not. Set data.timezone"
        )
    notes: set[str] = set()
    if live is None:
        groups = [_in_order(rows, layout, zoned, notes) for rows in groups]
    elif zoned:
        groups = [replace(rows, times=_to_utc(rows, layout, live.get(rows.id))) for rows in groups]
    if merged := len(grid) - sum(map(len, groups)):
        notes.add(
            f"{counted(merged, 'row')} with a repeated time gave way to the {layout.duplicates}"
        )
    for note in sorted(notes):
        log.info(f"{grid.source}: {note}")
    return groups, replace(times, utc=times.utc or zoned)


def find_clock(columns: Sequence[str], groups: Sequence[Rows], utc: bool) -> Clock:
    times = [rows.times for rows in groups if rows.times is not None]
    before, after = np.concatenate([t[:-1] for t in times]), np.concatenate([t[1:] for t in times])
    return Clock.of("time" if columns[1:] else columns[0], before, after, utc)


def _in_order(rows: Rows, layout: Layout, zoned: bool, notes: set[str]) -> Rows:
    times = rows.times
    if times is None or (not zoned and np.all(times[1:] > times[:-1])):
        return rows
    if np.count_nonzero(times[1:] < times[:-1]) > np.count_nonzero(times[1:] > times[:-1]):
        notes.add("the rows run newest first, and were turned round")
        rows, times = rows[::-1], times[::-1]
    if zoned:
        times = _to_utc(rows, layout)
        rows = replace(rows, times=times)
    if np.any(times[1:] < times[:-1]):
        notes.add("the rows were sorted by time")
        rows, times = rows[np.argsort(times, kind="stable")], np.sort(times)
    new = np.append(True, times[1:] != times[:-1])
    if new.all():
        return rows
    if layout.duplicates == "error":
        raise _repeated(rows, layout, new)
    if layout.duplicates == "mean":
        means = pd.DataFrame(rows.values).groupby(np.cumsum(new)).mean().to_numpy()
        return replace(rows[new], values=means)
    return rows[new if layout.duplicates == "first" else np.append(new[1:], True)]


def _repeated(rows: Rows, layout: Layout, new: np.ndarray) -> DataError:
    at, name, grid = int(new.argmin()), layout.time_columns[0], rows.grid
    cell = grid.text(name)[rows.index[at]].as_py()
    remedies = ["set data.duplicates to first, last or mean"]
    if new.mean() < 0.75:
        remedies.insert(0, "name the column or columns that tell series apart with data.id")
    elif ":" in cell or len(layout.time_columns) > 1:
        remedies.append("if the clocks went back, name the zone like data.timezone=Europe/Berlin")
    return DataError(
        f"{grid.at(rows.index[at], name)}: the time {cell!r} is also that of line "
        f"{grid.lines[rows.index[at - 1]]} ({counted(int((~new).sum()), 'repeat')}). "
        f"To settle it, {'; or '.join(remedies)}"
    )


def _to_utc(rows: Rows, layout: Layout, last: Any = None) -> np.ndarray:
    """Local times as instants. Of an hour that comes twice, the first is summer time."""
    if rows.times is None or rows.times.dtype.kind != "M":
        raise DataError(f"data.timezone: the times in {rows.grid.source} are not dates")
    local = pd.DatetimeIndex(rows.times)
    try:
        summer = ~local.duplicated()
        zoned = local.tz_localize(layout.timezone, ambiguous=summer, nonexistent="NaT")
        if last is not None:  # the first of the two may have come in an earlier batch
            summer &= zoned.tz_convert(None) > last
            zoned = local.tz_localize(layout.timezone, ambiguous=summer, nonexistent="NaT")
    except (KeyError, ValueError, OSError) as error:
        raise DataError(
            f"data.timezone: {layout.timezone!r} is unknown; a zone is like Europe/Berlin"
        ) from error
    if zoned.hasnans:
        at = int(zoned.isna().argmax())
        raise DataError(
            f"{rows.grid.at(rows.index[at], layout.time_columns[0])}: clocks in {layout.timezone} "
            f"skipped {local[at]}. Mend the row, or check data.timezone"
        )
    return zoned.tz_convert(None).to_numpy("M8[us]")

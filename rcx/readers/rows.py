"""A table's rows as numbers, grouped by id and put in time order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rcx.errors import DataError
from rcx.readers import weeks
from rcx.readers.cells import plain
from rcx.readers.clock import DAY, JITTER, Clock, clock_changes
from rcx.readers.dates import Times, read_times, runs_backwards
from rcx.readers.grid import Grid, counted, log
from rcx.readers.keys import DURATIONS, NeedsKey, bin_width
from rcx.readers.layout import Layout
from rcx.readers.spacing import find_clock

_MONDAY = np.datetime64("1970-01-05", "us")  # bins are counted from it


@dataclass(frozen=True)
class Rows:
    """The rows of one id."""

    grid: Grid
    id: str
    index: np.ndarray  # (rows,): where each is in the grid
    values: np.ndarray  # (rows, channels): targets, inputs, known inputs; NaN where empty
    times: Any  # (rows,): datetime64[us] or numbers; None without a time column

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        times = None if self.times is None else self.times[rows]
        return replace(self, index=self.index[rows], values=self.values[rows], times=times)

    def repeated(self, at: Any, times: Any) -> "Rows":
        """These rows, with the one before each place in `at` repeated at a new time."""
        rows = self[np.insert(np.arange(len(self)), at, at - 1)]
        return replace(rows, times=np.insert(self.times, at, times))

    def or_untimed(self) -> str:
        """The advice to ignore the times, which is right only if they did not order the rows."""
        in_order = bool(np.all(np.diff(self.index) >= 0))
        return "; or take the rows as they come with data.time=false" * in_order

    def places(self, clock: Clock | None) -> np.ndarray:
        """Each row's sample index, with absent times counted."""
        if self.times is None or clock is None:
            return np.arange(len(self))
        steps = clock.apart(self.times)
        if (steps == 1).all():
            return np.arange(len(self))
        whole = np.round(steps)
        if (off := (whole < 1) | (np.abs(steps - whole) > JITTER) | (whole > 1e12)).any():
            raise self._uneven(clock, int(off.argmax()))
        return np.append(0, np.cumsum(whole.astype(np.int64)))

    def _uneven(self, clock: Clock, at: int) -> NeedsKey:
        before, after = clock.text(self.times[at : at + 2])
        bins = f"{clock.step:g}" if clock.unit == "number" else None
        if clock.unit == "microsecond" and not clock.cycle:
            unit = next((unit for unit, size in DURATIONS.items() if clock.step % size == 0), "ms")
            bins = f"{clock.step / DURATIONS[unit]:g}{unit}"
        remedy = f"Bin them with data.resample={bins}" if bins else "Mend or remove the row"
        place = self.grid.at(self.index[at + 1], clock.name)
        problem = f"{place}: {after} follows {before}, where rows should come {clock}"
        return NeedsKey(f"{problem}. {remedy}{self.or_untimed()}", "resample", bins)

    def scored(self, layout: Layout) -> np.ndarray:
        """Which rows have a target."""
        return ~np.isnan(self.values[:, : len(layout.targets)]).all(axis=1)


def read_rows(
    grid: Grid,
    layout: Layout,
    unnamed: str = "",
    live: Mapping[str, Any] | None = None,
    to_bin: Callable[[list[Rows]], list[Rows]] = list,
) -> tuple[list[Rows], Times | None]:
    """Each id's rows. Without an id column, they all go under `unnamed`.

    A stream's rows stay in the order in which they came; `live` holds each id's last time in it.
    `to_bin` may add to the sorted rows, or keep some back, before those that share a time merge.
    """
    values, (codes, ids) = layout.encode(grid, layout.roles), grid.groups(layout.id, unnamed)
    whole = Rows(grid, ids[0], np.arange(len(grid)), values, None)
    if not layout.time:
        groups = _by_id(whole, codes, ids)
        return _turned(groups, [live is None and runs_backwards(grid)] * len(groups)), None
    times = _times(grid, layout)
    whole = replace(whole, times=times.values)
    if (untimed := np.isnan(times.values)).any():
        log.info(f"{grid.source}: left out {counted(int(untimed.sum()), 'row')} without a time")
        whole = whole[~untimed]
    if live is None and ids[1:]:
        codes = _respelt(grid, codes, ids, times.values)
    groups, merged = _by_id(whole, codes, ids), 0
    if layout.timezone or layout.resample or not all(map(_rises, groups)):
        groups = _turned(groups, [live is None and _falls(rows) for rows in groups])
        if layout.timezone and not times.local:
            groups = [_zoned(r, layout, times.utc, (live or {}).get(r.id)) for r in groups]
            times = replace(times, utc=True)
        if live is None or layout.resample:
            apart = to_bin(_sorted(groups))
            groups = [_merged(rows, layout) for rows in apart]
            merged = sum(map(len, apart)) - sum(map(len, groups))
    if live is None and merged:
        count, kept = counted(merged, "row"), _merging(layout).replace("error", "first")
        shared = "bin" if layout.resample else "time"
        log.info(f"{grid.source}: {count} that shared a {shared} gave way to the {kept}")
    if layout.missing == "zero" and live is None and times.values.dtype.kind == "M":
        groups = _to_common_end(groups, layout)
    return groups, times


def _by_id(whole: Rows, codes: np.ndarray, ids: list[str]) -> list[Rows]:
    if len(ids) == 1:
        return [whole]
    codes = codes[whole.index]
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [replace(whole[rows], id=ids[codes[rows[0]]]) for rows in members if len(rows)]


def _respelt(grid: Grid, codes: np.ndarray, ids: list[str], times: np.ndarray) -> np.ndarray:
    """A rare spelling of an id, like NORTH for North, joins it, unless both have one time."""
    counts, alike = np.bincount(codes, minlength=len(ids)), [plain(id).strip(".\0") for id in ids]
    commonest = {alike[code]: code for code in np.argsort(counts)}
    for code, main in enumerate(map(commonest.__getitem__, alike)):
        rare = 4 * counts[code] < counts[main]
        if rare and not np.isin(times[codes == code], times[codes == main]).any():
            log.info(f"{grid.source}: the id {ids[code]!r} is taken for {ids[main]!r}")
            codes = np.where(codes == code, main, codes)
    return codes


def _times(grid: Grid, layout: Layout) -> Times:
    times = read_times(grid, layout.time_columns, layout.usual_date_format, layout.local)
    name, clock, zone = layout.time_columns[0], layout.clock, layout.timezone
    dated = times.values.dtype.kind == "M"
    if clock and layout.dated != dated:
        raise DataError(
            f"{grid.at(0, name)}: one of this file and the training file has "
            "dates, and the other plain numbers. See data.date_format"
        )
    if clock and clock.utc != times.utc and not zone:
        raise DataError(
            f"{grid.at(0, name)}: one of this file and the training file gives "
            "its times' offsets from UTC, and the other does not. Set data.timezone"
        )
    if layout.resample and layout.resample[-1].isalpha() != dated:
        raise DataError("data.resample: give dates a unit, like 5min, and plain numbers none")
    if zone and not dated:
        raise DataError(f"data.timezone: the times in {grid.source} are not dates")
    return times


def _zoned(rows: Rows, layout: Layout, utc: bool, last: Any) -> Rows:
    """The rows with their times in UTC, or with `local_seasons` in the training file's zone."""
    zone, times = layout.timezone, pd.DatetimeIndex(rows.times)
    summer = ~times.duplicated()  # of an hour that comes twice, the first is summer time
    zoned = times.tz_localize("UTC" if utc else zone, ambiguous=summer, nonexistent="NaT")
    if zoned.hasnans:
        at = int(zoned.isna().argmax())
        raise DataError(
            f"{rows.grid.at(rows.index[at], layout.time_columns[0])}: clocks in {zone} "
            f"skipped {times[at]}. Mend the row, or check data.timezone"
        )
    if last is not None and not utc:  # a stream may have brought the first in an earlier batch
        zoned = times.tz_localize(zone, ambiguous=summer & (zoned.tz_convert(None) > last))
    return replace(rows, times=zoned.tz_convert(layout.zone).tz_localize(None).to_numpy("M8[us]"))


def clock_of(groups: Sequence[Rows], times: Times, layout: Layout) -> Clock:
    first, *parts = layout.time_columns
    step = bin_width(layout.resample) if layout.resample else None
    clock = find_clock("time" if parts else first, [rows.times for rows in groups], step)
    clock = replace(clock, utc=times.utc, zone=layout.zone if times.utc else None)
    if times.format not in weeks.RULES or step:
        return clock
    if times.format == "year week":
        clock = replace(clock, step=7 * DAY, cycle="Y", slots=tuple(range(0, 365 * DAY, 7 * DAY)))
    compact = not parts and groups[0].grid[first].kind == "numbers"
    return replace(clock, numbering=times.format if compact else None)


def _rises(rows: Rows) -> bool:
    """Whether the times are in order and distinct, as most are. Integers compare the quickest."""
    ticks = rows.times.view(np.int64) if rows.times.dtype.kind == "M" else rows.times
    return bool((ticks[1:] > ticks[:-1]).all())


def _falls(rows: Rows) -> bool:
    return bool(np.sign(np.diff(rows.times).astype(float)).sum() < 0)


def _turned(groups: list[Rows], falling: list[bool]) -> list[Rows]:
    if any(falling):
        log.info(f"{groups[0].grid.source}: the rows run newest first, and were turned round")
    return [rows[::-1] if falls else rows for rows, falls in zip(groups, falling, strict=True)]


def _sorted(groups: list[Rows]) -> list[Rows]:
    if not any(np.any(rows.times[1:] < rows.times[:-1]) for rows in groups):
        return groups
    log.info(f"{groups[0].grid.source}: the rows were sorted by time")
    return [rows[np.argsort(rows.times, kind="stable")] for rows in groups]


def _merging(layout: Layout) -> str:
    how = "mean" if layout.resample and layout.duplicates == "error" else layout.duplicates
    return "last" if layout.classes and how in ("mean", "sum") else how


def bin_ends(times: np.ndarray, resample: str) -> np.ndarray:
    """Each time moved on to the end of its bin, so that no value comes earlier than it did."""
    width = bin_width(resample)
    if times.dtype.kind != "M":
        return np.ceil(np.round(times / width, 9)) * width
    return times + (_MONDAY - times).astype(np.int64) % int(width)


def _merged(rows: Rows, layout: Layout) -> Rows:
    """Sorted rows, with one for each time."""
    if layout.resample:
        rows = replace(rows, times=bin_ends(rows.times, layout.resample))
    new, how = np.append(True, rows.times[1:] != rows.times[:-1]), _merging(layout)
    if new.all():
        return rows
    if how in ("mean", "sum"):
        groups = pd.DataFrame(rows.values).groupby(np.cumsum(new))
        values, targets = groups.mean().to_numpy(copy=True), len(layout.targets)
        if how == "sum":  # of sales, but not of their prices
            values[:, :targets] = groups.sum(min_count=1).to_numpy()[:, :targets]
        return replace(rows[new], values=values)
    if how == "error":
        allowed = new.copy()
        if layout.zone:  # the hour that comes twice has one slot, so that days stay alike
            allowed[~new] = clock_changes(rows.times[~new], layout.zone) < 0
        if not allowed.all():
            raise _repeated(rows, layout, allowed)
    return rows[np.append(new[1:], True) if how == "last" else new]


def _repeated(rows: Rows, layout: Layout, new: np.ndarray) -> DataError:
    at, name, grid = int(new.argmin()), layout.time_columns[0], rows.grid
    cell = grid[name].text[rows.index[at]].as_py()
    remedies = ["set data.duplicates to first, last, mean or sum"]
    if len(np.unique(np.diff(rows.times[:100]))) > 10:  # events, such as orders
        remedies[0] += ", with bins like data.resample=1d"
    if new.mean() < 0.75:
        remedies.insert(0, "name the column or columns that tell series apart with data.id")
    elif not layout.timezone and (":" in cell or len(layout.time_columns) > 1):
        remedies.append("if the clocks went back, name the zone like data.timezone=Europe/Berlin")
    return DataError(
        f"{grid.at(rows.index[at], name)}: the time {cell!r} is also that of line "
        f"{grid.lines[rows.index[at - 1]]} ({counted(int((~new).sum()), 'repeat')}). "
        f"To settle it, {'; or '.join(remedies)}"
    )


def _to_common_end(groups: list[Rows], layout: Layout) -> list[Rows]:
    """Where zeros are left out, a series that stops early has had only zeros since."""
    scored = np.concatenate([rows.times[rows.scored(layout)] for rows in groups])
    apart = np.concatenate([np.diff(rows.times) for rows in groups])
    if not len(scored) or not len(apart):
        return groups
    end, slack, targets, ended = scored.max(), apart.min() / 2, len(layout.targets), []
    for rows in groups:
        at = int(np.searchsorted(rows.times, end, "right"))
        if at and end - rows.times[at - 1] > slack:
            rows = rows.repeated(at, end)
            rows.values[at, :targets] = 0
        rows.values[:at, :targets] = np.nan_to_num(rows.values[:at, :targets])
        ended.append(rows)
    return ended

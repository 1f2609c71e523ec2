"""Finds a table's time column, and reads it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcx.errors import DataError
from rcx.readers import cells, weeks
from rcx.readers.column import spread
from rcx.readers.grid import Grid
from rcx.readers.spellings import (
    OFFSET,
    PERIODS,
    are_weeks,
    compact_format,
    epoch_format,
    likely_formats,
    parse,
)

PARTS = ("year", "month", "day", "hour", "minute", "second")
_TIME_NAME = re.compile(r"(.* )?(date|time|datetime|timestamp|epoch)( .*)?|t|ds|datum|year")


@dataclass(frozen=True)
class Times:
    values: np.ndarray  # datetime64[us], or numbers
    format: str
    utc: bool = False  # the file gives offsets, and the values are instants
    local: bool = False  # the file gives offsets, and the values are its own calendar's days


def find_time(grid: Grid, taken: Sequence[str]) -> tuple[str, ...]:
    """The column of times, or the columns of their parts, among those with no other role."""
    free = grid.others(taken)
    kinds = {
        name: grid[name].kind for name in free[:50] + free[50:][-5:] if not grid[name].is_aside
    }
    by_part = {cells.plain(name): name for name in kinds}
    if day := next((name for name in kinds if kinds[name] == "dates"), None):
        some = grid[day].sample
        hours = [name for name in kinds if kinds[name] == "hours" or name == by_part.get("hour")]
        is_whole = len(set(some)) == len(some) or any(":" in cell for cell in some)
        return (day,) if is_whole else (day, *hours[:1])
    count = next((i for i, part in enumerate(PARTS) if part not in by_part), len(PARTS))
    if count > 1:
        return tuple(by_part[part] for part in PARTS[:count])
    if count and (period := by_part.get("week") or by_part.get("quarter")):
        return by_part["year"], period
    numbers = [name for name in kinds if kinds[name] == "numbers"]
    keeping = ((name,) for name in numbers if _keeps_time(grid, name))
    return _leading_parts(grid, numbers) or next(keeping, ())


def _leading_parts(grid: Grid, numbers: Sequence[str]) -> tuple[str, ...]:
    """First columns that run like a year, a month, a day and an hour, whatever their names."""
    parts: list[str] = []
    ranges = [(1600, 2200), (1, 12), (1, 31), (0, 23)]
    for name, first, (low, high) in zip(numbers, grid.names[:-1], ranges, strict=False):
        fits = name == first and all(
            c.isdecimal() and low <= int(c) <= high for c in grid[name].sample
        )
        if not fits or (parts and np.ptp(grid.readable(name)) < high - low - 1):
            break
        parts.append(name)
        if len(parts) > 1 and pd.MultiIndex.from_arrays([*map(grid.readable, parts)]).is_unique:
            return tuple(parts)
    return ()


def _keeps_time(grid: Grid, name: str) -> bool:
    """Whether a column of numbers is a clock, by its name or by how it moves."""
    some, word = grid[name].sample, cells.plain(name)
    if word in ("date", "datetime", "timestamp", "time", "step") or name == "ts":
        return True
    is_compact = compact_format(some) and (len(some[0]) > 7 or word in ("month", "period"))
    if is_compact or are_weeks(name, some) or (word in PERIODS and epoch_format(some, grid, name)):
        return True
    if _TIME_NAME.fullmatch(word):
        # T may be a temperature, and "wait time" a duration: a clock mostly runs one way.
        moves = np.diff(parse(pa.array(some[:200]), "number", grid, name))
        return len(set(some)) > 1 and bool(max(np.mean(moves >= 0), np.mean(moves <= 0)) > 0.8)
    first = next(other for other in grid.others() if not grid[other].is_aside)
    if name != first or name == grid.names[-1] or len(grid) < 10:
        return False
    # A first column in even steps is a clock in any language, unless it only numbers the rows.
    values = grid.readable(name)
    moves = np.diff(values)
    even = moves[0] != 0 and np.allclose(moves, moves[0], 1e-6, 0)
    # Only years may fall: turning the rows round by a countdown would run time backwards.
    return bool(even and (0 < moves[0] != 1 or 1600 < values.min() < values.max() < 2200))


def runs_backwards(grid: Grid) -> bool:
    """Whether a table whose times are to be ignored has dates that fall from row to row."""
    name = next((name for name in grid.others()[:3] if grid[name].kind == "dates"), None)
    if name is None or len(grid) < 3:
        return False
    some = pa.array(grid[name].sample[:200])
    readings = (parse(some, form, grid, name) for form in likely_formats(some, grid, name))
    moves = [np.diff(times[~np.isnan(times)]).astype(float) for times in readings]
    return all(np.sum(move < 0) > 9 * np.sum(move > 0) for move in moves)


def read_times(
    grid: Grid, names: Sequence[str], usual: str | None = None, local: bool | None = None
) -> Times:
    """Every row's time. `usual` and `local` are what an earlier file of the same kind used."""
    name, column = names[0], _joined(grid, names)
    # The file's spelling is not that of typed dates, nor of the text made of them and their hours.
    stated = None if pa.types.is_temporal(grid[name].cells.type) else grid.keys.date_format
    readings = {form: parse(column, form, grid, name) for form in [stated or usual] if form}
    if not stated and all(np.isnan(values).any() for values in readings.values()):
        readings |= {f: parse(column, f, grid, name) for f in likely_formats(column, grid, name)}
    form, *rivals = _best_formats(readings, usual)
    values = readings[form]
    _require_times(grid, name, values, column)
    for rival in rivals:
        if len(rows := np.flatnonzero((readings[rival] != values) & ~np.isnan(values))):
            raise DataError(
                f"{grid.at(rows[0], name)}: {column[rows[0]].as_py()!r} may have the day or the "
                "month first. Set data.day_first=true or data.day_first=false"
            )
    if values.dtype.kind != "M" or not re.search(OFFSET, str(column[np.isnan(values).argmin()])):
        return Times(values, form)

    def without_offsets(column: pa.Array) -> np.ndarray:
        if pa.types.is_temporal(column.type):
            return column.to_pandas().dt.tz_localize(None).to_numpy("M8[us]")
        bare = pc.replace_substring_regex(column, OFFSET, r"\1")
        return parse(bare, form.removesuffix("%z").strip(), grid, name)

    # Days, weeks and months keep to the local calendar across daylight saving; hours do not.
    if local is None:
        some = without_offsets(spread(column))
        hours = (some - some.astype("M8[D]"))[~np.isnan(some)]
        local = len(set(hours)) == 1 and bool(np.any(values != values.astype("M8[D]")))
    return Times(without_offsets(column) if local else values, form, not local, local)


def _best_formats(readings: dict[str, np.ndarray], usual: str | None) -> list[str]:
    """The format that reads the most cells; or several, if nothing decides between them."""
    failures = {form: np.count_nonzero(np.isnan(values)) for form, values in readings.items()}
    best = [form for form in readings if failures[form] == min(failures.values())]
    if best[0] == usual or len(best) == 1:
        return best[:1]
    if best[0] in weeks.RULES:  # the numbering that leaves the fewest gaps
        week = np.timedelta64(7, "D")
        return [min(best, key=lambda form: np.sum(np.diff(np.unique(readings[form])) > week))]
    # The first of every month, year after year, is not twelve days of each January.
    return [form for form in best if _are_months(readings[form])] or best


def _are_months(times: np.ndarray) -> bool:
    dated = times.dtype.kind == "M" and np.all(times == times.astype("M8[M]"))
    return bool(dated and np.ptp(times) > np.timedelta64(365, "D"))


def _require_times(grid: Grid, name: str, values: np.ndarray, column: pa.Array) -> None:
    failed = np.isnan(values)
    few = 2 * failed.sum() < len(failed)
    if not failed.any() or (few and grid.keys.unreadable == "missing"):
        return
    row, good = int(failed.argmax()), column[int(failed.argmin())]
    cell = str(column[row].as_py() or "")
    remedy = "Give the spelling, like data.date_format=%d.%m.%Y"
    if few:
        remedy = "Mend it, or leave such rows out with data.unreadable=missing"
    raise DataError(
        f"{grid.at(row, name)}: {cell[:60]!r} is not a time"
        + f" like {str(good)[:60]!r}" * (not failed.all())
        + f". {cells.RECALCULATE if cell == cells.FORMULA else remedy}"
    )


def _joined(grid: Grid, names: Sequence[str]) -> pa.Array:
    """The time's parts as one text, or a lone column of typed dates as it is."""
    first = grid[names[0]]
    if len(names) == 1:
        return first.cells if pa.types.is_temporal(first.cells.type) else first.text
    if mark := {"quarter": "Q", "week": "W"}.get(cells.plain(names[1])):
        count = pc.utf8_lpad(pc.utf8_ltrim(grid[names[1]].text, "QqWw"), 1 + (mark == "W"), "0")
        return pc.binary_join_element_wise(first.text, count, mark)
    named = {cells.plain(name) for name in names} == set(PARTS[: len(names)])
    parts = [grid[name].text for name in (PARTS[: len(names)] if named else names)]
    parts = [pc.replace_substring_regex(part, r"^(\d+)[.,]0*$", r"\1") for part in parts]
    parts = [pc.utf8_lpad(part, 2, "0") for part in parts]
    if first.kind != "dates":
        parts[:3] = [pc.binary_join_element_wise(*parts[:3], "-")]
    if len(parts) == 2 and grid[names[-1]].kind == "numbers":
        parts.append("00")  # the minutes of a bare hour
    hour = [pc.binary_join_element_wise(*parts[1:], ":")] if parts[1:] else []
    return pc.binary_join_element_wise(parts[0], *hour, " ")

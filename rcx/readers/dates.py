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
from rcx.readers.grid import Grid
from rcx.readers.spellings import OFFSET, are_weeks, compact_format, likely_formats, parse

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
    holds = {
        name: grid.holds(name) for name in free[:50] + free[50:][-5:] if not grid.is_aside(name)
    }
    by_part = {cells.plain(name): name for name in holds}
    if day := next((name for name in holds if holds[name] == "dates"), None):
        some = grid.sample(grid.index(day))
        hours = [name for name in holds if holds[name] == "hours" or name == by_part.get("hour")]
        is_whole = len(set(some)) == len(some) or any(":" in cell for cell in some)
        return (day,) if is_whole else (day, *hours[:1])
    count = next((i for i, part in enumerate(PARTS) if part not in by_part), len(PARTS))
    if count > 1:
        return tuple(by_part[part] for part in PARTS[:count])
    if count and (period := by_part.get("week") or by_part.get("quarter")):
        return by_part["year"], period
    numbers = [name for name in holds if holds[name] == "numbers"]
    keeping = ((name,) for name in numbers if _keeps_time(grid, name))
    return _leading_parts(grid, numbers) or next(keeping, ())


def _leading_parts(grid: Grid, numbers: Sequence[str]) -> tuple[str, ...]:
    """First columns that run like a year, a month, a day and an hour, whatever their names."""
    parts: list[str] = []
    ranges = [(1600, 2200), (1, 12), (1, 31), (0, 23)]
    for name, first, (low, high) in zip(numbers, grid.names[:-1], ranges, strict=False):
        some = grid.sample(grid.index(name))
        if name != first or not all(c.isdecimal() and low <= int(c) <= high for c in some):
            break
        if parts and np.ptp(grid.readable(name)) < high - low - 1:
            break
        parts.append(name)
        if len(parts) > 1 and pd.MultiIndex.from_arrays([*map(grid.readable, parts)]).is_unique:
            return tuple(parts)
    return ()


def runs_backwards(grid: Grid) -> bool:
    """Whether a table whose times are to be ignored has dates that fall from row to row."""
    name = next((n for n in grid.others(())[:3] if grid.holds(n) == "dates"), None)
    if name is None or len(grid) < 3:
        return False
    some = grid.sample(grid.index(name))[:200]
    readings = (parse(pa.array(some), form, grid) for form in likely_formats(grid, name, some))
    moves = [np.diff(times[~np.isnan(times)]).astype(float) for times in readings]
    return all(np.sum(move < 0) > 9 * np.sum(move > 0) for move in moves)


def _keeps_time(grid: Grid, name: str) -> bool:
    """Whether a column of numbers is a clock, by its name or by how it moves."""
    some, word = grid.sample(grid.index(name)), cells.plain(name)
    if are_weeks(name, some):
        return True
    if compact_format(some) and (len(some[0]) > 7 or word in ("month", "period")):
        return True
    if word in ("date", "datetime", "timestamp", "time", "step") or name == "ts":
        return True
    if _TIME_NAME.fullmatch(word):
        # T may be a temperature, and "wait time" a duration: a clock mostly runs one way.
        moves = np.diff(cells.to_numbers(pa.array(some[:200]), grid.decimal)[0])
        return len(set(some)) > 1 and bool(max(np.mean(moves >= 0), np.mean(moves <= 0)) > 0.8)
    first = next(other for other in grid.others(()) if not grid.is_aside(other))
    if name != first or name == grid.names[-1] or len(grid) < 10:
        return False
    # A first column in even steps is a clock in any language, unless it only numbers the rows.
    values = grid.readable(name)
    moves = np.diff(values)
    even = moves[0] != 0 and np.allclose(moves, moves[0], 1e-6, 0)
    # Only years may fall: turning the rows round by a countdown would run time backwards.
    return bool(even and (0 < moves[0] != 1 or 1600 < values.min() < values.max() < 2200))


def read_times(
    grid: Grid, names: Sequence[str], usual: str | None = None, local: bool | None = None
) -> Times:
    """Every row's time. `usual` and `local` are what an earlier file of the same kind used."""
    typed = pa.types.is_temporal(grid.columns[grid.index(names[0])].type)
    if typed and len(names) == 1:
        return _typed_times(grid, names[0], local)
    text = _joined(grid, names)
    some = [cell for cell in cells.spread(text).to_pylist() if cell]
    forms = [grid.keys.date_format] if grid.keys.date_format and not typed else []
    readings = {}
    if not forms and usual and some:
        tried = parse(pa.array(some), usual, grid)
        if not np.isnan(tried).any():
            forms, readings = [usual], {usual: tried} if len(some) == len(text) else {}
    forms = forms or likely_formats(grid, names[0], some)
    readings = readings or {form: parse(text, form, grid) for form in forms}
    failures = {form: int(np.isnan(values).sum()) for form, values in readings.items()}
    best = [form for form in forms if failures[form] == min(failures.values())]
    # The first of every month, year after year, is not twelve days of each January.
    best = [form for form in best if len(best) > 1 and _are_months(readings[form])] or best
    if best[0] in weeks.RULES:  # the numbering that leaves the fewest gaps
        best = [min(best, key=lambda form: _uneven_weeks(readings[form]))]
    values = readings[best[0]]
    _require_times(grid, names[0], values, text)
    for form in best[1:]:
        if (differs := (readings[form] != values) & ~np.isnan(values)).any():
            row = int(differs.argmax())
            raise DataError(
                f"{grid.at(row, names[0])}: {text[row].as_py()!r} may have the day or the month "
                "first. Set data.day_first=true or data.day_first=false"
            )
    readable = text[int(np.isnan(values).argmin())].as_py()
    if values.dtype.kind != "M" or not re.search(OFFSET, readable):
        return Times(values, best[0])
    # Days, weeks and months keep to the local calendar across daylight saving; hours do not.
    if local is None:
        hours = {match[0] for cell in some if (match := cells.HOUR.search(cell))}
        local = len(hours) == 1 and bool(np.any(values != values.astype("M8[D]")))
    if local:
        bare = pc.replace_substring_regex(text, OFFSET, r"\1")
        return Times(parse(bare, best[0].removesuffix("%z").strip(), grid), best[0], local=True)
    return Times(values, best[0], utc=True)


def _typed_times(grid: Grid, name: str, local: bool | None) -> Times:
    column = grid.columns[grid.index(name)]
    zone = getattr(column.type, "tz", None)
    values = column.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
    _require_times(grid, name, values, column)
    if not zone:
        return Times(values, "iso")
    wall = column.to_pandas().dt.tz_localize(None).to_numpy("M8[us]")
    if local is None:
        hours = (wall - wall.astype("M8[D]"))[~np.isnan(wall)]
        local = not np.ptp(hours) and bool(np.any(values != values.astype("M8[D]")))
    return Times(wall, "iso", local=True) if local else Times(values, "iso", utc=True)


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


def _uneven_weeks(dates: np.ndarray) -> int:
    return int(np.sum(np.diff(np.unique(dates)) > np.timedelta64(7, "D")))


def _are_months(times: np.ndarray) -> bool:
    return bool(np.all(times == times.astype("M8[M]")) and np.ptp(times) > np.timedelta64(365, "D"))


def _joined(grid: Grid, names: Sequence[str]) -> pa.Array:
    """The time's parts as one text."""
    parts = [grid.text(name) for name in names]
    if len(parts) == 1:
        return parts[0]
    if mark := {"quarter": "Q", "week": "W"}.get(cells.plain(names[1])):
        count = pc.utf8_lpad(pc.utf8_ltrim(parts[1], "QqWw"), 2 if mark == "W" else 1, "0")
        return pc.binary_join_element_wise(parts[0], count, mark)
    if {cells.plain(name) for name in names} == set(PARTS[: len(names)]):
        parts = [grid.text(name) for name in PARTS[: len(names)]]
    parts = [pc.replace_substring_regex(part, r"^(\d+)[.,]0*$", r"\1") for part in parts]
    parts = [pc.utf8_lpad(part, 2, "0") for part in parts]
    if grid.holds(names[0]) != "dates":
        parts[:3] = [pc.binary_join_element_wise(*parts[:3], "-")]
    if len(parts) == 2 and grid.holds(names[-1]) == "numbers":
        parts.append("00")  # the minutes of a bare hour
    hour = [pc.binary_join_element_wise(*parts[1:], ":")] if parts[1:] else []
    return pc.binary_join_element_wise(parts[0], *hour, " ")

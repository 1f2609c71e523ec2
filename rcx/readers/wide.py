"""Tables with a series on each row, turned into ones with a row for each time."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rcx.errors import DataError
from rcx.readers import cells
from rcx.readers.clock import Clock
from rcx.readers.dates import find_time
from rcx.readers.grid import Grid, listing, log
from rcx.readers.keys import TableKeys, bin_width
from rcx.readers.sizes import require_shape
from rcx.readers.text import DELIMITERS, find_separator, split_rows

_NUMBERED = re.compile(r"(\D*)(\d{1,9})(?: \[YR\d+\])?")
_MONTH = re.compile(cells.MONTH, re.IGNORECASE)
_STEP_WORDS = ("d", "day", "w", "week", "month", "period", "step")
_MONTHS = {"yearly": 12, "quarterly": 3, "monthly": 1}
_DURATIONS = {"weekly": "w", "daily": "d", "hourly": "h", "half_hourly": "30min", "minutely": "min"}


def _may_be_wide(keys: TableKeys, names: Sequence[str]) -> bool:
    """False if the keys name columns of a long table. A lone target may name the values."""
    if keys.wide is False or keys.targets[1:]:
        return False
    if any(cells.plain(t) in map(cells.plain, names) or {*t} & {*"*?["} for t in keys.targets):
        return False
    return bool(keys.wide or not (keys.inputs or keys.known_inputs or keys.time or keys.names))


def _long(
    source: str, keys: TableKeys, lines: Any, values: pa.Array, id: Sequence[str], others: dict
) -> Grid:
    """The grid of a row for each value, whose keys name its new columns."""
    keys = keys.replace(wide=True, id=",".join(id) or None, targets=keys.targets or "value")
    names = [*others, *keys.targets]
    log.info(f"{source}: each row is a series, read as the columns {listing(names)}")
    return Grid(source, names, [*others.values(), values], lines, keys)


def melted(grid: Grid) -> Grid:
    """The table itself, unless its columns are dates, years or steps."""
    keys = grid.keys
    steps, stamps = _steps(grid) if _may_be_wide(keys, grid.names) else ([], [])
    if not steps:
        return grid
    require_shape(grid.source, len(grid) * len(steps), 3, len(grid))
    values = np.column_stack([grid.numbers(name) for name in steps])
    filled = ~np.isnan(values)
    # Empty cells before and behind a series only pad it.
    begun = np.logical_or.accumulate(filled, axis=1)
    rows, places = np.nonzero(begun & np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1])
    if not len(rows):
        raise DataError(f"{grid.source} has no numbers under {listing(steps, 3)}")
    year = grid.first_of("year") if _MONTH.fullmatch(steps[0]) else None
    id = grid.id_columns(keys.id) if year else _ids(grid, steps)
    named = [*id, *filter(grid.has, keys.inputs + keys.known_inputs), *filter(None, [year])]
    others = {name: grid[name].cells.take(rows) for name in named}
    for name in id if id[1:] else ():  # a country may have no province
        others[name] = pc.replace_substring_regex(grid[name].text, "^$", "-").take(rows)
    if not id and not year and len(grid) > 1:
        id, others["row"] = ["row"], pa.array(rows + 1)
    if year or stamps:
        others["month" if year else "time"] = pa.array(stamps or steps).take(places)
    long = pa.array(values[rows, places], from_pandas=True)
    return _long(grid.source, keys, grid.lines[rows], long, id, others)


def _ids(grid: Grid, steps: Sequence[str]) -> Sequence[str]:
    """The columns that tell the rows apart: one of text, else all of those, else any one."""
    stated, texts = grid.id_columns(grid.keys.id), grid.others(steps, "text")
    choices = [*([name] for name in texts), texts, *([name] for name in grid.others(steps))]
    for id in filter(None, [stated] if stated else choices):
        if len({*zip(*(grid[name].text.to_pylist() for name in id), strict=True)}) == len(grid):
            return id
    if (texts or stated) and not grid.has("year"):
        raise DataError(f"{grid.source}: name the columns that tell its rows apart with data.id")
    return stated


def _steps(grid: Grid) -> tuple[list[str], list[Any]]:
    """The columns that stand for times, and those times if their names tell them."""
    names = grid.others()
    if len(dates := list(filter(cells.is_date, names))) >= 4:
        return dates, dates
    if len(months := list(filter(_MONTH.fullmatch, names))) == 12:
        return months, []
    numbered = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    word = mode([match[1] for match in numbered] or [""])
    numbered = [match for match in numbered if match[1] == word]
    # M4 numbers its column of ids along with the steps, so the numbers tell no times.
    id_too = bool(numbered) and grid[numbered[0][0]].kind == "text"
    steps = [match[0] for match in numbered[id_too:]]
    numbers = [int(match[2]) for match in numbered]
    timed = cells.are_years(numbers) or (len(steps) > 8 and cells.plain(word) in _STEP_WORDS)
    if grid.keys.wide:
        return steps or grid.others(kind="numbers"), numbers * timed
    flat = len(grid) < 10 < len(names) / len(grid)
    if not (timed or flat or len(steps) > 12) or find_time(grid, steps):
        return [], []
    texts = (grid[name] for name in grid.others(steps)[:3] if grid[name].kind == "text")
    ids = any(len(column.labels[1]) == len(grid) > 1 for column in texts)
    if timed or (ids and id_too):
        return steps, numbers * timed
    if (ids or flat) and not grid.keys.targets:
        raise DataError(
            f"{grid.source} may have a column for each time. Set data.wide=true if each row "
            "is a series, or data.wide=false if each row is a time"
        )
    return [], []


def read_lines(source: str, text: str, keys: TableKeys) -> Grid | None:
    """Lines of an id and any number of values, under no names or under V1, V2 and so on."""
    top = [line for line in text[:1_000_000].split("\n", 10)[:10] if line.strip()]
    if not top or not re.match(r'"?[^\W\d]', top[0]) or not _may_be_wide(keys, ()):
        return None
    separator = keys.separator or find_separator(top)
    rows = [row for _, row in split_rows(top, separator)]
    header = all(re.fullmatch(r"V\d+", cell) for cell in rows[0])
    ids, mark = {row[0] for row in rows[header:]}, DELIMITERS[separator]
    values = {cell for row in rows[header:] for cell in row[1:20]}
    if (
        separator == "space"
        or any(map(_NUMBERED.fullmatch, keys.targets))
        or not 0 < len(ids) == len(rows) - header
        or any(cells.is_value(id) or mark in id or not id for id in ids)
        or not all(cells.is_number(cell) or cells.is_empty(cell) for cell in values)
        or not all(row[1:] for row in rows)
        or cells.names_times(rows[0], rows[-1])
        or not (keys.wide or max(map(len, rows)) > 12)
    ):
        return None
    lines = pc.utf8_rtrim(pa.array(text.replace('"', "").split("\n")), f"{mark} ")
    at = np.flatnonzero(np.asarray(pc.match_substring(lines, mark)))[header:]
    parts = pc.split_pattern(lines.take(at), mark, max_splits=1)
    return _listed(source, keys, at + 1, keys.id or ("V1" if header else "id"), parts, mark)


def _listed(source: str, keys: TableKeys, lines: Any, id: str, parts: Any, mark: str) -> Grid:
    """Series whose names are the first of each line's `parts`, and whose values are the last."""
    names = pc.list_element(parts, 0)
    lists = pc.split_pattern(parts.values.take(parts.offsets.to_numpy()[1:] - 1), mark)
    require_shape(source, len(lists.values), 3, len(lists))
    if twice := [name for name, count in Counter(names.to_pylist()).items() if count > 1]:
        raise DataError(f"{source} has several rows named {twice[0]!r}: name each series once")
    rows, values = pc.list_parent_indices(lists), pc.utf8_trim_whitespace(lists.values)
    values = pc.if_else(pc.equal(values, "?"), "", values)
    return _long(source, keys, lines[rows], values, [id], {id: names.take(rows)})


def read_tsf(source: str, text: str, keys: TableKeys) -> Grid:
    """The Monash archive's format: on each line, attributes and values, between colons."""
    lines = [line.strip() for line in text.split("\n")]
    attributes = re.findall(r"(?m)^@attribute\s+(\S+)\s+(\S+)", text)
    at = np.array([i for i, line in enumerate(lines) if line[:1] not in "#@"], int)
    if not attributes or not len(at):
        raise DataError(f"{source} has no @attribute, or no series below @data")
    parts = pc.split_pattern(pa.array(lines).take(at), ":")
    if len(wrong := at[np.asarray(pc.list_value_length(parts)) != len(attributes) + 1]):
        raise DataError(f"{source}, line {wrong[0] + 1} should have a colon per @attribute")
    grid = _listed(source, keys, at + 1, attributes[0][0], parts, ",")
    dates = [pc.list_element(parts, i) for i, (_, kind) in enumerate(attributes) if kind == "date"]
    frequency = re.search(r"(?m)^@frequency\s+(\w+)", text)
    if not dates or not frequency:
        return grid
    width = bin_width(_DURATIONS.get(frequency[1], re.sub(r"_(min|\w)\w*", r"\1", frequency[1])))
    starts = pc.strptime(dates[0], "%Y-%m-%d %H-%M-%S", "us", error_is_null=True)
    if starts.null_count or not (width or frequency[1] in _MONTHS):
        raise DataError(f"{source}: its @frequency, or a series' start, is not as Monash writes it")
    clock = Clock("", "microsecond", width) if width else Clock("", "month", _MONTHS[frequency[1]])
    steps = np.arange(len(grid)) - np.searchsorted(grid.lines, grid.lines)
    first = starts.to_numpy()[np.searchsorted(at + 1, grid.lines)]
    times = pa.array(clock.shift(first if width else first.astype("M8[M]"), steps))
    return replace(grid, names=[*grid.names, "time"], columns=[*grid.columns, times])

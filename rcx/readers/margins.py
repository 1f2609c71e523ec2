"""Finds the table within a file's margins: below a title and the names, above a footer."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rcx.errors import DataError
from rcx.readers.cells import is_date, is_empty, is_number, is_value, names_times, plain
from rcx.readers.column import to_numbers
from rcx.readers.grid import Grid, counted, log
from rcx.readers.keys import TableKeys

HEAD_ROWS = 300  # the table starts within these, comment lines aside
FOOTER_ROWS = 30
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|summe|gesamt|average|mean|合計)\b|.*:$", re.IGNORECASE
)
_SPOILT = re.compile(r"\W*\d[\d.,]*\W*|#[A-Z/0]+[!?]")
_COMMENT = "^#($|[^A-Z]|[A-Z][^A-Z/])"  # and not a spreadsheet's #N/A or #DIV/0!
_FRACTION = re.compile(r"[-+]?[\d,]*\.\d+([eE][-+]?\d+)?")
_UNIT = re.compile(r"[(\[].*[)\]]|%|°.|")  # or an empty cell

Row = Sequence[str]


@dataclass(frozen=True)
class Head:
    """What the first rows tell."""

    names: Row | None
    names_line: int
    first: int  # the index of the first row of data
    width: int  # the fields that most rows have
    valued: Sequence[int]  # the columns of numbers and dates


def is_comment(row: Row) -> bool:
    return bool(row) and bool(re.match(_COMMENT, row[0]))


def read_head(source: str, rows: Sequence[Row], lines: Sequence[int], keys: TableKeys) -> Head:
    """Tell the names and the data from what stands above them."""
    if not (filled := [i for i, row in enumerate(rows) if any(row)]):
        raise DataError(f"{source} is empty: it has no rows of data")
    body = [rows[i] for i in filled if any(map(is_value, rows[i])) and not is_comment(rows[i])]
    if not body:
        raise DataError(
            f"{source} has no rows of numbers near its start. If it has, name what stands "
            "between its fields with data.separator, or its encoding with data.encoding"
        )
    width = Counter(len(row) for row in reversed(body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == width]
    body = body[len(body) // 2 :][:50]
    valued = [
        column
        for column, some in enumerate(zip(*body, strict=True))
        if any(map(is_value, some))
        and 2 * sum(is_value(c) or is_empty(c) for c in some) > len(some)
    ]
    if keys.header:
        if keys.header not in lines:
            raise DataError(f"{source} has no line {keys.header} near its start: see data.header")
        stated = list(lines).index(keys.header)
        return Head(rows[stated], keys.header, stated + 1, width, valued)

    counting = [str(i) for i in range(width)]  # the names that pandas gives unnamed columns

    def is_data(at: int) -> bool:
        row = rows[at]
        own = [row[column] for column in valued if column < len(row)]
        if is_comment(row) or not own or (len(row) < width and len(own) < len(valued)):
            return False
        # A lone date, or a setting with its name, is a title if a row of words stands close below.
        alone = sum(map(bool, row)) == 1
        apart = alone or (bool(row[0]) and not any(other[0] for other in body))
        if row[0].endswith(":") or (apart and any(map(_are_words, rows[at + 1 : at + 6]))):
            return False
        if names_times(row, body[-1]):
            return False
        numbered = at == 0 and width > 1 and list(row) == counting
        if numbered and keys.header is None and all("." in cell for r in body for cell in r):
            log.info(f"{source}: line 1 is taken for names; if it is data, set data.header=0")
            return False
        # A spoilt or empty cell in the first row must not make it pass for the names.
        if is_value(own[0]) or _SPOILT.fullmatch(own[0]):
            return len(valued) == 1 or not alone or is_date(own[0]) == is_date(body[0][valued[0]])
        if all(map(is_empty, own)):
            return any(own) and all(is_empty(cell) for cell in row)
        return (
            2 * sum(map(is_value, own)) >= len(own) > 1
            and (is_empty(own[0]) or any(map(_FRACTION.fullmatch, own)))
            and list(row[1:]) != counting[:-1]
        )

    first = next(filter(is_data, filled), filled[-1])
    above = [i for i in filled if i < first]
    at = None if keys.header == 0 else _names_row(rows, above, width)
    if skipped := [i for i in above if i != at]:
        _report(source, "above the table", rows[skipped[0]], lines[skipped[0]], len(skipped))
    if at is None:
        return Head(None, 0, first, width, valued)
    return Head(_uncommented(rows[at], width), lines[at], first, width, valued)


def _are_words(row: Row) -> bool:
    return sum(not is_empty(cell) for cell in row) > 1 and not any(map(is_value, row))


def _uncommented(row: Row, width: int) -> Row:
    if not is_comment(row) or (row[0] == "#" and len(row) == width):
        return row
    return row[1:] if row[0] == "#" else [row[0].lstrip("# "), *row[1:]]


def _names_row(rows: Sequence[Row], above: Sequence[int], width: int) -> int | None:
    """Of the last few rows above the data, the one with the most different names."""
    if plain_rows := [i for i in above if not is_comment(rows[i])]:
        last = plain_rows[-1]
        alike = {i for i in plain_rows if len(rows[i]) == len(rows[last])}
        block = takewhile(alike.__contains__, range(last, last - 3, -1))
        best = max(block, key=lambda i: len(set(filterfalse(_UNIT.fullmatch, rows[i]))))
        return best if width < 3 or sum(map(bool, rows[best])) > 1 else None  # else it is a title
    if above and width > 1 and len(_uncommented(rows[above[-1]], width)) == width:
        return above[-1]
    return None


def _report(source: str, where: str, row: Row, line: int, count: int) -> None:
    text = " ".join(cell for cell in row if cell)[:50]
    log.info(f"{source}: left out {counted(count, 'line')} {where}, from line {line}: {text!r}")


def _is_footer(row: Row, valued: Sequence[int]) -> bool:
    start = next(cell for cell in row if cell)
    if is_value(start) or is_empty(start) or not re.search(r"[^\W\d]{2}|^[-=*#`]{2}", start):
        return False
    if not any(is_value(row[column]) for column in valued if column < len(row)):
        return not re.match(r"[-+]?(\d|inf)|#[A-Z]{3}", start) or " " in start
    if row.index(start) in valued:
        return bool(_SUMMARY.match(start)) or (" " in start and not start[-1].isdigit())
    return bool(_SUMMARY.match(start)) and not any(map(is_date, row))


def to_grid(
    body: Grid,
    head: Head,
    fields: np.ndarray,
    typed: Callable[[int, np.ndarray], pa.Array] | None = None,
) -> Grid:
    """Name the columns of the text below the head, and leave out the rows that are not data.

    `fields` counts each row's own cells. `typed` gives a column's values on some lines, if the
    file has more than their text.
    """
    used = np.array([pc.binary_length(column).to_numpy() > 0 for column in body.columns])
    rows = _data_rows(body, head, np.logical_or.reduce(used), fields)
    if len(rows) < len(body):
        body, fields, used = body.take(rows), fields[rows], used[:, rows]
    names, lines = _names(body, head, used, fields), body.lines
    kept = [i for i, name in enumerate(names) if name or used[i].any()]
    padded = [*body.columns, *(pa.repeat("", len(body)) for _ in names[len(used) :])]
    shown = [names[i] or f"column{place + 1}" for place, i in enumerate(kept)]
    grid = replace(body, names=shown, columns=[padded[i] for i in kept], named=any(names))
    set_apart = len(lines) > 3 and (lines[-1] > lines[-2] + 1 or not used[kept[0], -1])
    if set_apart and any(map(_ends_in_its_sum, grid.columns[:50])):
        _report(grid.source, "of totals", _row(grid, -1), lines[-1], 1)
        grid = grid.take(np.arange(len(grid) - 1))
    return replace(grid, columns=[typed(i, grid.lines) for i in kept]) if typed else grid


def _row(body: Grid, index: int) -> Row:
    return [column[index].as_py() for column in body.columns]


def _data_rows(body: Grid, head: Head, filled: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """The indices of the `filled` rows, without comments, repeated names and a footer."""
    keep = filled.copy()

    def leave_out(what: str, rows: np.ndarray) -> None:
        if len(rows):
            _report(body.source, what, _row(body, rows[0]), body.lines[rows[0]], len(rows))
            keep[rows] = False

    if pc.any(pc.starts_with(body.columns[0], "#")).as_py():
        comments = np.asarray(pc.match_substring_regex(body.columns[0], _COMMENT))
        unlike_data = (fields != head.width) | (0 in head.valued)
        leave_out("of comment", np.flatnonzero(comments & unlike_data))
    for i, name in enumerate(head.names or ()):
        if i in head.valued and not is_empty(name) and name[0].isalpha():  # as in joined files
            leave_out("repeating the names", np.flatnonzero(pc.equal(body.columns[i], name)))
            break
    last = np.flatnonzero(keep)[1:][-FOOTER_ROWS:]
    footer = takewhile(lambda row: _is_footer(_row(body, row), head.valued), last[::-1])
    leave_out("below the table", np.array([*footer][::-1], int))
    if not len(rows := np.flatnonzero(keep)):
        raise DataError(f"{body.source} has no rows of data below line {head.names_line}")
    if len(empty := np.flatnonzero(~filled[: rows[-1]])) and empty[-1] > rows[0]:
        count, line = counted(len(empty), "empty row"), body.lines[empty[0]]
        log.info(f"{body.source}: left out {count}, from line {line}")
    return rows


def _ends_in_its_sum(column: pa.Array) -> bool:
    for decimal in ("point", "comma") if is_number(column[-1].as_py()) else ():
        values = np.nan_to_num(to_numbers(column, decimal)[0])
        total = values[:-1].sum()
        if total > 2 * values[:-1].max() > 0 and np.isclose(total, values[-1], rtol=1e-4):
            return True
    return False


def _names(body: Grid, head: Head, used: np.ndarray, fields: np.ndarray) -> list[str]:
    """One name per field, after checking that no row is too long or short for them."""
    keys, names = body.keys, list(head.names or [""] * head.width)
    # A header that already uses the given names may have them in any order.
    own_names = {plain(name) for name in names}
    if keys.names and not (len(names) == head.width and own_names <= set(map(plain, keys.names))):
        names = list(keys.names)
    while len(names) > len(used) and not names[-1]:
        names.pop()
    filled = [i for i, name in enumerate(names, 1) if name or used[i - 1 : i].any()]
    beyond = used[len(names) :].any(axis=0)
    if not (wrong := beyond | (fields < max(filled, default=0))).any():
        return names
    at = int(wrong.argmax())
    own = "data.names has" if keys.names else f"line {head.names_line} has" if head.names else ""
    problem = (
        f"{body.source}, line {body.lines[at]}, column {min(len(names), fields[at]) + 1}: "
        f"the row has {counted(fields[at], 'field')}, and "
        + (f"{own} {counted(len(names), 'name')}" if own else f"others have {head.width}")
    )
    if wrong.mean() < 0.5:
        raise DataError(f"{problem}. Mend the row; a cell that holds the separator needs quotes")
    if fields.max() < len(names) and not keys.names:
        raise DataError(
            f"{problem}. If the last names have no cells, leave them out with "
            f"data.names={shlex.quote(','.join(names[: fields[at]]))}; "
            "else mend the names, or give the right ones in the same way"
        )
    example = ",".join(f"name{i + 1}" for i in range(min(fields[at], 50)))
    whole = "set data.separator=tab" if len(names) == 1 else "save them in quotes"
    raise DataError(
        f"{problem}, so it is unclear which column is which. "
        f"Name every field, in order, with data.names={example}; "
        f"or, if cells were split, {whole}"
    )

"""CSV files in which numbers keep every digit, and text stays text.

A spreadsheet runs a cell that starts with =, +, - or @. Such text, unless it is a plain number,
is written behind an apostrophe, which `restored` takes off again.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from rcx._runtime.atomic import replacing

CHUNK = 20_000  # rows formatted at once
_FORMULA = re.compile(r"(?![-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)'*\s*[-=+@]")
_SPECIAL = frozenset(',"\r\n')


def protected(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def cell(text: str) -> str:
    """Text as a CSV cell."""
    text = protected(text)
    return text if _SPECIAL.isdisjoint(text) else '"' + text.replace('"', '""') + '"'


def restored(text: str) -> str:
    """The text that `cell` was given, from what a CSV reader returns for it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def _cells(column: np.ndarray) -> list[str]:
    values = column.tolist()
    if column.dtype.kind in "fiu":
        # A JSON writer gives the shortest exact digits, several times faster than repr.
        text = to_json(values, inf_nan_mode="null").decode()
        return text[1:-1].replace("null", "").split(",")
    # Most columns, such as a million dates, need no look at each cell.
    whole, firsts = "".join(values), "".join({value[:1] for value in values})
    if not whole or (firsts.isalnum() and not any(mark in whole for mark in _SPECIAL)):
        return values
    cells = {value: cell(value) for value in set(values)}
    return [cells[value] for value in values]


def header(names: Iterable[str]) -> str:
    """The line of column names."""
    return ",".join(map(cell, names)) + "\n"


def lines(columns: Sequence[np.ndarray]) -> str:
    """The lines for columns of equal length. NaN is an empty cell."""
    return "\n".join(map(",".join, zip(*map(_cells, columns), strict=True))) + "\n"


def text(names: Iterable[str], blocks: Iterable[Sequence[np.ndarray]]) -> Iterator[str]:
    """The header, then the lines of a table that is given as blocks of rows, each of columns."""
    yield header(names)
    for columns in blocks:
        for start in range(0, len(columns[0]), CHUNK):
            yield lines([column[start : start + CHUNK] for column in columns])


def write(path: Path, names: Iterable[str], blocks: Iterable[Sequence[np.ndarray]]) -> None:
    """Replace a file with a table's `text`."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(text(names, blocks))


def write_matrix(path: Path, matrix: np.ndarray, noun: str) -> None:
    """Write a matrix as .npy if the name says so, else as CSV."""
    if path.suffix.lower() == ".npy":
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, matrix)
    else:
        write(path, [f"{noun}_{i}" for i in range(matrix.shape[1])], [list(matrix.T)])

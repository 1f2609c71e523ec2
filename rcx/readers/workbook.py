"""Excel workbooks."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rcx.component import suggest
from rcx.errors import DataError
from rcx.readers.cells import FORMULA, is_number
from rcx.readers.frame import HEAD_ROWS, read_head, to_grid
from rcx.readers.grid import Grid, listing
from rcx.readers.keys import FileKeys
from rcx.readers.sizes import require_unpacked
from rcx.readers.typed import to_arrow


def read_workbook(path: Path, keys: FileKeys) -> Grid:
    """The cells' texts show where the table lies, and their values fill it."""
    with zipfile.ZipFile(path) as archive:
        require_unpacked(path, sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings(action="ignore"):
        rows = _table_sheet(path, keys.sheet)
    width, texts = max(map(len, rows), default=0), [list(map(_text, row)) for row in rows]
    require_unpacked(path, 8 * width * len(rows) + sum(len(c) for row in texts for c in row))
    texts = [row + [""] * (width - len(row)) for row in texts]
    head = read_head(str(path), texts[:HEAD_ROWS], range(1, HEAD_ROWS + 1), keys)
    body = texts[head.first :]
    columns = [pa.array([row[i] for row in body], pa.string()) for i in range(width)]

    def typed(column: int, lines: np.ndarray) -> pa.Array:
        cells = [rows[at][column] if texts[at][column] else None for at in (lines - 1).tolist()]
        return to_arrow(pd.Series(cells, dtype=object))

    lines, fields = head.first + 1 + np.arange(len(body)), np.full(len(body), width)
    return to_grid(str(path), head, columns, lines, fields, keys, typed=typed)


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _stored(formula: Any, stored: Any) -> Any:
    """A formula gives way to its stored value, which may be an empty text, if it has one."""
    return formula if stored.value is None and stored.data_type != "str" else stored


def _table_sheet(path: Path, title: str | None) -> list[list[Any]]:
    sheets = _sheets(path, title, values=False)
    if any(cell.data_type == "f" for rows in sheets.values() for row in rows for cell in row):
        for name, rows in _sheets(path, title, values=True).items():
            sheets[name] = [
                list(map(_stored, *pair)) for pair in zip(sheets[name], rows, strict=True)
            ]
    tables = [
        name
        for name, rows in sheets.items()
        if sum(any(is_number(_text(cell.value)) for cell in row) for row in rows[:HEAD_ROWS]) > 2
    ]
    if len(tables) > 1:
        raise DataError(f"{path} has tables on {listing(tables)}: choose one with data.sheet")
    rows = sheets[(tables or list(sheets))[0]]
    return [[FORMULA if cell.data_type == "f" else cell.value for cell in row] for row in rows]


def _sheets(path: Path, title: str | None, values: bool) -> dict[str, list[Any]]:
    import openpyxl

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=values)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if title and title not in sheets:
            raise DataError(
                f"{path} has no sheet {title!r}.{suggest(title, sheets)} "
                f"Its sheets are {listing(list(sheets))}"
            )
        rows: dict[str, list[Any]] = {name: [] for name in ([title] if title else sheets)}
        count = 0
        for name, own in rows.items():
            sheets[name].reset_dimensions()  # some programs write wrong ones
            for row in sheets[name].iter_rows():
                own.append(row)
                count += len(row) + 1  # a stray cell brings all the empty ones before it
                if len(own) % 100 == 0:
                    require_unpacked(path, 8 * count)
    return rows

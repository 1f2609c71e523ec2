"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rcx.component import suggest
from rcx.errors import DataError
from rcx.readers.cells import FORMULA, is_number
from rcx.readers.grid import Grid, listing
from rcx.readers.keys import TableKeys
from rcx.readers.margins import HEAD_ROWS, read_head, to_grid
from rcx.readers.sizes import require_unpacked
from rcx.readers.typed import to_arrow


def read_workbook(path: Path, keys: TableKeys) -> Grid:
    """The cells' texts show where the table lies, and their values fill it."""
    with zipfile.ZipFile(path) as archive:
        require_unpacked(path, sum(member.file_size for member in archive.infolist()))
    rows = _values(path, keys.sheet)
    width, texts = max(map(len, rows), default=0), [list(map(_text, row)) for row in rows]
    require_unpacked(path, 8 * width * len(rows) + sum(len(c) for row in texts for c in row))
    texts = [row + [""] * (width - len(row)) for row in texts]
    head = read_head(str(path), texts[:HEAD_ROWS], range(1, HEAD_ROWS + 1), keys)
    body = texts[head.first :]
    columns = [pa.array([row[i] for row in body], pa.string()) for i in range(width)]

    def typed(column: int, lines: np.ndarray) -> pa.Array:
        cells = [rows[at][column] if texts[at][column] else None for at in (lines - 1).tolist()]
        return to_arrow(pd.Series(cells, dtype=object))

    lines = head.first + 1 + np.arange(len(body))
    return to_grid(
        Grid(str(path), (), columns, lines, keys), head, np.full(len(body), width), typed
    )


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _values(path: Path, title: str | None) -> list[list[Any]]:
    """The table's sheet. A formula gives its stored value, which may be an empty text."""
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        book = load_workbook(file, read_only=True)
        title = title or _table_sheet(path, book)
        if title not in book:
            raise DataError(
                f"{path} has no sheet {title!r}.{suggest(title, book.sheetnames)} "
                f"Its sheets are {listing(book.sheetnames)}"
            )
        rows = stored = list(_rows(path, book[title]))
        if any(cell.data_type == "f" for row in rows for cell in row):
            stored = list(_rows(path, load_workbook(file, read_only=True, data_only=True)[title]))
    return [list(map(_value, *pair)) for pair in zip(rows, stored, strict=True)]


def _value(written: Any, stored: Any) -> Any:
    lacking = written.data_type == "f" and stored.value is None and stored.data_type != "str"
    return FORMULA if lacking else stored.value


def _table_sheet(path: Path, book: Any) -> str:
    def has_number(row: Any) -> bool:
        return any(cell.data_type == "f" or is_number(_text(cell.value)) for cell in row)

    heads = {sheet.title: islice(_rows(path, sheet), HEAD_ROWS) for sheet in book.worksheets}
    tables = [title for title, head in heads.items() if sum(map(has_number, head)) > 2]
    if len(tables) > 1:
        raise DataError(f"{path} has tables on {listing(tables)}: choose one with data.sheet")
    return (tables or list(heads))[0]


def _rows(path: Path, sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs write wrong ones
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        count += len(row) + 1  # a stray cell brings all the empty ones before it
        if number % 100 == 0:
            require_unpacked(path, 8 * count)
        yield row

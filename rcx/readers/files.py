"""Opens a table, whatever its format."""

import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcx._runtime import limits
from rcx.component import suggest
from rcx.errors import DataError, RcxError
from rcx.readers.cells import is_number
from rcx.readers.frame import HEAD_ROWS, read_head, to_grid
from rcx.readers.grid import Grid, listing
from rcx.readers.keys import FileKeys
from rcx.readers.text import read_text

OTHER_FORMATS = {
    ".ts": "holds sequences: use data.kind=sequences",
    ".npz": "holds several arrays: use data.kind=sequences, or save one as .npy",
    **dict.fromkeys((".xls", ".ods", ".numbers"), "is not read: save it as .xlsx or CSV"),
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz"), "is compressed: unpack it first"),
    **dict.fromkeys(
        (".json", ".jsonl", ".mat", ".pkl", ".h5", ".nc", ".feather", ".arrow"),
        "is not read: save it as CSV or Parquet",
    ),
}


def check_file(path: Path) -> None:
    """Refuse a file that is absent, closed to us, or too large to hold."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise DataError(f"{path} cannot be opened ({error.strerror}): check the path") from error
    limits.require_memory(6.0 * path.stat().st_size, f"Reading {path}", "use part of it")


def read_grid(path: Path, keys: FileKeys) -> Grid:
    check_file(path)
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise DataError(f"{path} {OTHER_FORMATS[suffix]}")
    if suffix not in BINARY:
        return read_text(path, keys)
    try:
        return BINARY[suffix](path, keys)
    except RcxError:
        raise
    except Exception as error:  # these libraries raise many kinds for a damaged file
        raise DataError(f"{path} is not a whole {suffix} file ({error}): save it again") from error


def frame_grid(frame: Any, keys: FileKeys, source: str = "the DataFrame") -> Grid:
    """An array, a DataFrame or a Series, whose index is a column unless it numbers the rows."""
    if isinstance(frame, np.ndarray):
        return _array_grid(frame, keys, "the array")
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise DataError(f"`table` is a {type(frame).__name__}: give a DataFrame or a NumPy array")
    numbered = frame.index.name is None and frame.index.dtype.kind in "iu"
    flat = pd.DataFrame(frame)
    if flat.index.names == [None] and flat.index.dtype.kind in "fm" and "time" not in flat:
        flat = flat.rename_axis("time")
    flat = flat.reset_index(drop=numbered, allow_duplicates=True)
    names = [str(name).strip() for name in flat.columns]
    return _typed_grid(source, names, [_to_arrow(column) for _, column in flat.items()], keys)


def _to_arrow(column: pd.Series) -> pa.Array:
    """Numbers as they are, durations as seconds, and the rest as text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "iufM" or isinstance(column.dtype, pd.SparseDtype):
        column = column.astype("string")
    array = pa.table({"cells": column})[0].combine_chunks()
    if column.dtype.kind in "iuf":
        return array
    return pc.utf8_trim_whitespace(array.cast(pa.string()).fill_null(""))


def _typed_grid(source: str, names: Sequence[str], columns: list[pa.Array], keys: FileKeys) -> Grid:
    if not columns or not len(columns[0]):
        raise DataError(f"{source} has no rows of data")
    if keys.names and len(keys.names) != len(columns):
        raise DataError(f"{source} has {len(columns)} columns, and data.names {len(keys.names)}")
    given, lines = keys.names or names, np.arange(1, len(columns[0]) + 1)
    names = given or [f"column{i + 1}" for i in range(len(columns))]
    return Grid(source, names, columns, lines, keys, named=bool(given), usual_decimal="point")


def _read_array(path: Path, keys: FileKeys) -> Grid:
    # Mapping gives no memory to a header that claims more than the file holds, and runs no pickle.
    return _array_grid(np.lib.format.open_memmap(path, mode="r"), keys, str(path))


def _array_grid(array: np.ndarray, keys: FileKeys, source: str) -> Grid:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise DataError(
            f"{source} holds {array.dtype} of shape {array.shape}: "
            "a table is real numbers, of shape (rows,) or (rows, columns); sequences go into .npz"
        )
    array = array[:, None] if array.ndim == 1 else array
    if array.shape[1] > max(array.size and len(array), 1000):
        raise DataError(f"{source} has shape {array.shape}: put time along the first axis")
    return _typed_grid(source, (), [pa.array(column.astype(float)) for column in array.T], keys)


def _read_parquet(path: Path, keys: FileKeys) -> Grid:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    size = 24.0 * metadata.num_rows * metadata.num_columns
    limits.require_memory(size, f"Reading {path}", "use part of it")
    return frame_grid(pd.read_parquet(path), keys, str(path))


def _read_workbook(path: Path, keys: FileKeys) -> Grid:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.require_memory(4.0 * size, f"Reading {path}", "save the sheet as CSV")
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        titles = [sheet.title for sheet in book.worksheets]
        if keys.sheet and keys.sheet not in titles:
            raise DataError(
                f"{path} has no sheet {keys.sheet!r}.{suggest(keys.sheet, titles)} "
                f"Its sheets are {listing(titles)}"
            )
        sheets = {}
        for title in [keys.sheet] if keys.sheet else titles:
            book[title].reset_dimensions()  # some programs write wrong ones
            sheets[title] = [
                ["" if cell is None else str(cell).strip() for cell in row]
                for row in book[title].iter_rows(values_only=True)
            ]
    tables = [
        title
        for title, rows in sheets.items()
        if sum(any(map(is_number, row)) for row in rows[:HEAD_ROWS]) > 2
    ]
    if len(tables) > 1:
        raise DataError(f"{path} has tables on {listing(tables)}: choose one with data.sheet")
    rows = sheets[(tables or list(sheets))[0]]
    width = max(map(len, rows), default=0)
    limits.require_memory(24.0 * width * len(rows), f"Reading {path}", "clear its stray cells")
    rows = [row + [""] * (width - len(row)) for row in rows]
    head = read_head(str(path), rows[:HEAD_ROWS], range(1, HEAD_ROWS + 1), keys)
    body = rows[head.first :]
    columns = [pa.array([row[i] for row in body], pa.string()) for i in range(width)]
    lines = head.first + 1 + np.arange(len(body))
    return to_grid(str(path), head, columns, lines, np.full(len(body), width), keys)


BINARY = {
    ".npy": _read_array,
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), _read_workbook),
}

"""Tables whose cells have types: DataFrames, arrays, Parquet, MATLAB and ARFF."""

import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcx.errors import DataError
from rcx.readers.grid import Grid, listing
from rcx.readers.keys import TableKeys
from rcx.readers.sizes import require_shape, require_unpacked


def to_arrow(column: pd.Series) -> pa.Array:
    """Numbers and dates as they are, durations as seconds, and the rest as trimmed text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        cells = to_arrow(column.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
        return cells.fill_null("") if pa.types.is_string(cells.type) else cells
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype == object:
        column = _of_one_type(column)
    if column.dtype.kind not in "iufM":
        text = pa.table({"cells": column.astype("string")})[0].combine_chunks()
        return pc.utf8_trim_whitespace(text.cast(pa.string()).fill_null(""))
    cells = pa.table({"cells": column})[0].combine_chunks()
    if not pa.types.is_timestamp(cells.type):
        return cells
    cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
    ticks = cells.drop_null().cast(pa.int64()).to_numpy()
    if cells.type.tz or np.any(ticks % 10**6):
        return cells
    # The coarsest type that holds them, so that as ids or in messages they read as in a CSV file.
    return cells.cast(pa.timestamp("s") if np.any(ticks % (86_400 * 10**6)) else pa.date32())


def _of_one_type(objects: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(objects)
    with suppress(ValueError, OverflowError):  # several zones, or too many digits
        if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
            return objects.astype("Int64" if kind == "integer" else "Float64")
        if kind in ("date", "datetime", "datetime64"):
            return pd.to_datetime(objects)
    if kind == "string":
        return objects
    return objects.map(_exact, na_action="ignore")


def _exact(cell: object) -> str:
    """A typed cell among texts, in a form that no decimal mark or order of dates can change."""
    if isinstance(cell, float | np.floating | Decimal) and math.isfinite(cell):
        sign, digits, exponent = Decimal(str(cell).removesuffix(".0")).as_tuple()
        return "-" * sign + "".join(map(str, digits)) + f"e{exponent}" * bool(exponent)
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def frame_grid(frame: Any, keys: TableKeys, source: str = "the DataFrame") -> Grid:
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
    require_shape(source, *flat.shape)
    names = [str(name).strip() for name in flat.columns]
    return _grid(source, names, [to_arrow(column) for _, column in flat.items()], keys)


def _grid(source: str, names: Sequence[str], columns: list[pa.Array], keys: TableKeys) -> Grid:
    if not columns or not len(columns[0]):
        raise DataError(f"{source} has no rows of data")
    if keys.names and len(keys.names) != len(columns):
        raise DataError(f"{source} has {len(columns)} columns, and data.names {len(keys.names)}")
    given, lines = keys.names or names, np.arange(1, len(columns[0]) + 1)
    names = given or [f"column{i + 1}" for i in range(len(columns))]
    return Grid(source, names, columns, lines, keys, named=bool(given))


def read_array(path: Path, keys: TableKeys) -> Grid:
    # Mapping gives no memory to a header that claims more than the file holds, and runs no pickle.
    return _array_grid(np.lib.format.open_memmap(path, mode="r"), keys, str(path))


def _array_grid(array: np.ndarray, keys: TableKeys, source: str) -> Grid:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise DataError(
            f"{source} holds {array.dtype} of shape {array.shape}: "
            "a table is real numbers, of shape (rows,) or (rows, columns); sequences go into .npz"
        )
    array = array[:, None] if array.ndim == 1 else array
    if array.shape[1] > max(array.size and len(array), 1000):
        raise DataError(f"{source} has shape {array.shape}: put time along the first axis")
    require_shape(source, *array.shape)
    return _grid(source, (), [pa.array(column.astype(float)) for column in array.T], keys)


def parquet_parts(path: Path) -> list[Path]:
    """The file, or a folder's files, with part 2 before part 10."""
    parts = [file for file in path.rglob("[!._]*") if file.suffix.lower() in (".parquet", ".pq")]
    parts.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    return parts if path.is_dir() else [path]


def read_parquet(path: Path, keys: TableKeys) -> Grid:
    import pyarrow.parquet

    parts = [str(part) for part in parquet_parts(path)]
    files = [pyarrow.parquet.read_metadata(part) for part in parts]
    require_shape(path, rows := sum(file.num_rows for file in files), files[0].num_columns)
    groups = [file.row_group(i) for file in files for i in range(file.num_row_groups)]
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    size = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
    require_unpacked(path, size := size + 24 * rows)  # each row gets a line, an index and a series
    # A text may be stored as its difference from the one before, so those are counted as they come.
    if chained := {c.path_in_schema for c in chunks if "DELTA_BYTE_ARRAY" in c.encodings}:
        for file in map(pyarrow.parquet.ParquetFile, parts):
            for batch in file.iter_batches(500, columns=sorted(chained)):
                require_unpacked(path, size := size + batch.nbytes)
    # A repeated text is stored once, and stays so until its copies have been counted.
    coded = {c.path_in_schema for c in chunks if c.has_dictionary_page}
    table = parts if path.is_dir() else path
    frame = pd.read_parquet(table, read_dictionary=sorted(coded))
    flat = frame.reset_index(allow_duplicates=True)
    for _, column in flat.select_dtypes("category").items():
        size += sum(len(str(text)) * count for text, count in column.value_counts().items())
    require_unpacked(path, size)
    return frame_grid(frame, keys, str(path))


def read_matlab(path: Path, keys: TableKeys) -> Grid:
    """The numeric variables that are as long as the target, or else the longest ones."""
    from scipy.io import matlab

    if matlab.matfile_version(path)[0] == 2:
        raise DataError(f"{path} is in MATLAB's format 7.3: save it with the option -v7")
    kinds, variables = "double|single|logical|u?int", matlab.whosmat(path)
    shapes = {n: shape for n, shape, kind in variables if re.match(kinds, kind) and len(shape) == 2}
    if not shapes:
        names = listing([name for name, _, _ in variables]) or "nothing"
        raise DataError(f"{path} holds {names}: save vectors or matrices, outside of structs")
    targets = [shapes[name] for name in keys.targets if name in shapes]
    rows = max(map(max, targets or shapes.values()))
    shapes = {name: shape for name, shape in shapes.items() if max(shape) == rows}
    require_shape(path, rows, sum(map(min, shapes.values())))
    require_unpacked(path, 8 * sum(map(math.prod, shapes.values())))
    arrays, columns = matlab.loadmat(path, variable_names=list(shapes)), {}
    for name in (name for name in shapes if arrays[name].dtype.kind != "c"):
        array = arrays[name].T if len(arrays[name]) == rows else arrays[name]
        for number, column in enumerate(array.astype(float), 1):
            columns[f"{name}_{number}" if len(array) > 1 else name] = pa.array(column)
    return _grid(str(path), list(columns), list(columns.values()), keys)


def read_arff(source: str, text: str, keys: TableKeys) -> Grid:
    from scipy.io import arff

    if kind := re.search(r"(?im)^@attribute\s.*\s(relational|string)\s*$", text):
        raise DataError(f"{source} has {kind[1]} attributes, which are not read: use .ts or CSV")
    frame = pd.DataFrame(arff.loadarff(io.StringIO(text))[0])
    for name in frame.select_dtypes(exclude=["number", "datetime"]):
        frame[name] = frame[name].map(bytes.decode).replace("?", "")
    return frame_grid(frame, keys, source)

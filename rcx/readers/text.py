"""Delimited text: CSV, TSV and columns between spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rcx._runtime import limits
from rcx.errors import DataError
from rcx.readers.cells import is_value
from rcx.readers.grid import Grid
from rcx.readers.keys import TableKeys
from rcx.readers.margins import HEAD_ROWS, is_comment, read_head, to_grid
from rcx.readers.sizes import require_shape

DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
HEAD_BYTES = 1_000_000


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Rows of trimmed cells, each with the line on which it starts."""
    if separator == "space":
        lines = (re.sub(r"[ \t]+", " ", line.strip()) for line in lines)
    reader = csv.reader(lines, delimiter=DELIMITERS[separator], skipinitialspace=True)
    line = 1
    for row in reader:
        yield line, [cell.strip() for cell in row]
        line = reader.line_num + 1


def find_separator(lines: list[str]) -> str:
    """The first separator that cuts most lines of values into the same number of fields."""
    lines = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")]
    lines = lines[len(lines) // 2 :][:30]
    for separator in DELIMITERS:
        rows = [row for line in lines for _, row in split_rows([line], separator)]
        widths = Counter(len(row) for row in rows if len(row) > 1 and any(map(is_value, row)))
        if 2 * widths.total() >= len(lines) > 0:
            return separator
    return ","


def read_text(source: str, text: str, keys: TableKeys) -> Grid:
    if len(text) > limits.ROWS:
        require_shape(source, text.count("\n") - 1)
    try:
        return _parse(source, text.encode(), keys)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DataError(
            f"{source} cannot be read as a table ({str(error)[:100]}): look for an unclosed quote"
        ) from error


def _parse(source: str, content: bytes, keys: TableKeys) -> Grid:
    raw = io.BytesIO(content).readlines(HEAD_BYTES)[: 11 * HEAD_ROWS]
    count = HEAD_ROWS + sum(line.startswith(b"#") for line in raw)
    top = [line.decode() for line in raw[:count]]
    long = [line for line in top if len(line) > limits.COLUMNS]
    marks = (line.count(mark) for line in long for mark in ",;\t|")
    require_shape(source, columns=max([0, *marks, *(len(line.split()) for line in long)]))
    separator = keys.separator or find_separator(top)
    numbered = list(split_rows(top, separator))
    rows, starts = [row for _, row in numbered], [line for line, _ in numbered]
    if separator == "space":  # a comment's mark is no field of its own
        rows = [["# " + r[1], *r[2:]] if r[:1] == ["#"] and r[1:] else r for r in rows]
    head = read_head(source, rows, starts, keys)
    if head.first >= len(rows):
        raise DataError(f"{source} has no rows of data below line {head.names_line}")
    start, quoted = sum(map(len, raw[: starts[head.first] - 1])), b'"' in content
    body: bytes | memoryview = memoryview(content)[start:]
    if separator == "space":
        body = b"\n".join(b" ".join(line.split()) for line in content[start:].splitlines())
    elif any(' "' in line for line in top):
        body = re.sub(f'(?m)(^|[{DELIMITERS[separator]}]) +"'.encode(), rb'\1"', bytes(body))
    if quoted and head.width == 1:
        # That is how an empty cell differs from an empty row when it has no neighbours.
        body = re.sub(rb'(?m)^""$', b"NA", body)
    columns, fields = _split_columns(source, body, separator, head.width)
    lines = np.arange(len(fields)) + starts[head.first]
    if quoted and content.count(b"\n", start, -1) >= len(fields):
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        lines += np.cumsum(breaks) - breaks
        if np.any(breaks) and content.count(b'"', start) % 2:
            raise DataError(f"{source}, line {lines[np.argmax(breaks)]}: a quote is never closed")
    trimmed = list(map(_trimmed, columns))
    return to_grid(Grid(source, (), trimmed, lines, keys, separator=separator), head, fields)


def _trimmed(column: pa.Array) -> pa.Array:
    """Trimming is slow, and most columns have no space. Bytes past ASCII count as negative."""
    lowest = np.frombuffer(column.buffers()[2], np.int8).min(initial=127)
    trim = pc.utf8_trim_whitespace if lowest < 0 else pc.ascii_trim_whitespace
    return column if lowest > ord(" ") else trim(column)


def _split_columns(
    source: str, body: bytes | memoryview, separator: str, width: int
) -> tuple[list[pa.Array], np.ndarray]:
    """Every row's cells as text, and how many of them it has; the rest are padding."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = [str(i) for i in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(
            use_threads=False, column_names=names, block_size=min(len(body) + 1, 2**26)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=DELIMITERS[separator],
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, "string")),
    )
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
    fields = np.full(len(table) + len(uneven), width)
    if not uneven:
        return columns, fields
    rows = [next(split_rows([text], separator), (0, []))[1] for text in uneven.values()]
    rows = [row[:1] if is_comment(row) else row for row in rows]
    fields[list(uneven)] = [len(row) for row in rows]
    require_shape(f"{source}, with its longest row,", len(fields), int(fields.max()))
    columns += [pa.repeat("", len(table))] * (fields.max() - width)
    even = np.delete(np.arange(len(fields)), list(uneven))
    order = np.argsort(np.append(even, list(uneven)), kind="stable")
    return [
        pa.concat_arrays([column, pa.array([r[i] if i < len(r) else "" for r in rows])]).take(order)
        for i, column in enumerate(columns)
    ], fields

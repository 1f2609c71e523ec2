"""A live stream's bytes as lines, and its lines as rows or sequences. A bad one is passed over."""

import codecs
import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from rcx.errors import DataError
from rcx.readers.cells import is_empty, is_value, plain
from rcx.readers.clock import JITTER, Clock
from rcx.readers.grid import Grid, counted
from rcx.readers.labelled import SequenceLayout, table_examples
from rcx.readers.layout import Layout
from rcx.readers.margins import is_comment
from rcx.readers.rows import Rows, bin_ends, read_rows
from rcx.readers.text import DELIMITERS, find_separator, split_rows
from rcx.readers.ucr import Example, Lines

log = logging.getLogger("rcx")
SOURCE = "the stream"
LONGEST_LINE = 2**24

T = TypeVar("T")
Line = tuple[int, str]  # with its number
Skipping = Callable[[], AbstractContextManager[None]]  # around one row, to catch its DataError


class StrayError(DataError):
    """A row whose time is wrong, unless the next row shows that the clock has really moved."""

    id: str
    time: Any


def whole_lines(chunks: Iterable[bytes], encoding: str) -> Iterator[list[Line]]:
    """The lines that each chunk completes. An empty chunk is the end, and completes the last."""
    decoder, rest, count = codecs.getincrementaldecoder(encoding)("replace"), "", 0
    for chunk in chunks:
        *lines, rest = re.split(r"\r\n?|\n", rest + (decoder.decode(chunk) if chunk else "\n"))
        yield [(count + i, line) for i, line in enumerate(lines, 1) if line.strip()]
        count += len(lines)
        if len(rest) > LONGEST_LINE:
            raise DataError(f"{SOURCE}, line {count + 1} has no end: send a row on each line")


def sifted(grid: Grid, read: Callable[[Grid], Iterable[T]], skipping: Skipping) -> Iterator[T]:
    """`read` on all rows at once; if that fails, on each half, down to the bad rows."""
    if len(grid) == 1:
        with skipping():
            yield from read(grid)
        return
    try:
        yield from read(grid)
    except DataError:
        for half in np.array_split(np.arange(len(grid)), 2):
            yield from sifted(grid.take(half), read, skipping)


def keeps_step(steps: np.ndarray, longest: int) -> np.ndarray:
    """Which of these distances between rows are whole steps, and at most `longest`."""
    whole = np.round(steps)
    return (np.abs(steps - whole) <= JITTER) & (whole >= 1) & (whole <= longest)


def require_in_step(rows: Rows, last: Any, clock: Clock, longest: int) -> None:
    """Refuse a time off the clock, or so far ahead that the true ones would all seem old."""
    times = rows.times if last is None else np.append(last, rows.times)
    good = keeps_step(clock.apart(times), longest)
    if not good.all():
        at = int(good.argmin())
        before, after = clock.text(times[at : at + 2])
        error = StrayError(
            f"{rows.grid.at(rows.index[at + (last is None)], clock.name)}: {after} follows "
            f"{before}, where rows should come {clock}"
        )
        error.id, error.time = rows.id, times[at + 1]
        raise error


class _Stretches:
    """Holds each id's rows until one with another key, such as the end of its bin, arrives."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[Any, list[Grid]]] = {}

    def add(self, grid: Grid, keys: np.ndarray, id: str = "") -> Iterator[Grid]:
        """The stretches that these rows close."""
        for rows in np.split(np.arange(len(keys)), np.flatnonzero(keys[1:] != keys[:-1]) + 1):
            if id in self._open and self._open[id][0] != keys[rows[0]]:
                yield self._close(id)
            self._open.setdefault(id, (keys[rows[0]], []))[1].append(grid.take(rows))

    def rest(self) -> list[Grid]:
        return [self._close(id) for id in list(self._open)]

    def _close(self, id: str) -> Grid:
        grids = self._open.pop(id)[1]
        columns = [pa.concat_arrays(c) for c in zip(*(g.columns for g in grids), strict=False)]
        return replace(grids[0], columns=columns, lines=np.concatenate([g.lines for g in grids]))


class OpenBins(_Stretches):
    """With `resample`, each id's rows wait until one of another bin shows that theirs is whole."""

    def __init__(self, layout: Layout, skipping: Skipping) -> None:
        super().__init__()
        self.resample, self.skipping = layout.resample or "", skipping
        self._layout = layout.replace(resample=None)

    def closed(self, grid: Grid) -> Iterator[Grid]:
        """The rows of each bin that these close."""
        for rows in sifted(grid, lambda g: read_rows(g, self._layout, live={})[0], self.skipping):
            ends = bin_ends(rows.times, self.resample)
            yield from self.add(rows.grid.take(rows.index), ends, rows.id)


class Cells:
    """Turns lines into grids. Without a header, columns are in the training file's order."""

    def __init__(self, layout: Layout, skipping: Skipping, *answers: str) -> None:
        self.layout, self.skipping, self.answers = layout, skipping, answers
        # One row is no evidence of the decimal mark, and batches must not differ.
        self._keys = layout.replace(decimal=layout.decimal or layout.usual_decimal or "point")
        self.names: Sequence[str] = ()
        self.separator: str | None = layout.separator
        self.started = False

    def grids(self, lines: Sequence[Line]) -> Iterator[Grid]:
        """A grid for each run of rows that have the same header and length."""
        for (names, _), run in groupby(self._rows(lines), lambda row: (row[0], len(row[2]))):
            _, numbers, rows = zip(*run, strict=True)
            columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
            grid = Grid(SOURCE, names, columns, np.array(numbers), self._keys, separator=",")
            yield from sifted(grid, self._named, self.skipping)

    def _rows(self, lines: Sequence[Line]) -> Iterator[tuple[Sequence[str], int, list[str]]]:
        """The names, the number and the cells of each line of data."""
        for number, line in lines:
            if header := self._header(line):
                self.separator, self.names = header
                continue
            try:
                separator = self.separator or self._separator(line)
                row = next(split_rows([line], separator))[1]
            except csv.Error:  # a cell of absurd length, which is refused as any bad row is
                yield self.names, number, [f"{line[:50]}..."]
                continue
            if is_comment(row) or (len(row) > 1 and not any(row)):
                continue
            if not self.started and not any(is_value(cell) or is_empty(cell) for cell in row):
                log.info(f"{SOURCE}: left out line {number}, which has no values: {line[:50]!r}")
                continue
            if len(row) > 1 or len(self.layout.columns) == 1:  # not by a line that was cut off
                self.separator = separator
            self.started = True
            while len(row) > len(self.names or self.layout.columns) and not row[-1]:
                row.pop()
            yield self.names, number, row

    def _separator(self, line: str) -> str:
        usual = self.layout.usual_separator
        if len(self.layout.columns) == 1 and self.layout.usual_decimal == "comma":
            return "tab"  # any that leaves the comma in its number
        return usual if usual and DELIMITERS[usual] in line else find_separator([line])

    def _header(self, line: str) -> tuple[str, list[str]] | None:
        """The separator and the names, if the line is a header."""
        wanted = {plain(name) for name in self.layout.roles}
        # Midway it must have every name: a garbled line taken for one would spoil all later rows.
        needed = (*wanted, *map(plain, self.layout.time_columns)) if self.started else ()
        if not all(name in plain(line) for name in needed):
            return None
        for separator in [self.separator] if self.separator else sorted(DELIMITERS, key=",".__ne__):
            row = next(split_rows([line[:100_000]], separator))[1]
            names, values = set(map(plain, row)), set(map(plain, filter(is_value, row)))
            if wanted & names and names.issuperset(needed) and values <= wanted:
                return separator, row[:-1] if not row[-1] else row
        return None

    def _named(self, grid: Grid) -> list[Grid]:
        count = len(grid.columns)
        names = grid.names if len(grid.names) == count else self.layout.names or grid.names
        if names and len(names) != count:
            raise DataError(
                f"{SOURCE}, line {grid.lines[0]}: the row has {counted(count, 'field')}, "
                f"and there are {counted(len(names), 'name')}"
            )
        return [self.layout.align(replace(grid, names=names, named=bool(names)), *self.answers)]


class SequenceLines:
    """Turns lines into sequences: one a line, or in a long table, one whenever the id changes."""

    def __init__(self, layout: SequenceLayout, skipping: Skipping) -> None:
        if layout.form == "recordings":
            raise DataError("the model reads a file for each recording: give a file or a folder")
        self.layout, self.skipping = layout, skipping
        self._cells = layout.table and Cells(layout.table, skipping, layout.label or "")
        self._lines = Lines(SOURCE, layout, layout.form != "tsv", layout.steps)
        self._open = _Stretches()

    def examples(self, lines: Sequence[Line]) -> Iterator[Example]:
        """The sequences that these lines complete."""
        if not self._cells:
            for line in lines:
                with self.skipping():
                    yield from self._lines.read([line])
            return
        for grid in self._cells.grids(lines):
            for part, ids in sifted(grid, self._with_ids, self.skipping):
                yield from self._read(self._open.add(part, ids))
            if self.layout.wide:
                yield from self.rest()

    def rest(self) -> Iterator[Example]:
        """What the waiting rows make up."""
        return self._read(self._open.rest())

    def _read(self, grids: Iterable[Grid]) -> Iterator[Example]:
        for grid in grids:
            with self.skipping():
                yield from table_examples(grid, self.layout)

    def _with_ids(self, grid: Grid) -> list[tuple[Grid, np.ndarray]]:
        """Each row's sequence: its id, or in a wide table its line."""
        if self.layout.wide:
            return [(grid, grid.lines)]
        codes, ids = grid.groups(self.layout.id)
        return [(grid, np.array(ids)[codes])]

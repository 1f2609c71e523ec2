"""A live stream: lines as they arrive, turned into rows or sequences for a model."""

import codecs
import csv
import logging
import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow as pa

from rcx.errors import DataError
from rcx.readers.cells import is_empty, is_value, plain
from rcx.readers.frame import is_comment
from rcx.readers.grid import Grid, counted
from rcx.readers.labelled import table_examples, tidied
from rcx.readers.layout import Layout
from rcx.readers.text import DELIMITERS, find_separator, split_rows
from rcx.readers.ucr import Lines
from rcx.store.sequence_feed import SequenceFeed
from rcx.store.series_feed import SeriesFeed

log = logging.getLogger("rcx")
SOURCE = "the stream"
CHUNK = 2**16  # bytes read at once, if so many are waiting
LONGEST_LINE = 2**24

Line = tuple[int, str]  # with its number


class Stream:
    """Batches of the whole lines that have arrived. A signal ends it between batches."""

    def __init__(self, file: BufferedIOBase, encoding: str) -> None:
        self.file, self.encoding = file, encoding
        self.interrupted = False
        self._waiting = False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """While this runs, Ctrl-C and SIGTERM cannot break into a model's update or its saving."""

        def stop(*_: Any) -> None:
            self.interrupted = True
            if self._waiting:
                self._waiting = False
                raise KeyboardInterrupt

        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def __iter__(self) -> Iterator[list[Line]]:
        decoder, rest, count = codecs.getincrementaldecoder(self.encoding)("replace"), "", 0
        while (chunk := self._read()) is not None:
            *lines, rest = re.split(r"\r\n?|\n", rest + (decoder.decode(chunk) if chunk else "\n"))
            yield [(count + i, line) for i, line in enumerate(lines, 1) if line.strip()]
            count += len(lines)
            if not chunk:
                return
            if len(rest) > LONGEST_LINE:
                raise DataError(f"{SOURCE}, line {count + 1} has no end: send a row on each line")

    def _read(self) -> bytes | None:
        try:
            self._waiting = True
            chunk = None if self.interrupted else self.file.read1(CHUNK)
            self._waiting = False
        except KeyboardInterrupt:
            return None
        return chunk


class Cells:
    """Turns lines into grids. Without a header, columns are in the training file's order."""

    def __init__(self, layout: Layout, *answers: str) -> None:
        self.layout, self.answers = layout, answers
        self.names: Sequence[str] = ()
        self.separator: str | None = layout.separator
        self.started = False

    def grids(self, lines: Sequence[Line]) -> Iterator[Grid]:
        rows: list[tuple[int, list[str]]] = []
        for number, line in lines:
            if header := self._header(line):
                yield from self._grid(rows)
                rows, (self.separator, self.names) = [], header
                continue
            separator = self.separator or self._separator(line)
            try:
                row = next(split_rows([line], separator))[1]
            except csv.Error as error:
                yield from self._grid(rows)
                raise DataError(f"{SOURCE}, line {number} cannot be read: {error}") from None
            if is_comment(row) or (len(row) > 1 and not any(row)):
                continue
            if not self.started and not any(is_value(cell) or is_empty(cell) for cell in row):
                log.info(f"{SOURCE}: left out line {number}, which has no values: {line[:50]!r}")
                continue
            self.separator, self.started = separator, True
            while len(row) > len(self.names or self.layout.columns) and not row[-1]:
                row.pop()
            if rows and len(row) != len(rows[0][1]):
                yield from self._grid(rows)
                rows = []
            rows.append((number, row))
        yield from self._grid(rows)

    def _separator(self, line: str) -> str:
        usual = self.layout.usual_separator
        if len(self.layout.columns) == 1 and self.layout.usual_decimal == "comma":
            return "tab"  # any that leaves the comma in its number
        return usual if usual and DELIMITERS[usual] in line else find_separator([line])

    def _header(self, line: str) -> tuple[str, list[str]] | None:
        wanted = {plain(name) for name in self.layout.roles}
        if self.started and not any(name in plain(line) for name in wanted):
            return None
        for separator in [self.separator] if self.separator else sorted(DELIMITERS, key=",".__ne__):
            row = next(split_rows([line[:100_000]], separator))[1]
            if wanted & set(map(plain, row)) and not any(
                is_value(cell) and plain(cell) not in wanted for cell in row
            ):
                return separator, row[:-1] if not row[-1] else row
        return None

    def _grid(self, rows: Sequence[tuple[int, list[str]]]) -> Iterator[Grid]:
        if not rows:
            return
        numbers, cells = zip(*rows, strict=True)
        names = self.names if len(self.names) == len(cells[0]) else self.layout.names or self.names
        if names and len(names) != len(cells[0]):
            raise DataError(
                f"{SOURCE}, line {numbers[0]}: the row has {counted(len(cells[0]), 'field')}, "
                f"and there are {counted(len(names), 'name')}"
            )
        columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
        # One row is no evidence of the decimal mark, and batches must not differ.
        keys = self.layout.replace(
            decimal=self.layout.decimal or self.layout.usual_decimal or "point"
        )
        grid = Grid(SOURCE, names or cells[0], columns, np.array(numbers), keys, bool(names), ",")
        yield self.layout.align(grid, *self.answers)


def batches(feed: Any, stream: Stream) -> Iterator[Any]:
    """The stream's data, as the feed takes it."""
    return (_of_series if isinstance(feed, SeriesFeed) else _of_sequences)(feed, stream)


def _of_series(feed: SeriesFeed, stream: Stream) -> Iterator[Any]:
    """The stream's rows, up to a bad one."""
    cells = Cells(feed.layout, *feed.layout.targets)
    ids = feed.model.checkpoints
    name = next(iter(ids)) if len(ids) == 1 else ""

    def batches(grid: Grid) -> Iterator[Any]:
        try:
            data = feed.take(grid, name, live=True)
        except DataError:
            if len(grid) == 1:
                raise
            for half in np.array_split(np.arange(len(grid)), 2):
                yield from batches(grid.take(half))
        else:
            yield data

    for lines in stream:
        for grid in cells.grids(lines):
            yield from batches(grid)


def _of_sequences(feed: SequenceFeed, stream: Stream) -> Iterator[Any]:
    """The stream's sequences: one a line, or in a long table, one whenever the id changes."""
    layout = feed.layout
    if layout.table is None:
        reader = Lines(SOURCE, layout, layout.form != "tsv", layout.steps)
        for line in (line for lines in stream for line in lines):
            if examples := reader.read([line]):
                yield feed.take([tidied(example) for example in examples])
        return
    cells, waiting = Cells(layout.table, layout.label or ""), list[Grid]()

    def finished() -> Any:
        columns = [pa.concat_arrays(c) for c in zip(*(g.columns for g in waiting), strict=True)]
        lines = np.concatenate([grid.lines for grid in waiting])
        grid = Grid(SOURCE, waiting[0].names, columns, lines, waiting[0].keys, separator=",")
        waiting.clear()
        return feed.take([tidied(example) for example in table_examples(grid, layout)])

    for grid in (grid for lines in stream for grid in cells.grids(lines)):
        if layout.wide or layout.id is None:
            waiting.append(grid)
            yield finished()
            continue
        ids = np.array(grid.ids(layout.id))
        for rows in np.split(np.arange(len(grid)), np.flatnonzero(ids[1:] != ids[:-1]) + 1):
            if waiting and waiting[0].ids(layout.id)[0] != ids[rows[0]]:
                yield finished()
            waiting.append(grid.take(rows))
    if waiting and not stream.interrupted:  # else the sequence may be unfinished
        yield finished()

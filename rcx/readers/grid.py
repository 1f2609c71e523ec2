"""A file's cells under their column names, each row with its line number."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rcx.component import suggest
from rcx.errors import DataError
from rcx.readers import cells
from rcx.readers.column import SAMPLE, Column, Kind, to_numbers
from rcx.readers.keys import TableKeys
from rcx.readers.sizes import require_shape

log = logging.LoggerAdapter(logging.getLogger("rcx"), {"once": True})  # a file may be read again


@dataclass(frozen=True)
class Grid:
    """Columns stay as the file has them until a role asks for numbers, dates or labels."""

    source: str  # the file, for messages
    names: Sequence[str]
    columns: Sequence[pa.Array]
    lines: np.ndarray
    keys: TableKeys  # those that it was read by; of a wide table, with the columns that it got
    named: bool = True  # false if the names are made up
    separator: str | None = None  # of a text file
    usual_decimal: str | None = None  # settles numbers like 1.234, if the cells do not

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Column:
        return self._columns[self.index(name)]

    def take(self, rows: np.ndarray) -> "Grid":
        return replace(self, columns=[c.take(rows) for c in self.columns], lines=self.lines[rows])

    def at(self, row: int, name: str) -> str:
        """A cell's place, for a message."""
        unit = "line" if self.separator else "row"
        return f"{self.source}, {unit} {self.lines[row]}, column {name!r}"

    @cached_property
    def _columns(self) -> list[Column]:
        pairs = zip(self.names, self.columns, strict=True)
        return [Column(name, column, self.keys.missing_values) for name, column in pairs]

    @cached_property
    def _places(self) -> dict[tuple[bool, str], list[int]]:
        """The columns that have each exact name, and each plain one."""
        places: dict[tuple[bool, str], list[int]] = {}
        for index, name in enumerate(self.names):
            for key in ((True, name), (False, cells.plain(name))):
                places.setdefault(key, []).append(index)
        return places

    def _matches(self, name: str) -> list[int]:
        return self._places.get((True, name)) or self._places.get((False, cells.plain(name)), [])

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def first_of(self, *names: str) -> str | None:
        """The file's spelling of the first of these names that it has."""
        return next((self[name].name for name in names if self.has(name)), None)

    def index(self, name: str) -> int:
        """Where a column stands. Its letter case and spacing may differ."""
        found = self._matches(name)
        if not found:
            raise DataError(
                f"{self.source} has no column {name!r}.{suggest(name, self.names)} "
                f"Its columns are {listing(self.names, 30)}"
            )
        if len(found) > 1:
            raise DataError(
                f"{self.source}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{name!r}. Name every column, in order, with data.names=[a,b,...]"
            )
        return found[0]

    def find(self, names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
        """Names that are all columns. A typed name that was split at its commas is rejoined.

        A name that no column has may be a pattern like `v*`, for columns that are not `taken`.
        """
        found, start = list[str](), 0
        longest = 1 if all(map(self.has, names)) else 1 + max(n.count(",") for n in self.names)
        while start < len(names):
            spans = (names[start : start + count] for count in range(longest, 0, -1))
            joined = ((glue.join(span), len(span)) for span in spans for glue in (", ", ","))
            name, parts = next((j for j in joined if self.has(j[0])), (names[start], 1))
            free = [] if self.has(name) else self.others([*taken, *filter(self.has, names), *found])
            found += _fitting(name, free) or [name]
            self.index(found[-1])
            start += parts
        return tuple(found)

    def others(self, taken: Iterable[str] = (), kind: Kind | None = None) -> list[str]:
        """The columns beside these, of one kind if it is given, but for any that share a name."""
        used = {self.index(name) for name in taken}
        free = (c for i, c in enumerate(self._columns) if i not in used)
        single = (c for c in free if len(self._places[True, c.name]) == 1)
        return [c.name for c in single if not kind or c.kind == kind]

    def free_numbers(self, taken: Iterable[str]) -> tuple[str, ...]:
        """The columns of numbers that have no role yet."""
        return tuple(name for name in self.others(taken, "numbers") if not self[name].is_aside)

    def refuse_twins(self) -> None:
        """Columns of numbers that share a name cannot be among the default targets."""
        for column in self._columns:
            if len(self._places[True, column.name]) > 1 and column.kind == "numbers":
                self.index(column.name)

    def counts_rows(self, name: str) -> bool:
        """Whether a column goes up by ones, or is the unnamed index that pandas and R write."""
        if self.named and name == self.names[0] == "column1" and "column2" not in self.names:
            return True
        first = to_numbers(self[name].cells[:50], "point")[0]
        return len(first) > 2 and bool(np.all(np.diff(first) == 1))

    @cached_property
    def _evident_decimal(self) -> str | None:
        """The decimal mark that the well-filled columns show: a remark like 1,5 is no evidence."""
        marks = [column.marks for column in self._columns[:50]]
        return _winner(
            sum((m for m in marks if 2 * m.total() >= min(len(self), SAMPLE)), Counter())
        )

    def decimal(self, name: str, strict: bool = True) -> str:
        """The file's decimal mark, or else the column's own. If `strict`, a doubt is an error."""
        column = self[name]
        shown = self.keys.decimal or self._evident_decimal or _winner(column.marks)
        if mark := shown or self.usual_decimal:
            return mark
        # Semicolons are chosen where the decimal mark is the comma.
        mark, other = ("comma", ".") if self.separator == ";" else ("point", ",")
        doubtful = (cell for cell in column.sample if other in cell)
        if strict and column.marks["either"] and (cell := next(doubtful, None)):
            raise DataError(
                f"{self.at(column.cells.index(cell).as_py(), name)}: {cell!r} may have a decimal "
                "mark or a thousands mark. Set data.decimal=point or data.decimal=comma"
            )
        return mark

    def readable(self, name: str) -> np.ndarray:
        """A column's values, with NaN for whatever is not a number."""
        return to_numbers(self[name].cells, self.decimal(name, False), self.keys.missing_values)[0]

    def numbers(self, name: str) -> np.ndarray:
        """A column's values, with NaN where it is empty."""
        column, decimal = self[name].cells, self.decimal(name)
        values, unreadable = to_numbers(column, decimal, self.keys.missing_values)
        if not unreadable.any():
            return values
        row, count = int(unreadable.argmax()), int(unreadable.sum())
        cell = str(column[row].as_py())
        # A stream comes a row at a time, and one bad cell says nothing of its column.
        hopeless = len(values) > 1 and bool(np.isnan(values).all())
        if self.keys.unreadable == "missing" and not (hopeless and count == len(values)):
            said = f"{self.at(row, name)}: {counted(count, 'cell')} like {cell!r} taken as empty"
            log.logger.info(said)  # not `once`, which would remember each of a stream's lines
            return values
        if cell == cells.FORMULA:
            remedy = cells.RECALCULATE
        elif not to_numbers(column, "comma" if decimal == "point" else "point")[1][row]:
            remedy = f"The decimal mark is taken to be a {decimal}: see data.decimal"
        elif cells.is_number(cell) or cells.shared_unit([cell]):
            remedy = "Write all of the column in one unit, or as plain numbers"
        elif hopeless:
            remedy = (
                "Write the column as plain numbers; text can only be an input, an id, or the "
                "label of sequences (`rcx init --task classify`)"
            )
        else:
            remedy = "Mend the file, or take such cells as empty with data.unreadable=missing"
            remedy += " data.missing=carry" * (self.keys.missing == "error")
        raise DataError(
            f"{self.at(row, name)}: {cell[:60]!r} is not a finite number "
            f"({counted(count, 'such cell')}). {remedy}"
        )

    def id_columns(self, id: str | None) -> tuple[str, ...]:
        """The column that an id names, or the several that it lists, as in `store,item`."""
        if not id:
            return ()
        return (id,) if self.has(id) else self.find([part.strip() for part in id.split(",")])

    def groups(self, id: str | None, unnamed: str = "") -> tuple[np.ndarray, list[str]]:
        """Each row's index into the series' names, which join the cells of the id's columns."""
        if not id:
            return np.zeros(len(self), int), [unnamed]
        column, *more = parts = [self[name] for name in self.id_columns(id)]
        if more:
            column = Column(id, pc.binary_join_element_wise(*(p.text for p in parts), " / "))
        require_shape(self.source, ids=len(column.encoded.dictionary))
        for part in parts:
            if (empty := part.labels[0] < 0).any():
                place = self.at(int(empty.argmax()), part.name)
                raise DataError(f"{place} is empty: every row needs it")
        return column.labels


def _winner(marks: Counter[str | None]) -> str | None:
    return "comma" if marks["comma"] > marks["point"] else "point" if marks["point"] else None


def _fitting(pattern: str, names: Sequence[str]) -> list[str]:
    """The names that fit a shell's pattern, whose brackets may also be those of `Force [N]`."""
    forms = cells.plain(pattern), cells.plain(pattern).replace("[", "[[]")
    return [name for name in names if any(fnmatchcase(cells.plain(name), form) for form in forms)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name) for name in names[:most]) + more

"""A file's cells under their column names, each row with its line number."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rcx.component import suggest
from rcx.errors import DataError
from rcx.readers import cells
from rcx.readers.keys import FileKeys
from rcx.readers.sizes import require_shape

log = logging.getLogger("rcx")


@dataclass(frozen=True)
class Grid:
    """Columns stay as the file has them until a role asks for numbers, dates or labels."""

    source: str  # the file, for messages
    names: Sequence[str]
    columns: Sequence[pa.Array]  # trimmed text, or a binary file's numbers and dates
    lines: np.ndarray
    keys: FileKeys
    named: bool = True  # false if the names are made up
    separator: str | None = None  # of a text file
    usual_decimal: str | None = None  # settles numbers like 1.234, if the cells do not

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> "Grid":
        return replace(self, columns=[c.take(rows) for c in self.columns], lines=self.lines[rows])

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    @cached_property
    def _places(self) -> dict[tuple[bool, str], list[int]]:
        places: dict[tuple[bool, str], list[int]] = {}
        for index, name in enumerate(self.names):
            for key in ((True, name), (False, cells.plain(name))):
                places.setdefault(key, []).append(index)
        return places

    def _matches(self, name: str) -> list[int]:
        return self._places.get((True, name)) or self._places.get((False, cells.plain(name)), [])

    def first_of(self, *names: str) -> str | None:
        """The file's spelling of the first of these names that it has."""
        return next((self.names[self.index(name)] for name in names if self.has(name)), None)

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

    def others(self, taken: Iterable[str]) -> list[str]:
        """The columns beside these, but for any that share a name."""
        used = {self.index(name) for name in taken}
        free = (name for index, name in enumerate(self.names) if index not in used)
        return [name for name in free if len(self._places[True, name]) == 1]

    def text(self, name: str) -> pa.Array:
        return cells.as_text(self.columns[self.index(name)])

    def sample(self, column: int) -> list[str]:
        """Some of a column's filled cells, from its start and from all along it."""
        whole = self.columns[column].drop_null()
        if pa.types.is_string(whole.type) and len(whole) and cells.is_empty(whole[0].as_py()):
            whole = whole.filter(pc.not_equal(whole, whole[0]))
        some = cells.as_text(cells.spread(whole)).to_pylist()
        skipped = self.keys.missing_values
        return [cell for cell in some if not cells.is_empty(cell) and cell not in skipped]

    def _amounts(self, column: int) -> list[str]:
        """The sample without a unit that its cells end in."""
        some = self.sample(column)
        unit = cells.shared_unit(some)
        return [cell.removesuffix(unit).rstrip() for cell in some] if unit else some

    def holds(self, name: str | int) -> str:
        """What most of a column's cells are: numbers, dates, hours, text or nothing."""
        some = self._amounts(self.index(name) if isinstance(name, str) else name)
        tests: dict[str, Callable[[str], object]] = {
            "numbers": lambda cell: cells.is_number(cell) or cell == cells.FORMULA,
            "dates": cells.is_date,
            "hours": cells.HOUR.fullmatch,
        }
        for kind, test in tests.items():
            if some and 2 * sum(bool(test(cell)) for cell in some) >= len(some):
                return kind
        return "text" if some else "nothing"

    def is_aside(self, name: str) -> bool:
        """Whether a column has only a few cells at its top, such as an instrument's settings."""
        column, top = self.columns[self.index(name)], min(len(self) // 4, 30)
        parts = (column[top : 2 * top], column[top:])  # the first is quick, and mostly settles it
        return top > 0 and all(set(cells.as_text(p).unique().to_pylist()) == {""} for p in parts)

    def counts_rows(self, name: str) -> bool:
        """Whether a column goes up by ones, or is the unnamed index that pandas and R write."""
        if self.named and name == self.names[0] == "column1" and "column2" not in self.names:
            return True
        first = cells.to_numbers(self.columns[self.index(name)][:50], "point")[0]
        return len(first) > 2 and bool(np.all(np.diff(first) == 1))

    def at(self, row: int, name: str) -> str:
        """A cell's place, for a message."""
        unit = "line" if self.separator else "row"
        return f"{self.source}, {unit} {self.lines[row]}, column {name!r}"

    def _texts(self, column: int) -> list[str]:
        """The amounts that are written out; typed ones say nothing of a decimal mark."""
        return self._amounts(column) if pa.types.is_string(self.columns[column].type) else []

    @cached_property
    def _evident_decimal(self) -> str | None:
        """The decimal mark that the well-filled columns show: a remark like 1,5 is no evidence."""
        half = min(len(self), cells.SAMPLE) / 2
        full = [some for some in map(self._texts, range(len(self.names[:50]))) if len(some) >= half]
        return _winner(list(map(cells.decimal_votes, full)))

    @property
    def decimal(self) -> str:
        """The file's decimal mark. Semicolons are chosen where it is the comma."""
        usual = "comma" if self.separator == ";" else "point"
        return self.keys.decimal or self._evident_decimal or self.usual_decimal or usual

    def decimal_of(self, name: str, strict: bool = True) -> str:
        """A column's own, if the file shows none. If `strict`, a doubt is an error."""
        index = self.index(name)
        if self.keys.decimal or self._evident_decimal:
            return self.decimal
        if own := _winner([votes := cells.decimal_votes(self._texts(index))]):
            return own
        doubtful = (cell for cell in votes[2] if ("." if self.decimal == "comma" else ",") in cell)
        if strict and not self.usual_decimal and (cell := next(doubtful, None)):
            row = pc.index(pc.starts_with(self.columns[index], cell), True).as_py()
            raise DataError(
                f"{self.at(row, name)}: {cell!r} may have a decimal mark or a thousands "
                "mark. Set data.decimal=point or data.decimal=comma"
            )
        return self.decimal

    def readable(self, name: str) -> np.ndarray:
        """A column's values, with NaN for whatever is not a number."""
        column = self.columns[self.index(name)]
        return cells.to_numbers(column, self.decimal_of(name, False), self.keys.missing_values)[0]

    def numbers(self, name: str) -> np.ndarray:
        """A column's values, with NaN where it is empty."""
        column, decimal = self.columns[self.index(name)], self.decimal_of(name)
        values, unreadable = cells.to_numbers(column, decimal, self.keys.missing_values)
        if not unreadable.any():
            return values
        row, count = int(unreadable.argmax()), int(unreadable.sum())
        cell = str(column[row].as_py())
        # A stream comes a row at a time, and one bad cell says nothing of its column.
        hopeless = len(values) > 1 and bool(np.isnan(values).all())
        if self.keys.unreadable == "missing" and not (hopeless and count == len(values)):
            log.info(f"{self.at(row, name)}: {counted(count, 'cell')} like {cell!r} taken as empty")
            return values
        other = "comma" if decimal == "point" else "point"
        if cell == cells.FORMULA:
            remedy = cells.RECALCULATE
        elif not cells.to_numbers(column, other)[1][row]:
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

    def labels(self, name: str, ids: bool = False) -> tuple[np.ndarray, list[str]]:
        """Each row's index into a column's distinct texts, in order of first use; -1 if empty."""
        encoded = self.text(name).dictionary_encode()
        require_shape(self.source, ids=len(encoded.dictionary) * ids)
        texts = [cells.as_seen(text) for text in encoded.dictionary.to_pylist()]
        blank = {"", *self.keys.missing_values}
        distinct = dict.fromkeys(text for text in texts if text not in blank)
        index = {text: i for i, text in enumerate(distinct)}
        codes = np.array([index.get(text, -1) for text in texts], dtype=np.int64)
        return codes[encoded.indices.to_numpy()], list(index)

    def id_columns(self, id: str) -> tuple[str, ...]:
        """The column that an id names, or the several that it lists, as in `store,item`."""
        return (id,) if self.has(id) else self.find([part.strip() for part in id.split(",")])

    def groups(self, id: str) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the series' names, which join the cells of the id's columns."""
        parts = self.id_columns(id)
        for name in parts:
            codes, texts = self.labels(name, ids=True)
            if np.any(codes < 0):
                place = self.at(int(codes.argmin()), name)
                raise DataError(f"{place} is empty: every row needs it")
        if len(parts) == 1:
            return codes, texts
        joined = pc.binary_join_element_wise(*map(self.text, parts), " / ")
        return replace(self, names=[id], columns=[joined]).labels(id, ids=True)

    def ids(self, id: str) -> list[str]:
        """The name of each row's series."""
        codes, texts = self.groups(id)
        return [texts[code] for code in codes]


def _winner(votes: Sequence[tuple[int, int, list[str]]]) -> str | None:
    points, commas = sum(vote[0] for vote in votes), sum(vote[1] for vote in votes)
    return "comma" if commas > points else "point" if points else None


def _fitting(pattern: str, names: Sequence[str]) -> list[str]:
    """The names that fit a shell's pattern, whose brackets may also be those of `Force [N]`."""
    forms = cells.plain(pattern), cells.plain(pattern).replace("[", "[[]")
    return [name for name in names if any(fnmatchcase(cells.plain(name), form) for form in forms)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name) for name in names[:most]) + more

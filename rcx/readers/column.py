"""A column's cells, and what they are: numbers, dates or labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rcx.readers import cells

SAMPLE = 400
_ONES = str.maketrans("23456789", "1" * 8)
_SPACE = "[ \u00a0\u202f]"

Kind = Literal["numbers", "dates", "hours", "text", "nothing"]


@dataclass(frozen=True)
class Column:
    """Each fact about the cells is worked out once, when it is first asked for."""

    name: str  # as the file spells it
    cells: pa.Array  # trimmed text, or a binary file's numbers and dates
    missing_values: Sequence[str] = ()

    @cached_property
    def text(self) -> pa.Array:
        return as_text(self.cells)

    @cached_property
    def sample(self) -> list[str]:
        """Some of the filled cells, from the start and from all along the column."""
        whole = self.cells.drop_null()
        if pa.types.is_string(whole.type) and len(whole) and cells.is_empty(whole[0].as_py()):
            whole = whole.filter(pc.not_equal(whole, whole[0]))
        some = as_text(spread(whole)).to_pylist()
        return [c for c in some if not cells.is_empty(c) and c not in self.missing_values]

    @cached_property
    def _shapes(self) -> Counter[str]:
        """The sample without its unit, and with 2 to 9 as 1: few patterns stand for many cells."""
        shapes = "\ue000".join(self.sample).translate(_ONES).split("\ue000")[: len(self.sample)]
        unit = cells.shared_unit(shapes)
        return Counter([shape.removesuffix(unit).rstrip() for shape in shapes] if unit else shapes)

    @cached_property
    def kind(self) -> Kind:
        """What most of the cells are."""
        with suppress(pa.ArrowException):  # quick, for a table of thousands of plain columns
            if not self.missing_values and np.isfinite(_floats(spread(self.cells))).all():
                return "numbers"
        counts = Counter[str]()
        for shape, count in self._shapes.items():
            counts[cells.kind(shape)] += count
        kinds: tuple[Kind, ...] = ("numbers", "dates", "hours")
        most = (kind for kind in kinds if 2 * counts[kind] >= counts.total())
        return next(most, "text") if counts else "nothing"

    @cached_property
    def marks(self) -> Counter[str | None]:
        """How many sampled cells show each decimal mark. Typed numbers show none."""
        marks = Counter[str | None]()
        for shape, count in self._shapes.items() if pa.types.is_string(self.cells.type) else ():
            marks[cells.decimal_mark(shape)] += count
        return marks

    @property
    def is_aside(self) -> bool:
        """Whether there are only a few cells, at the top, such as an instrument's settings."""
        top = min(len(self.cells) // 4, 30)
        if not top or self.cells[top].as_py() not in ("", None):
            return False
        return self.text[top:].unique().to_pylist() == [""]

    @cached_property
    def encoded(self) -> pa.DictionaryArray:
        return self.text.dictionary_encode()

    @cached_property
    def labels(self) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the distinct texts, in order of first use; -1 if empty."""
        texts = [cells.as_seen(text) for text in self.encoded.dictionary.to_pylist()]
        distinct = dict.fromkeys(text for text in texts if text and text not in self.missing_values)
        index = {text: i for i, text in enumerate(distinct)}
        codes = np.array([index.get(text, -1) for text in texts], dtype=np.int64)
        return codes[self.encoded.indices.to_numpy()], list(index)

    @property
    def marks_events(self) -> bool:
        """Whether it names the few rows on which something happens, such as holidays."""
        return bool(np.mean(self.labels[0] < 0) > 0.5)


def as_text(column: pa.Array) -> pa.Array:
    if getattr(column.type, "tz", None):  # Arrow may lack a database of zones, as on Windows
        column = pa.array(column.to_pandas().astype("string"))
    return column.cast(pa.string()).fill_null("")


def spread(column: pa.Array) -> pa.Array:
    """A column's first cells, and others at even distances to its end."""
    if len(column) <= SAMPLE:
        return column
    half = SAMPLE // 2
    return column.take(np.r_[:half, np.linspace(half, len(column) - 1, half).astype(int)])


def to_numbers(
    column: pa.Array, decimal: str, empty: Iterable[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """A column's numbers, with NaN for the rest, and where the rest are not simply empty."""
    empty = [spelling.lower() for spelling in empty]
    values = _convert(column, decimal)
    unreadable = ~np.isfinite(values)
    if unreadable.any():
        text = pc.utf8_lower(as_text(column.filter(unreadable)))
        values = np.where(unreadable, np.nan, values)
        unreadable[unreadable] = ~np.asarray(pc.is_in(text, pa.array([*cells.EMPTY, *empty])))
    if codes := [float(code) for code in empty if re.fullmatch(r"-?\d+(\.\d*)?", code)]:
        values = np.where(np.isin(values, codes), np.nan, values)
    return values, unreadable


def _floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _convert(column: pa.Array, decimal: str) -> np.ndarray:
    if pa.types.is_temporal(column.type):
        return np.full(len(column), np.nan)
    if not pa.types.is_string(column.type):
        return _floats(column)
    # Most columns need no pattern matching, which is several times slower.
    if decimal == "point" or not pc.any(pc.match_substring(column, ".")).as_py():
        bare = column if decimal == "point" else pc.replace_substring(column, ",", ".")
        if len(bare) > 1 and pc.any(blank := pc.is_in(bare, pa.array(["", "NA"]))).as_py():
            bare = pc.if_else(blank, None, bare)
        with suppress(pa.ArrowInvalid):
            _floats(bare[:100])  # a cast is slow to fail, so a few cells go first
            return _floats(bare)
    column = _unadorned(column)
    number = pc.match_substring_regex(column, f"^[-+]?{cells.DIGITS[decimal]}$")
    column = pc.replace_substring_regex(pc.if_else(number, column, None), cells.GROUPS[decimal], "")
    return _floats(pc.replace_substring(column, ",", "."))


def _unadorned(column: pa.Array) -> pa.Array:
    """Cells without the unit that they share, and with (5) and 5- as -5."""
    some = spread(column.filter(pc.match_substring_regex(column, r"\d"))).to_pylist()
    if (unit := cells.shared_unit(some)) == "%":  # among these, 0.05 may be 5%
        column = pc.if_else(pc.match_substring_regex(column, "%|^0$"), column, None)
    if unit:
        sign = f"{_SPACE}*{re.escape(unit)}{_SPACE}*"
        column = pc.replace_substring_regex(column, f"^{sign}-$|^-{sign}$", "0")  # as in accounts
        column = pc.replace_substring_regex(column, sign, "")
    return pc.replace_substring_regex(column, "^\u2212(.+)$|^\\((.+)\\)$|^(.+)-$", r"-\1\2\3")

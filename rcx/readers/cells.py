"""What a single cell looks like, and columns of text as numbers."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d?$|\d\d?[-/]\d{{4}}$"
    rf"|\d{{1,4}}[-/ .]*{_MONTH}(?:$|[-/ ,.]*\d)|{_MONTH}[-/ .]*\d|\d{{4}}[-/ ]?[qmw]\d"
    r"|q[1-4][-/ ]?\d{4}|\d{8}[t ]\d|\d{4}年\d)",
    re.IGNORECASE,
)
HOUR = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?", re.IGNORECASE)
_GROUPERS = {"point": "[,' \u00a0\u202f\u2019]", "comma": "[.' \u00a0\u202f\u2019]"}
_NUMBER = {
    decimal: rf"[-+{chr(0x2212)}]?(?:(?:[1-9][0-9]{{0,2}}(?:{_GROUPERS[decimal]}[0-9]{{3}})+"
    rf"|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    for decimal, mark in (("point", r"\."), ("comma", ","))
}
_POINT, _COMMA = re.compile(_NUMBER["point"]), re.compile(_NUMBER["comma"])


def plain(name: str) -> str:
    """A name without the differences of case, spacing and Unicode form that mean nothing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def is_empty(cell: str) -> bool:
    return cell.lower() in EMPTY


def is_number(cell: str) -> bool:
    return bool(_POINT.fullmatch(cell) or _COMMA.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell)) and not is_number(cell)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time of day, and so is no name or remark."""
    return is_number(cell) or is_date(cell) or bool(HOUR.fullmatch(cell))


def decimal_votes(cells: Iterable[str]) -> tuple[int, int, list[str]]:
    """How many cells need a decimal point, how many a comma, and those that read both ways."""
    points = commas = 0
    either = []
    for cell in cells:
        point, comma = bool(_POINT.fullmatch(cell)), bool(_COMMA.fullmatch(cell))
        points += point and not comma
        commas += comma and not point
        if point and comma and ("," in cell or "." in cell):
            either.append(cell)
    return points, commas, either


def to_numbers(
    cells: pa.Array, decimal: str, empty: Iterable[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """A column's numbers, with NaN for the rest, and where the rest are not simply empty."""
    empty = [spelling.lower() for spelling in empty]
    values = _convert(cells, decimal)
    unreadable = ~np.isfinite(values)
    if unreadable.any():
        text = pc.utf8_lower(cells.filter(unreadable).cast(pa.string()).fill_null(""))
        blank = pc.is_in(text, pa.array([*EMPTY, *empty]))
        values = np.where(unreadable, np.nan, values)
        unreadable[unreadable] = ~blank.to_numpy(zero_copy_only=False)
    if codes := [float(code) for code in empty if re.fullmatch(r"-?\d+(\.\d*)?", code)]:
        values = np.where(np.isin(values, codes), np.nan, values)
    return values, unreadable


def _convert(cells: pa.Array, decimal: str) -> np.ndarray:
    if not pa.types.is_string(cells.type):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    # Most columns need no pattern matching, which is several times slower.
    if decimal == "point" or not pc.any(pc.match_substring(cells, ".")).as_py():
        bare = cells if decimal == "point" else pc.replace_substring(cells, ",", ".")
        bare = pc.if_else(pc.is_in(bare, pa.array(["", "NA"])), None, bare)
        try:
            # A cast is slow to fail, so a few cells go first.
            bare[:100].cast(pa.float64())
            return bare.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    cells = pc.if_else(pc.match_substring_regex(cells, f"^{_NUMBER[decimal]}$"), cells, None)
    cells = pc.replace_substring_regex(cells, _GROUPERS[decimal], "")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\u2212", "-")
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)

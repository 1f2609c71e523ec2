"""What a cell of text looks like."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "none", ".", "..")
FORMULA = "=formula()"  # stands for a workbook's formula that has no stored value
RECALCULATE = "A formula has no stored value: open the workbook in a spreadsheet, and save it"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?|oct(?:ober)?|nov|dec|(?:sept|nov|dec)ember)"
)
_DATE = re.compile(
    rf"(?:{_WEEKDAY},? )?(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d?$|\d\d?[-/]\d{{4}}$"
    rf"|\d{{1,4}}[-/ .]*{MONTH}(?:$|[-/ ,.]*\d)|{MONTH}[-/ .]*\d|\d{{4}}[-/ _]?[qmw]\d"
    r"|(?:q[1-4]|[1-4]q)[-/ ]?\d{4}|\d{8}[t ]\d|\d{4}年\d)",
    re.IGNORECASE,
)
_HOUR = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?", re.IGNORECASE)
GROUPS = {"point": "[,' \u00a0\u202f\u2019]", "comma": "[.' \u00a0\u202f\u2019]"}
DIGITS = {  # India groups by twos before the last three
    decimal: rf"(?:(?:[1-9][0-9]{{0,2}}{twos}(?:{GROUPS[decimal]}[0-9]{{3}})+"
    rf"|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    for decimal, mark, twos in (("point", r"\.", "(?:,[0-9]{2})*"), ("comma", ",", ""))
}
_MONEY = "[A-Z]{0,2}[$£¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr"
_SIGN = f"(?:{_MONEY}|%|°[CF]?)"
_POINT, _COMMA = (
    re.compile(rf"[-+\u2212(]?(?:{_SIGN}\s*[-\u2212(]?)?{digits}[-)]?(?:\s?{_SIGN}\)?)?")
    for digits in DIGITS.values()
)
_DOLLARS = re.compile(r"\W?[$£¥₹].*,")  # $1,500 is never a dollar and a half
# A word counts as a unit only behind a space: 12 kWh is an amount, and 12A may be a name.
_UNIT = re.compile(rf"(?<=[\d)]\s)(?!(?i:{MONTH})$)[^\W\d][\w/]{{0,5}}$|{_SIGN}")


@lru_cache(4096)
def plain(name: str) -> str:
    """A name without the differences of case, spacing and Unicode form that mean nothing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def as_seen(text: str) -> str:
    """A label without the differences that no eye can see, such as a no-break space."""
    if text.isascii():
        return text
    text = re.sub("[\u200b\u2060\ufeff]", "", unicodedata.normalize("NFC", text))
    return re.sub(r"[^\S\t\n]", " ", text).strip()


def class_name(text: str) -> str:
    """1.0 and 1.0e+00, as arrays of floats are written, are the class 1."""
    if re.fullmatch(r"-?\d{1,9}\.\d*([eE]\+?\d\d?)?", text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def class_order(name: str) -> tuple[int, float, str]:
    """Numbers by their size, then words."""
    return (0, float(name), name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else (1, 0, name)


def is_empty(cell: str) -> bool:
    return cell.lower() in EMPTY


@lru_cache(4096)
def kind(cell: str) -> str:
    """The kind of column that a cell suits: numbers, dates, hours or text."""
    if _POINT.fullmatch(cell) or _COMMA.fullmatch(cell) or cell == FORMULA:
        return "numbers"
    return "dates" if _DATE.match(cell) else "hours" if _HOUR.fullmatch(cell) else "text"


def is_number(cell: str) -> bool:
    return kind(cell) == "numbers"


def is_date(cell: str) -> bool:
    return kind(cell) == "dates"


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time of day, and so is no name or remark."""
    return kind(cell) != "text"


def are_years(numbers: Sequence[int]) -> bool:
    moves = set(np.diff(numbers).tolist())
    even = len(numbers) > 3 and len(moves) == 1 and 0 < abs(moves.pop()) <= 10
    return even and 1700 < min(numbers) < max(numbers) <= 2100


def names_times(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row is a run of dates, years or steps, as at the top of a wide table."""
    values = list(filter(is_value, row))
    if len(values) > 3 and all(map(is_date, values)):
        return True
    years = all(cell.isdecimal() and len(cell) == 4 for cell in values)
    if years and are_years(list(map(int, values))):
        return True
    return 8 < len(values) < len(list(filter(None, row))) and _is_ramp(row) and not _is_ramp(below)


def _is_ramp(row: Sequence[str]) -> bool:
    moves = np.diff([float(cell) for cell in row if re.fullmatch(r"\d+(\.\d*)?", cell)])
    return len(moves) > 7 and moves[0] > 0 and np.allclose(moves, moves[0])


def shared_unit(cells: Sequence[str]) -> str:
    """The currency sign or unit that most cells carry, if no cell carries another."""
    units = [m[0] for cell in cells if cell.strip("-.,: 0123456789") and (m := _UNIT.search(cell))]
    return units[0] if len(set(units)) == 1 and 2 * len(units) > len(cells) else ""


def decimal_mark(cell: str) -> str | None:
    """The mark that a number needs, `point` or `comma`; `either` for one like 1,234."""
    point = _POINT.fullmatch(cell)
    comma = _COMMA.fullmatch(cell) and not (point and _DOLLARS.match(cell))
    return "either" if point and comma else "point" if point else "comma" if comma else None

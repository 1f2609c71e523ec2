"""What a single cell looks like, and columns of text as numbers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SAMPLE = 400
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
HOUR = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?", re.IGNORECASE)
_SPACE = "[ \u00a0\u202f]"
_GROUPERS = {"point": "[,' \u00a0\u202f\u2019]", "comma": "[.' \u00a0\u202f\u2019]"}
_DIGITS = {  # India groups by twos before the last three
    decimal: rf"(?:(?:[1-9][0-9]{{0,2}}{twos}(?:{_GROUPERS[decimal]}[0-9]{{3}})+"
    rf"|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    for decimal, mark, twos in (("point", r"\.", "(?:,[0-9]{2})*"), ("comma", ",", ""))
}
_MONEY = "[A-Z]{0,2}[$£¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr"
_SIGN = f"(?:{_MONEY}|%|°[CF]?)"
_POINT, _COMMA = (
    re.compile(rf"[-+\u2212(]?(?:{_SIGN}\s*[-\u2212(]?)?{digits}[-)]?(?:\s?{_SIGN}\)?)?")
    for digits in _DIGITS.values()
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


def is_empty(cell: str) -> bool:
    return cell.lower() in EMPTY


def is_number(cell: str) -> bool:
    return bool(_POINT.fullmatch(cell) or _COMMA.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell)) and not is_number(cell)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time of day, and so is no name or remark."""
    return is_number(cell) or is_date(cell) or bool(HOUR.fullmatch(cell)) or cell == FORMULA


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


def shared_unit(cells: Sequence[str]) -> str:
    """The currency sign or unit that most cells carry, if no cell carries another."""
    units = [m[0] for cell in cells if cell.strip("-.,: 0123456789") and (m := _UNIT.search(cell))]
    return units[0] if len(set(units)) == 1 and 2 * len(units) > len(cells) else ""


def decimal_votes(cells: Iterable[str]) -> tuple[int, int, list[str]]:
    """How many cells need a decimal point, how many a comma, and those that read both ways."""
    points = commas = 0
    either = []
    for cell in (cell for cell in cells if "," in cell or "." in cell):
        point = bool(_POINT.fullmatch(cell))
        comma = bool(_COMMA.fullmatch(cell)) and not (point and _DOLLARS.match(cell))
        points += point and not comma
        commas += comma and not point
        if point and comma:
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
        text = pc.utf8_lower(as_text(cells.filter(unreadable)))
        blank = pc.is_in(text, pa.array([*EMPTY, *empty]))
        values = np.where(unreadable, np.nan, values)
        unreadable[unreadable] = ~blank.to_numpy(zero_copy_only=False)
    if codes := [float(code) for code in empty if re.fullmatch(r"-?\d+(\.\d*)?", code)]:
        values = np.where(np.isin(values, codes), np.nan, values)
    return values, unreadable


def _convert(cells: pa.Array, decimal: str) -> np.ndarray:
    if pa.types.is_temporal(cells.type):
        return np.full(len(cells), np.nan)
    if not pa.types.is_string(cells.type):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    # Most columns need no pattern matching, which is several times slower.
    if decimal == "point" or not pc.any(pc.match_substring(cells, ".")).as_py():
        bare = cells if decimal == "point" else pc.replace_substring(cells, ",", ".")
        if len(bare) > 1 and pc.any(blank := pc.is_in(bare, pa.array(["", "NA"]))).as_py():
            bare = pc.if_else(blank, None, bare)
        try:
            # A cast is slow to fail, so a few cells go first.
            bare[:100].cast(pa.float64())
            return bare.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    cells = _unadorned(cells)
    cells = pc.if_else(pc.match_substring_regex(cells, f"^[-+]?{_DIGITS[decimal]}$"), cells, None)
    cells = pc.replace_substring_regex(cells, _GROUPERS[decimal], "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)


def _unadorned(cells: pa.Array) -> pa.Array:
    """Cells without the unit that they share, and with (5) and 5- as -5."""
    unit = shared_unit(spread(cells.filter(pc.match_substring_regex(cells, r"\d"))).to_pylist())
    if unit == "%":  # among these, 0.05 may be 5%
        cells = pc.if_else(pc.match_substring_regex(cells, "%|^0$"), cells, None)
    if unit:
        sign = f"{_SPACE}*{re.escape(unit)}{_SPACE}*"
        cells = pc.replace_substring_regex(cells, f"^{sign}-$|^-{sign}$", "0")  # as accountants do
        cells = pc.replace_substring_regex(cells, sign, "")
    return pc.replace_substring_regex(cells, "^\u2212(.+)$|^\\((.+)\\)$|^(.+)-$", r"-\1\2\3")

"""The usual spellings of dates: which ones may fit a column, and how each is read."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcx.errors import DataError
from rcx.readers import cells, weeks
from rcx.readers.column import spread, to_numbers
from rcx.readers.grid import Grid, log

OFFSET = r"(\d:\d\d(?::\d\d)?(?:\.\d+)?) ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
# Numbers that count from an epoch: its start, the microseconds in a unit, and the likely range.
_EPOCHS = {
    "unix": ("1970-01-01", 1e6, 3e8, 4e9),
    "unix_ms": ("1970-01-01", 1e3, 3e11, 4e12),
    "excel": ("1899-12-30", 864e8, 15e3, 7e4),
}
PERIODS = ("day", "week", "month", "quarter", "period")  # a spreadsheet may save each as a serial
# The orders in which a date's fields may stand, as strptime's letters.
_ORDERS = "Ymd dmY mdY dmy mdy Ym mY dbY bdY dby bdy Ybd bY by Yb"
_WEEK = r"^((?:1[6-9]|2[01])\d\d)(?:[-/ _]?[Ww]|[-/ _])?([0-5]\d)$"
_HOURS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")


def are_weeks(name: str, some: Sequence[str]) -> bool:
    """Whether cells like 202107 or 2021-07 count weeks, and not months or rows."""
    found = [match for cell in some if (match := re.match(_WEEK, cell))]
    if not found or len(found) < 0.99 * len(some):
        return False
    late = 2 * sum(int(m[2]) > 12 for m in found) > len(found) and len({m[1] for m in found}) > 1
    return late or "week" in name.lower() or "w" in found[0][0].lower()


def compact_format(some: Sequence[str]) -> str | None:
    """The format of dates written as bare digits, like 19580329 or 1958.03."""
    if len(set(some)) > 1 and all(re.fullmatch(r"[12]\d{3}\.(0[1-9]|1[012])", c) for c in some):
        return "%Y.%m"
    form = "%Y%m%d%H%M%S"[: len(some[0]) - 2] if some else ""
    if len(form) in (4, 6, 8, 10, 12) and all(
        re.fullmatch(r"(1[6-9]|2[01])\d+", cell) and len(cell) == len(form) + 2 for cell in some
    ):
        failed = sum(not _reads(cell, form) for cell in some)
        return form if failed <= len(some) // 100 else None
    return None


def epoch_format(some: Sequence[str], grid: Grid, name: str) -> str | None:
    """The epoch from which these numbers of the column `name` count, by its name and their size."""
    values = parse(pa.array(some), "number", grid, name)
    for form, (_, _, low, high) in _EPOCHS.items():
        hint = f"dat|^({'|'.join(PERIODS)})$" if form == "excel" else "dat|time|epoch|unix|^ts$"
        if re.search(hint, name.lower()) and np.all((low < values) & (values < high)):
            return form
    return None


def _reads(cell: str, form: str) -> bool:
    try:
        datetime.strptime(cell, form)
    except ValueError:
        return False
    return True


def likely_formats(column: pa.Array, grid: Grid, name: str) -> list[str]:
    """The formats that may read these cells of the grid's column `name`."""
    if pa.types.is_temporal(column.type):
        return ["iso"]
    some = [cell for cell in spread(column).to_pylist() if cell]
    if are_weeks(name, some):
        return list(weeks.RULES)
    if 2 * sum(map(cells.is_number, some)) > len(some):
        if form := compact_format(some):
            return [form]
        if form := epoch_format(some, grid, name):
            log.info(f"{grid.source}: {name!r} is read as {form} time; see data.date_format")
        return [form or "number"]
    cell = next(filter(cells.is_date, some), "")
    if re.fullmatch(r"\d{4}\W?Q[1-4]|(Q[1-4]|[1-4]Q)\W?\d{4}", cell.upper()):
        return ["quarter"]
    if re.match(r"\d{4}-\d\d?($|-\d)|\d{8}T", cell) and not cell.lower().endswith("m"):
        return ["iso"]
    day, space, hour, zone = re.findall(
        r"(.*?)(?:(,? |T)(\d\d?:[\d:.]+(?: [APap][Mm])?)(.*))?$", cell, re.DOTALL
    )[0]
    tail = next((space + form for form in _HOURS if _reads(hour, form)), "")
    tail += " %z" if zone.startswith(" ") else "%z" if zone else ""
    return [form + tail for form in _day_formats(day, grid.keys.day_first)] or ["iso"]


def _day_formats(day: str, day_first: bool | None) -> list[str]:
    """The formats that read a date, with whatever it has between its fields."""
    between = re.split(r"\d+|[A-Za-z]{3,}", day.replace("%", "%%"))
    orders = _ORDERS.split()
    orders += [order.replace("b", "B") for order in orders if "b" in order]
    orders = [weekday + order for weekday in ("", "a", "A") for order in orders]
    if day_first is not None or "." in day:  # nobody puts points behind a leading month
        orders = [
            o for o in orders if ("dm" if day_first is False else "md") not in o or o[0] == "Y"
        ]
    forms = [
        between[0]
        + "".join(f"%{field}{end}" for field, end in zip(order, between[1:], strict=True))
        for order in orders
        if len(order) == len(between) - 1
    ]
    return [form for form in (*forms, "%Y%m%d") if _reads(day, form)]


def parse(text: pa.Array, form: str, grid: Grid, name: str) -> np.ndarray:
    """Times in one format, with NaT or NaN for cells that do not fit it. Offsets give UTC."""
    if pa.types.is_temporal(text.type):
        zone = getattr(text.type, "tz", None)
        return text.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
    if form == "number" or form in _EPOCHS:
        values = to_numbers(text, grid.decimal(name, strict=False))[0]
        if form == "number":
            return values
        start, unit, _, _ = _EPOCHS[form]
        ticks = np.where(np.abs(values) < 1e17 / unit, values, np.nan) * unit
        return np.datetime64(start, "us") + np.round(ticks, -3 * (form == "excel")).astype("m8[us]")
    if form in weeks.RULES:
        text = pc.if_else(pc.match_substring_regex(text, _WEEK), text, "0")
        numbers = pc.replace_substring_regex(text, _WEEK, r"\1\2").cast(pa.int64())
        return weeks.to_dates(numbers.to_numpy(), form)
    if form == "quarter":
        text = pc.replace_substring_regex(text, r"^[qQ]?(\d)[qQ]?\W?(\d{4})$", r"\2Q\1")
        for quarter, month in enumerate((1, 4, 7, 10), 1):
            text = pc.replace_substring_regex(text, rf"\W?[qQ]{quarter}$", f"-{month}")
        form = "%Y-%m"
    elif form == "iso":
        text = pc.replace_substring(text, " UTC", "Z") if "UTC" in str(text[0]) else text
        for zone in (None, "UTC"):  # Arrow is the quicker by far, but knows fewer spellings
            try:
                text[:100].cast(pa.timestamp("us", zone))
                return text.cast(pa.timestamp("us", zone)).to_numpy()
            except pa.ArrowInvalid:
                form = "ISO8601"
        zoned = pc.match_substring_regex(text, OFFSET)
        text = pc.if_else(pc.equal(zoned, zoned[0]), text, "")
    ends_day = pc.match_substring(text, " 24:00")  # as meters count their hours
    text = pc.replace_substring(text, " 24:00", " 00:00")
    try:
        parsed = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataError(f"data.date_format: {form!r} is not a format ({error})") from error
    if "%y" in form:
        # Python's century ends in 2068. Ours ends in 2049, or where the years before 2050 begin.
        years, first = set(parsed.dt.year.unique()), 2050
        while {first - 1, first} <= years:
            first -= 1
        parsed = parsed.where(parsed.dt.year < first, parsed - pd.DateOffset(years=100))
    return parsed.dt.tz_localize(None).to_numpy("M8[us]") + np.asarray(ends_day).astype("m8[D]")

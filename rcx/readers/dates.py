"""Finds a table's time column, and reads the usual spellings of dates."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcx.errors import DataError
from rcx.readers import cells
from rcx.readers.grid import Grid, spread

log = logging.LoggerAdapter(logging.getLogger("rcx"), {"once": True})
PARTS = ("year", "month", "day", "hour", "minute", "second")
_TIME_NAME = re.compile(r"(.* )?(date|time|datetime|timestamp|epoch)( .*)?|t|ds|datum|year")
_OFFSET = r"(\d:\d\d(?::\d\d)?(?:\.\d+)?) ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
# Numbers that count from an epoch: its start, the microseconds in a unit, and the likely range.
_EPOCHS = {
    "unix": ("1970-01-01", 1e6, 3e8, 4e9),
    "unix_ms": ("1970-01-01", 1e3, 3e11, 4e12),
    "excel": ("1899-12-30", 864e8, 15e3, 7e4),
}
_DAYS = [
    *(f"%Y{s}%m{s}%d" for s in "/.-"),
    *(f"%d{s}%m{s}{year}" for year in ("%Y", "%y") for s in "/.-"),
    *(f"%m{s}%d{s}{year}" for year in ("%Y", "%y") for s in "/-"),
    *("%Y/%m", "%m/%Y", "%m-%Y", "%YM%m", "%Y%m%d", "%Y年%m月%d日", "%Y年%m月"),
    *(
        weekday + form.replace("%b", month)
        for weekday in ("", "%a, ", "%A, ", "%a ")
        for month in ("%b", "%B")
        for form in ("%d %b %Y", "%b %d, %Y", "%b %d %Y")
    ),
    *(
        form.replace("%b", month)
        for month in ("%b", "%B")
        for form in ("%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %Y", "%b-%Y", "%b-%y", "%Y %b", "%Y-%b")
    ),
]
_HOURS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")


@dataclass(frozen=True)
class Times:
    values: np.ndarray  # datetime64[us], or numbers
    format: str
    utc: bool = False  # the file gives offsets, and the values are instants
    local: bool = False  # the file gives offsets, and the values are its own calendar's days


def find_time(grid: Grid, taken: Sequence[str]) -> tuple[str, ...]:
    """The column of times, or the columns of their parts, among those with no other role."""
    used = {grid.index(name) for name in taken}
    free = [n for i, n in enumerate(grid.names) if i not in used and grid.names.count(n) == 1]
    holds = {name: grid.holds(name) for name in free[:50] + free[50:][-5:]}
    if dated := [name for name in holds if holds[name] == "dates"]:
        hours = [name for name in holds if holds[name] == "hours"]
        timed = any(":" in cell for cell in grid.sample(grid.index(dated[0])))
        return (dated[0], *([] if timed else hours[:1]))
    by_part = {cells.plain(name): name for name in holds}
    if "year" in by_part and "quarter" in by_part and "month" not in by_part:
        return by_part["year"], by_part["quarter"]
    count = next((i for i, part in enumerate(PARTS) if part not in by_part), len(PARTS))
    if count > 1:
        return tuple(by_part[part] for part in PARTS[:count])
    for name in (name for name in holds if holds[name] == "numbers"):
        some = grid.sample(grid.index(name))
        if _compact_format(some) and (len(some[0]) >= 8 or cells.plain(name) == "month"):
            return (name,)
        if cells.plain(name) in ("date", "datetime", "timestamp", "time", "step"):
            return (name,)
        if _TIME_NAME.fullmatch(cells.plain(name)):
            # T may be a temperature, and "wait time" a duration: a clock mostly runs one way.
            moves = np.diff(cells.to_numbers(pa.array(some[:200]), grid.decimal)[0])
            if max(np.mean(moves >= 0), np.mean(moves <= 0)) > 0.8 if len(moves) else True:
                return (name,)
    return ()


def read_times(
    grid: Grid, names: Sequence[str], usual: str | None = None, local: bool | None = None
) -> Times:
    """Every row's time. `usual` and `local` are what an earlier file of the same kind used."""
    text = _joined(grid, names)
    some = [cell for cell in spread(text).to_pylist() if cell]
    forms = [grid.keys.date_format] if grid.keys.date_format else []
    if not forms and usual and some and _fits(pa.array(some), usual, grid):
        forms = [usual]
    forms = forms or _likely_formats(grid, names[0], some)
    readings = {form: _parse(text, form, grid) for form in forms}
    failures = {form: int(np.isnan(values).sum()) for form, values in readings.items()}
    best = [form for form in forms if failures[form] == min(failures.values())]
    values = readings[best[0]]
    if failures[best[0]]:
        row = int(np.isnan(values).argmax())
        raise DataError(
            f"{grid.at(row, names[0])}: {text[row].as_py()[:60]!r} is not a time"
            + (f" like {some[0][:60]!r}" if row else "")
            + ". Mend it, give the spelling like data.date_format=%d.%m.%Y, "
            "or take the rows as they come with data.time=false"
        )
    for form in best[1:]:
        if (differs := readings[form] != values).any():
            row = int(differs.argmax())
            raise DataError(
                f"{grid.at(row, names[0])}: {text[row].as_py()!r} may have the day or the month "
                "first. Set data.day_first=true or data.day_first=false"
            )
    if values.dtype.kind != "M" or not re.search(_OFFSET, some[0]):
        return Times(values, best[0])
    # Days, weeks and months keep to the local calendar across daylight saving; hours do not.
    if local is None:
        hours = {match[0] for cell in some if (match := cells.HOUR.search(cell))}
        local = len(hours) == 1 and bool(np.any(values != values.astype("M8[D]")))
    if local:
        bare = pc.replace_substring_regex(text, _OFFSET, r"\1")
        return Times(_parse(bare, best[0].removesuffix("%z").strip(), grid), best[0], local=True)
    return Times(values, best[0], utc=True)


def _joined(grid: Grid, names: Sequence[str]) -> pa.Array:
    """The time's parts as one text."""
    parts = [grid.text(name) for name in names]
    if len(parts) == 1:
        return parts[0]
    if grid.holds(names[0]) == "dates":
        if grid.holds(names[1]) == "numbers":
            parts[1] = pc.binary_join_element_wise(pc.utf8_lpad(parts[1], 2, "0"), "00", ":")
        return pc.binary_join_element_wise(*parts, " ")
    if {cells.plain(name) for name in names} == set(PARTS[: len(names)]):
        parts = [grid.text(name) for name in PARTS[: len(names)]]
    elif cells.plain(names[1]) == "quarter":
        return pc.binary_join_element_wise(parts[0], pc.utf8_ltrim(parts[1], "Qq"), "Q")
    parts = [pc.replace_substring_regex(part, r"[.,]0*$", "") for part in parts]
    parts = [pc.utf8_lpad(part, 2, "0") for part in parts]
    if grid.holds(names[1]) == "text":  # the month's name
        parts[:3] = [pc.binary_join_element_wise(*parts[:3][::-1], " ")]
        date, hours = parts[0], parts[1:]
    else:
        date, hours = pc.binary_join_element_wise(*parts[:3], "-"), parts[3:]
    if not hours:
        return date
    hour = pc.binary_join_element_wise(*hours, *["00"] * (len(hours) == 1), ":")
    return pc.binary_join_element_wise(date, hour, " ")


def _compact_format(some: Sequence[str]) -> str | None:
    """The format of dates written as bare digits, like 19580329."""
    form = "%Y%m%d%H%M%S"[: len(some[0]) - 2] if some else ""
    if len(form) in (4, 6, 8, 10, 12) and all(
        re.fullmatch(r"(1[6-9]|2[01])\d+", cell) and len(cell) == len(form) + 2 for cell in some
    ):
        failed = sum(not _reads(cell, form) for cell in some)
        return form if failed <= len(some) // 100 else None
    return None


def _reads(cell: str, form: str) -> bool:
    try:
        datetime.strptime(cell, form)
    except ValueError:
        return False
    return True


def _fits(some: pa.Array, form: str, grid: Grid) -> bool:
    return not np.isnan(_parse(some, form, grid)).any()


def _likely_formats(grid: Grid, name: str, some: list[str]) -> list[str]:
    if 2 * sum(map(cells.is_number, some)) > len(some):
        if form := _compact_format(some):
            return [form]
        values = cells.to_numbers(pa.array(some), grid.decimal)[0]
        for form, (_, _, low, high) in _EPOCHS.items():
            hint = "dat" if form == "excel" else "dat|time|epoch|unix"
            if re.search(hint, name.lower()) and np.all((low < values) & (values < high)):
                log.info(f"{grid.source}: {name!r} is read as {form} time; see data.date_format")
                return [form]
        return ["number"]
    cell = next(filter(cells.is_date, some), "")
    if re.fullmatch(r"\d{4}\W?[qQ][1-4]|[qQ][1-4]\W?\d{4}", cell):
        return ["quarter"]
    if re.fullmatch(r"\d{4}-?W\d\d", cell):
        return ["week"]
    if re.match(r"\d{4}-\d\d?($|-\d)|\d{8}T", cell) and not cell.lower().endswith("m"):
        return ["iso"]
    day, space, hour, zone = re.findall(
        r"(.*?)(?:(,? |T)(\d\d?:[\d:.]+(?: [APap][Mm])?)(.*))?$", cell, re.DOTALL
    )[0]
    tail = next((space + form for form in _HOURS if _reads(hour, form)), "")
    tail += " %z" if zone.startswith(" ") else "%z" if zone else ""
    forms = [form for form in _DAYS if _reads(day, form)]
    if grid.keys.day_first is not None and re.match(r"\d\d?[-/.]\d\d?[-/.]", day):
        order = "%d{0}%m{0}" if grid.keys.day_first else "%m{0}%d{0}"
        forms = [order.format(day.lstrip("0123456789")[0]) + form[-2:] for form in forms[:1]]
    return [form + tail for form in forms] or ["iso"]


def _parse(text: pa.Array, form: str, grid: Grid) -> np.ndarray:
    """Times in one format, with NaT or NaN for cells that do not fit it. Offsets give UTC."""
    if form == "number" or form in _EPOCHS:
        values = cells.to_numbers(text, grid.decimal)[0]
        if form == "number":
            return values
        start, unit, _, _ = _EPOCHS[form]
        ticks = np.where(np.abs(values) < 1e17 / unit, values, np.nan) * unit
        return np.datetime64(start, "us") + np.round(ticks, -3 * (form == "excel")).astype("m8[us]")
    if form == "quarter":
        text = pc.replace_substring_regex(text, r"^[qQ](\d)\W?(\d{4})$", r"\2Q\1")
        for quarter in range(4):
            text = pc.replace_substring_regex(
                text, rf"\W?[qQ]{quarter + 1}$", f"-{3 * quarter + 1}"
            )
        form = "%Y-%m"
    elif form == "week":
        text = pc.replace_substring_regex(text, r"-?W(\d\d)$", r"-\1-1")
        form = "%G-%V-%u"
    elif form == "iso":
        text = pc.replace_substring(text, " UTC", "Z") if "UTC" in str(text[0]) else text
        for zone in (None, "UTC"):  # Arrow is the quicker by far, but knows fewer spellings
            try:
                text[:100].cast(pa.timestamp("us", zone))
                return text.cast(pa.timestamp("us", zone)).to_numpy()
            except pa.ArrowInvalid:
                form = "ISO8601"
        zoned = pc.match_substring_regex(text, _OFFSET)
        text = pc.if_else(pc.equal(zoned, zoned[0]), text, "")
    try:
        parsed = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataError(f"data.date_format: {form!r} is not a format ({error})") from error
    return parsed.dt.tz_localize(None).to_numpy("M8[us]")

"""A calendar: the slots in which rows come, and the steps between them."""

from dataclasses import dataclass
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np

from rcx.readers import weeks

SECOND = 1_000_000  # times are datetime64[us]
DAY = 86_400 * SECOND
JITTER = 0.25  # the share of a step by which a logger's clock may be off
UNITS = {"week": 7 * DAY, "day": DAY, "hour": DAY // 24, "minute": 60 * SECOND, "second": SECOND}
CYCLES = {"D": DAY, "W": 7 * DAY, "M": 365.25 / 12 * DAY, "Y": 365.25 * DAY}
_WEEKDAYS = tuple(day * DAY for day in (0, 1, 4, 5, 6))  # NumPy's weeks start on Thursday


@dataclass(frozen=True)
class Clock:
    """Rows lie `step` of `unit` apart, or in the `slots` of each `cycle`, with none between."""

    name: str
    unit: Literal["number", "microsecond", "business day", "month"]
    step: float
    day: int = 1  # of monthly rows; a shorter month uses its last
    utc: bool = False  # times are written in UTC
    roll: Literal["backward", "forward"] | None = None  # how monthly rows avoid weekends
    cycle: str | None = None  # one of CYCLES
    slots: tuple[int, ...] = ()  # microseconds since the cycle's start
    zone: str | None = None  # times are held as its clocks show them, which seasons follow
    numbering: str | None = None  # one of weeks.RULES, if times are written like 202152

    def __post_init__(self) -> None:
        if self.unit == "business day":  # as stored models may name this calendar
            vars(self).update(unit="microsecond", step=DAY, cycle="W", slots=_WEEKDAYS)

    @property
    def periods(self) -> tuple[float, ...]:
        """The calendar's cycles in steps, the most usual first."""
        if self.unit != "microsecond":
            cycles = [12 / self.step] * (self.unit == "month")
        else:
            step = CYCLES[self.cycle] / len(self.slots) if self.cycle else self.step
            cycles = [CYCLES[c] / step for c in {"M": "MY", "Y": "Y"}.get(self.cycle or "", "DWY")]
            if self.cycle == "W":  # days repeat only if those that are open are equally long
                daily = np.unique(np.array(self.slots) // DAY, return_counts=True)[1]
                cycles[0] = int(daily[0]) * (not np.ptp(daily))
        return tuple(dict.fromkeys(round(cycle, 2) for cycle in cycles if cycle >= 2))

    @property
    def hourly(self) -> bool:
        """Whether the time of day tells rows apart."""
        return self.unit == "microsecond" and self.step < DAY

    def steps(self, before: Any, after: Any) -> np.ndarray:
        """How many steps lie between times; whole numbers where they keep to the clock."""
        if self.cycle:
            return self._places(after) - self._places(before)
        kind = {"number": "f8", "month": "M8[M]"}.get(self.unit, "M8[us]")
        return (np.asarray(after, kind) - np.asarray(before, kind)).astype(float) / self.step

    def apart(self, times: np.ndarray) -> np.ndarray:
        """The steps from each time to the next."""
        return np.diff(self._places(times)) if self.cycle else self.steps(times[:-1], times[1:])

    def shift(self, times: Any, steps: Any) -> np.ndarray:
        """The times that lie `steps` later."""
        if self.unit == "number":
            return times + steps * self.step
        times = np.asarray(times, "M8[us]")
        if self.cycle:
            later = self._slot(np.round(self._places(times)).astype(np.int64) + steps)
        elif self.unit == "month":
            later = self.date_in(times.astype("M8[M]") + steps * int(self.step))
        else:
            return times + steps * int(self.step)
        hours = (times - times.astype("M8[D]")) * (not self.hourly)
        return np.where(steps == 0, times, later + hours)

    def following(self, last: Any, count: int) -> np.ndarray:
        """The `count` times after `last`."""
        return self.shift(last, np.arange(1, count + 1))

    def date_in(self, months: np.ndarray) -> np.ndarray:
        """The dates of monthly rows."""
        return self._rolled(months.astype("M8[D]") + self.day - 1, months)

    def _rolled(self, dates: np.ndarray, months: np.ndarray) -> np.ndarray:
        dates = np.minimum(dates, (months + 1).astype("M8[D]") - 1)
        return np.busday_offset(dates, 0, self.roll) if self.roll else dates

    def _slot(self, places: np.ndarray) -> np.ndarray:
        """The times of slots, counted from 1970."""
        cycles, within = np.divmod(places, len(self.slots))
        starts = np.asarray(cycles).astype(f"M8[{self.cycle}]")
        times = starts.astype("M8[us]") + np.array(self.slots)[within]
        if self.cycle != "M":
            return times
        return self._rolled(times.astype("M8[D]"), starts).astype("M8[us]")

    def _places(self, times: Any) -> np.ndarray:
        """The nearest slots' numbers, plus the share of a step by which the times miss them."""
        ticks, length = np.asarray(times, "M8[us]").view(np.int64), CYCLES[self.cycle or ""]
        ticks = ticks if self.hourly else ticks // DAY * DAY
        if self.cycle in ("D", "W"):  # far quicker than converting dates
            cycles = ticks // int(length)
            offsets = ticks - cycles * int(length)
        else:
            starts = ticks.astype("M8[us]").astype(f"M8[{self.cycle}]")
            cycles, offsets = starts.view(np.int64), ticks - starts.astype("M8[us]").view(np.int64)
        slots = np.array([self.slots[-1] - length, *self.slots, self.slots[0] + length], np.int64)
        nearest = np.searchsorted((slots[1:] + slots[:-1]) // 2, offsets)
        places = cycles * len(self.slots) + nearest - 1
        if (offsets == slots[nearest]).all():
            return 1.0 * places
        return places + np.clip((ticks - self._slot(places).view(np.int64)) / self.step, -0.5, 0.5)

    def ahead(self, last: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For the `count` rows of a forecast: the index of each one's step, and its time as text.

        An hour that the zone's clocks skip has no row, and one that they repeat has two.
        """
        if not (self.zone and self.hourly):
            return np.arange(count), self.text(self.following(last, count))
        times = self.following(last, count + int(UNITS["hour"] / self.step) + 1)
        first, second = (times - utc_offsets(times, self.zone, fold) for fold in (0, 1))
        real = np.flatnonzero(first <= second)
        instants, at = np.unique(np.append(first[real], second[real]), return_index=True)
        return np.tile(real, 2)[at][:count], self._iso(instants[:count], True)

    def text(self, times: np.ndarray) -> np.ndarray:
        """Times as they are written into result files: ISO 8601, or plain numbers."""
        times = np.asarray(times)
        if self.numbering:
            return weeks.to_numbers(times, self.numbering).astype(str)
        if self.unit == "number":
            if np.all(times == np.round(times)) and np.all(np.abs(times) < 2**63):
                return times.astype(np.int64).astype(str)
            return np.char.mod("%.15g", times)
        if self.zone and self.hourly:
            return self._iso(times - utc_offsets(times, self.zone), True)
        return self._iso(times.astype("M8[us]"), self.utc and not self.zone)

    def _iso(self, times: np.ndarray, utc: bool) -> np.ndarray:
        ticks = np.append(times.astype(np.int64), int(self.step) * (self.unit == "microsecond"))
        if not np.any(ticks % DAY):
            return np.datetime_as_string(times, "D").astype("U11")  # not NumPy's 28 letters a row
        unit: Literal["us", "s"] = "us" if np.any(ticks % SECOND) else "s"
        return np.datetime_as_string(times, unit, "UTC" if utc else "naive")

    def __str__(self) -> str:
        unit, step = str(self.unit), self.step
        if unit == "number":
            return f"every {step:g}"
        if self.cycle == "W" and self.slots == _WEEKDAYS:
            return "every business day"
        if unit == "microsecond":
            unit = next((name for name, size in UNITS.items() if step % size == 0), "second")
            step /= UNITS[unit]
        every = f"every {unit}" if step == 1 else f"every {step:g} {unit}s"
        if self.cycle:
            cycle = {"D": "day", "W": "week", "M": "month", "Y": "year"}[self.cycle]
            every = f"{every}, " * (step == 1) + f"{len(self.slots)} times a {cycle}"
        return every + ", on a business day" * bool(self.roll)


def utc_offsets(times: np.ndarray, zone: str, fold: int = 0) -> np.ndarray:
    """Local times' offsets. In an hour that is skipped or repeated, `fold` 1 gives the later."""

    def of(some: np.ndarray) -> np.ndarray:
        distinct, at = np.unique(some.astype("M8[15m]"), return_inverse=True)
        offsets = [ZoneInfo(zone).utcoffset(time.replace(fold=fold)) for time in distinct.tolist()]
        return np.array(offsets, "m8[us]")[at]

    days = times.astype("M8[D]").astype("M8[us]")
    offsets = of(days)
    changing = offsets != of(days + (DAY - 1))  # asking the zone for every row would be slow
    offsets[changing] = of(times[changing])
    return offsets


def clock_changes(times: np.ndarray, zone: str) -> np.ndarray:
    """1 at local times that the zone's clocks skip, -1 at those that they repeat, else 0."""
    return np.sign((utc_offsets(times, zone, 1) - utc_offsets(times, zone)).astype(np.int64))

"""How rows are spaced: by a fixed duration, by months, by business days or by a plain number."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

SECOND = 1_000_000  # times are datetime64[us]
DAY = 86_400 * SECOND
YEAR = 365.25 * DAY
JITTER = 0.25  # the share of a step by which a logger's clock may be off
_UNITS = {"week": 7 * DAY, "day": DAY, "hour": 3600 * SECOND, "minute": 60 * SECOND}


@dataclass(frozen=True)
class Clock:
    """Rows lie `step` of `unit` apart."""

    name: str
    unit: Literal["number", "microsecond", "business day", "month"]
    step: float
    day: int = 1  # of monthly rows; a shorter month uses its last
    utc: bool = False

    @classmethod
    def of(cls, name: str, before: np.ndarray, after: np.ndarray, utc: bool) -> "Clock":
        """The spacing that suits these pairs of neighbouring times, which may have gaps."""
        dated = before.dtype.kind == "M"
        if not len(before):
            return cls(name, "microsecond", DAY, utc=utc) if dated else cls(name, "number", 1)
        apart = (after - before).astype(float)
        step = _usual(apart)
        if not dated:
            return cls(name, "number", float(f"{step:.9g}"))
        if step >= 27 * DAY:
            months = (after.astype("M8[M]") - before.astype("M8[M]")).astype(float)
            if months.min() > 0 and (len(apart) < 12 or np.any(apart % step)):
                times = np.append(before, after)
                days = (times.astype("M8[D]") - times.astype("M8[M]")).astype(int) + 1
                # A month's last business day is among its last three.
                ends = _within_last(1, times) or (_within_last(3, times) and np.ptp(days))
                day = 31 if ends else int(np.median(days))
                return cls(name, "month", round(_usual(months)), day, utc)
        if step == DAY and np.count_nonzero(apart >= 3 * DAY) >= 2:
            weekdays = np.is_busday(np.append(before, after).astype("M8[D]"))
            if weekdays.all():
                return cls(name, "business day", 1, utc=utc)
        if np.mean(apart == step) < 0.5:  # an average of uneven steps: take a round one nearby
            rounded = (size * round(step / size) for size in (*_UNITS.values(), SECOND))
            step = next((near for near in rounded if abs(near - step) < 0.02 * step), step)
        return cls(name, "microsecond", round(step), utc=utc)

    @property
    def periods(self) -> tuple[float, ...]:
        """The calendar's cycles in steps, the most usual first."""
        cycles = {
            "number": (),
            "microsecond": (DAY, 7 * DAY, YEAR),
            "business day": (5, 365.25 * 5 / 7),
            "month": (12,),
        }[self.unit]
        return tuple(round(cycle / self.step, 2) for cycle in cycles if cycle >= 2 * self.step)

    def steps(self, before: Any, after: Any) -> np.ndarray:
        """How many steps lie between times; whole numbers where they keep to the clock."""
        before, after = np.asarray(before), np.asarray(after)
        if self.unit == "business day":
            first, last = before.astype("M8[D]"), after.astype("M8[D]")
            return np.busday_count(first, last) - 0.5 * ~np.is_busday(last)
        if self.unit == "month":
            before, after = before.astype("M8[M]"), after.astype("M8[M]")
        elif self.unit == "microsecond":
            before, after = np.asarray(before, "M8[us]"), np.asarray(after, "M8[us]")
        return (after - before).astype(float) / self.step

    def shift(self, times: Any, steps: Any) -> np.ndarray:
        """The times that lie `steps` later."""
        if self.unit == "number":
            return times + steps * self.step
        times = np.asarray(times, "M8[us]")
        count = steps * int(self.step)
        if self.unit == "microsecond":
            return times + count
        dates = times.astype("M8[D]")
        if self.unit == "business day":
            later = np.busday_offset(dates, count, roll="backward")
        else:
            months = times.astype("M8[M]") + count
            later = np.minimum(
                months.astype("M8[D]") + (self.day - 1), (months + 1).astype("M8[D]") - 1
            )
        return np.where(steps == 0, times, later + (times - dates))

    def following(self, last: Any, count: int) -> np.ndarray:
        """The `count` times after `last`."""
        return self.shift(last, np.arange(1, count + 1))

    def text(self, times: np.ndarray) -> np.ndarray:
        """Times as they are written into result files: ISO 8601, or plain numbers."""
        times = np.asarray(times)
        if self.unit == "number":
            if np.all(times == np.round(times)) and np.all(np.abs(times) < 2**63):
                return times.astype(np.int64).astype(str)
            return np.char.mod("%.15g", times)
        times = times.astype("M8[us]")
        ticks = times.astype(np.int64)
        if self.unit == "microsecond":
            ticks = np.append(ticks, int(self.step))
        if not np.any(ticks % DAY):
            return np.datetime_as_string(times, "D")
        zone: Literal["UTC", "naive"] = "UTC" if self.utc else "naive"
        return np.datetime_as_string(times, "us" if np.any(ticks % SECOND) else "s", zone)

    def __str__(self) -> str:
        unit, step = str(self.unit), self.step
        if unit == "number":
            return f"every {step:g}"
        if unit == "microsecond":
            unit = next((name for name, size in _UNITS.items() if step % size == 0), "second")
            step /= _UNITS.get(unit, SECOND)
        return f"every {unit}" if step == 1 else f"every {step:g} {unit}s"


def _usual(apart: np.ndarray) -> float:
    """The step among distances, of which the long ones are gaps and a few short ones strays."""
    if np.all(apart == apart[0]):
        return float(apart[0])
    low = np.quantile(apart, 0.25, method="lower")
    near = apart[np.abs(apart / low - 1) < 2 * JITTER]
    middle = float(np.quantile(near, 0.5, method="lower"))
    return middle if np.mean(near == middle) > 0.8 else float(near.mean())


def _within_last(days: int, times: np.ndarray) -> bool:
    later = times + np.timedelta64(days, "D")
    return bool(np.all(times.astype("M8[M]") != later.astype("M8[M]")))

"""Finds the calendar that a table's times keep to."""

from dataclasses import replace
from math import lgamma
from typing import Any

import numpy as np

from rcx.readers.clock import CYCLES, DAY, JITTER, SECOND, UNITS, Clock

_ROLLS: tuple[Any, ...] = (None, "backward", "forward")
_ROUND = [SECOND * size * n for size in (1, 60) for n in (1, 2, 5, 10, 15, 30)]
_ROUND += [DAY * hours // 24 for hours in (1, 2, 3, 6, 12, 24, 168, 336, 672)]


def find_clock(name: str, series: list[np.ndarray], step: float | None = None) -> Clock:
    """The clock of these series' sorted times, which may have gaps. `step` is that of bins."""
    times, apart = np.concatenate(series), np.concatenate([np.diff(own) for own in series])
    apart, dated = apart.astype(float), times.dtype.kind == "M"
    clock = Clock(name, "microsecond" if dated else "number", step or (DAY if dated else 1))
    if not len(apart):
        return clock
    if step is None:
        step = _usual(apart)
        if dated and step >= 27 * DAY:
            months = np.concatenate([np.diff(own.astype("M8[M]")) for own in series]).astype(float)
            if months.min() > 0 and (len(apart) < 12 or np.any(apart % step)):
                return _monthly(Clock(name, "month", round(_usual(months))), times)
        if dated and step not in _ROUND and np.any(apart != step):
            step = _rounded(step, times, apart)
        clock = replace(clock, step=round(step) if dated else float(f"{step:.9g}"))
    odd = apart[apart != clock.step]
    if not len(odd):
        return clock
    # Series that are weekly, each on its own weekday, make no timetable together.
    if dated and (DAY % clock.step == 0 or np.count_nonzero(odd % clock.step) > len(apart) / 10):
        clock = _with_slots(clock, times) or clock
    off = np.count_nonzero(np.abs((odd / clock.step + 0.5) % 1 - 0.5) > JITTER)
    if clock.cycle or off < len(apart) / 5:
        return clock
    # No step fits. That of the bins to advise leaves few of them empty.
    long = float(np.quantile(apart, 0.75))
    wide = next((size for size in _ROUND if size >= long > SECOND / 2), None) if dated else None
    return replace(clock, step=wide or float(f"{long:.1g}"))


def _usual(apart: np.ndarray) -> float:
    """The step among distances, of which the long ones are gaps and a few short ones strays."""
    if np.mean(apart == apart[0]) > 0.8:
        return float(apart[0])
    low = np.quantile(apart, 0.25, method="lower")
    near = apart[np.abs(apart / low - 1) < 2 * JITTER]
    middle = float(np.quantile(near, 0.5, method="lower"))
    return middle if np.mean(near == middle) > 0.8 else float(near.mean())


def _phase(times: np.ndarray, step: float) -> complex:
    """Its angle is where in a step the times lie, and its length, up to 1, how well they agree."""
    return np.exp(2j * np.pi * (times[:5000].astype(np.int64) % step) / step).mean()


def _rounded(step: float, times: np.ndarray, apart: np.ndarray) -> float:
    """A round step nearby, if this one is an average of uneven ones or drifts off the times."""
    sizes = (size * round(step / size) for size in UNITS.values())
    near = next((size for size in sizes if abs(size - step) < 0.02 * step), step)
    drifts = abs(_phase(times, near)) > abs(_phase(times, step))
    return near if drifts or np.mean(apart == step) < 0.5 else step


def _monthly(clock: Clock, times: np.ndarray) -> Clock:
    """The clock with the day of the month, and the way round weekends, that fit most dates."""
    dates, months = times.astype("M8[D]"), times.astype("M8[M]")
    middle = int(np.median((dates - months).astype(int))) + 1
    days = [31] * (middle > 25) + [middle] + [1] * (middle < 5)
    clocks = (replace(clock, day=day, roll=roll) for roll in _ROLLS for day in days)
    return max(clocks, key=lambda clock: np.count_nonzero(clock.date_in(months) == dates))


def _with_slots(clock: Clock, times: np.ndarray) -> Clock | None:
    """The slots of a day or week that describe the times most briefly, or else a month's."""
    ticks, tick = _distinct(times.view(np.int64)), int(clock.step)
    ticks = _distinct(ticks // DAY * DAY) if clock.step > 0.9 * DAY else ticks
    phase, even = np.angle(_phase(ticks, clock.step)) / (2 * np.pi), DAY % tick == 0
    if even and np.ptp(_within(ticks, tick)):
        start = round(12 * phase) * tick // 12
        snapped = (ticks - start + tick // 2) // tick * tick + start
        even = bool(np.all(np.abs(ticks - snapped) <= JITTER * tick))
        ticks = _distinct(snapped) if even else ticks
    if not even:  # Monday, Wednesday and Friday are uneven, but exact
        tick = int(np.gcd.reduce(np.append(np.diff(ticks), DAY)))
    times, span = ticks.astype("M8[us]"), int(np.ptp(ticks))
    best, least = None, _choices(span // tick + 1, len(times))
    for cycle in ("D", "W")[tick == DAY :]:
        if tick < UNITS["minute"] or span < 2 * CYCLES[cycle]:
            break
        counts = np.bincount(_within(ticks, int(CYCLES[cycle])) // tick)
        slots, counts = np.flatnonzero(counts) * tick + ticks[0] % tick, counts[counts > 0]
        # Jitter and strays fill many slots now and then; a timetable fills its own nearly always.
        timetable = counts.min() > max(1, span / CYCLES[cycle] / 2)
        if not (1 < len(slots) < CYCLES[cycle] / tick and (even or timetable)):
            continue
        step = int(np.diff(slots).min())
        found = replace(clock, step=step, cycle=cycle, slots=tuple(slots.tolist()))
        passed = float(found.steps(times[0], times[-1])) + 1
        if len(times) < 0.85 * passed and np.sum(counts == 1) > len(times) / 1000:
            continue  # a sparse log with many slots seen once has others yet to be seen
        # The nats to say how many slots there are, which ones, and which of them have rows.
        cost = np.log(2 * CYCLES[cycle] / tick) + _choices(CYCLES[cycle] / tick, len(slots))
        cost += _choices(passed, len(times))
        if cost < least:
            best, least = found, cost
    return best or (_days_of_month(clock, times) if tick == DAY and not even else None)


def _days_of_month(clock: Clock, dates: np.ndarray) -> Clock | None:
    """The days that most months have rows on, if they, or weekdays beside them, give the dates."""
    months = dates.astype("M8[M]")
    offsets = (dates - months).view(np.int64)
    offsets[(dates + DAY).astype("M8[M]") > months] = 30 * DAY  # any month's last day
    slots, counts = np.unique(offsets, return_counts=True)
    slots = slots[counts > max(1, np.ptp(months.view(np.int64)) / 2)]
    for roll in _ROLLS if len(slots) > 1 else ():
        step = int(np.diff(slots).min())
        found = replace(clock, step=step, roll=roll, cycle="M", slots=tuple(slots.tolist()))
        if np.mean(found.shift(found.shift(dates, 1), -1) == dates) > 0.9:
            return found
    return None


def _within(ticks: np.ndarray, length: int) -> np.ndarray:
    """`ticks % length`, which NumPy computes several times more slowly."""
    return ticks - ticks // length * length


def _distinct(values: np.ndarray) -> np.ndarray:
    """The sorted distinct times. `np.unique` hashes, and so takes a second for a million."""
    ticks = values if (values[1:] >= values[:-1]).all() else np.sort(values)
    return ticks[np.append(True, ticks[1:] != ticks[:-1])]


def _choices(among: float, count: int) -> float:
    """The logarithm of the binomial coefficient: the nats needed to say which ones occur."""
    return lgamma(among + 1) - lgamma(count + 1) - lgamma(max(among - count, 0) + 1)

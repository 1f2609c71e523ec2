"""A series' seasons, power and trend, judged by their filters' likelihood."""

from typing import cast

import numpy as np

from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.preprocessing.boxcox import BoxCox
from rcx.preprocessing.filter import fit_filters
from rcx.preprocessing.spectrum import is_harmonic, likely_periods
from rcx.search.tuning.search import Keys, Search
from rcx.tasks.forecast import Forecast

TRENDS = ("curved", "linear", "damped", "level")
_JUDGED = 3000  # the recent rows of a recording on which likelihoods are compared
_SCANNED = 8000  # and in which periods are looked for
# The log-likelihood that each must add. A period found in the data was picked among many.
_CALENDAR_GAIN, _FOUND_GAIN, _POWER_GAIN = 1.5, 8.0, 2.0
_PLAUSIBLE = 4.0  # a trend that is at most this far behind the best is kept
_LONG, _HORIZONS = 800, 30  # a period beyond so many steps and horizons is just a slow level


def likelihood(config: Config, data: Series) -> float:
    """Of the targets, in the data's units."""
    task = cast(Forecast, config.task)
    targets = [recording.truth for recording in data.recordings]
    power = BoxCox.of(float(task.power), np.concatenate([r.targets for r in data.recordings]))
    filters = fit_filters([power.apply(rows) for rows in targets], task.trend, task.seasons)
    total = 0.0
    for rows in (rows[-_JUDGED:] for rows in targets):
        total += power.stretch(rows[1:])
        total += sum(f.likelihood(z) for f, z in zip(filters, power.apply(rows).T, strict=True))
    return total


def shapes(search: Search, data: Series) -> list[Keys]:
    """The plausible filters, the likeliest first. They differ only in their trend."""
    task = cast(Forecast, search.config.task)
    if task.lead > 1:
        return []
    if not search.is_free("task.trend") and not search.is_free("task.seasons"):
        return []

    def judged(candidates: list[Keys]) -> np.ndarray:
        scores = search.scores(candidates, likelihood, data)
        return np.array([s if s is not None and np.isfinite(s) else -np.inf for s in scores])

    keys: Keys = {"task.trend": TRENDS[0], "task.seasons": []}
    (best,) = judged([keys])
    rows = min(_SCANNED, max(map(len, data.recordings)))
    for period, gain in _periods(data, task.horizon or 1) if search.is_free("task.seasons") else ():
        if not is_harmonic(period, keys["task.seasons"], rows):
            more = keys | {"task.seasons": sorted([*keys["task.seasons"], period])}
            if (found := judged([more])[0]) > best + gain:
                keys, best = more, found
    if search.is_free("task.power") and (powers := _powers(data)):
        scores = judged([keys | {"task.power": power} for power in powers])
        if scores.max() > best + _POWER_GAIN:
            keys = keys | {"task.power": powers[scores.argmax()]}
    candidates = search.distinct([keys | {"task.trend": trend} for trend in TRENDS])
    scores = judged(candidates)
    order = np.argsort(-scores, kind="stable")
    return [candidates[i] for i in order if scores[i] >= scores.max() - _PLAUSIBLE]


def _periods(data: Series, horizon: int) -> list[tuple[float, float]]:
    """The calendar's periods, then those of the data's spectrum, each with the gain it needs."""
    targets = max(data.recordings, key=len).targets
    longest = min(len(targets) / 1.9, max(_LONG, _HORIZONS * horizon), 10_000)
    calendar = data.clock.periods if data.clock else ()
    found = [period for values in targets.T[:2] for period in likely_periods(values[-_SCANNED:], 3)]
    asked = [(p, _CALENDAR_GAIN) for p in calendar] + [(p, _FOUND_GAIN) for p in found]
    return [(int(p) if p == int(p) else p, gain) for p, gain in asked if 2 <= p <= longest]


def _powers(data: Series) -> list[float]:
    targets = np.concatenate([recording.targets for recording in data.recordings])
    least, most = targets.min(axis=0), targets.max(axis=0)
    if least.min() < 0 or (most <= 1.1 * least).all():  # over a narrow range a power is a line
        return []
    return [0.5, 0] if least.min() > 0 else [0.5]

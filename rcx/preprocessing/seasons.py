"""Which seasons a table has, and the bank of filters that it calls for."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rcx._runtime import threads
from rcx.preprocessing import tracking
from rcx.preprocessing.bank import FULL_SEASON, Bank
from rcx.preprocessing.spectrum import bridged, is_harmonic, likely_periods

PANEL = 10  # so many series can teach what one cannot
_HARMONICS, _YEARLY_HARMONICS = 14, 8  # of a long period that is whole, and of one that is not
_FEWEST, _MOST = 16, 256  # filters for each power; half as many serve a panel
# The most filters times rows times states, and filters times ages times states squared.
_WORK, _GAINS_WORK = 1.4e9, 4e8
_LONGEST_LAG = 400
_SAMPLED, _SCANNED, _JUDGED, _ROWS = 32, 8000, 3000, 12_000  # series; rows of each, and in all
_GAIN, _GAIN_A_ROW = 8.0, 0.02  # the log-likelihood that a period must add: it was one of many
_LONG, _HORIZONS = 800, 30  # a period beyond so many steps and horizons is just a slow level
_RECURRING = 0.25  # a correlation
_USUAL = 4, 7, 12, 24, 52, 168  # tried where there is no calendar: short series hide their lines


class Shape(NamedTuple):
    periods: list[float]
    logarithmic: bool  # the one series is far likelier in logarithms


def mark(values: np.ndarray) -> float:
    """A number from 0 to 1 that stands in for a random one, whatever a series' place or unit."""
    rises = np.diff(values.reshape(len(values), -1), axis=0) > 0
    return zlib.crc32(rises.sum(axis=1).tobytes()) / 2**32


def bank_for(
    lengths: Sequence[int],
    trend: str,
    periods: Sequence[float],
    powers: Sequence[float],
    horizon: int,
) -> Bank:
    """For series of these lengths: as many filters as the work allows, and the last seasons."""
    seasons, longest = _harmonics(periods), max(lengths)
    whole = sorted(round(period) for period in periods if period <= _LONGEST_LAG)
    lags = max(6, min(2 * horizon, longest // 10, 100))
    if whole:  # two of the shortest, and one of any that holds a few of those
        lags = max(lags, 2 * whole[0], *(period for period in whole if period <= 8 * whole[0]))
    probe = Bank.of(trend, seasons, powers, 1)
    states, ages = len(probe.structure.seen), probe.ages(longest)
    count = min(_WORK / (sum(lengths) * states), _GAINS_WORK / (ages * states**2))
    count = np.clip(count // 8 * 8, _FEWEST, _MOST // (1 + (len(lengths) >= PANEL)))
    return Bank.of(trend, seasons, powers, int(count), lags + 1, horizon)


def _harmonics(periods: Sequence[float]) -> list[list[float]]:
    """Each period, followed by those of its first harmonics that no shorter period has."""
    seasons, taken = [], np.empty(0)
    for period in sorted(set(periods)):
        most = _YEARLY_HARMONICS if period % 1 else _HARMONICS
        numbers = np.arange(1, int(period / 2) + 1)
        numbers = numbers[np.abs(numbers[:, None] / period - taken).min(axis=1, initial=1) > 1e-6]
        numbers = numbers if period <= FULL_SEASON else numbers[:most]
        if len(numbers):
            seasons.append([period, *numbers.tolist()])
            taken = np.append(taken, numbers / period)
    return seasons


def find_shape(
    series: Sequence[np.ndarray],
    calendar: Sequence[float],
    horizon: int,
    stated: Sequence[float] | None,
) -> Shape:
    """The calendar's periods, then others, the likeliest first, while they make `series` likelier.

    A calendar's are not tried if they are short or seen to recur: every bank has filters without
    them, and errors one step ahead say little of a long season.
    """
    longest = max(map(len, series))
    long_enough = [values for values in series if 2 * len(values) >= np.median([*map(len, series)])]
    sample = sorted(long_enough, key=mark)[:_SAMPLED]

    def fits(period: float, cycles: float = 1.9) -> bool:
        return 2 <= period <= min(longest / cycles, max(_LONG, _HORIZONS * horizon), 10_000)

    periods, asked = list(stated or ()), []
    if stated is None:
        # The same week of last year is worth having before it has come twice.
        dated = [p for p in calendar if fits(p, 1.2 if p <= FULL_SEASON else 1.9)]
        periods = [p for p in dated if p <= FULL_SEASON or _recurs(sample, p, dated)]
        found = [p for values in sample[:4] for p in likely_periods(_tamed(values[-_SCANNED:]), 3)]
        others = dict.fromkeys((*dated, *_USUAL * (not dated and len(series) > 1), *found))
        asked = [p for p in others if fits(p) and not is_harmonic(p, periods, longest)]
    rows = int(max(min(_JUDGED, _ROWS / len(sample)), 3 * max(asked + periods, default=0)))
    sample = [values[-rows:] for values in sample]
    if not asked and len(series) > 1:
        return Shape(_plain(periods), False)
    best, logarithmic = _likelihood(sample, periods)
    slack = _GAIN_A_ROW * sum(map(len, sample))
    while asked and len(periods) < 4:
        tried = {period: _likelihood(sample, [*periods, period]) for period in asked}
        gains = {p: tried[p][0] - best - _GAIN - slack for p in asked}
        if gains[period := max(asked, key=gains.__getitem__)] <= 0:
            break
        periods.append(period)
        best, logarithmic = tried[period]
        hopeful = [p for p in asked if gains[p] > -slack and not _repeats(p, period, longest)]
        asked = [p for p in hopeful if p != period]
    return Shape(_plain(periods), logarithmic and len(series) == 1)


def _recurs(sample: Sequence[np.ndarray], period: float, others: Sequence[float]) -> bool:
    """Whether the level's changes, over about a twelfth of a period, resemble those a period on."""
    lag, shorter = round(period), round(max((p for p in others if p < period), default=1))
    width, likenesses = shorter * max(1, round(period / 12 / shorter)), []
    for values in (own for own in sample if len(own) > lag + 4 * width):
        sums = np.cumsum(_tamed(values))
        changes = sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]
        changes -= changes.mean()
        before, after = changes[:-lag], changes[lag:]
        likenesses.append(2 * before @ after / (before @ before + after @ after or 1))
    return bool(likenesses) and bool(np.quantile(likenesses, 0.75) > _RECURRING)


def _repeats(period: float, other: float, rows: int) -> bool:
    """Whether the filters of `other` follow that period already."""
    return (
        period < other * (1 + other / rows)
        and other <= FULL_SEASON
        and is_harmonic(period, [other], rows)
    )


def _plain(periods: Sequence[float]) -> list[float]:
    return sorted(int(period) if period == int(period) else period for period in periods)


def _tamed(values: np.ndarray) -> np.ndarray:
    """Without gaps, and with wild values drawn in."""
    values = bridged(values)
    low, high = np.quantile(values, [0.05, 0.95])
    return values.clip(2 * low - high, 2 * high - low)


def _likelihood(sample: Sequence[np.ndarray], periods: Sequence[float]) -> tuple[float, bool]:
    """Of each value given those before it, under Student's t; and whether logarithms prevail."""
    bank = Bank.of("curved", _harmonics(periods), (1, 0), 32)
    bank.filters(max(map(len, sample)))

    def judge(values: np.ndarray) -> tuple[float, float]:
        summaries, shares = bank.follow(values, values == np.round(values))
        before = summaries[3:-1]
        spread = before[:, tracking.SPREAD] + 1e-6 * np.nanmax(np.abs(values), initial=1e-300)
        errors = (values[4:] - before[:, tracking.PREDICTION]) / spread
        likelihood = -np.nansum(np.log(spread) + 3 * np.log1p(errors.clip(-10, 10) ** 2 / 5))
        return likelihood, shares[1].sum()

    likelihoods, shares = zip(*threads.each(judge, sample), strict=True)
    return float(sum(likelihoods)), min(shares) > 0.99

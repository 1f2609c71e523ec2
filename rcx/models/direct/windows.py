"""What the direct readouts see of a series at an origin, on that series' own scale."""

from typing import NamedTuple

import numpy as np

from rcx.preprocessing import tracking
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.tracking import AGE, CLEAN, COUNTS, LEVEL, OFFSET, WILD

DRIVES, TRAITS = 8, 3  # the reservoir's inputs, and the traits that end them
INNOVATION = 2  # the drive that is the filters' last error
_MOST_LAGS, _MOST_STEPS = 176, 48  # that are features; more are averaged in blocks
_FARTHEST = 100.0  # scales from the last value
_WILDEST = 1e12  # scales from the forecast


class Course(NamedTuple):
    """The rows of some lanes, end to end, less the known inputs' effects."""

    summaries: np.ndarray  # (rows, tracking.SUMMARY)
    history: np.ndarray  # each lane's clean values, from `lags` before its first row
    places: np.ndarray  # (rows,): of each in the history
    lasts: np.ndarray  # (rows,): the last row of each one's lane
    scale: np.ndarray  # (rows,)
    drive: np.ndarray  # (rows, DRIVES)

    @classmethod
    def of(
        cls, bank: Bank, before: np.ndarray, summaries: np.ndarray, edges: np.ndarray
    ) -> "Course":
        """From the bank's `history` of each lane, and its summaries of the rows between `edges`."""
        history, now = prefixed(before, summaries[:, CLEAN], edges)
        age, level = summaries[:, AGE], summaries[:, LEVEL] + 1e-300
        sizes = summaries[:, [tracking.SPREAD, tracking.CHANGE, tracking.SEASONAL_CHANGE]].T
        spread, change, seasonal = np.maximum(sizes, 1e-6 * level)
        scale, step, season = np.sqrt(spread) * np.sqrt(seasonal), (age > 1) * 1, bank.periods[0]
        changes = (
            history[now] - history[now - step],
            history[now] - history[now - np.where(age > season, season, step)],
            summaries[:, tracking.INNOVATION],
            (history[now] - summaries[:, tracking.MEAN]) / 3,
        )
        # How noisy the series is, how well the filters do, and how strong its season is.
        traits = np.log(scale / level) / 2 + 1.25, *np.log([spread / seasonal, change / seasonal])
        youth = np.log(age + 1).clip(max=6) / 2 - 1.5
        drive = np.column_stack([*np.arcsinh(changes / scale), youth, *np.clip(traits, -2, 2)])
        return cls(summaries, history, now, np.repeat(edges[1:] - 1, np.diff(edges)), scale, drive)

    def window(self, bank: Bank, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The mean, last seasons and filters' forecast, less the last value, over the scale."""
        own, lags = self.summaries[origins], self._earlier(bank, origins, np.arange(1, bank.lags))
        parts = _blocks(lags, _MOST_LAGS), _blocks(forecasts, _MOST_STEPS) - own[:, OFFSET, None]
        window = np.hstack([own[:, [COUNTS, tracking.MEAN]], *parts]) - own[:, CLEAN, None]
        window /= self.scale[origins, None]
        window[:, 0] = own[:, COUNTS]
        return window.clip(-_FARTHEST, _FARTHEST, out=window)

    def naive(self, bank: Bank, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The last season, or the mean of each period's, less the filters' forecast."""
        ahead = np.arange(forecasts.shape[1])
        seasons = [self._earlier(bank, origins, p - 1 - ahead % p) for p in bank.periods]
        naive = sum(seasons) / len(seasons) + self.summaries[origins, OFFSET, None]
        return (naive - forecasts) * ((ahead + 1) / bank.stride).clip(max=1)  # the present fades

    def _earlier(self, bank: Bank, origins: np.ndarray, back: np.ndarray) -> np.ndarray:
        """The clean values so many rows before each origin's."""
        known, places = self.summaries[origins, AGE, None].astype(int) - 1, self.places[origins]
        earlier = self.history[places[:, None] - back]
        young = np.flatnonzero(known < bank.lags)  # such a series repeats its first season
        first = known[young] - (known[young] - back) % bank.periods[0]
        back = np.where(back > known[young], first.clip(0), back)
        earlier[young] = self.history[places[young, None] - back]
        return earlier

    def departures(self, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """Of the clean values to come from the filters' forecast, over the scale; else NaN."""
        ahead = np.arange(1, forecasts.shape[1] + 1)
        coming = self.history.take(self.places[origins, None] + ahead, mode="clip")
        coming[ahead > (self.lasts[origins] - origins)[:, None]] = np.nan
        coming += self.summaries[origins, OFFSET, None]
        scale = self.scale[origins, None]  # next to 0 while a series has been all zeros
        return (coming - forecasts).clip(-_WILDEST * scale, _WILDEST * scale) / scale

    def wildness(self, patience: int) -> np.ndarray:
        """By how many scales each value was discounted; 0 too where a lasting shift began.

        In its first rows a series' scale is a guess, so those are judged by its last.
        """
        own, excess = self.summaries, np.abs(self.summaries[:, tracking.EXCESS])
        later = np.minimum(np.arange(len(own)) + 2, self.lasts)
        usual = np.maximum(own[:, tracking.SPREAD], own[:, tracking.CHANGE])[self.lasts]
        young = own[:, AGE] <= patience
        stands = (own[later, OFFSET] == own[:, OFFSET]) & ~(young & (excess < 2 * WILD * usual))
        return stands * excess / np.where(young, self.scale[self.lasts], self.scale)

    def trust(self, origins: np.ndarray) -> np.ndarray:
        """How far the readouts apply: not to a series that is often 0, or has hardly begun."""
        zeros, age = self.summaries[origins, tracking.ZEROS], self.summaries[origins, AGE]
        return (2 - 10 * zeros).clip(0, 1) * (age > 3)


def prefixed(
    before: np.ndarray, values: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each lane's row of `before`, then its `values`, end to end; and the places of the values."""
    lanes, count = before.shape
    places = np.arange(len(values)) + count * np.repeat(np.arange(1, lanes + 1), np.diff(edges))
    return np.insert(values, np.repeat(edges[:-1], count), before.ravel()), places


def window_width(bank: Bank, steps: int) -> int:
    return 2 + min(bank.lags - 1, _MOST_LAGS) + min(steps, _MOST_STEPS)


def _blocks(columns: np.ndarray, most: int) -> np.ndarray:
    """At most so many columns: the first eight, and the means of blocks of the others."""
    if columns.shape[1] <= most:
        return columns
    edges = np.append(np.arange(8), np.linspace(8, columns.shape[1], most - 7).astype(int))
    return np.add.reduceat(columns, edges[:-1], axis=1) / np.diff(edges)

"""What the direct readouts see of a series at an origin, on that series' own scale."""

from typing import NamedTuple

import numpy as np

from rcx.preprocessing import tracking
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.tracking import AGE, CLEAN, COUNTS, LEVEL, OFFSET

DRIVES, TRAITS = 8, 3  # the reservoir's inputs, and the traits among them
_MOST_LAGS, _MOST_STEPS = 176, 48  # that are features; more are averaged in blocks
_FARTHEST = 100.0  # scales from the last value
_WILDEST = 1e12  # scales from the forecast


class Course(NamedTuple):
    """One channel along some rows, less the known inputs' effects."""

    summaries: np.ndarray  # (rows, tracking.SUMMARY)
    history: np.ndarray  # (lags + rows,): the clean values, from before the first row
    scale: np.ndarray  # (rows,)
    drive: np.ndarray  # (rows, DRIVES)

    @classmethod
    def of(cls, bank: Bank, before: np.ndarray, summaries: np.ndarray) -> "Course":
        """From the bank's `history` before the rows, and its summaries of them."""
        history, age = np.append(before, summaries[:, CLEAN]), summaries[:, AGE]
        level = summaries[:, LEVEL] + 1e-300
        sizes = summaries[:, [tracking.SPREAD, tracking.CHANGE, tracking.SEASONAL_CHANGE]].T
        spread, change, seasonal = np.maximum(sizes, 1e-6 * level)
        scale, now = np.sqrt(spread) * np.sqrt(seasonal), len(before) + np.arange(len(age))
        step, season = (age > 1) * 1, bank.periods[0]
        drive = np.empty((len(age), DRIVES))
        drive[:, 0] = history[now] - history[now - step]
        drive[:, 1] = history[now] - history[now - np.where(age > season, season, step)]
        drive[:, 2] = summaries[:, tracking.INNOVATION]
        drive[:, 3] = (history[now] - summaries[:, tracking.MEAN]) / 3
        drive[:, :4] = np.arcsinh(drive[:, :4] / scale[:, None])
        drive[:, 4] = np.log(age + 1).clip(max=6) / 2 - 1.5
        # The traits: how noisy the series is, how well the filters do, and how strong its season.
        drive[:, 5] = (np.log(scale / level) / 2 + 1.25).clip(-2, 2)
        drive[:, 6] = np.log(spread / seasonal).clip(-2, 2)
        drive[:, 7] = np.log(change / seasonal).clip(-2, 2)
        return cls(summaries, history, scale, drive)

    def window(self, bank: Bank, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The mean, last seasons and filters' forecast, less the last value, over the scale."""
        own, lags = self.summaries[origins], self._earlier(bank, origins, np.arange(1, bank.lags))
        parts = _blocks(lags, _MOST_LAGS), _blocks(forecasts, _MOST_STEPS) - own[:, OFFSET, None]
        window = (
            np.hstack([own[:, tracking.MEAN, None], *parts]) - own[:, CLEAN, None]
        ) / self.scale[origins, None]
        return np.column_stack([own[:, COUNTS], window.clip(-_FARTHEST, _FARTHEST)])

    def naive(self, bank: Bank, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The last season, or the mean of each period's, less the filters' forecast."""
        ahead = np.arange(forecasts.shape[1])
        seasons = [self._earlier(bank, origins, p - 1 - ahead % p) for p in bank.periods]
        naive = sum(seasons) / len(seasons) + self.summaries[origins, OFFSET, None]
        return (naive - forecasts) * ((ahead + 1) / bank.stride).clip(max=1)  # the present fades

    def _earlier(self, bank: Bank, origins: np.ndarray, back: np.ndarray) -> np.ndarray:
        """The clean values so many rows before each origin's."""
        known = self.summaries[origins, AGE, None].astype(int) - 1
        if known.min(initial=bank.lags) < bank.lags:  # a young series repeats its first season
            first = known - (known - back) % bank.periods[0]
            back = np.where(back > known, first.clip(0), back)
        return self.history[bank.lags + origins[:, None] - back]

    def departures(self, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """Of the clean values to come from the filters' forecast, over the scale; else NaN."""
        steps = forecasts.shape[1]
        clean = np.append(self.summaries[1:, CLEAN], np.full(steps, np.nan))
        coming = clean[origins[:, None] + np.arange(steps)] + self.summaries[origins, OFFSET, None]
        scale = self.scale[origins, None]  # next to 0 while a series has been all zeros
        return (coming - forecasts).clip(-_WILDEST * scale, _WILDEST * scale) / scale

    def wildness(self) -> np.ndarray:
        """By how many scales each value was discounted; 0 too where a lasting shift began."""
        offsets = np.append(self.summaries[:, OFFSET], self.summaries[[-1, -1], OFFSET])
        return (
            np.abs(self.summaries[:, tracking.EXCESS]) / self.scale * (offsets[2:] == offsets[:-2])
        )

    def trust(self, origins: np.ndarray) -> np.ndarray:
        """How far the readouts apply: not to a series that is often 0, or has hardly begun."""
        own = self.summaries[origins]
        return (2 - 10 * own[:, tracking.ZEROS]).clip(0, 1) * (own[:, AGE] > 3)


def window_width(bank: Bank, steps: int) -> int:
    return 2 + min(bank.lags - 1, _MOST_LAGS) + min(steps, _MOST_STEPS)


def _blocks(columns: np.ndarray, most: int) -> np.ndarray:
    """At most so many columns: the first eight, and the means of blocks of the others."""
    if columns.shape[1] <= most:
        return columns
    edges = np.append(np.arange(8), np.linspace(8, columns.shape[1], most - 7).astype(int))
    return np.add.reduceat(columns, edges[:-1], axis=1) / np.diff(edges)

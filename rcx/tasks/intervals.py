"""Intervals and quantiles; and those of closed loops, from the errors of earlier ones."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

Z95 = 1.959963984540054


class Levels(NamedTuple):
    """What a forecast says of its uncertainty."""

    interval: float = 0.95
    quantiles: tuple[float, ...] = ()

    @property
    def all(self) -> tuple[float, ...]:
        """The interval's ends, then the quantiles."""
        return (1 - self.interval) / 2, (1 + self.interval) / 2, *self.quantiles

    @property
    def scores(self) -> np.ndarray:
        """Those of the standard normal distribution."""
        return np.array([NormalDist().inv_cdf(level) for level in self.all])

    def columns(self, prediction: np.ndarray, values: np.ndarray) -> dict[str, Any]:
        """Fields of `SeriesPredictions`, from `values` (rows, channels, all)."""
        asked = {"quantiles": values[..., 2:], "levels": self.quantiles} if self.quantiles else {}
        # The mean of a skewed distribution can lie outside its interval.
        low, high = np.minimum(values[..., 0], prediction), np.maximum(values[..., 1], prediction)
        return {"low": low, "high": high} | asked


class Errors(NamedTuple):
    """Forecasts' errors so far, each (steps ahead, targets)."""

    squares: np.ndarray  # summed by weight
    weight: np.ndarray  # forecasts that overlap share their weight

    @classmethod
    def of(cls, errors: np.ndarray, weight: float = 1.0) -> "Errors":
        """An entry per forecast in `errors` (forecasts, steps ahead, targets); NaN is unknown."""
        return cls(weight * np.nan_to_num(errors) ** 2, weight * ~np.isnan(errors))

    def total(self) -> "Errors":
        return Errors(self.squares.sum(axis=0), self.weight.sum(axis=0))

    def plus(self, other: "Errors") -> "Errors":
        return Errors(self.squares + other.squares, self.weight + other.weight)

    def running(self) -> "Errors":
        """The totals before each forecast, and after the last."""
        return Errors(*(np.cumsum(np.insert(part, 0, 0, axis=0), axis=0) for part in self))


@np.errstate(all="ignore")
def margins(errors: Errors, ceiling: np.ndarray) -> np.ndarray:
    """Half the interval's width at each step ahead: the RMS error times a quantile of Student's t.

    The width never shrinks with the step. Past the longest error known it is `_grown`.
    """
    steps = np.arange(1, errors.weight.shape[-2] + 1)[:, None]
    known = errors.weight > 0
    variance = np.maximum.accumulate(np.where(known, errors.squares / errors.weight, 0), axis=-2)
    longest = (steps * known).max(axis=-2, keepdims=True)
    freedom = 3 + 2 * errors.weight[..., :1, :]
    quantile = Z95 + 2.372 / freedom + 2.823 / freedom**2
    return _grown(quantile * np.sqrt(variance), steps / longest, ceiling)


def extended(table: np.ndarray, steps: int, ceiling: np.ndarray) -> np.ndarray:
    """A table of margins, cut or continued to so many steps."""
    ahead = np.arange(1, steps + 1)
    return _grown(table[ahead.clip(max=len(table)) - 1], ahead[:, None] / len(table), ceiling)


def _grown(margins: np.ndarray, further: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Margins so many times `further` ahead: they grow as a random walk's do, up to `ceiling`."""
    return np.maximum(margins, np.minimum(margins * np.sqrt(further), ceiling))

"""The interval and the quantiles that a forecast is asked for."""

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

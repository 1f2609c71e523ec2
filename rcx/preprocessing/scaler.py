"""Moving and scaling each channel."""

from typing import NamedTuple

import numpy as np


class Scaler(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, channels: int) -> "Scaler":
        return cls(np.zeros(channels), np.ones(channels))

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaler":
        """To mean 0 and standard deviation 1 over the rows; a constant column is only moved."""
        mean, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        return cls(mean, np.where(scale > 1e-12 * np.abs(mean), scale, 1.0))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.scale

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.mean

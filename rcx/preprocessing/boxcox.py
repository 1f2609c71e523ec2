"""The power transform of positive targets."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class BoxCox:
    """The Box-Cox transform (y^p - 1) / p of the first channels; at p = 0, the logarithm.

    Below a channel's knee it goes on along its tangent, so that no later value is out of reach.
    """

    exponent: float = 1.0
    knee: np.ndarray = field(default_factory=lambda: np.empty(0))
    floor: np.ndarray = field(default_factory=lambda: np.empty(0))  # no prediction is lower

    @classmethod
    def of(cls, exponent: float, targets: np.ndarray) -> "BoxCox":
        if exponent == 1:
            return cls()
        least = np.where(targets > 0, targets, np.inf).min(axis=0)
        floor = np.where(targets.min(axis=0) < 0, -np.inf, 0)
        return cls(exponent, np.where(least < np.inf, least / 4, 1), floor)

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.exponent == 1:
            return values
        count, p = len(self.knee), self.exponent
        y = np.maximum(values[..., :count], self.knee)
        z = (y**p - 1) / p if p else np.log(y)
        z += (values[..., :count] - y) * self.knee ** (p - 1)
        return np.concatenate([z, values[..., count:]], axis=-1)

    def undo(self, values: np.ndarray) -> np.ndarray:
        if self.exponent == 1:
            return values
        count, p = len(self.knee), self.exponent
        z = np.maximum(values[..., :count], self.apply(self.knee))
        with np.errstate(over="ignore", invalid="ignore"):
            y = (p * z + 1) ** (1 / p) if p else np.exp(z)
            y += (values[..., :count] - z) * self.knee ** (1 - p)
        return np.concatenate([np.maximum(y, self.floor), values[..., count:]], axis=-1)

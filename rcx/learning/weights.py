"""What a readout has learnt."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from rcx._runtime import linalg
from rcx._runtime.device import Array

NO_QUERIES = np.empty((0, 0))


class Weights(ABC):
    """A linear map from features to outputs that can go on learning."""

    # The weighted count of samples, then each output's weighted sum of squared errors.
    tally: np.ndarray

    @property
    @abstractmethod
    def mean(self) -> np.ndarray:
        """The weights, (features, outputs)."""

    @abstractmethod
    def update(
        self, rows: np.ndarray, targets: np.ndarray, queries: np.ndarray = NO_QUERIES
    ) -> tuple[np.ndarray, np.ndarray]:
        """At each step, predict that row (or that query), then learn it unless a target is NaN.

        Returns the predictions and their standard deviations, each (steps, outputs).
        """

    @abstractmethod
    def fork(self) -> Self:
        """A copy that learns without changing this one."""

    @abstractmethod
    def pack(self) -> dict[str, Any]:
        """The constructor's arguments, as arrays and JSON values."""

    def predict(self, features: Array) -> np.ndarray:
        return linalg.product(features, self.mean)

    def leverage(self, features: Array) -> np.ndarray:
        """Each prediction's variance that is due to the weights, over the noise variance."""
        return np.zeros(len(features))

    @property
    def noise(self) -> np.ndarray:
        """The standard deviation of the noise on each output."""
        count, errors = self.tally[0], self.tally[1:]
        return np.sqrt(errors / count) if count else np.ones_like(errors)

    def spread(self, features: Array) -> np.ndarray:
        """The standard deviation of each prediction, (samples, outputs)."""
        return np.sqrt(1 + self.leverage(features))[:, None] * self.noise

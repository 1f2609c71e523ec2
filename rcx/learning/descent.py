"""Weights that learn by gradient steps."""

from typing import Any, Self

import numpy as np

from rcx.learning.kernels import descend
from rcx.learning.weights import NO_QUERIES, Weights


class Descent(Weights):
    def __init__(self, mean: np.ndarray, tally: np.ndarray, rate: float, normalized: bool) -> None:
        self._mean, self.tally = np.array(mean, float, order="F"), np.array(tally, float)
        self.rate, self.normalized = float(rate), bool(normalized)

    @property
    def mean(self) -> np.ndarray:
        return self._mean

    def update(
        self, rows: np.ndarray, targets: np.ndarray, queries: np.ndarray = NO_QUERIES
    ) -> tuple[np.ndarray, np.ndarray]:
        answers = np.empty(targets.shape), np.empty(targets.shape)
        weights = self._mean.T
        descend(weights, self.tally, self.rate, self.normalized, queries, rows, targets, *answers)
        return answers

    def fork(self) -> Self:
        return type(self)(**self.pack())

    def pack(self) -> dict[str, Any]:
        return {
            "mean": self._mean,
            "tally": self.tally,
            "rate": self.rate,
            "normalized": self.normalized,
        }

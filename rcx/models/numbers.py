"""The fitted model of a number for each sequence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from rcx.data.base import Sequences
from rcx.models.base import Blueprint, averaged
from rcx.models.pooled import PooledModel
from rcx.models.pooling import Pooling
from rcx.models.sequences import SequenceModel
from rcx.preprocessing.scaler import Scaler


@dataclass(frozen=True, eq=False)
class NumberModel(SequenceModel):
    """Each member predicts the standardised target. Predictions are (sequences, 1)."""

    margin: float | None = None  # half the width of the 95% interval
    classes = ()

    @classmethod
    def fit(
        cls, blueprint: Blueprint, pooling: Pooling, data: Sequences, scale: bool, changes: bool
    ) -> Self:
        stats = Scaler.of(targets := cast(np.ndarray, data.targets))
        member = PooledModel.fit(
            blueprint, pooling, data, stats.apply(targets), scale=scale, changes=changes
        )
        return cls((member,), stats, layout=data.layout)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return replace(parts[0], members=sum((part.members for part in parts), ()))

    def parts(self) -> list[Self]:
        return [replace(self, members=(member,)) for member in self.members]

    def calibrated(self, train: Sequences) -> Self:
        """With the margin that holds 95% of the training targets, each left out of the fit."""
        if self.first.pooling.votes or not hasattr(self.first.weights, "ridge"):
            return self
        truth, left_out = averaged([m.left_out(train, self._wanted(train)) for m in self.members])
        level = min(1, 0.95 * (1 + 1 / len(truth)))  # the next error is one more among these
        margin = np.quantile(np.abs(truth - left_out), level, method="higher")
        return replace(self, margin=float(margin * self.target_stats.scale[0]))

    def predict(self, data: Sequences) -> np.ndarray:
        return self._decoded([member.predict(data) for member in self.members])

    def learn(self, data: Sequences) -> tuple[np.ndarray, Self]:
        """Predict each sequence, then learn its target."""
        runs = (member.learn(data, self._wanted(data)) for member in self.members)
        outputs, members = zip(*runs, strict=True)
        return self._decoded(outputs), replace(self, members=members)

    def _wanted(self, data: Sequences) -> np.ndarray:
        return self.target_stats.apply(cast(np.ndarray, data.targets))

    def _decoded(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        return self.target_stats.mean + self.target_stats.scale * averaged(outputs)

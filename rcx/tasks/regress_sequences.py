"""A number for each whole sequence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from rcx.data.base import Sequences
from rcx.errors import ConfigError, DataError
from rcx.models.base import Blueprint
from rcx.record import NumberPredictions
from rcx.tasks.sequences import SequenceTask

if TYPE_CHECKING:
    from rcx.models.numbers import NumberModel


class RegressSequences(SequenceTask["NumberModel", NumberPredictions]):
    """What `regress` is on `sequences`: a number for each, from the features of `classify`."""

    kind: ClassVar[str] = "regress"
    listed_as: ClassVar[str] = "regress_sequences"
    prediction_type: ClassVar[type] = NumberPredictions
    baseline_names: ClassVar[dict[str, str]] = {"baseline": "training mean"}

    def check(self, data: Sequences, train: Sequences) -> None:
        if data.targets is None:
            raise ConfigError("these sequences have classes, not numbers: use the task `classify`")
        if len(train) < 2:
            raise DataError("a regression needs two training sequences: raise `split.train`")

    def train(self, blueprint: Blueprint, data: Sequences) -> "NumberModel":
        from rcx.models.numbers import NumberModel

        return NumberModel.fit(
            blueprint, self.pooling, data, self.scale == "standard", self.changes
        )

    def calibrated(self, model: "NumberModel", train: Sequences) -> "NumberModel":
        return model.calibrated(train)

    def apply(
        self, model: "NumberModel", phase: str, data: Sequences, *, intervals: bool = True
    ) -> tuple[NumberPredictions, "NumberModel"]:
        values, model = model.learn(data) if phase == "online" else (model.predict(data), model)
        margin = np.nan if model.margin is None else model.margin
        truth = cast(np.ndarray, data.targets)
        return NumberPredictions.of(
            data.ids, truth, values, values - margin, values + margin
        ), model

    def baselines(
        self, model: "NumberModel", phase: str, rows: NumberPredictions, data: Sequence[Sequences]
    ) -> dict[str, NumberPredictions]:
        mean = np.broadcast_to(model.target_stats.mean, rows.truth.shape)
        return {"baseline": replace(rows, prediction=mean)}

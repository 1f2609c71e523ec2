"""Classifying whole sequences."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from rcx.data.base import Sequences
from rcx.errors import DataError
from rcx.models.base import Blueprint
from rcx.record import ClassPredictions, evenly
from rcx.tasks.base import Conclusion, Run
from rcx.tasks.metrics import Scores, recalls
from rcx.tasks.sequences import SequenceTask

if TYPE_CHECKING:
    from rcx.models.classes import ClassModel
    from rcx.models.pooled import PooledModel

log = logging.getLogger("rcx")
_SHOWN, _MISTAKES = 10, 16  # sequences
_SHOWN_STEPS, _SHOWN_UNITS = 2000, 1000


class Classify(SequenceTask["ClassModel", ClassPredictions]):
    """A label for each sequence, from the states that it drives the reservoir through."""

    kind: ClassVar[str] = "classify"
    prediction_type: ClassVar[type] = ClassPredictions
    target_type: ClassVar[str] = "classes"
    baseline_names: ClassVar[dict[str, str]] = {"baseline": "commonest class"}

    balance: bool = Field(
        False, description="Raises the odds of classes that are rare in training."
    )

    def idle_keys(self) -> dict[str, str]:
        votes = {"balance": "`vote` gives no odds"} if self.pool == "vote" else {}
        return super().idle_keys() | votes

    def check(self, data: Sequences, train: Sequences) -> None:
        if len(np.unique(train.labels)) < 2:
            raise DataError(
                f"the {len(train)} training sequences hold fewer than two classes: "
                "raise `split.train`, or give it as a fraction, which is stratified"
            )

    def train(self, blueprint: Blueprint, data: Sequences) -> "ClassModel":
        from rcx.models.classes import ClassModel

        scale = self.scale == "standard"
        return ClassModel.fit(blueprint, self.pooling, data, scale, self.changes, self.balance)

    def calibrated(self, model: "ClassModel", train: Sequences) -> "ClassModel":
        return model.calibrated(train)

    def apply(
        self, model: "ClassModel", phase: str, data: Sequences, *, intervals: bool = True
    ) -> tuple[ClassPredictions, "ClassModel"]:
        scores, model = model.learn(data) if phase == "online" else (model.predict(data), model)
        return ClassPredictions(model.classes, data.ids, data.labels, scores), model

    def score(
        self,
        model: "ClassModel",
        phase: str,
        rows: ClassPredictions,
        data: Sequence[Sequences],
        **others: ClassPredictions,
    ) -> Scores:
        return super().score(model, phase, rows, data, **others) | {"recall": recalls(rows)}

    def baselines(
        self, model: "ClassModel", phase: str, rows: ClassPredictions, data: Sequence[Sequences]
    ) -> dict[str, ClassPredictions]:
        shares = np.broadcast_to(model.target_stats.mean, rows.scores.shape)
        return {"baseline": replace(rows, scores=shares)}

    def conclude(
        self, run: "Run[Sequences, ClassModel, ClassPredictions]", model: "ClassModel"
    ) -> Conclusion:
        test = run.test if len(run.test) else run.train
        plot_data = _trajectories(run.trained.first, test.take(evenly(_SHOWN, len(test))))
        if "test" in run.predictions:
            plot_data |= _mistakes(run.predictions["test"], test)
            _warn_of_one_answer(run.predictions["test"], run.trained, self.balance)
        return Conclusion(run.predictions, model, plot_data=plot_data)


def _warn_of_one_answer(rows: ClassPredictions, model: "ClassModel", balanced: bool) -> None:
    commonest = int(model.target_stats.mean.argmax())
    if (rows.prediction == commonest).all() and rows.mistaken.any():
        log.warning(
            f"The model only ever answers {model.classes[commonest]!r}, the commonest class, so "
            "its accuracy says nothing. Give it more of the other classes"
            + ("." if balanced else ", or set task.balance=true.")
        )


def _trajectories(model: "PooledModel", shown: Sequences) -> dict[str, np.ndarray]:
    lengths = shown.lengths.clip(max=_SHOWN_STEPS)
    inputs = [values[0, :length] for values, length in zip(shown.values, lengths, strict=True)]
    return {
        "inputs": (np.concatenate(inputs) / shown.divisor).astype(np.float32),
        "states": np.concatenate(model.states(inputs))[:, :_SHOWN_UNITS].astype(np.float32),
        "borders": np.cumsum(lengths),
    }


def _mistakes(rows: ClassPredictions, test: Sequences) -> dict[str, np.ndarray]:
    margins = rows.scores.max(axis=1) - rows.scores[np.arange(len(test)), rows.label]
    wrong = np.flatnonzero(rows.mistaken)
    worst = wrong[np.argsort(-margins[wrong], kind="stable")[:_MISTAKES]]
    chosen = test.take(worst)
    within = np.arange(chosen.values.shape[2]) < chosen.lengths[:, None]
    values = np.where(within[:, :, None], chosen.values[:, 0] / chosen.divisor, np.nan)
    images = {} if chosen.images is None else {"mistake_images": chosen.images}
    return {"mistakes": worst, "mistake_values": values} | images

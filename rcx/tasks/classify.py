"""Classifying whole sequences."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rcx.data.base import Sequences
from rcx.errors import DataError
from rcx.models.base import Blueprint
from rcx.record import ClassPredictions, evenly
from rcx.tasks.base import Conclusion, Phase, Run, Task
from rcx.tasks.metrics import Scores, recalls

if TYPE_CHECKING:
    from rcx.models.classes import ClassModel
    from rcx.models.pooled import PooledModel

log = logging.getLogger("rcx")
Statistic = Literal["last", "mean", "max", "positive"]
_SHOWN, _MISTAKES, _DRIVING = 10, 16, 1000  # sequences
_SHOWN_STEPS, _SHOWN_UNITS = 2000, 1000


class Classify(Task[Sequences, "ClassModel", ClassPredictions]):
    """A label for each sequence, from the states that it drives the reservoir through."""

    kind: ClassVar[str] = "classify"
    phases: ClassVar[tuple[Phase, ...]] = ("train", "test", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "test")
    data_type: ClassVar[type] = Sequences
    prediction_type: ClassVar[type] = ClassPredictions
    baseline_names: ClassVar[dict[str, str]] = {"baseline": "commonest class"}
    tuner: ClassVar[str | None] = "rcx.search.tuning.classes:choose"

    pool: Statistic | Literal["vote"] | Annotated[tuple[Statistic, ...], Field(min_length=1)] = (
        Field(
            "mean",
            description="What the readout sees of each unit over time: its last, mean or largest "
            "value, how often it is positive, or a list of these. `vote` trains on every step and "
            "averages the scores.",
        )
    )
    segments: int = Field(1, ge=1, le=1000, description="Pools this many spans of time apart.")
    reset: bool = Field(True, description="Each sequence starts from x = 0, not from the last.")
    bidirectional: bool = Field(False, description="Reads each sequence backwards too.")
    changes: bool = Field(False, description="Reads each sequence's step-to-step changes too.")
    washout: int = Field(0, ge=0, description="Each sequence's first steps, which are not pooled.")
    precision: Literal["float64", "float32"] = Field(
        "float64", description="Of the states; the readout is always solved in float64."
    )

    delay_lines: int = Field(
        0,
        ge=0,
        le=1000,
        description="Adds 176 features for each, from filters, templates and resonators that read "
        "it. All features are then standardised.",
    )
    balance: bool = Field(
        False, description="Raises the odds of classes that are rare in training."
    )

    @model_validator(mode="after")
    def _check_pool(self) -> Self:
        if isinstance(self.pool, tuple) and len(set(self.pool)) < len(self.pool):
            raise ValueError("pool names a statistic twice")
        if self.pool == "vote" and self.delay_lines:
            raise ValueError("delay lines are pooled over whole sequences, so they cannot `vote`")
        return self

    def idle_keys(self) -> dict[str, str]:
        idle = {} if self.reset else {"precision": "a carried state is always float64"}
        if self.pool == "vote":
            idle["segments"] = "`vote` learns from every step"
            idle["balance"] = "`vote` gives no odds"
        if self.pool == "last" and self.segments == 1 and not self.delay_lines:
            idle["washout"] = "only the last state is used"
        return idle

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        keys = ["reservoir.feedback_scaling", "reservoir.noise", "reservoir.input_noise"]
        keys += ["readout.increments", "readout.noise_std"]
        return super().idle_in(phases) | dict.fromkeys(keys, "the task is to classify")

    def check(self, data: Sequences, train: Sequences) -> None:
        if len(np.unique(train.labels)) < 2:
            raise DataError(
                f"the {len(train)} training sequences hold fewer than two classes: "
                "raise `split.train`, or give it as a fraction, which is stratified"
            )

    def train(self, blueprint: Blueprint, data: Sequences) -> "ClassModel":
        from rcx.models.classes import ClassModel
        from rcx.models.pooling import Pooling

        pool = (self.pool,) if isinstance(self.pool, str) else self.pool
        pooling = Pooling(
            pool,
            self.segments,
            self.reset,
            self.bidirectional,
            self.washout,
            self.precision,
            self.delay_lines,
        )
        scale = self.scale == "standard"
        return ClassModel.fit(blueprint, pooling, data, scale, self.changes, self.balance)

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

    def drive(self, model: "ClassModel", data: Sequences) -> np.ndarray:
        steps = np.arange(data.values.shape[2]) < data.lengths[:_DRIVING, None]
        return model.first.scaler.apply(data.values[:_DRIVING, 0][steps])

    def failure(self, predictions: ClassPredictions) -> str | None:
        if not predictions.diverged.any():
            return None
        return "gave scores that are not finite: lower `learning_rate` or `spectral_radius`"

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

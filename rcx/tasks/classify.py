"""Classifying whole sequences."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rcx.data.base import Sequences
from rcx.errors import DataError
from rcx.record import ClassPredictions, evenly
from rcx.tasks.base import Blueprint, Conclusion, Phase, Task, Trial
from rcx.tasks.metrics import Metrics, agreement

Statistic = Literal["last", "mean", "max", "positive"]
_SHOWN, _MISTAKES, _DRIVING = 10, 16, 1000  # sequences
_SHOWN_STEPS, _SHOWN_UNITS = 2000, 1000


class Classify(Task):
    """A label for each sequence, from the states that it drives the reservoir through."""

    kind: ClassVar[str] = "classify"
    phases: ClassVar[tuple[Phase, ...]] = ("train", "test", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "test")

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

    @model_validator(mode="after")
    def _check_pool(self) -> Self:
        if isinstance(self.pool, tuple) and len(set(self.pool)) < len(self.pool):
            raise ValueError("pool names a statistic twice")
        return self

    def idle_keys(self) -> dict[str, str]:
        idle = {} if self.reset else {"precision": "a carried state is always float64"}
        if self.pool == "vote":
            idle["segments"] = "`vote` learns from every step"
        if self.pool == "last" and self.segments == 1:
            idle["washout"] = "only the last state is used"
        return idle

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        keys = ["reservoir.feedback_scaling", "reservoir.noise", "reservoir.input_noise"]
        keys += ["readout.increments", "readout.noise_std"]
        return super().idle_in(phases) | dict.fromkeys(keys, "the task is to classify")

    def settled(self, data: Sequences, train: Sequences) -> Self:
        if len(np.unique(train.labels)) < 2:
            raise DataError(
                f"the {len(train)} training sequences hold fewer than two classes: "
                "raise `split.train`, or give it as a fraction, which is stratified"
            )
        return self

    def train(self, blueprint: Blueprint, data: Sequences) -> Any:
        from rcx.models.classifier import Classifier
        from rcx.models.pooling import Pooling

        model = Classifier(*blueprint)
        pool = (self.pool,) if isinstance(self.pool, str) else self.pool
        model.pooling = Pooling(
            pool, self.segments, self.reset, self.bidirectional, self.washout, self.precision
        )
        return model.fit(data, scale=self.scale == "standard", changes=self.changes)

    def calibrate(self, model: Any, train: Sequences) -> None:
        for member in model.members:
            member.calibrate(train)

    def apply(
        self, model: Any, phase: str, data: Sequences, *, intervals: bool = True
    ) -> ClassPredictions:
        scores = model.update(data) if phase == "online" else model.predict(data)
        return ClassPredictions(model.members[0].classes, data.ids, data.labels, scores)

    def score(
        self, model: Any, phase: str, predictions: ClassPredictions, data: Sequence[Any]
    ) -> Metrics:
        labels = predictions.label
        commonest = np.full(len(labels), np.argmax(model.members[0].usual.mean))
        scored = slice(0 if self.failure(predictions) else None)  # NaN scores name no class
        scores = agreement(labels[scored], predictions.prediction[scored])
        return scores | {"baseline": agreement(labels, commonest)}

    def drive(self, model: Any, data: Sequences) -> np.ndarray:
        steps = np.arange(data.values.shape[2]) < data.lengths[:_DRIVING, None]
        return model.scaler.apply(data.values[:_DRIVING, 0][steps])

    def failure(self, predictions: ClassPredictions) -> str | None:
        if not predictions.diverged.any():
            return None
        return "gave scores that are not finite: lower `learning_rate` or `spectral_radius`"

    def conclude(self, trial: Trial, model: Any) -> Conclusion:
        test = trial.test if len(trial.test) else trial.train
        shown = test.take(evenly(_SHOWN, len(test)))
        plot_data = _trajectories(trial.trained.members[0], shown)
        if "test" in trial.predictions:
            plot_data |= _mistakes(trial.predictions["test"], test)
        return Conclusion(trial.predictions, model, plot_data=plot_data)


def _trajectories(model: Any, shown: Sequences) -> dict[str, np.ndarray]:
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

"""A class for every step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError, DataError
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs
from rcx.models.series import Segment, SeriesModel
from rcx.record import StepPredictions
from rcx.tasks.base import Conclusion
from rcx.tasks.metrics import Scores, recalls
from rcx.tasks.rows import concatenate
from rcx.tasks.series import SeriesRun, SeriesTask
from rcx.tasks.split import RecordingSplit, Split

if TYPE_CHECKING:
    from rcx.preprocessing.preprocessor import Preprocessor

_SHOWN = 3  # input channels


class Label(SeriesTask):
    """The class of each step, from the inputs up to that step.

    The readout learns one-hot targets. Its outputs, cut off at 0 and scaled to sum to 1, are the
    classes' scores.
    """

    kind: ClassVar[str] = "label"
    prediction_type: ClassVar[type] = StepPredictions
    target_type: ClassVar[str] = "classes"
    baseline_names: ClassVar[dict[str, str]] = {"baseline": "commonest class"}
    tuner: ClassVar[str | None] = "rcx.search.tuning.labels:choose"
    reads_targets: ClassVar[bool] = False
    row_by_row: ClassVar[bool] = True

    washout: int = Field(
        0, ge=0, description="Each recording's first steps, which are neither learnt nor scored."
    )

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        keys = ("reservoir.feedback_scaling", "readout.increments")
        return super().idle_in(phases) | dict.fromkeys(keys, "the task is to label")

    def splitter(self, split: Split) -> Split:
        return RecordingSplit(**dict(split))

    def check(self, data: Series, train: Series) -> None:
        if not data.classes or not (data.input_names or data.known_names):
            raise ConfigError(
                f"the task `{self.kind}` needs a table with a column of classes in `data.targets`, "
                "and signals in `data.inputs`"
            )
        super().check(data, train)
        found = np.unique(np.concatenate([recording.truth for recording in train.recordings]))
        if np.isfinite(found).sum() < 2:
            raise DataError("the training rows hold fewer than two classes: raise `split.train`")

    def pairs(self, recording: Recording) -> Pairs:
        inputs = np.hstack([recording.inputs, recording.known[: len(recording)]])
        return Pairs(inputs, recording.truth)

    def names(self, data: Series) -> tuple[list[str], list[str]]:
        return [*data.input_names, *data.known_names], list(data.classes)

    def train(self, blueprint: Blueprint, data: Series) -> SeriesModel:
        count, coded = len(data.classes), data.recordings
        hot = [replace(r, targets=_one_hot(r.truth, count), filled=None) for r in coded]
        model = super().train(blueprint, replace(data, recordings=hot))
        tails = {recording.id: recording.tail(1) for recording in coded}  # as new rows will come
        points = {id: point._replace(tail=tails[id]) for id, point in model.checkpoints.items()}
        return replace(model, checkpoints=points)

    def segments(self, model: SeriesModel, data: Series) -> list[Segment]:
        count = len(model.target_names)
        return [
            own._replace(pairs=own.pairs._replace(targets=_one_hot(own.pairs.targets, count)))
            for own in super().segments(model, data)
        ]

    def apply(
        self,
        model: SeriesModel,
        phase: str,
        data: Series,
        *,
        intervals: bool = True,
        washout: bool = False,
    ) -> tuple[Any, SeriesModel]:
        if phase == "train":
            model = replace(model, checkpoints={})
        segments, tables = self.segments(model, data), []
        answers, moved = model.learn(segments) if phase == "online" else model.predict(segments)
        for (recording, pairs, *_), (outputs, _) in zip(segments, answers, strict=True):
            steps, odds = np.arange(len(recording)), outputs.clip(1e-9)
            labels = np.nan_to_num(recording.truth[:, 0], nan=-1).astype(int)
            rows = StepPredictions(
                classes=model.target_names,
                id=np.full(len(steps), recording.id),
                label=np.where(steps < pairs.washout, -1, labels),
                scores=odds / odds.sum(axis=1, keepdims=True),
                step=recording.start + steps,
                time=data.clock.text(recording.moments) if data.clock else None,
            )
            tables.append(rows)
        return concatenate(tables), moved

    def score(
        self, model: SeriesModel, phase: str, rows: Any, data: Sequence[Series], **others: Any
    ) -> Scores:
        return super().score(model, phase, rows, data, **others) | {"recall": recalls(rows)}

    def conclude(self, run: SeriesRun, model: SeriesModel) -> Conclusion:
        """A model that has not learnt the test rows still reads them, to go on from their end."""
        last = run.test if len(run.predictions) > 1 else run.train
        if model is run.trained and not run.data.test:
            model = model.predict(self.segments(model, run.test))[1]
        inputs = [self.pairs(recording).inputs[:, :_SHOWN] for recording in last.recordings]
        return Conclusion(
            run.predictions, model, plot_data={"drive": np.vstack(inputs).astype(np.float32)}
        )

    def baselines(self, model: SeriesModel, phase: str, rows: Any, data: Sequence[Series]) -> Any:
        shares = np.broadcast_to(model.target_stats.mean, rows.scores.shape)
        return {"baseline": replace(rows, scores=shares)}

    def failure(self, predictions: Any) -> str | None:
        if not predictions.diverged.any():
            return None
        return "gave scores that are not finite: lower `learning_rate` or `spectral_radius`"

    def _preprocessor(self, data: Series, pairs: Sequence[Pairs]) -> "Preprocessor":
        """Scaled without the extremes, since one wild cell would flatten all the others."""
        bounds = np.quantile(np.concatenate([own.inputs for own in pairs]), [0.002, 0.998], axis=0)
        bounds = np.where(bounds[0] < bounds[1], bounds, [[-np.inf], [np.inf]])
        return super()._preprocessor(
            data, [p._replace(inputs=p.inputs.clip(*bounds)) for p in pairs]
        )


def _one_hot(codes: np.ndarray, count: int) -> np.ndarray:
    """(steps, 1) to (steps, count), with NaN where there is no label."""
    return np.where(np.isnan(codes), np.nan, codes == np.arange(count))

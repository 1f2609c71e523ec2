"""What the tasks on series share. A new one need only say which `pairs` a recording gives."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs, Prediction
from rcx.models.series import Checkpoint, Segment, SeriesModel
from rcx.preprocessing.scaler import Scaler
from rcx.record import SeriesPredictions
from rcx.tasks.base import Phase, Run, Task
from rcx.tasks.intervals import Z95
from rcx.tasks.rows import concatenate, run_starts

if TYPE_CHECKING:
    from rcx.models.reservoir import ReservoirModel
    from rcx.preprocessing.preprocessor import Preprocessor

SeriesRun = Run[Series, SeriesModel, SeriesPredictions]
Average = Annotated[
    Literal["mean", "median"],
    Field(description="Of an ensemble's members. The median ignores a few that stray."),
]
_DIVERGED = 100  # training standard deviations from the training mean


class SeriesTask(Task[Series, SeriesModel, SeriesPredictions]):
    """A recording that starts at its id's checkpoint goes on from that state; any other starts
    from rest, with a washout."""

    phases: ClassVar[tuple[Phase, ...]] = ("train", "test", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "test")
    data_type: ClassVar[type] = Series
    prediction_type: ClassVar[type] = SeriesPredictions
    baseline_names: ClassVar[dict[str, str]] = {"baseline": "training mean"}
    tuner: ClassVar[str | None] = "rcx.search.tuning.regressions:choose"
    reads_targets: ClassVar[bool] = True  # its inputs come from the targets, so new data needs them

    washout: int | None = Field(
        None,
        ge=0,
        description="A recording's first pairs, which only warm the reservoir up: by default a "
        "tenth of the training span, at most 100.",
    )

    @abstractmethod
    def pairs(self, recording: Recording) -> Pairs:
        """The inputs and targets of a recording: a pair for each row after its `history`."""

    @property
    def history(self) -> int:
        """How many earlier rows a pair reads. A recording that goes on is given them again."""
        return 0

    def names(self, data: Series) -> tuple[list[str], list[str]]:
        """Of the pairs' input channels, if they are the data's, and of their target channels."""
        return [], list(data.target_names)

    def channels(self, train: Series) -> int:
        """How many inputs a model reads. A category that first occurs later is not one."""
        seen = np.any([self.pairs(each).inputs.any(axis=0) for each in train.recordings], axis=0)
        return max(1, int(np.sum(seen)))

    def check(self, data: Series, train: Series) -> None:
        if not train.recordings:
            rows = data.steps
            raise ConfigError(
                f"split.train leaves none of the {rows:,} usable rows to train on: "
                "raise it, or bring more rows"
            )

    def settled(self, train: Series) -> Self:
        if self.washout is not None:
            return self
        return self.replace(washout=min(100, int(np.median([*map(len, train.recordings)])) // 10))

    def train(self, blueprint: Blueprint, data: Series) -> SeriesModel:
        return self._train(blueprint, data)

    def apply(
        self,
        model: SeriesModel,
        phase: str,
        data: Series,
        *,
        intervals: bool = True,
        washout: bool = False,
    ) -> tuple[SeriesPredictions, SeriesModel]:
        """With `washout`, the rows that a fresh state is not yet warm for are tabulated too."""
        if phase == "train":
            model = replace(model, checkpoints={})
        segments = self.segments(model, data)
        answers, moved = self._run(model, phase, segments, intervals)
        tables = [
            self._tabulate(model, phase, data, segment, answer, washout)
            for segment, answer in zip(segments, answers, strict=True)
        ]
        rows = self._checked(model, phase, concatenate(tables))
        if not len(rows.id) and not washout and phase != "train":
            raise ConfigError(
                f"nothing is left to score in {phase}: a recording that does not follow on from "
                f"the training data starts with a washout of {model.washout}; lower `washout`"
            )
        return rows, moved

    def segments(self, model: SeriesModel, data: Series) -> list[Segment]:
        """Each recording, as the model is to run it."""
        points = model.checkpoints
        return [self._segment(r, points.get(r.id), model.washout) for r in data.recordings]

    def baselines(
        self, model: SeriesModel, phase: str, rows: SeriesPredictions, data: Sequence[Series]
    ) -> dict[str, SeriesPredictions]:
        assert rows.baseline is not None
        return {"baseline": replace(rows, prediction=rows.baseline)}

    def drive(self, model: SeriesModel, data: Series) -> np.ndarray:
        return model.first.drive(self.pairs(max(data.recordings, key=len)))

    def failure(self, predictions: SeriesPredictions) -> str | None:
        lost = np.flatnonzero(predictions.diverged)
        if not len(lost):
            return None
        id = str(predictions.id[lost[0]])
        return (
            f"diverged at step {predictions.step[lost[0]]}{f' of {id!r}' if id else ''}: "
            "raise `ridge`, train with a little `input_noise`, or lower any `spectral_radius`"
        )

    def _segment(self, recording: Recording, point: Checkpoint | None, washout: int) -> Segment:
        read, states = recording, ()
        if point is not None and point.states and point.step == recording.start:
            read = point.tail.join(recording) if self.history else recording
            states, washout = point.states, point.washout  # type: ignore[assignment]
        pairs = self.pairs(read)._replace(washout=washout)
        predicted = recording.cut(len(recording) - len(pairs.inputs), len(recording))
        longer = recording if len(recording) >= self.history else read
        return Segment(predicted, pairs, states, longer.tail(max(1, self.history)))

    def _train(
        self, blueprint: Blueprint, data: Series, lead: int = 1, bounded: bool = False
    ) -> SeriesModel:
        from rcx.models.local import model_class

        washout = self.washout or 0
        segments = [self._segment(recording, None, washout) for recording in data.recordings]
        pairs = [segment.pairs for segment in segments]
        # A category that first occurs after training must not change the draw of the weights.
        seen = np.any([own.inputs.any(axis=0) for own in pairs], axis=0)
        first = max(0, len(seen) - len(data.input_names) - len(data.known_names))
        unseen = tuple(c for c in range(first, len(seen)) if not seen[c] and seen.any())
        steps = self._preprocessor(data, pairs)
        member, ends = model_class(blueprint, self._predictor()).fit(
            blueprint, pairs, steps, lead, unseen
        )
        member = member.bounded_by(pairs) if bounded else member
        stats, (inputs, targets) = self._target_stats(data, pairs), self.names(data)
        model = SeriesModel((member,), stats, (), washout, inputs, targets, layout=data.layout)
        return model.past(segments, [(end,) for end in ends])

    def _predictor(self) -> type["ReservoirModel"]:
        from rcx.models.reservoir import ReservoirModel

        return ReservoirModel

    def _preprocessor(self, data: Series, pairs: Sequence[Pairs]) -> "Preprocessor":
        """The scaling that the training data calls for."""
        from rcx.preprocessing.preprocessor import Preprocessor

        sides = (np.concatenate([own[side] for own in pairs]) for side in (0, 1))
        scaled = self.scale == "standard"
        inputs, targets = (Scaler.of(s) if scaled else Scaler.identity(s.shape[1]) for s in sides)
        return Preprocessor(inputs, targets)

    def _target_stats(self, data: Series, pairs: Sequence[Pairs]) -> Scaler:
        return Scaler.of(np.concatenate([own.targets for own in pairs]))

    def _runs_free(self, phase: str) -> bool:
        return False

    def _run(
        self, model: SeriesModel, phase: str, segments: Sequence[Segment], spread: bool
    ) -> tuple[list[Prediction], SeriesModel]:
        if phase == "online":
            return model.learn(segments, closed=self._runs_free(phase))
        return model.predict(segments, spread, taught=phase == "train")

    def _references(
        self, model: SeriesModel, phase: str, segment: Segment
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's origin, and its naive prediction."""
        steps = segment.recording.start + np.arange(len(segment.recording))
        return steps, np.broadcast_to(model.target_stats.mean, segment.pairs.targets.shape)

    def _uncertainty(self, values: np.ndarray, spread: np.ndarray) -> dict[str, Any]:
        """The columns that the second part of `_run`'s answers gives."""
        return {"low": values - Z95 * spread, "high": values + Z95 * spread}

    def _tabulate(
        self,
        model: SeriesModel,
        phase: str,
        data: Series,
        segment: Segment,
        answer: Prediction,
        washout: bool,
    ) -> SeriesPredictions:
        """A segment's rows, for the target channels."""
        recording, pairs = segment.recording, segment.pairs
        first = 0 if washout else min(pairs.washout, len(recording))
        origin, naive = self._references(model, phase, segment)
        shown = slice(first, None), slice(len(data.target_names))
        values, spread = answer[0][shown], answer[1][shown]
        timed = data.clock and recording.times is not None
        return SeriesPredictions(
            channels=data.target_names,
            id=np.full(len(values), recording.id),
            origin=origin[first:],
            step=recording.start + np.arange(first, len(recording)),
            time=data.clock.text(recording.moments[first:]) if data.clock and timed else None,
            truth=pairs.targets[shown],
            prediction=values,
            **self._uncertainty(values, spread),
            baseline=naive[shown],
            warming=np.arange(first, len(recording)) < pairs.washout,
        )

    def _checked(
        self, model: SeriesModel, phase: str, rows: SeriesPredictions
    ) -> SeriesPredictions:
        """The rows, with NaN from where a free run diverged to its end."""
        stats = model.target_stats
        # A bounded run can be far off only because it follows the data there.
        bounded = all(member.bounded for member in model.members)
        free = self._runs_free(phase) and not (bounded and phase == "closed_loop")
        limit = _DIVERGED * stats.scale if free else np.inf
        failed = ~(np.abs(rows.prediction - stats.mean) < limit).all(axis=1)
        if not failed.any():
            return rows
        starts, count = run_starts(rows), np.cumsum(failed)
        earlier = np.repeat((count - failed)[starts], np.diff(starts, append=len(failed)))
        lost = (count > earlier)[:, None]
        names = ("prediction", "low", "high")
        blanked: dict[str, Any] = {n: np.where(lost, np.nan, getattr(rows, n)) for n in names}
        return replace(rows, **blanked)

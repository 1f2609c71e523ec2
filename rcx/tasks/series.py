"""What the tasks on series share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.record import SeriesPredictions
from rcx.tasks import legs, metrics
from rcx.tasks.base import Blueprint, Task
from rcx.tasks.legs import Answer, Leg
from rcx.tasks.metrics import Metrics
from rcx.tasks.rows import concatenate, run_starts

if TYPE_CHECKING:
    from rcx.models.model import Model
    from rcx.models.state import State
    from rcx.preprocessing.preprocessor import Preprocessor

_DIVERGED = 100  # training standard deviations from the training mean


class SeriesTask(Task):
    """A recording that starts where its id's bookmark stands goes on from that state; any other
    starts from x = 0, with a washout."""

    washout: int | None = Field(
        None,
        ge=0,
        description="A recording's first pairs, which only warm the reservoir up: by default a "
        "tenth of the training span, at most 100.",
    )

    @abstractmethod
    def _leg(self, model: "Model", recording: Recording, state: "State", washout: int) -> Leg:
        """A recording's pairs, for a model that stands at `state`."""

    @abstractmethod
    def _names(self, data: Series) -> tuple[list[str], list[str]]:
        """Of a leg's input and target channels."""

    @abstractmethod
    def _preprocessor(self, data: Series) -> "Preprocessor":
        """The scaling that the training data calls for."""

    @abstractmethod
    def _references(self, model: "Model", phase: str, leg: Leg) -> tuple[np.ndarray, np.ndarray]:
        """Each row's origin, and its naive prediction."""

    def _blank(self, blueprint: Blueprint) -> "Model":
        from rcx.models.model import Model

        return Model(*blueprint)

    def _runs_free(self, phase: str) -> bool:
        return False

    def settled(self, data: Series, train: Series) -> Self:
        if not train.recordings:
            rows = sum(map(len, data.recordings))
            raise ConfigError(
                f"split.train leaves none of the {rows:,} usable rows to train on: "
                "raise it, or bring more rows"
            )
        if self.washout is not None:
            return self
        return self.replace(
            washout=min(100, int(np.median([len(r) for r in train.recordings])) // 10)
        )

    def train(self, blueprint: Blueprint, data: Series) -> "Model":
        from rcx.models.state import State
        from rcx.preprocessing.preprocessor import Scaler

        model = self._blank(blueprint)
        model.preprocessor = self._preprocessor(data)
        model.input_names, model.target_names = self._names(data)
        pairs = [self._leg(model, r, State(np.empty(0)), 0) for r in data.recordings]
        # A category that first occurs after training must not change the draw of the weights.
        seen = np.any([leg.inputs.any(axis=0) for leg in pairs], axis=0)
        first = len(seen) - len(data.input_names) - len(data.known_names)
        model.unseen = tuple(c for c in range(first, len(seen)) if not seen[c] and seen.any())
        washout = self.washout or 0
        ends = model.fit_recordings([(leg.inputs, leg.targets) for leg in pairs], washout)
        model.usual = Scaler.of(np.concatenate([r.truth for r in data.recordings]))
        for leg, end in zip(pairs, ends, strict=True):
            leg.state, leg.washout = end, washout
        self._bookmark(model, data, pairs)
        return model

    def apply(
        self, model: Any, phase: str, data: Series, *, washout: bool = False, intervals: bool = True
    ) -> SeriesPredictions:
        """With `washout`, the rows that a fresh state is not yet warm for are tabulated too."""
        tables = [self._apply(member, phase, data, washout, intervals) for member in model.members]
        return self._checked(model, phase, _averaged(tables))

    def _apply(
        self, model: "Model", phase: str, data: Series, washout: bool, intervals: bool
    ) -> SeriesPredictions:
        if phase == "train":
            model.bookmarks = {}
        course = self.legs_of(model, data)
        answers = self._answers(model, phase, course, intervals)
        self._bookmark(model, data, course)
        return concatenate(
            [
                legs.tabulate(
                    data,
                    leg,
                    answer,
                    *self._references(model, phase, leg),
                    0 if washout else min(leg.washout, len(leg.recording)),
                )
                for leg, answer in zip(course, answers, strict=True)
            ]
        )

    def _answers(self, model: "Model", phase: str, course: list[Leg], spread: bool) -> list[Answer]:
        if phase == "online":
            return legs.online(model, course, self._runs_free(phase))
        return [legs.frozen(model, leg, spread, phase == "train") for leg in course]

    def legs_of(self, model: "Model", data: Series) -> list[Leg]:
        fresh, course = model.reset().state, []
        for recording in data.recordings:
            mark = model.bookmarks.get(recording.id)
            if mark is not None and mark.step == recording.start:
                course.append(self._leg(model, recording, mark.state, mark.washout))
            else:
                course.append(self._leg(model, recording, fresh, model.washout))
        return course

    def _bookmark(self, model: "Model", data: Series, course: Sequence[Leg]) -> None:
        from rcx.models.state import Bookmark

        for whole, leg in zip(data.recordings, course, strict=True):
            model.state = leg.end
            before = model.bookmarks.get(whole.id)
            time = None
            if data.clock is not None and whole.times is not None:
                time = str(data.clock.text(whole.times[-1:])[0])
            model.bookmarks[whole.id] = Bookmark(
                model.state,
                step=whole.start + len(whole),
                time=time,
                margins=None if before is None else before.margins,
                washout=max(0, leg.washout - len(leg.inputs)),
            )

    def _checked(self, model: Any, phase: str, rows: SeriesPredictions) -> SeriesPredictions:
        """The rows, with NaN from where a free run diverged to its end."""
        usual = model.members[0].usual
        # A bounded run can be far off only because it follows the data there.
        held = phase == "closed_loop" and all(
            m.preprocessor.bounds is not None for m in model.members
        )
        limit = _DIVERGED * usual.scale if self._runs_free(phase) and not held else np.inf
        failed = ~(np.abs(rows.prediction - usual.mean) < limit).all(axis=1)
        if not failed.any():
            return rows
        starts, count = run_starts(rows), np.cumsum(failed)
        earlier = np.repeat((count - failed)[starts], np.diff(starts, append=len(failed)))
        lost = (count > earlier)[:, None]
        names = ("prediction", "low", "high")
        blanked: dict[str, Any] = {n: np.where(lost, np.nan, getattr(rows, n)) for n in names}
        return replace(rows, **blanked)

    def drive(self, model: "Model", data: Series) -> np.ndarray:
        model = model.fork().reset()
        leg = self._leg(model, max(data.recordings, key=len), model.state, 0)
        drive, trace = model.encode(leg.inputs)
        model.teach(drive, leg.targets, trace)
        return drive

    def failure(self, predictions: SeriesPredictions) -> str | None:
        lost = np.flatnonzero(predictions.diverged)
        if not len(lost):
            return None
        id = str(predictions.id[lost[0]])
        return (
            f"diverged at step {predictions.step[lost[0]]}{f' of {id!r}' if id else ''}: "
            "raise `ridge`, lower `spectral_radius`, or train with a little `reservoir.noise`"
        )

    def score(
        self, model: Any, phase: str, predictions: SeriesPredictions, data: Sequence[Series]
    ) -> Metrics:
        scores = self._measure(phase, predictions, predictions.prediction, data)
        assert predictions.baseline is not None
        return scores | {
            "coverage": metrics.coverage(predictions),
            "baseline": self._measure(phase, predictions, predictions.baseline, data),
        }

    def _measure(
        self, phase: str, rows: SeriesPredictions, prediction: np.ndarray, data: Sequence[Series]
    ) -> Metrics:
        return metrics.errors(rows.truth, prediction)


def _averaged(tables: Sequence[SeriesPredictions]) -> SeriesPredictions:
    """The members' mean."""
    if len(tables) == 1:
        return tables[0]
    columns: dict[str, Any] = {
        name: np.mean([getattr(table, name) for table in tables], axis=0)
        for name in ("prediction", "low", "high")
    }
    return replace(tables[0], **columns)

"""The fitted model of one or many series: its members, and how far it has read each series."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from rcx.data.base import Recording
from rcx.models.base import FittedModel, averaged
from rcx.models.predictor import Pairs, Plan, Prediction, Predictor, State

A = TypeVar("A", np.ndarray, Prediction)


class Checkpoint(NamedTuple):
    """The last rows that a model has read of one id's series, and its states after them."""

    tail: Recording
    states: tuple[State, ...]  # each member's; none if the next rows are to start afresh
    washout: int = 0  # what is left of it
    # (steps ahead, targets): half the width of a forecast's 95% interval, after the power
    margins: np.ndarray | None = None

    @property
    def step(self) -> int:
        """The next row's sample index."""
        return self.tail.start + len(self.tail)

    @property
    def time(self) -> Any:
        """The last row's, if the series has times."""
        return None if self.tail.times is None else self.tail.times[-1]


class Segment(NamedTuple):
    """A recording, ready to be run."""

    recording: Recording  # the rows that are predicted, one for each pair
    pairs: Pairs
    states: tuple[State, ...]  # each member's before the first pair; none for a fresh start
    tail: Recording  # the next checkpoint's


@dataclass(frozen=True, eq=False)
class SeriesModel(FittedModel[Predictor]):
    """Running it on segments gives the members' mean for each, and the model past them."""

    states: tuple[State, ...]  # after the last recording, where `rcx.Model` goes on
    washout: int = 0  # of a fresh start
    input_names: Sequence[str] = ()
    target_names: Sequence[str] = ()
    checkpoints: Mapping[str, Checkpoint] = field(default_factory=dict)  # by id
    median: bool = False  # of the members, in place of their mean
    # By id, (targets,): the seasonal naive forecast's mean absolute error in training, for MASE
    naive_errors: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        slowest = max(parts, key=lambda part: part.washout)  # so that all answer for the same rows
        checkpoints = {
            id: checkpoint._replace(states=sum((p.checkpoints[id].states for p in parts), ()))
            for id, checkpoint in slowest.checkpoints.items()
            if all(id in part.checkpoints for part in parts)
        }
        members, states = sum((p.members for p in parts), ()), sum((p.states for p in parts), ())
        return replace(slowest, members=members, states=states, checkpoints=checkpoints)

    def parts(self) -> list[Self]:
        def part(own: slice) -> Any:
            points = {id: c._replace(states=c.states[own]) for id, c in self.checkpoints.items()}
            members, states = self.members[own], self.states[own]
            return replace(self, members=members, states=states, checkpoints=points)

        return [part(slice(index, index + 1)) for index in range(len(self.members))]

    def predict(
        self, segments: Sequence[Segment], spread: bool = False, taught: bool = False
    ) -> tuple[list[Prediction], Self]:
        """On the observed inputs. The true outputs are fed back where given, or if `taught`."""

        def run(member: Predictor, starts: list[State], read: list[Pairs]) -> Any:
            read = [own._replace(given=len(own.inputs)) for own in read] if taught else read
            return member.predict_each(starts, read, spread)

        return self._observe(segments, run)

    def backtest(
        self, segments: Sequence[Segment], plans: Sequence[Plan], levels: Sequence[float] = ()
    ) -> tuple[list[np.ndarray], Self]:
        """`Predictor.backtest_each` along the segments."""

        def run(member: Predictor, starts: list[State], read: list[Pairs]) -> Any:
            return member.backtest_each(starts, [own.inputs for own in read], plans, levels)

        return self._observe(segments, run)

    def learn(
        self, segments: Sequence[Segment], closed: bool = False
    ) -> tuple[list[Prediction], Self]:
        """Predict each row, then learn it. If `closed`, the predictions are the next inputs."""
        model = replace(self, members=tuple(member.fork() for member in self.members))
        several = len({segment.recording.id for segment in segments}) > 1
        times = [segment.recording.moments for segment in segments] if several else None
        pairs = [segment.pairs for segment in segments]
        runs = [
            member.learn_each(starts, pairs, closed, times)
            for member, starts in zip(model.members, self._starts(segments), strict=True)
        ]
        return model._merged(segments, runs)

    def forecast(
        self, known: Mapping[str, np.ndarray], levels: Sequence[float] = ()
    ) -> dict[str, np.ndarray]:
        """`Predictor.forecast_each` from some ids' checkpoints, with a step for each known row."""
        if not known:
            return {}
        starts = zip(*(self.checkpoints[id].states for id in known), strict=True)
        members = zip(self.members, starts, strict=True)
        runs = [own.forecast_each(states, [*known.values()], levels) for own, states in members]
        return {id: averaged(own, self.median) for id, *own in zip(known, *runs, strict=True)}

    def outliers(self, segments: Sequence[Segment]) -> list[np.ndarray]:
        """The first member's `Predictor.outliers` in each segment."""
        return self.first.outliers(self._starts(segments)[0], [own.pairs for own in segments])

    def features(self, segments: Sequence[Segment], states_only: bool = False) -> np.ndarray:
        """A row for each pair, with the members side by side."""
        blocks = []
        for member, starts in zip(self.members, self._starts(segments), strict=True):
            rows = [
                member.features(state, member.read(state, segment.pairs)[0])
                for state, segment in zip(starts, segments, strict=True)
            ]
            # A member may read several channels or windows, each with features of its own.
            places = np.arange(rows[0].shape[1]) % member.width
            blocks.append(np.vstack(rows)[:, places >= (1 + member.direct_inputs) * states_only])
        return np.hstack(blocks)

    def past(self, segments: Sequence[Segment], ends: Sequence[tuple[State, ...]]) -> Self:
        """This model, with a checkpoint where each segment leaves its members in `ends`."""
        checkpoints = dict(self.checkpoints)
        for segment, states in zip(segments, ends, strict=True):
            before = checkpoints.get(segment.tail.id)
            washout = max(0, segment.pairs.washout - len(segment.pairs.inputs))
            margins = None if before is None else before.margins
            checkpoints[segment.tail.id] = Checkpoint(segment.tail, states, washout, margins)
        return replace(self, states=ends[-1] if ends else self.states, checkpoints=checkpoints)

    def _starts(self, segments: Sequence[Segment]) -> list[list[State]]:
        """Each member's state before each segment."""
        return [
            [segment.states[index] if segment.states else member.start() for segment in segments]
            for index, member in enumerate(self.members)
        ]

    def _observe(
        self,
        segments: Sequence[Segment],
        run: Callable[[Predictor, list[State], list[Pairs]], list[tuple[A, State]]],
    ) -> tuple[list[A], Self]:
        """Every member's `run` from its states, on the pairs as it reads them."""
        if not segments:
            return [], self

        def along(member: Predictor, starts: list[State]) -> list[tuple[A, State]]:
            given = [segment.pairs for segment in segments]
            inputs, queues = zip(*map(member.read, starts, given), strict=True)
            read = [own._replace(inputs=x) for own, x in zip(given, inputs, strict=True)]
            return [
                (answer, state.queued(queue))
                for (answer, state), queue in zip(run(member, starts, read), queues, strict=True)
            ]

        starts = zip(self.members, self._starts(segments), strict=True)
        return self._merged(segments, [along(*each) for each in starts])

    def _merged(
        self, segments: Sequence[Segment], runs: Sequence[Sequence[tuple[A, State]]]
    ) -> tuple[list[A], Self]:
        """From each member's answer and state for each segment."""
        by_segment = [tuple(zip(*own, strict=True)) for own in zip(*runs, strict=True)]
        answers: list[Any] = [averaged(each, self.median) for each, _ in by_segment]
        return answers, self.past(segments, [states for _, states in by_segment])

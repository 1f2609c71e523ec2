"""The default forecaster: each series' own filters, corrected by one reservoir that all share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from rcx._runtime.progress import track
from rcx.errors import ConfigError
from rcx.models.base import Blueprint
from rcx.models.direct.correction import Correction, fit_correction
from rcx.models.direct.reader import BLOCK, Passage, Reader, Reading
from rcx.models.direct.samples import Lessons, observed, read_lessons, read_samples
from rcx.models.direct.windows import DRIVES, TRAITS
from rcx.models.predictor import Pairs, Plan, Prediction, Predictor, State
from rcx.preprocessing import tracking
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.preprocessor import Preprocessor
from rcx.preprocessing.scaler import Scaler
from rcx.preprocessing.seasons import PANEL
from rcx.readouts.bayesian import Bayesian

_MOST_STEPS = 400  # that have a readout of their own; later ones keep the last one's correction
_NONE = np.arange(0)  # of the origins
_LESSONS = 8192  # the samples that are read at once, to be learnt online


@dataclass(frozen=True, eq=False)
class DirectForecaster(Predictor):
    """y[t + h] = effects(f[h] + s phi' w[h]), with a readout w[h] for each step ahead.

    f is the forecast of the series' bank of filters, and s its scale. The features phi are the last
    seasons and f on that scale, their products with the series' traits, and the reservoir's state.
    Nothing is fed back, so nothing can run away. All series and channels share the weights.
    """

    reader: Reader
    correction: Correction
    known_inputs: int

    @classmethod
    def fit(
        cls, blueprint: Blueprint, recordings: Sequence[Pairs], bank: Bank, horizon: int
    ) -> tuple[Self, list[State]]:
        """The model of some recordings, and its state after each."""
        if not isinstance(blueprint.readout, Bayesian):
            raise ConfigError("`strategy: direct` needs the readout `ridge`, `bayesian` or `rls`")
        channels, width = recordings[0].targets.shape[1], recordings[0].inputs.shape[1]
        network, steps = blueprint.draw(DRIVES, 1), min(horizon, _MOST_STEPS)
        traits = np.zeros(TRAITS if len(recordings) * channels >= PANEL else 0)
        reader = Reader(network, bank, None, channels, steps, traits)
        reader, samples, ends = read_samples(reader, recordings)
        weights, correction = fit_correction(blueprint.readout, samples, bool(len(traits)))
        shared = blueprint, network, weights, len(samples.truth), unscaled(width, channels), 1
        return cls(*shared, reader, correction, width - channels), ends

    @property
    def channels(self) -> int:
        return self.outputs + self.known_inputs

    @property
    def outputs(self) -> int:
        return self.reader.channels

    @property
    def bridged(self) -> int:
        return self.outputs

    @property
    def direct_inputs(self) -> int:
        return self.reader.direct_inputs

    @property
    def bounded(self) -> bool:
        return True

    def start(self) -> State:
        return self.reader.start()

    def refit(self, recordings: Sequence[Pairs]) -> tuple[Self, list[State]]:
        return self.fit(self.blueprint, recordings, self.reader.bank, self.reader.steps)

    def predict(
        self,
        state: State,
        inputs: np.ndarray,
        spread: bool = False,
        teacher: np.ndarray | None = None,
    ) -> tuple[Prediction, State]:
        ((answer, state),) = self.predict_each([state], [Pairs(inputs, inputs[:, :0])], spread)
        return answer, state._replace(queue=answer[0][-1:].copy()) if len(inputs) else state

    def predict_each(
        self, starts: Sequence[State], recordings: Sequence[Pairs], spread: bool
    ) -> list[tuple[Prediction, State]]:
        def use(reading: Reading) -> Iterable[np.ndarray]:
            return self._next(reading, self.reader.features(reading) @ self.weights.mean[:, :1])

        inputs = [pairs.inputs for pairs in recordings]
        answers, ends = self._along(starts, inputs, use)
        return [*zip(map(self._restored, starts, inputs, answers), ends, strict=True)]

    def update(
        self, state: State, inputs: np.ndarray, targets: np.ndarray, spread: bool = False
    ) -> tuple[Prediction, State]:
        ((answer, end),) = self.learn_each([state], [Pairs(inputs, targets)], False, None)
        return answer, end._replace(queue=targets[-1:].copy()) if len(inputs) else end

    def learn_each(
        self,
        starts: Sequence[State],
        recordings: Sequence[Pairs],
        closed: bool,
        times: Sequence[np.ndarray] | None,
    ) -> list[tuple[Prediction, State]]:
        """No reading depends on the weights, so many rows are read before any is learnt."""
        inputs, queues = zip(*map(self.read, starts, recordings), strict=True)
        targets, edges = [own.teachable for own in recordings], np.cumsum([0, *map(len, inputs)])
        turns = np.arange(edges[-1])
        if times is not None:
            turns = np.unique(np.concatenate(times), return_inverse=True)[1]
        batches = (np.bincount(turns).cumsum() * self.outputs // _LESSONS)[turns]
        answers, states = np.empty((3, len(turns), self.outputs)), list(starts)
        for batch in track(np.unique(batches).tolist(), "Learning online"):
            rows = np.flatnonzero(batches == batch)
            cuts = enumerate(pairwise(rows.searchsorted(edges).tolist()))
            owns = {i: rows[first:end] - edges[i] for i, (first, end) in cuts if end > first}
            pairs = [Pairs(inputs[i][own], targets[i][own]) for i, own in owns.items()]
            lessons, ends = read_lessons(
                self.reader, self.correction, [states[i] for i in owns], pairs
            )
            outputs = self._learn(lessons, None if times is None else turns[rows])
            answers[:, rows] = np.reshape(self._next(lessons.reading, outputs), (3, len(rows), -1))
            for i, end in zip(owns, ends, strict=True):
                states[i] = end
        found = map(self._restored, starts, inputs, np.split(answers, edges[1:-1], axis=1))
        return [*zip(found, map(State.queued, states, queues), strict=True)]

    def _learn(self, lessons: Lessons, turns: np.ndarray | None) -> np.ndarray:
        """The first step's outputs. All rows of a turn are predicted before any is learnt."""
        queries = self.reader.features(lessons.reading)
        if turns is None:
            return self.weights.update(lessons.features, lessons.targets, queries)[0][:, :1]
        outputs, turns = np.empty((len(queries), 1)), turns.repeat(self.outputs)
        order = np.argsort(turns, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1):
            outputs[own] = queries[own] @ self.weights.mean[:, :1]
            self.weights.update(lessons.features[own], lessons.targets[own])
        return outputs

    def generate(self, state: State, known: np.ndarray) -> tuple[np.ndarray, State]:
        assert state.queue is not None
        if not len(known):
            return np.empty((0, self.outputs)), state
        values = self.forecast_each([state], [known], ())[0][..., 0]
        fed = np.vstack([state.queue, values])
        (state,) = self.reader.read([Passage(state, np.hstack([fed[:-1], known]), _NONE)])[1]
        return values, state._replace(queue=fed[-1:])

    def learn_in_loop(
        self, state: State, known: np.ndarray, targets: np.ndarray
    ) -> tuple[Prediction, State]:
        raise ConfigError(
            "direct readouts learn from observed values alone: to learn in a closed loop, train "
            "with `strategy: recursive`"
        )

    def backtest(
        self, state: State, inputs: np.ndarray, origins: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, State]:
        ((runs, state),) = self.backtest_each([state], [inputs], [Plan(origins, horizon)], ())
        return runs[..., 0], state

    def backtest_each(
        self,
        starts: Sequence[State],
        inputs: Sequence[np.ndarray],
        plans: Sequence[Plan],
        levels: Sequence[float],
    ) -> list[tuple[np.ndarray, State]]:
        passages = [*map(Passage, starts, inputs, (plan.origins for plan in plans))]
        known = [rows[:, self.outputs :] for rows in inputs]
        runs, ends = self._ahead(passages, known, max(plan.horizon for plan in plans), levels)
        return [(own[:, : p.horizon], end) for own, p, end in zip(runs, plans, ends, strict=True)]

    def forecast_each(
        self, states: Sequence[State], known: Sequence[np.ndarray], levels: Sequence[float]
    ) -> list[np.ndarray]:
        queues: list[Any] = [state.queue for state in states]
        lasts = [np.hstack([queue, rows[:1]]) for queue, rows in zip(queues, known, strict=True)]
        passages = [*map(partial(Passage, origins=np.arange(1)), states, lasts)]
        runs = self._ahead(passages, known, max(map(len, known)), levels)[0]
        return [own[0, : len(rows)] for own, rows in zip(runs, known, strict=True)]

    def outliers(self, starts: Sequence[State], recordings: Sequence[Pairs]) -> list[np.ndarray]:
        def passage(state: State, pairs: Pairs) -> Passage:
            known = pairs.inputs[:, self.outputs :]
            last = known[-1:] if len(known) else np.zeros((1, self.known_inputs))
            return Passage(state, np.hstack([observed(pairs), np.vstack([known, last])]), _NONE)

        return [rows[1:] for rows in self.reader.wildness([*map(passage, starts, recordings)])]

    def floors(self, state: State, pairs: Pairs) -> np.ndarray:
        below = np.logical_or.accumulate(observed(pairs)[:-1] < 0)
        if state.memory is not None and state.backlog is not None:
            below |= state.memory[:, tracking.SIGNED] > 0
            below |= (state.backlog[..., 0] < 0).any(axis=0)
        return np.where(below, -np.inf, 0.0)

    def features(self, state: State, inputs: np.ndarray) -> np.ndarray:
        [(features,)], _ = self._along([state], [inputs], lambda own: [self.reader.features(own)])
        return features.reshape(len(inputs), self.outputs * self.width)

    def drive(self, pairs: Pairs) -> np.ndarray:
        [(drive,)], _ = self._along([self.start()], [pairs.inputs], lambda own: [own.drive])
        return drive[:, 0]

    def _along(
        self,
        starts: Sequence[State],
        inputs: Sequence[np.ndarray],
        use: Callable[[Reading], Iterable[np.ndarray]],
    ) -> tuple[list[list[np.ndarray]], list[State]]:
        """For each series, what `use` makes of every row, (rows, channels, ...), and its state."""
        states, blocks = list(starts), [list[list[np.ndarray]]() for _ in inputs]
        for start in range(0, max(1, *map(len, inputs)), BLOCK):
            parts = {i: rows[start:][:BLOCK] for i, rows in enumerate(inputs)}
            parts = {i: rows for i, rows in parts.items() if len(rows) or not start}
            passages = [Passage(states[i], rows, np.arange(len(rows))) for i, rows in parts.items()]
            columns, ends = self.reader.read(passages, use)
            for i, own, end in zip(parts, self._apart(columns, passages), ends, strict=True):
                blocks[i].append(own)
                states[i] = end
        return [[*map(np.concatenate, zip(*own, strict=True))] for own in blocks], states

    def _apart(
        self, columns: Sequence[np.ndarray], passages: Sequence[Passage]
    ) -> list[list[np.ndarray]]:
        """Each passage's part of the `columns`, as (origins, channels, ...)."""
        edges = [*accumulate((len(passage.origins) for passage in passages), initial=0)]
        columns = [own.reshape(edges[-1], self.outputs, *own.shape[1:]) for own in columns]
        return [[own[start:stop] for own in columns] for start, stop in pairwise(edges)]

    def _next(self, reading: Reading, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each sample's next value less the effects, its spread, and its floor."""
        middle = self.correction.applied(reading, outputs)
        return middle[:, 0], self.correction.spreads(reading, 1)[:, 0], _floor(reading)

    def _restored(
        self, state: State, inputs: np.ndarray, answer: Iterable[np.ndarray]
    ) -> Prediction:
        """From what `_next` gave after each of the `inputs`, with their effects."""
        values, spreads, floors = answer
        if effects := self.reader.effects:
            effect = self.reader.effect(state, inputs[:, self.outputs :])[0][1:]
            factor, addend = effects.terms(effect)
            values, spreads = values * factor + addend, spreads * factor
        return np.maximum(values, floors), spreads

    def _ahead(
        self,
        passages: Sequence[Passage],
        known: Sequence[np.ndarray],
        horizon: int,
        levels: Sequence[float],
    ) -> tuple[list[np.ndarray], list[State]]:
        """Each passage's forecasts (origins, horizon, channels, 1 + levels), and its state.

        `known` has the known inputs from its first row on. Steps past their end are NaN.
        """

        def use(reading: Reading) -> Iterable[np.ndarray]:
            outputs = self.reader.features(reading) @ self.weights.mean
            outputs = outputs.take(np.arange(horizon), axis=1, mode="clip")
            middle = self.correction.applied(reading, outputs)
            runs = np.dstack([middle, self.correction.quantiles(reading, middle, levels)])
            return runs, _floor(reading), reading.summaries[:, tracking.COUNTS] > 0

        (runs, floors, counts), ends = self.reader.read(passages, use, horizon)
        parts = [own.swapaxes(1, 2) for (own,) in self._apart([runs], passages)]  # views
        for own, (state, _, origins), rows in zip(parts, passages, known, strict=True):
            steps = origins[:, None] + np.arange(horizon)
            if effects := self.reader.effects:
                effect = self.reader.effect(state, rows)[0].take(steps + 1, axis=0, mode="clip")
                factor, addend = effects.terms(effect)
                own[:] = own * factor[..., None] + addend[..., None]
            own[steps >= len(rows)] = np.nan
        np.maximum(runs, floors[:, None, None], out=runs)
        runs[counts, :, 1:] = runs[counts, :, 1:].round()
        return parts, ends


def unscaled(channels: int, outputs: int) -> Preprocessor:
    """The reader scales each series by itself."""
    return Preprocessor(Scaler.identity(channels), Scaler.identity(outputs))


def _floor(reading: Reading) -> np.ndarray:
    """What has never been negative stays so."""
    return np.where(reading.summaries[:, tracking.SIGNED], -np.inf, 0.0)

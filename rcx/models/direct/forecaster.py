"""The default forecaster: each series' own filters, corrected by one reservoir that all share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from rcx.errors import ConfigError
from rcx.models.base import Blueprint
from rcx.models.direct.correction import Correction, fit_correction
from rcx.models.direct.reader import BLOCK, Passage, Reader, Reading, backlog
from rcx.models.direct.windows import DRIVES, TRAITS
from rcx.models.predictor import Pairs, Plan, Prediction, Predictor, State
from rcx.preprocessing import tracking
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.effects import fit_effects
from rcx.preprocessing.preprocessor import Preprocessor
from rcx.preprocessing.scaler import Scaler
from rcx.preprocessing.seasons import PANEL, mark
from rcx.readouts.bayesian import Bayesian

_MOST_STEPS = 400  # that have a readout of their own; later ones keep the last one's correction
_NONE = np.arange(0)  # of the origins
_OVERLAP = 24  # the most samples that share a step: further ones would add little
_SAMPLES, _CELLS = 40_000, 18_000_000  # the most that a fit reads, and those times their features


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
        """The model of some recordings, and its state after each. Their order does not matter."""
        if not isinstance(blueprint.readout, Bayesian):
            raise ConfigError("`strategy: direct` needs the readout `ridge`, `bayesian` or `rls`")
        channels, width = recordings[0].targets.shape[1], recordings[0].inputs.shape[1]
        network, steps = blueprint.draw(DRIVES, 1), min(horizon, _MOST_STEPS)
        traits = np.zeros(TRAITS if len(recordings) * channels >= PANEL else 0)
        reader = Reader(network, bank, None, channels, steps, traits)
        whole = [_observed(pairs) for pairs in recordings]
        marks = np.array([mark(values) for values in whole])
        starts = [reader.start()] * len(recordings)
        if width > channels and any(len(pairs.inputs) for pairs in recordings):
            reader, starts = _with_effects(reader, recordings, whole, marks)
        wanted = min(_SAMPLES, _CELLS // (reader.direct_inputs + network.width)) / channels
        share = wanted / max(wanted, sum(len(pairs.inputs) for pairs in recordings))
        share = min(share, _OVERLAP / steps)
        passages, truths, places = zip(
            *map(partial(_sample, reader, share), starts, recordings, whole, marks), strict=True
        )
        reader, samples, features, ends = _read_samples(reader, passages)
        overlap = max(1.0, steps * share)
        truth, place = np.concatenate(truths), np.concatenate(places).repeat(channels, axis=0)
        weights, correction = fit_correction(
            blueprint.readout, samples, features, truth, place, overlap, bool(len(traits))
        )
        shared = blueprint, network, weights, len(truth), unscaled(width, channels), 1
        ends = [end._replace(queue=rows[-1:].copy()) for end, rows in zip(ends, whole, strict=True)]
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
        """Each row is predicted, and then the sample that it completes is learnt."""
        answers, end, reader, count = [np.empty((3, 0))], state, self.reader, self.outputs
        size = max(32, BLOCK // count)
        for span in (slice(start, start + size) for start in range(0, len(inputs), size)):
            waiting, learnt = backlog(end), ~np.isnan(targets[span]).all(axis=1)
            passage = Passage(end, inputs[span], np.arange(-waiting, len(learnt)))
            columns, (end,) = reader.read([passage])
            due = np.arange(waiting * count, len(passage.origins) * count) - reader.steps * count
            now = Reading(*columns).take(slice(waiting * count, None))
            samples = Reading(*columns).take(due.clip(0))
            weights = self.correction.weights(samples) * learnt.repeat(count) * (due >= 0)
            roots = np.sqrt(weights)[:, None]
            wanted = self.correction.targets(samples) * np.where(roots > 0, roots, np.nan)
            rows = reader.features(samples) * roots, wanted, reader.features(now)
            answers.append(np.array(self._next(now, self.weights.update(*rows)[0][:, :1])))
        answer = self._restored(state, inputs, np.hstack(answers).reshape(3, -1, count))
        return answer, end._replace(queue=targets[-1:].copy()) if len(inputs) else end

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
            return Passage(state, np.hstack([_observed(pairs), np.vstack([known, last])]), _NONE)

        return [rows[1:] for rows in self.reader.wildness([*map(passage, starts, recordings)])]

    def floors(self, state: State, pairs: Pairs) -> np.ndarray:
        below = np.logical_or.accumulate(_observed(pairs)[:-1] < 0)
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


def _observed(pairs: Pairs) -> np.ndarray:
    """Every row of the channels that are forecast, with NaN at the gaps after the first."""
    if pairs.carried is None:
        return np.vstack([pairs.inputs[:, : pairs.targets.shape[1]], pairs.targets[-1:]])
    return np.vstack([pairs.carried[:1], pairs.targets])


def _with_effects(
    reader: Reader, recordings: Sequence[Pairs], whole: Sequence[np.ndarray], marks: np.ndarray
) -> tuple[Reader, list[State]]:
    """The reader with the known inputs' effects, and each series' first state with its own."""
    fitted = [index for index, pairs in enumerate(recordings) if len(pairs.inputs)]
    known = [recordings[index].inputs[:, reader.channels :] for index in fitted]
    known = [np.vstack([rows[:1], rows]) for rows in known]
    order = np.argsort(marks[fitted], kind="stable")
    effects, betas = fit_effects(reader.bank.thinned(), [whole[i] for i in fitted], known, order)
    reader, own = replace(reader, effects=effects), dict(zip(fitted, betas, strict=True))
    start = reader.start()
    return reader, [start._replace(effects=own.get(i, effects.shared)) for i in range(len(whole))]


def _sample(
    reader: Reader, share: float, state: State, pairs: Pairs, values: np.ndarray, offset: float
) -> tuple[Passage, np.ndarray, np.ndarray]:
    """A recording with a share of its origins, their samples' truth, and the origins' places."""
    rows, known = len(pairs.inputs), pairs.inputs[:, reader.channels :]
    # Steps of the golden ratio spread the origins evenly, in step with no season.
    chosen = (offset + np.arange(rows)[::-1] * 0.6180339887) % 1 < share
    chosen[: max(pairs.washout, min(reader.bank.periods[0] + 1, rows // 2), 3)] = False
    origins = np.flatnonzero(chosen)
    passage = Passage(state, np.hstack([values[:-1], known]), origins)
    if reader.effects is not None:
        values = reader.effects.removed(values, reader.effect(state, known)[0])
    coming = np.vstack([values[1:], np.full((reader.steps, reader.channels), np.nan)])
    truth = coming[origins[:, None] + np.arange(reader.steps)].swapaxes(1, 2)
    places = (origins[:, None] + [0, reader.steps]) / max(rows, 1)
    return passage, truth.reshape(-1, reader.steps), places


def _read_samples(
    reader: Reader, passages: Sequence[Passage]
) -> tuple[Reader, Reading, np.ndarray, list[State]]:
    """The reader with the samples' mean traits; the samples, their features, and the end states."""
    columns, ends = reader.read(passages)
    samples = Reading(*columns)
    if len(reader.traits) and len(samples.drive):
        reader = replace(reader, traits=samples.drive[:, -TRAITS:].mean(axis=0))
    spent = np.empty((len(samples.drive), 0))  # the features hold these, and they are large
    lean = samples._replace(window=spent, links=spent, states=spent)
    return reader, lean, reader.features(samples), ends

"""The default forecaster: each series' own filters, corrected by one reservoir that all share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rcx._runtime import threads
from rcx.errors import ConfigError
from rcx.models.base import Blueprint
from rcx.models.direct.correction import Correction, fit_correction
from rcx.models.direct.reader import BLOCK, Reader, Reading
from rcx.models.direct.windows import DRIVES, TRAITS
from rcx.models.predictor import Pairs, Prediction, Predictor, State, T
from rcx.preprocessing import tracking
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.effects import fit_effects
from rcx.preprocessing.preprocessor import Preprocessor
from rcx.preprocessing.scaler import Scaler
from rcx.preprocessing.seasons import PANEL, mark
from rcx.readouts.bayesian import Bayesian

_MOST_STEPS = 400  # that have a readout of their own; later ones keep the last one's correction
_LONG = 200  # on shorter series, threads would only wait for the interpreter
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

        def sample(index: int) -> tuple[tuple[np.ndarray, ...], State]:
            return _sample(reader, starts[index], recordings[index], share, marks[index])

        parts, ends = zip(*cls.each(sample, recordings), strict=True)
        *columns, truth, places = map(np.concatenate, zip(*parts, strict=True))
        samples, overlap = Reading(*columns), max(1.0, steps * share)
        if len(traits) and len(truth):
            reader = replace(reader, traits=samples.traits.mean(axis=(0, 1)))
        features = reader.features(samples)
        weights, correction = fit_correction(
            blueprint.readout, samples, features, truth, places, overlap, bool(len(traits))
        )
        shared = blueprint, network, weights, samples.scale.size, unscaled(width, channels), 1
        return cls(*shared, reader, correction, width - channels), list(ends)

    @staticmethod
    def each(work: Callable[[int], T], recordings: Sequence[Pairs]) -> list[T]:
        if sum(len(pairs.inputs) for pairs in recordings) < _LONG * len(recordings):
            return Predictor.each(work, recordings)
        return threads.each(work, range(len(recordings)))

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
        answer, state = self._step_by_step(state, inputs, None)
        return answer, state._replace(queue=answer[0][-1:].copy()) if len(inputs) else state

    def update(
        self, state: State, inputs: np.ndarray, targets: np.ndarray, spread: bool = False
    ) -> tuple[Prediction, State]:
        answer, state = self._step_by_step(state, inputs, ~np.isnan(targets).all(axis=1))
        return answer, state._replace(queue=targets[-1:].copy()) if len(inputs) else state

    def generate(self, state: State, known: np.ndarray) -> tuple[np.ndarray, State]:
        assert state.queue is not None
        values = self.forecast(state, known, ())[..., 0]
        fed = np.vstack([state.queue, values])
        state = self.reader.read(state, np.hstack([fed[:-1], known]), np.arange(0))[2]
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
        runs, state = self.quantiles(state, inputs, origins, horizon, ())
        return runs[..., 0], state

    def forecast(self, state: State, known: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        assert state.queue is not None
        if not len(known):
            return np.empty((0, self.outputs, 1 + len(levels)))
        last = np.hstack([state.queue, known[:1]])
        reading = self.reader.read(state, last, np.arange(1), len(known))[0]
        return self._outlook(reading, self.reader.effect(state, known)[0][None, 1:], levels)[0]

    def quantiles(
        self,
        state: State,
        inputs: np.ndarray,
        origins: np.ndarray,
        horizon: int,
        levels: Sequence[float],
    ) -> tuple[np.ndarray, State]:
        effect = self.reader.effect(state, inputs[:, self.outputs :])[0][1:]
        effect = np.vstack([effect, np.full((horizon, self.outputs), np.nan)])
        reading, _, state = self.reader.read(state, inputs, origins, horizon)
        return self._outlook(reading, effect[origins[:, None] + np.arange(horizon)], levels), state

    def outliers(self, state: State, pairs: Pairs) -> np.ndarray:
        reader, values = self.reader, _observed(pairs)
        known = pairs.inputs[:, self.outputs :]
        known = np.vstack([known, known[-1:] if len(known) else np.zeros((1, known.shape[1]))])
        courses = reader.read(state, np.hstack([values, known]), np.arange(0))[1]
        return np.column_stack([course.wildness() for course in courses])[-len(values) :][1:]

    def floors(self, state: State, pairs: Pairs) -> np.ndarray:
        rows = _observed(pairs)[:-1]
        below = np.logical_or.accumulate(rows < 0)
        if state.memory is not None and state.backlog is not None:
            below |= (state.memory[:, tracking.SIGNED] > 0) | (state.backlog[..., 0] < 0).any(
                axis=0
            )
        return np.where(below, -np.inf, 0.0)

    def features(self, state: State, inputs: np.ndarray) -> np.ndarray:
        features = self.reader.features(self.reader.read(state, inputs, np.arange(len(inputs)))[0])
        return features.reshape(len(inputs), self.outputs * self.width)

    def drive(self, pairs: Pairs) -> np.ndarray:
        return self.reader.read(self.start(), pairs.inputs, np.arange(0))[1][0].drive

    def _outlook(self, reading: Reading, effect: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        """(origins, steps, channels, 1 + levels), with an `effect` for all but the last axis."""
        outputs = self.reader.features(reading) @ self.weights.mean
        outputs = outputs.take(np.arange(effect.shape[1]), axis=2, mode="clip")
        middle = self.correction.applied(reading, outputs)
        runs = np.concatenate(
            [middle[..., None], self.correction.quantiles(reading, middle, levels)], axis=3
        )
        factor, addend = (term[..., None] for term in self._terms(effect))
        runs = np.maximum(runs.swapaxes(1, 2) * factor + addend, _floor(reading)[:, None, :, None])
        counts = reading.summaries[:, None, :, tracking.COUNTS, None]
        runs[..., 1:] = np.where(counts, runs[..., 1:].round(), runs[..., 1:])
        return runs

    def _terms(self, effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        effects = self.reader.effects
        return (np.ones(effect.shape), effect) if effects is None else effects.terms(effect)

    def _step_by_step(
        self, state: State, inputs: np.ndarray, learnt: np.ndarray | None
    ) -> tuple[Prediction, State]:
        """Predict after each row. Where `learnt`, the sample that the row completes is learnt."""
        factor, addend = self._terms(self.reader.effect(state, inputs[:, self.outputs :])[0][1:])
        values, spreads = np.empty((2, len(inputs), self.outputs))
        size = max(32, BLOCK // self.outputs)  # each read has a fixed cost for every channel
        for span in (slice(start, start + size) for start in range(0, len(inputs), size)):
            waiting = 0 if learnt is None or state.backlog is None else len(state.backlog)
            origins = np.arange(-waiting, len(inputs[span]))
            reading, _, state = self.reader.read(state, inputs[span], origins)
            now = reading.take(slice(waiting, None))
            features = self.reader.features(now)
            if learnt is None:
                outputs = features @ self.weights.mean[:, :1]
            else:
                outputs = self._learn(reading, features, learnt[span])
            middle = self.correction.applied(now, outputs)[..., 0]
            values[span] = np.maximum(middle * factor[span] + addend[span], _floor(now))
            spreads[span] = self.correction.spreads(now, 1)[..., 0] * factor[span]
        return (values, spreads), state

    def _learn(self, reading: Reading, queries: np.ndarray, learnt: np.ndarray) -> np.ndarray:
        """The first outputs for the last origins' `queries`, each before the sample it ends."""
        due = np.arange(len(reading.scale))[-len(queries) :] - self.reader.steps
        samples = reading.take(due.clip(0))
        weights = np.sqrt(self.correction.weights(samples) * (learnt & (due >= 0))[:, None])
        rows = self.reader.features(samples) * weights[..., None]
        targets = (
            self.correction.targets(samples) * np.where(weights > 0, weights, np.nan)[..., None]
        )
        flat = (part.reshape(-1, part.shape[2]) for part in (rows, targets, queries))
        return self.weights.update(*flat)[0][:, :1].reshape(*queries.shape[:2], 1)


def unscaled(channels: int, outputs: int) -> Preprocessor:
    """The reader scales each series by itself."""
    return Preprocessor(Scaler.identity(channels), Scaler.identity(outputs))


def _floor(reading: Reading) -> np.ndarray:
    """What has never been negative stays so."""
    return np.where(reading.summaries[..., tracking.SIGNED], -np.inf, 0.0)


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
    reader: Reader, state: State, pairs: Pairs, share: float, offset: float
) -> tuple[tuple[np.ndarray, ...], State]:
    """A share of a recording's origins: their reading, truth and places; and the state after it."""
    values, rows = _observed(pairs), len(pairs.inputs)
    known = pairs.inputs[:, reader.channels :]
    # Steps of the golden ratio spread the origins evenly, in step with no season.
    chosen = (offset + np.arange(rows)[::-1] * 0.6180339887) % 1 < share
    chosen[: max(pairs.washout, min(reader.bank.periods[0] + 1, rows // 2), 3)] = False
    origins = np.flatnonzero(chosen)
    reading, _, end = reader.read(state, np.hstack([values[:-1], known]), origins)
    if reader.effects is not None:
        values = reader.effects.removed(values, reader.effect(state, known)[0])
    coming = np.vstack([values[1:], np.full((reader.steps, reader.channels), np.nan)])
    truth = coming[origins[:, None] + np.arange(reader.steps)].swapaxes(1, 2)
    places = np.column_stack([origins, origins + reader.steps]) / max(rows, 1)
    return (*reading, truth, places), end._replace(queue=_observed(pairs)[-1:])

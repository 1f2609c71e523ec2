"""The model of labelled sequences."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from rcx._runtime import cache
from rcx._runtime.device import Array, Device, device_of, host
from rcx._runtime.progress import track
from rcx.data.base import Sequences
from rcx.errors import ConfigError, DataError
from rcx.learning import dual
from rcx.learning.posterior import Posterior
from rcx.learning.problem import Block, LeastSquaresProblem, require_room
from rcx.models.arrays import as_sequences
from rcx.models.base import Learner, all_or_nothing
from rcx.models.pooling import Pooling
from rcx.network import pieces, stepping
from rcx.network.network import Network
from rcx.network.plasticity import pretrain
from rcx.preprocessing.preprocessor import Scaler
from rcx.readouts.base import Readout
from rcx.reservoirs.base import Reservoir

_CALIBRATION_SAMPLES = 1000
_STATISTICS = {"last", "mean", "max", "positive"}


class Classifier(Learner):
    """A reservoir whose pooled states a readout maps to one-hot targets.

    Sequences are a list of (time, channels) arrays, or one array of (sequences, time, channels).
    `pool`, `segments` and `bidirectional` are the keys of the task `classify`.
    """

    classes: Sequence[Any]
    views: int
    scaler: Scaler

    def __init__(
        self,
        reservoir: Reservoir,
        readout: Readout,
        seed: int = 0,
        device: str = "cpu",
        *,
        pool: str | Sequence[str] = "mean",
        segments: int = 1,
        bidirectional: bool = False,
    ) -> None:
        super().__init__(reservoir, readout, seed, device)
        names = (pool,) if isinstance(pool, str) else tuple(pool)
        if names != ("vote",) and not 0 < len(names) == len(_STATISTICS.intersection(names)):
            raise ConfigError(f"pool is {pool!r}: give 'vote', or any of {sorted(_STATISTICS)}")
        if segments < 1 or (segments > 1 and names == ("vote",)):
            raise ConfigError(f"segments is {segments}: it must be 1 or more, and 1 with 'vote'")
        self.pooling = Pooling(names, segments, bidirectional=bidirectional)
        self.change_scale: np.ndarray | None = None  # per channel, if changes are read too
        self.sharpness = 1.0  # the factor on the scores inside the softmax

    @all_or_nothing
    def fit(
        self, sequences: Any, labels: Any = None, *, scale: bool = True, changes: bool = False
    ) -> Self:
        """Learn afresh. With `changes`, each view's step-to-step changes are a view as well.

        Arrays need `labels`, which, sorted, become `classes`. `Sequences` carry
        their own, and leave `calibrate` to the caller.
        """
        if not isinstance(sequences, Sequences):
            if labels is None:
                raise DataError("give one label per sequence: fit(sequences, labels)")
            classes = np.unique(labels)
            sequences = as_sequences(sequences, labels, list(classes))
            self.fit(sequences, scale=scale, changes=changes).calibrate(sequences)
            if classes.dtype.kind in "biuf":  # any other labels become text, which can be saved
                self.classes = classes.tolist()
            return self
        _, self.views, _, channels = sequences.values.shape
        self.classes = list(sequences.classes)
        self.scaler = _scaler(sequences) if scale else Scaler.identity(channels)
        self.scaler = Scaler(*(sequences.divisor * part for part in self.scaler))
        self.change_scale = None
        if changes:
            self.change_scale = _scaler(sequences, _changes).scale if scale else np.ones(channels)
            self.change_scale *= sequences.divisor
        self.usual = Scaler.of(self._one_hot(sequences.labels))
        require_room(self.reservoir.least_width, len(sequences))
        self.network = self._draw(channels, 0)
        pooling, device = self.pooling, self._device_to_read(sequences, summarised=True)

        def summarize() -> tuple[Network, LeastSquaresProblem]:
            some = sequences.take(slice(None, None, len(sequences) // 100 + 1))
            drives = [v[0, :n] for v, n in zip(some.values, some.lengths, strict=True)]
            self.network = pretrain(self.network, [self.scaler.apply(drive) for drive in drives])
            rows = self._rows(sequences.lengths)

            def blocks() -> Iterator[Block]:
                for span, features in self._features(sequences, "Training", device):
                    yield features, np.repeat(self._one_hot(sequences.labels[span]), rows[span], 0)

            shape = int(rows.sum()), self.width, len(self.classes)
            return self.network, LeastSquaresProblem(blocks, *shape, threaded=True, device=device)

        key = (
            self.network,
            self.direct_inputs,
            pooling,
            scale,
            changes,
            device,
            sequences.values,
            sequences.lengths,
            sequences.labels,
        )
        self.network, summary = cache.recall(key, summarize)
        self.weights, self.fitted = self.readout.fit(summary, classes=True), summary.count
        return self

    def left_out(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """The one-hot labels of the training sequences, or of 1,000 of them, and the scores that
        each would have had if it had been left out of the fit."""
        if isinstance(self.weights, Posterior) and self.weights.rows is not None:
            return dual.left_out(self.weights)
        some = _at_most(_CALIBRATION_SAMPLES, sequences)
        device = self._device_to_read(some, summarised=True)
        features, truth = device.put(self.features(some)), self._one_hot(some.labels)
        leverage = self.weights.leverage(features).clip(max=1 - 1e-9)[:, None]
        return truth, truth - (truth - self.weights.predict(features)) / (1 - leverage)

    def calibrate(self, sequences: Sequences) -> None:
        """Set the sharpness that best explains the training labels by their left-out scores."""
        if self.pooling.votes:
            return
        truth, scores = self.left_out(sequences)
        # As in Platt scaling, a little doubt in each label keeps a perfect fit from certainty.
        doubt = 1 / (len(truth) + 2)
        truth = (1 - doubt) * truth + doubt / len(self.classes)
        choices = np.geomspace(0.1, 100, 61)
        losses = [-(truth * np.log(_softmax(c * scores).clip(1e-300))).sum() for c in choices]
        self.sharpness = float(choices[np.argmin(losses)])

    def predict(self, sequences: Any) -> np.ndarray:
        """Each class's probability, (sequences, classes); with `vote`, its mean score."""
        sequences = self._checked(sequences)
        scores = np.empty((len(sequences), len(self.classes)))
        for span, features in self._features(sequences, "Predicting"):
            scores[span] = self._averaged(self.weights.predict(features), sequences.lengths[span])
        return self._probabilities(scores)

    def update(self, sequences: Any, labels: Any = None) -> np.ndarray:
        """Predict each sequence, then learn its label; returns what `predict` would have."""
        if labels is None and not isinstance(sequences, Sequences):
            raise DataError("give one label per sequence: update(sequences, labels)")
        sequences = self._checked(sequences, labels)
        scores = np.empty((len(sequences), len(self.classes)))
        for span, features in self._features(sequences, "Learning online"):
            features, targets = host(features), self._one_hot(sequences.labels[span])
            if not self.pooling.votes:
                scores[span] = self._learn(features, targets)
                continue
            ends = np.cumsum(self._rows(sequences.lengths[span]))[:-1]
            for index, steps in enumerate(np.split(features, ends)):
                scores[span.start + index] = self.weights.predict(steps).mean(axis=0)
                self.weights.update(steps, np.tile(targets[index], (len(steps), 1)))
        return self._probabilities(scores)

    def features(self, sequences: Any) -> np.ndarray:
        """What the readout sees: a row per sequence, or with `vote` per step."""
        blocks = self._features(self._checked(sequences), "Reading")
        return np.concatenate([host(features) for _, features in blocks])

    def states(self, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The network's features (time, features) along each of some (time, channels) arrays."""
        x, states = np.zeros(self.network.units), []
        for sequence in sequences:
            x *= not self.pooling.reset
            states.append(stepping.features(self.network, x, self.scaler.apply(sequence), 0)[:, 1:])
        return states

    def reset(self) -> Self:
        """Nothing to clear: every call starts from x = 0."""
        return self

    @property
    def width(self) -> int:
        views = self.views if self.change_scale is None else 2 * self.views
        return self.pooling.width(self.network, self.direct_inputs, views)

    def _learn(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if isinstance(self.weights, Posterior) and dual.can_extend(self.weights, targets):
            self.weights, scores = dual.extended(self.weights, features, targets)
            return scores
        return self.weights.update(features, targets)[0]

    def _checked(self, sequences: Any, labels: Any = None) -> Sequences:
        self._require_training()
        if not isinstance(sequences, Sequences):
            sequences = as_sequences(sequences, labels, self.classes)
        _, views, _, channels = sequences.values.shape
        if (views, channels) != (self.views, self.network.channels):
            raise DataError(
                f"the model reads {self.views} view(s) of {self.network.channels} channel(s), "
                f"and these sequences have {views} of {channels}"
            )
        return sequences

    def _device_to_read(self, sequences: Sequences, summarised: bool = False) -> Device:
        readings, lengths = self.views * (1 + self.pooling.bidirectional), sequences.lengths
        steps = int(lengths.max(initial=0)) + (0 if self.pooling.reset else pieces.STEPS)
        samples = int(self._rows(lengths).sum()) if summarised else 0
        return self._device_for(readings * int(lengths.sum()), samples, readings * steps)

    def _scaled(self, values: np.ndarray, device: Device) -> Array:
        mean, scale = (part.astype(self.pooling.precision) for part in self.scaler)
        if values.dtype == np.float64:  # a large offset needs all the digits
            mean = self.scaler.mean
        scaled = (device.put(values) - device.put(mean)) / device.put(scale)
        if self.change_scale is None:
            return scaled
        changes = _changes(scaled) * device.put(scale / self.change_scale, mean.dtype)
        return device.xp.concat([scaled, changes], axis=1)

    def _features(
        self, sequences: Sequences, work: str, device: Device | None = None
    ) -> Iterator[tuple[slice, Array]]:
        pooling, network = self.pooling, self.network
        device = device or self._device_to_read(sequences)
        x = np.zeros((4 * self.views, network.units))
        size = pooling.block(network, self.width, sequences.values.shape[1:], device)

        def read(values: np.ndarray, lengths: np.ndarray) -> Array:
            return pooling.features(
                network, self.direct_inputs, self._scaled(values, device), lengths, x
            )

        for start in track(range(0, len(sequences), size), work):
            span = slice(start, start + size)
            values, lengths = sequences.values[span], sequences.lengths[span]
            if pooling.reset:
                key = (
                    network,
                    self.direct_inputs,
                    pooling,
                    device,
                    *self.scaler,
                    self.change_scale,
                    values,
                    lengths,
                )
                held = 8 * self.width * int(self._rows(lengths).sum())
                yield span, cache.recall(key, partial(read, values, lengths), held)
            else:
                yield span, read(values, lengths)

    def _rows(self, lengths: np.ndarray) -> np.ndarray:
        """How many samples each sequence gives."""
        if self.pooling.votes:
            return lengths - self.pooling.skipped(lengths)
        return np.ones_like(lengths)

    def _averaged(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        rows = self._rows(lengths)
        return np.add.reduceat(scores, np.cumsum(rows) - rows) / rows[:, None]

    def _one_hot(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels[:, None] < 0, np.nan, np.eye(len(self.classes))[labels])

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.pooling.votes else _softmax(self.sharpness * scores)


def _softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _at_most(count: int, sequences: Sequences) -> Sequences:
    """An evenly spread sample."""
    return sequences.take(slice(None, None, math.ceil(len(sequences) / count)))


def _changes(values: Array) -> Array:
    return device_of(values).xp.diff(values, axis=2, prepend=values[:, :, :1])


def _scaler(sequences: Sequences, of: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Scaler:
    """Each channel's mean and spread, over every step of up to a few thousand sequences."""
    some = _at_most(10_000, sequences)
    steps = np.arange(some.values.shape[2]) < some.lengths[:, None]
    values = of(some.values / sequences.divisor).swapaxes(1, 2)[steps]
    return Scaler.of(values.reshape(-1, values.shape[-1]))

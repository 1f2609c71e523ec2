"""A readout of whole sequences: from their pooled states to any targets."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rcx._runtime import cache
from rcx._runtime.device import Array, Device, device_of, host
from rcx._runtime.progress import track
from rcx.data.base import Sequences
from rcx.errors import DataError
from rcx.learning import dual
from rcx.learning.posterior import Posterior
from rcx.learning.problem import Block, LeastSquaresProblem, require_room
from rcx.models.base import Blueprint, Learner
from rcx.models.delay_lines import KINDS, DelayLines
from rcx.models.pooling import Pooling
from rcx.network import pieces, stepping
from rcx.network.plasticity import pretrain
from rcx.preprocessing.scaler import Scaler
from rcx.streams import stream

_LEFT_OUT, _SCALED, _DRAWN = 1000, 10_000, 128  # the most sequences that each is judged on
_WILD = 20  # times as far out as nine sequences in ten ever get
_LEAST_RIDGE = 1e-4  # with a bank, whose variances sum to 1: less only slows the solver


class Learnt(NamedTuple):
    """The sequences behind a posterior, with their targets."""

    values: np.ndarray
    lengths: np.ndarray
    targets: np.ndarray

    def joined(self, sequences: Sequences, targets: np.ndarray) -> "Learnt":
        """These, and those of the `sequences` that have targets."""
        known = ~np.isnan(targets).any(axis=1)
        parts = self.values, sequences.values[known]
        steps = max(part.shape[2] for part in parts)
        return Learnt(
            np.vstack(
                [np.pad(p, [(0, 0), (0, 0), (0, steps - p.shape[2]), (0, 0)]) for p in parts]
            ),
            np.append(self.lengths, sequences.lengths[known]),
            np.vstack([self.targets, targets[known]]),
        )


@dataclass(frozen=True, eq=False)
class PooledModel(Learner):
    """Targets are (sequences, outputs); a row of NaN is not learnt."""

    pooling: Pooling
    views: int
    scaler: Scaler
    change_scale: np.ndarray | None  # per channel, if each view's changes are a view as well
    bank: DelayLines | None = None
    # Kept where they are smaller than the posterior's summary, so that a file can leave that out.
    learnt: Learnt | None = None

    @classmethod
    def fit(
        cls,
        blueprint: Blueprint,
        pooling: Pooling,
        sequences: Sequences,
        targets: np.ndarray,
        *,
        scale: bool = True,
        changes: bool = False,
        classes: bool = True,
    ) -> Self:
        """With `scale`, each channel is standardised. With `classes`, targets are one-hot."""
        _, views, _, channels = sequences.values.shape
        scaler = _scaler(sequences) if scale else Scaler.identity(channels)
        scaler, change_scale = Scaler(*(sequences.divisor * part for part in scaler)), None
        if changes:
            change_scale = _scaler(sequences, _changes).scale if scale else np.ones(channels)
            change_scale *= sequences.divisor
        require_room(
            blueprint.reservoir.least_width + pooling.delay_lines * sum(KINDS), len(sequences)
        )
        drawn, prior = blueprint.draw(channels, 0), blueprint.readout.start(1, 1)
        model = cls(blueprint, drawn, prior, 0, pooling, views, scaler, change_scale)
        device = model._device_to_read(sequences, summarised=True)

        def summarize() -> tuple[Self, LeastSquaresProblem]:
            some = sequences.take(slice(None, None, len(sequences) // 100 + 1))
            drives = [
                scaler.apply(v[0, :n]) for v, n in zip(some.values, some.lengths, strict=True)
            ]
            reader = replace(model, network=pretrain(drawn, drives))
            reader = reader._with_bank(sequences) if pooling.delay_lines else reader
            return reader, reader._problem(sequences, targets, device)

        key = drawn, blueprint.seed, model.direct_inputs, pooling, scale, changes, device
        data = sequences.values, sequences.lengths, targets
        reader: Self
        reader, problem = cache.recall((*key, *data), summarize)
        weights = blueprint.readout.fit(problem, classes=classes)
        model = replace(reader, blueprint=blueprint, weights=weights, fitted=problem.count)
        return model._keeping(Learnt(*data) if model.bank else None)

    @property
    def width(self) -> int:
        views = self.views if self.change_scale is None else 2 * self.views
        added = self.bank.width if self.bank else 0
        return self.pooling.width(self.network, self.direct_inputs, views) + added

    def with_summary(self) -> Self:
        """Able to learn on: if the posterior came without its summary, that is made again."""
        weights = self.weights
        if self.learnt is None or not isinstance(weights, Posterior) or weights.has_summary:
            return self
        values, lengths, targets = self.learnt
        sequences = Sequences(values, lengths, np.full(len(lengths), -1), (), lengths.astype(str))
        problem = self._problem(sequences, targets, self._device_to_read(sequences, True))
        readout = self.blueprint.readout.replace(ridge=weights.ridge)
        return replace(self, weights=readout.fit(problem, classes=True))

    def predict(self, sequences: Sequences) -> np.ndarray:
        """Each sequence's outputs; with `vote`, their mean over its steps."""
        seen = getattr(self.weights, "rows", None)
        if seen is not None and self.learnt and self.learnt.values is sequences.values:
            return self.weights.predict(seen[:, : self.width])  # the training set, already read
        outputs = np.empty((len(sequences), len(self.weights.tally) - 1))
        for span, features in self._features(sequences, "Predicting"):
            rows = self._rows(sequences.lengths[span])
            sums = np.add.reduceat(self.weights.predict(features), np.cumsum(rows) - rows)
            outputs[span] = sums / rows[:, None]
        return outputs

    def learn(self, sequences: Sequences, targets: np.ndarray) -> tuple[np.ndarray, Self]:
        """Predict each sequence, then learn its targets."""
        outputs, weights = np.empty(targets.shape), self.with_summary().weights.fork()
        for span, block in self._features(sequences, "Learning online"):
            features, wanted = host(block), targets[span]
            if self.pooling.votes:
                ends = np.cumsum(self._rows(sequences.lengths[span]))[:-1]
                for index, steps in enumerate(np.split(features, ends)):
                    outputs[span.start + index] = weights.predict(steps).mean(axis=0)
                    weights.update(steps, np.tile(wanted[index], (len(steps), 1)))
            elif isinstance(weights, Posterior) and dual.can_extend(weights, wanted):
                weights, outputs[span] = dual.extended(weights, features, wanted)
            else:
                outputs[span] = weights.update(features, wanted)[0]
        # A batch fit cannot repeat what has faded.
        learnt = self.learnt if getattr(weights, "forgetting", 1) == 1 else None
        model = replace(self, weights=weights)
        return outputs, model._keeping(learnt and learnt.joined(sequences, targets))

    def left_out(self, sequences: Sequences, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets of the training sequences, or of 1,000 of them, and the outputs that each
        would have had if it had been left out of the fit."""
        if isinstance(self.weights, Posterior) and self.weights.rows is not None:
            return dual.left_out(self.weights)
        chosen = _at_most(_LEFT_OUT, sequences)
        some, truth = sequences.take(chosen), targets[chosen]
        features = self._device_to_read(some, summarised=True).put(self.features(some))
        leverage = self.weights.leverage(features).clip(max=1 - 1e-9)[:, None]
        return truth, truth - (truth - self.weights.predict(features)) / (1 - leverage)

    def features(self, sequences: Sequences) -> np.ndarray:
        """What the readout sees: a row per sequence, or with `vote` per step."""
        return np.concatenate([host(block) for _, block in self._features(sequences, "Reading")])

    def states(self, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The network's features (time, features) along each of some (time, channels) arrays."""
        x, states = self.network.rest(), []
        for sequence in sequences:
            x = self.network.rest() if self.pooling.reset else x
            states.append(stepping.features(self.network, x, self.scaler.apply(sequence), 0)[:, 1:])
        return states

    def _with_bank(self, sequences: Sequences) -> Self:
        seed = self.blueprint.seed
        sample = sequences.take(stream(seed, "sample").permutation(len(sequences))[:_DRAWN])
        scaler = Scaler(*(sequences.divisor * part for part in _scaler(sequences)))
        bank = DelayLines.draw(self.pooling.delay_lines, sample, scaler, seed)
        washouts = self.pooling.skipped(sample.lengths)
        return replace(self, bank=bank.scaled_on(sample, washouts, self.features(sample)))

    def _keeping(self, learnt: Learnt | None) -> Self:
        if learnt and isinstance(self.weights, Posterior) and self.pooling.reset:
            summary = 8 * self.width * min(self.width, len(learnt.lengths))
            return replace(self, learnt=learnt if learnt.values.nbytes < summary else None)
        return replace(self, learnt=None)

    def _problem(
        self, sequences: Sequences, targets: np.ndarray, device: Device
    ) -> LeastSquaresProblem:
        rows = self._rows(sequences.lengths)

        def blocks() -> Iterator[Block]:
            for span, features in self._features(sequences, "Training", device):
                yield features, np.repeat(targets[span], rows[span], 0)

        shape, least = (
            (int(rows.sum()), self.width, targets.shape[1]),
            _LEAST_RIDGE if self.bank else 0,
        )
        return LeastSquaresProblem(blocks, *shape, threaded=True, device=device, least_ridge=least)

    def _device_to_read(self, sequences: Sequences, summarised: bool = False) -> Device:
        readings, lengths = self.views * (1 + self.pooling.bidirectional), sequences.lengths
        steps = int(lengths.max(initial=0)) + (0 if self.pooling.reset else pieces.STEPS)
        samples = int(self._rows(lengths).sum()) if summarised else 0
        return self.device_for(readings * int(lengths.sum()), samples, readings * steps)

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
        pooling, network, direct = self.pooling, self.network, self.direct_inputs
        _, views, _, channels = sequences.values.shape
        if (views, channels) != (self.views, network.channels):
            raise DataError(
                f"the model reads {self.views} view(s) of {network.channels} channel(s), "
                f"and these sequences have {views} of {channels}"
            )
        device = device or self._device_to_read(sequences)
        x = np.tile(network.rest(), (4 * self.views, 1))
        size = pooling.block(network, self.width, sequences.values.shape[1:], device)
        key = network, direct, pooling, device, *self.scaler, self.change_scale, self.bank

        def read(block: Sequences) -> Array:
            values = self._scaled(block.values, device)
            pooled = pooling.features(network, direct, values, block.lengths, x)
            if self.bank is None:
                return pooled
            return device.put(
                self.bank.features(block, pooling.skipped(block.lengths), host(pooled))
            )

        for start in track(range(0, len(sequences), size), work):
            block = sequences.take(span := slice(start, start + size))
            if pooling.reset:
                held = 8 * self.width * int(self._rows(block.lengths).sum())
                name = *key, block.values, block.lengths
                yield span, cache.recall(name, partial(read, block), held)
            else:
                yield span, read(block)

    def _rows(self, lengths: np.ndarray) -> np.ndarray:
        """How many samples each sequence gives."""
        if self.pooling.votes:
            return lengths - self.pooling.skipped(lengths)
        return np.ones_like(lengths)


def _at_most(count: int, sequences: Sequences) -> slice:
    """An evenly spread sample."""
    return slice(None, None, math.ceil(len(sequences) / count))


def _changes(values: Array) -> Array:
    return device_of(values).xp.diff(values, axis=2, prepend=values[:, :, :1])


def _scaler(sequences: Sequences, of: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Scaler:
    """Each channel's mean and spread, over a sample of the sequences, without wild cells."""
    some = sequences.take(_at_most(_SCALED, sequences))
    steps = np.arange(some.values.shape[2]) < some.lengths[:, None]
    values = of(some.values / sequences.divisor).swapaxes(1, 2)[steps]
    if sequences.values.dtype != np.uint8:  # a byte cannot be wild
        distances = np.abs(values - np.median(values, axis=(0, 1)))
        peaks = np.maximum.reduceat(distances.max(axis=1), np.cumsum(some.lengths) - some.lengths)
        usual = np.quantile(peaks, 0.9, axis=0, method="lower")
        values = np.where((usual > 0) & (distances > _WILD * usual), np.nan, values)
    return Scaler.of(values.reshape(-1, values.shape[-1]))

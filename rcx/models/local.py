"""The model of a field: a small network runs on each window, at a cost linear in its size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rcx._runtime import limits, threads
from rcx._runtime.device import HOST, Device
from rcx._runtime.progress import track
from rcx.errors import ConfigError
from rcx.learning.windows import WindowWeights
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs, State
from rcx.models.reservoir import PLAIN, Encoded, ReservoirModel
from rcx.models.training import Training
from rcx.network import stepping
from rcx.network.batch import Batch
from rcx.network.plasticity import pretrain
from rcx.preprocessing.preprocessor import Plain, Preprocessor
from rcx.preprocessing.scaler import Scaler
from rcx.reservoirs.local import Local

_BLOCK = 2**23  # features that are held at once


@dataclass(frozen=True, eq=False)
class LocalModel(ReservoirModel):
    """`network` is a window's. A state, and a row of features, hold each window's in turn."""

    weights: WindowWeights
    reads: np.ndarray  # (windows, the network's channels): which of the model's each one reads

    @classmethod
    def untrained(
        cls,
        blueprint: Blueprint,
        channels: int,
        outputs: int,
        preprocessor: Preprocessor | Plain = PLAIN,
        lead: int = 1,
        unseen: tuple[int, ...] = (),
    ) -> Self:
        reservoir, field = blueprint.reservoir, outputs or channels
        assert isinstance(reservoir, Local)
        if not 0 < field <= channels or blueprint.readout.lags:
            raise ConfigError(
                f"reservoir.kind: local needs an input for each of the {outputs} targets, in their "
                "order, and no `lags`. Else use esn"
            )
        reads, owns = reservoir.windows(channels, field)
        own = blueprint._replace(reservoir=reservoir.one())
        one = ReservoirModel.untrained(own, reads.shape[1], owns.shape[1])
        parts = [one.weights.fork() for _ in range(1 if reservoir.shared else len(owns))]
        if reservoir.shared and isinstance(preprocessor, Preprocessor):
            inputs, targets = (
                _alike(s, field) for s in (preprocessor.inputs, preprocessor.targets)
            )
            preprocessor = replace(preprocessor, inputs=inputs, targets=targets)
        return cls(blueprint, one.network, WindowWeights(parts, owns), 0, preprocessor, lead, reads)

    @property
    def channels(self) -> int:
        return int(self.reads.max()) + 1

    @property
    def outputs(self) -> int:
        return self.weights.outputs

    def start(self) -> State:
        return State(np.tile(self.network.rest(), len(self.reads)))

    def with_forgetting(self, forgetting: float) -> Self:
        each = [
            ReservoirModel(self.blueprint, self.network, part, 0, PLAIN, 1).with_forgetting(
                forgetting
            )
            for part in self.weights.parts
        ]
        weights = WindowWeights([one.weights for one in each], self.weights.owns)
        return replace(self, blueprint=each[0].blueprint, weights=weights)

    def features(self, state: State, inputs: np.ndarray) -> np.ndarray:
        return self._stepped(state.x.copy(), self._encode(state, inputs)[0])

    def drive(self, pairs: Pairs) -> np.ndarray:
        return super().drive(pairs)[:, self.reads[0]]

    def _fitted(self, encoded: Encoded, washout: int) -> tuple[Self, Sequence[np.ndarray]]:
        owns, readouts, count = self.weights.owns, len(self.weights.parts), len(encoded[0][0])
        limits.require_memory(
            8.0 * (readouts + 2) * self.width * min(self.width, count * len(encoded) * len(owns)),
            f"a readout of {self.width:,} features for each of {readouts:,} windows",
            "lower `units`, or set `shared: true`",
        )
        network = pretrain(self.network, [drive[:, self.reads[0]] for drive, _ in encoded])
        parts, ends = [], []
        for group in np.split(np.arange(len(owns)), readouts):
            own = [
                (u.take(self.reads[w], 1), y.take(owns[w], 1)) for w in group for u, y in encoded
            ]
            training = Training(
                network, own, self.direct_inputs, washout, self.blueprint.seed, HOST
            )
            parts.append(self.blueprint.readout.fit(training.problem()))
            ends += training.ends
        model = replace(self, network=network, weights=WindowWeights(parts, owns))
        states = [np.concatenate(ends[index :: len(encoded)]) for index in range(len(encoded))]
        return replace(model, fitted=training.count), states

    def _stepped(self, x: np.ndarray, drive: np.ndarray) -> np.ndarray:
        own = zip(x.reshape(len(self.reads), -1), self.reads, strict=True)
        direct = self.direct_inputs
        return np.hstack(
            [stepping.features(self.network, s, drive.take(c, 1), direct) for s, c in own]
        )

    def _features(
        self, x: np.ndarray, drive: np.ndarray, work: str, device: Device = HOST
    ) -> Iterator[tuple[slice, np.ndarray]]:
        rows = max(32, _BLOCK // (len(self.reads) * self.width))
        for start in track(range(0, len(drive), rows), work):
            yield slice(start, start + rows), self._stepped(x, drive[start : start + rows])

    def _outputs(
        self,
        x: np.ndarray,
        drive: np.ndarray,
        direct_inputs: int,
        readout: np.ndarray,
        increments: bool = False,
        sources: Any = (),
        lag: int = 1,
        limits: np.ndarray | None = None,
    ) -> np.ndarray:
        """As `stepping.outputs`, with the windows as the sequences of a batch."""
        windows, owns = len(self.reads), self.weights.owns
        batch, states = Batch(self.network, windows), x.reshape(windows, -1)
        batch.x[:] = states.T
        out = np.empty((len(drive), len(readout)))
        own = readout[owns[: len(self.weights.parts)]] if len(readout) else readout
        with threads.for_size(0):  # a step's products are too small to share out
            for t, u in enumerate(drive):
                if len(sources) and t >= lag:
                    u[: self.outputs] = out[t - lag]
                batch.step(u[self.reads.T])
                if len(readout):
                    out[t, owns] = _read_out(own, batch.features(direct_inputs))
                    out[t] += u[: self.outputs] if increments else 0
                    out[t] = out[t] if limits is None else out[t].clip(*limits)
        states[:] = batch.x.T
        return out


def model_class(blueprint: Blueprint, usual: type[ReservoirModel]) -> type[ReservoirModel]:
    """The kind of model that a reservoir needs, in the place of the `usual` one."""
    local = isinstance(blueprint.reservoir, Local) and usual is ReservoirModel
    return LocalModel if local else usual


def _read_out(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(windows, outputs), from (1 or windows, outputs, 1 + features) and (features, windows)."""
    if len(weights) == 1:
        return (weights[0, :, 1:] @ features).T + weights[0, :, 0]
    return (weights[:, :, 1:] @ features.T.copy()[:, :, None])[:, :, 0] + weights[:, :, 0]


def _alike(scaler: Scaler, field: int) -> Scaler:
    """One scale for the whole field, since a shared readout must see every window alike."""
    mean, scale = scaler.mean.copy(), scaler.scale.copy()
    mean[:field], scale[:field] = mean[:field].mean(), scale[:field].mean()
    return Scaler(mean, scale)

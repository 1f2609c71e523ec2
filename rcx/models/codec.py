"""From the data's units to the model's, and back: a power, differences, then scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rcx.kernels.differences import recur


class Scaler(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, channels: int) -> "Scaler":
        return cls(np.zeros(channels), np.ones(channels))

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaler":
        """To mean 0 and standard deviation 1 over the rows; a constant column is only moved."""
        mean, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        return cls(mean, np.where(scale > 1e-12 * np.abs(mean), scale, 1.0))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.scale

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.mean


@dataclass(frozen=True)
class Power:
    """The Box-Cox transform (y^p - 1) / p of the first channels; at p = 0, the logarithm."""

    exponent: float = 1.0
    floor: np.ndarray = field(default_factory=lambda: np.empty(0))  # per channel: smaller is raised

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.exponent == 1:
            return values
        count = len(self.floor)
        y = np.maximum(values[..., :count], self.floor)
        z = (y**self.exponent - 1) / self.exponent if self.exponent else np.log(y)
        return np.concatenate([z, values[..., count:]], axis=-1)

    def undo(self, values: np.ndarray) -> np.ndarray:
        if self.exponent == 1:
            return values
        count, p = len(self.floor), self.exponent
        z = values[..., :count]
        with np.errstate(over="ignore"):
            y = np.maximum(p * z + 1, 0) ** (1 / p) if p else np.exp(z)
        return np.concatenate([y, values[..., count:]], axis=-1)


class Plain:
    """The codec that changes nothing."""

    closes = True
    power = Power()

    def encode(self, inputs: np.ndarray, memory: Any) -> tuple[np.ndarray, np.ndarray | None]:
        return inputs, None

    def memory(self, trace: Any, rows: int) -> np.ndarray | None:
        return None

    def encode_targets(self, targets: np.ndarray, trace: Any) -> np.ndarray:
        return targets

    def decode(self, outputs: np.ndarray, trace: Any) -> np.ndarray:
        return outputs

    def decode_free_run(self, outputs: np.ndarray, memory: Any) -> np.ndarray:
        return outputs


@dataclass(frozen=True)
class Codec:
    """How a model sees its data. Every row is coded from itself and the rows before it.

    A forecast's outputs are its first input channels, one step on. Those can be differenced:
    the model then sees and predicts d = z - base, where base is a weighted sum of earlier z and d.
    A `trace` is [z, d, base] over time, and a `memory` is the part of it that later rows need.
    """

    inputs: Scaler
    targets: Scaler
    power: Power = field(default_factory=Power)
    lags: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    taps: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))  # on z, and on d

    def differenced(self, lags: Sequence[int]) -> "Codec":
        """The codec whose d is z differenced at each of `lags` in turn."""
        polynomial = np.ones(1)
        for lag in lags:
            polynomial = np.pad(polynomial, (0, lag)) - np.pad(polynomial, (lag, 0))
        used = np.flatnonzero(polynomial)[1:]
        return replace(self, lags=used, taps=np.stack([-polynomial[used], np.zeros(len(used))]))

    def scaled(self, recordings: Sequence[np.ndarray]) -> "Codec":
        """This unscaled codec, with the scalers that standardise what it makes of `recordings`."""
        coded = [self.encode(rows, None)[0] for rows in recordings]
        settled = np.concatenate([rows[self.reach :] for rows in coded])
        inputs = Scaler.of(settled if len(settled) else np.concatenate(coded))
        outputs = len(self.targets.mean)
        return replace(self, inputs=inputs, targets=Scaler(*(part[:outputs] for part in inputs)))

    @property
    def closes(self) -> bool:
        """Whether an output, as the model gives it, can be its next input."""
        return np.array_equal(self.inputs.mean[: len(self.targets.mean)], self.targets.mean)

    @property
    def reach(self) -> int:
        """How many earlier rows a row's code needs."""
        return int(self.lags[-1]) if len(self.lags) else 0

    def encode(
        self, inputs: np.ndarray, memory: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The network's drive for `inputs` (steps, channels), and the trace if there is one."""
        values = self.power.apply(inputs)
        if not self.reach:
            return self.inputs.apply(values), None
        reach, outputs = self.reach, len(self.targets.mean)
        # One more row, with d = 0, gives the base of the last input's target.
        trace = np.zeros((3, reach + len(inputs) + 1, outputs))
        if memory is not None:
            trace[:, :reach] = memory
        elif len(inputs):
            trace[0, :reach] = values[0, :outputs]
        trace[0, reach:-1] = values[:, :outputs]
        recur(trace, self.taps, self.lags, reach, reach + len(inputs))
        return self.inputs.apply(np.hstack([trace[1, reach:-1], values[:, outputs:]])), trace

    def memory(self, trace: np.ndarray | None, rows: int) -> np.ndarray | None:
        """The memory after the first `rows` of the inputs that made `trace`."""
        return None if trace is None else trace[:, rows : rows + self.reach].copy()

    def _base(self, trace: np.ndarray | None) -> np.ndarray | float:
        return 0.0 if trace is None else trace[2, self.reach + 1 :]

    def encode_targets(self, targets: np.ndarray, trace: np.ndarray | None) -> np.ndarray:
        return self.targets.apply(self.power.apply(targets) - self._base(trace))

    def decode(self, outputs: np.ndarray, trace: np.ndarray | None) -> np.ndarray:
        """Predictions, from the outputs for the inputs that made `trace`."""
        return self.power.undo(self.targets.undo(outputs) + self._base(trace))

    def decode_free_run(self, outputs: np.ndarray, memory: np.ndarray | None) -> np.ndarray:
        """Predictions that each build on the one before, the first on `memory`."""
        if memory is None:
            return self.decode(outputs, None)
        trace = np.empty((3, self.reach + len(outputs), outputs.shape[1]))
        trace[:, : self.reach] = memory
        trace[1, self.reach :] = self.targets.undo(outputs)
        recur(trace, self.taps, self.lags, self.reach, 0)
        return self.power.undo(trace[0, self.reach :])

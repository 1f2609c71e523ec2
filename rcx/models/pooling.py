"""From sequences of any length to features of one length."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rcx._runtime import threads
from rcx._runtime.device import HOST, Array, Device, device_of, host
from rcx.network import pieces, stepping
from rcx.network.batch import Batch
from rcx.network.network import Network

_LANES = 128  # sequences stepped side by side: their states should stay in the cache


@dataclass(frozen=True)
class Pooling:
    """How sequences are read. The fields are the keys of the task `classify`."""

    pool: tuple[str, ...] = ("mean",)
    segments: int = 1
    reset: bool = True
    bidirectional: bool = False
    washout: int = 0
    precision: str = "float64"
    delay_lines: int = 0

    @property
    def votes(self) -> bool:
        """Whether each step is a sample, instead of each sequence."""
        return self.pool == ("vote",)

    def width(self, network: Network, direct_inputs: int, views: int) -> int:
        parts = views * (1 + self.bidirectional) * len(self.pool) * self.segments
        return 1 + parts * (direct_inputs + network.width)

    def block(self, network: Network, width: int, shape: tuple[int, ...], device: Device) -> int:
        """How many sequences of a `shape` (views, steps, channels) to read at once."""
        steps, stepwise = shape[1], self.votes or not self.reset
        held = width * (steps if stepwise else 1) + 2 * network.units + math.prod(shape)
        if count := device.block_rows(held):
            return count
        if stepwise:
            return pieces.ROWS // steps + 1
        return int(np.clip(2**23 // width // _LANES, 4, 32)) * _LANES

    def skipped(self, lengths: np.ndarray) -> np.ndarray:
        """Each sequence's washout: its last step always counts."""
        return np.minimum(self.washout, lengths - 1)

    def features(
        self,
        network: Network,
        direct_inputs: int,
        values: Array,
        lengths: np.ndarray,
        x: np.ndarray,
    ) -> Array:
        """A row [1, ...] per sequence, or if it `votes` per step after the washout.

        `values` is (sequences, views, steps, channels). Every view and direction is a reading of
        its own, by the same network. Without `reset`, `x` (readings, units) carries their states.
        The rows are on the same device as `values`.
        """
        device = device_of(values)
        readings = [values[:, view, : lengths.max()] for view in range(values.shape[1])]
        if self.bidirectional:
            backwards = (lengths[:, None] - 1 - np.arange(lengths.max())).clip(0)
            places = device.put(np.arange(len(values))[:, None]), device.put(backwards)
            readings += [reading[places] for reading in readings]
        count, steps, size = len(values), int(lengths.max()), direct_inputs + network.width
        width = self.width(network, direct_inputs, values.shape[1])
        out = device.empty((count, steps if self.votes else 1, width))
        out[:, :, 0] = 1
        share = (width - 1) // len(readings)

        @np.errstate(over="ignore", invalid="ignore")  # the caller reports what is not finite
        def read(job: tuple[int, slice]) -> None:
            index, lanes = job
            inputs = readings[index][lanes, : lengths[lanes].max()]
            if self.reset:
                trajectory = _side_by_side(network, direct_inputs, inputs, self.precision)
            else:
                trajectory = _end_to_end(network, direct_inputs, inputs, lengths[lanes], x[index])
            part = out[lanes, :, 1 + index * share :][:, :, :share]
            if self.votes:
                for t, features in enumerate(trajectory):
                    part[:, t] = features.T
            else:
                shape = (len(part), len(self.pool), self.segments, size)
                self._pool(trajectory, lengths[lanes], part.reshape(shape))

        tile = _LANES if self.reset and device is HOST else count
        tiles = [slice(start, start + tile) for start in range(0, count, tile)]
        jobs = [(index, lanes) for lanes in tiles for index in range(len(readings))]
        if device is HOST:
            threads.each(read, jobs)
        else:
            for job in jobs:
                read(job)
        if not self.votes:
            return out[:, 0]
        step = np.arange(steps)
        counted = (step >= self.skipped(lengths)[:, None]) & (step < lengths[:, None])
        return out.reshape(-1, width) if counted.all() else out[device.put(counted)]

    def _pool(self, trajectory: Iterator[Array], lengths: np.ndarray, out: Array) -> None:
        """Fill `out` (lanes, statistics, segments, features) from each step's features."""
        device, skipped = device_of(out), self.skipped(lengths)[:, None]
        xp, put = device.xp, device.put
        edges = (
            skipped + (lengths[:, None] - skipped) * np.arange(self.segments + 1) // self.segments
        )
        starts = edges[:, :-1]
        ends = np.maximum(edges[:, 1:], starts + 1)  # a short sequence repeats its steps
        opening, closing = set(np.unique(starts).tolist()), set(np.unique(ends).tolist())
        totals: dict[str, Array] = {}
        for t, features in enumerate(trajectory):
            totals = totals or {name: xp.zeros_like(features) for name in self.pool}
            fresh = _lanes(np.flatnonzero((starts == t).any(axis=1)), out) if t in opening else None
            for name, total in totals.items():
                if name == "last":
                    totals[name] = features
                    continue
                if fresh is not None:
                    total[:, fresh] = -np.inf if name == "max" else 0
                if name == "max":
                    xp.maximum(total, features, out=total)
                else:
                    total += features > 0 if name == "positive" else features
            if t + 1 in closing:
                lanes, segments = np.nonzero(ends == t + 1)
                counts = put(
                    (ends - starts)[lanes, segments], self.precision if self.reset else float
                )
                chosen, places = _lanes(lanes, out), (put(lanes), put(segments))
                for index, name in enumerate(self.pool):
                    total = totals[name][:, chosen]
                    total = total if name in ("last", "max") else total / counts
                    out[:, index][places] = put(total.T, float)


def _lanes(chosen: np.ndarray, out: Array) -> Array | slice:
    """`chosen`, as a slice where it is every lane of `out`: that indexes far faster."""
    every = np.array_equal(chosen, np.arange(len(out)))
    return slice(None) if every else device_of(out).put(chosen)


def _side_by_side(
    network: Network, direct_inputs: int, inputs: Array, precision: str
) -> Iterator[Array]:
    batch = Batch(network, len(inputs), np.dtype(precision).type, device_of(inputs))
    for t in range(inputs.shape[1]):
        batch.step(inputs[:, t].T)
        yield batch.features(direct_inputs)


def _end_to_end(
    network: Network, direct_inputs: int, inputs: Array, lengths: np.ndarray, x: np.ndarray
) -> Iterator[Array]:
    device, steps = device_of(inputs), np.arange(inputs.shape[1])
    drive = host(inputs)[steps < lengths[:, None]].astype(float)
    features = stepping.features(network, x, drive, direct_inputs, device=device)
    firsts = np.cumsum(lengths) - lengths
    for rows in device.put(firsts + np.minimum(steps[:, None], lengths - 1)):
        yield features[rows, 1:].T

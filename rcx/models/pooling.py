"""From sequences of any length to features of one length."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rcx import threads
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

    @property
    def votes(self) -> bool:
        """Whether each step is a sample, instead of each sequence."""
        return self.pool == ("vote",)

    def width(self, network: Network, exposed: int, views: int) -> int:
        parts = views * (1 + self.bidirectional) * len(self.pool) * self.segments
        return 1 + parts * (exposed + network.width)

    def block(self, width: int, steps: int) -> int:
        """How many sequences to read at once."""
        if self.votes or not self.reset:
            return pieces.ROWS // steps + 1
        return int(np.clip(2**23 // width // _LANES, 4, 32)) * _LANES

    def skipped(self, lengths: np.ndarray) -> np.ndarray:
        """Each sequence's washout: its last step always counts."""
        return np.minimum(self.washout, lengths - 1)

    def features(
        self, network: Network, exposed: int, values: np.ndarray, lengths: np.ndarray, x: np.ndarray
    ) -> np.ndarray:
        """A row [1, ...] per sequence, or if it `votes` per step after the washout.

        `values` is (sequences, views, steps, channels). Every view and direction is a reading of
        its own, by the same network. Without `reset`, `x` (readings, units) carries their states.
        """
        readings = [values[:, view, : lengths.max()] for view in range(values.shape[1])]
        if self.bidirectional:
            backwards = (lengths[:, None] - 1 - np.arange(lengths.max())).clip(0)[:, :, None]
            readings += [np.take_along_axis(reading, backwards, 1) for reading in readings]
        count, steps, size = len(values), int(lengths.max()), exposed + network.width
        width = self.width(network, exposed, values.shape[1])
        out = np.empty((count, steps if self.votes else 1, width))
        out[:, :, 0] = 1
        share = (width - 1) // len(readings)

        def read(job: tuple[int, slice]) -> None:
            index, lanes = job
            inputs = readings[index][lanes, : lengths[lanes].max()]
            if self.reset:
                trajectory = _side_by_side(network, exposed, inputs, self.precision)
            else:
                trajectory = _end_to_end(network, exposed, inputs, lengths[lanes], x[index])
            part = out[lanes, :, 1 + index * share :][:, :, :share]
            if self.votes:
                for t, features in enumerate(trajectory):
                    part[:, t] = features.T
            else:
                shape = (len(part), len(self.pool), self.segments, size)
                self._pool(trajectory, lengths[lanes], part.reshape(shape))

        tile = _LANES if self.reset else count
        tiles = [slice(start, start + tile) for start in range(0, count, tile)]
        threads.each(read, [(index, lanes) for lanes in tiles for index in range(len(readings))])
        if not self.votes:
            return out[:, 0]
        step = np.arange(steps)
        counted = (step >= self.skipped(lengths)[:, None]) & (step < lengths[:, None])
        return out.reshape(-1, width) if counted.all() else out[counted]

    def _pool(self, trajectory: Iterator[np.ndarray], lengths: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` (lanes, statistics, segments, features) from each step's features."""
        skipped = self.skipped(lengths)[:, None]
        edges = (
            skipped + (lengths[:, None] - skipped) * np.arange(self.segments + 1) // self.segments
        )
        starts = edges[:, :-1]
        ends = np.maximum(edges[:, 1:], starts + 1)  # a short sequence repeats its steps
        opening, closing = set(starts.ravel().tolist()), set(ends.ravel().tolist())
        totals: dict[str, np.ndarray] = {}
        for t, features in enumerate(trajectory):
            totals = totals or {name: np.zeros_like(features) for name in self.pool}
            fresh = (
                _lanes(np.flatnonzero((starts == t).any(axis=1)), len(out))
                if t in opening
                else None
            )
            for name, total in totals.items():
                if name == "last":
                    totals[name] = features
                    continue
                if fresh is not None:
                    total[:, fresh] = -np.inf if name == "max" else 0
                if name == "max":
                    np.maximum(total, features, out=total)
                else:
                    total += features > 0 if name == "positive" else features
            if t + 1 in closing:
                lanes, segments = np.nonzero(ends == t + 1)
                counts = (ends - starts)[lanes, segments].astype(features.dtype)
                for index, name in enumerate(self.pool):
                    total = totals[name][:, _lanes(lanes, len(out))]
                    total = total if name in ("last", "max") else total / counts
                    out[lanes, index, segments] = total.T


def _lanes(chosen: np.ndarray, count: int) -> np.ndarray | slice:
    """`chosen`, as a slice where it is every lane: that indexes far faster."""
    return slice(None) if np.array_equal(chosen, np.arange(count)) else chosen


def _side_by_side(
    network: Network, exposed: int, inputs: np.ndarray, precision: str
) -> Iterator[np.ndarray]:
    batch = Batch(network, len(inputs), np.dtype(precision).type)
    for t in range(inputs.shape[1]):
        batch.step(inputs[:, t].T)
        yield batch.features(exposed)


def _end_to_end(
    network: Network, exposed: int, inputs: np.ndarray, lengths: np.ndarray, x: np.ndarray
) -> Iterator[np.ndarray]:
    drive = inputs[np.arange(inputs.shape[1]) < lengths[:, None]].astype(float)
    features = stepping.features(network, x, drive, exposed)
    firsts = np.cumsum(lengths) - lengths
    for t in range(inputs.shape[1]):
        yield features[firsts + np.minimum(t, lengths - 1), 1:].T

"""Streaming recordings through a network, as samples for a readout."""

from collections.abc import Iterator, Sequence

import numpy as np

from rcx.errors import ConfigError
from rcx.learning.summary import Summary
from rcx.network import stepping
from rcx.network.network import Network
from rcx.progress import track
from rcx.streams import stream


class Training:
    """Recordings of (drive, targets), each from x = 0. Rows with a NaN target are not samples."""

    def __init__(
        self,
        network: Network,
        recordings: Sequence[tuple[np.ndarray, np.ndarray]],
        exposed: int,
        washout: int,
        seed: int,
    ) -> None:
        self._network, self._recordings, self._exposed = network, recordings, exposed
        self._seed = seed
        self._usable = [~np.isnan(targets).any(axis=1) for _, targets in recordings]
        for usable in self._usable:
            usable[:washout] = False
        self.count = sum(int(usable.sum()) for usable in self._usable)
        if not self.count:
            longest = max(len(drive) for drive, _ in recordings)
            raise ConfigError(
                f"a washout of {washout} leaves nothing of {longest} training pairs to fit: "
                "lower `washout`, or train on more data"
            )
        self.ends: list[np.ndarray] = []  # each recording's last state, after a pass

    def summary(self) -> Summary:
        features = 1 + self._exposed + self._network.width
        return Summary(self._blocks, self.count, features, self._recordings[0][1].shape[1])

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        network, rows = self._network, stepping.block_rows(self._network)
        noise = np.concatenate([np.full(layer.units, layer.noise) for layer in network.layers])
        rng = stream(self._seed, "noise")  # drawn alike in every pass
        states = [np.zeros(network.units) for _ in self._recordings]
        spans = [
            (index, slice(start, start + rows))
            for index, (drive, _) in enumerate(self._recordings)
            for start in range(0, len(drive), rows)
        ]
        for index, span in track(spans, "Training"):
            drive, targets = (part[span] for part in self._recordings[index])
            jitter = noise * rng.uniform(-1, 1, (len(drive) if noise.any() else 0, len(noise)))
            features = stepping.features(network, states[index], drive, self._exposed, jitter)
            usable = self._usable[index][span]
            if usable.all():
                yield features, targets
            elif usable.any():
                yield features[usable], targets[usable]
        self.ends = states

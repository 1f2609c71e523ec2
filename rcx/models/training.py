"""Streaming recordings through a network, as samples for a readout."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from rcx._runtime import cache, threads
from rcx._runtime.device import HOST, Device
from rcx._runtime.progress import track
from rcx.errors import ConfigError
from rcx.learning.problem import Block, LeastSquaresProblem
from rcx.network import pieces, stepping
from rcx.network.network import Network
from rcx.streams import stream


class Training:
    """Recordings of (drive, targets), each from x = 0. Rows with a NaN target are not samples."""

    def __init__(
        self,
        network: Network,
        recordings: Sequence[tuple[np.ndarray, np.ndarray]],
        direct_inputs: int,
        washout: int,
        seed: int,
        device: Device,
    ) -> None:
        self._network, self._recordings, self._direct = network, recordings, direct_inputs
        self._seed, self._device = seed, device
        # Summed by einsum, as NumPy reduces short rows slowly.
        self._usable = [~np.isnan(np.einsum("ij->i", targets)) for _, targets in recordings]
        for usable in self._usable:
            usable[:washout] = False
        self.count = sum(int(usable.sum()) for usable in self._usable)
        if not self.count:
            longest = max(len(drive) for drive, _ in recordings)
            if longest > washout:
                raise ConfigError(
                    f"each of the {longest - washout} training pairs after the washout has a gap "
                    "in a target: leave out the target that is mostly empty, or train on more data"
                )
            raise ConfigError(
                f"a washout of {washout} leaves nothing of {longest} training pairs to fit: "
                "lower `washout`, or train on more data"
            )
        # Noise is drawn span by span, so a noisy network's spans are the same on every device.
        noisy = any(layer.noise for layer in network.layers)
        rows = stepping.block_rows(network, HOST if noisy else device)
        self._spans = [
            (index, slice(start, start + rows))
            for index, (drive, _) in enumerate(recordings)
            for start in range(0, len(drive), rows)
        ]
        # After a pass: each recording's last state, and the state at a few evenly spread spans.
        self.ends = [network.rest() for _ in recordings]
        self._checkpoints: dict[int, np.ndarray] = {}
        self._stride = math.ceil(len(self._spans) / threads.count())

    def problem(self) -> LeastSquaresProblem:
        features = 1 + self._direct + self._network.width
        shape = self.count, features, self._recordings[0][1].shape[1]
        if self._device is not HOST:
            return LeastSquaresProblem(self._blocks, *shape, device=self._device)
        return LeastSquaresProblem(self._blocks, *shape, pieces.suits(self._network), self._shares)

    def _blocks(self) -> Iterator[Block]:
        return self._stream(track(range(len(self._spans)), "Training"), None)

    def _shares(self) -> list[Iterator[Block]]:
        if cache.is_sharing():  # the states are kept already
            return [self._blocks()]
        edges = pairwise([*self._checkpoints, len(self._spans)])
        return [self._stream(range(a, b), self._checkpoints[a].copy()) for a, b in edges]

    def _stream(self, places: Iterable[int], checkpoint: np.ndarray | None) -> Iterator[Block]:
        network, x = self._network, checkpoint
        noise = np.concatenate([np.full(layer.units, layer.noise) for layer in network.layers])
        for place in places:
            index, span = self._spans[place]
            drive, targets = (part[span] for part in self._recordings[index])
            if x is None or span.start == 0:
                x = network.rest()
            if checkpoint is None and place % self._stride == 0:
                self._checkpoints[place] = x.copy()
            jitter = np.empty((0, 0))
            if noise.any():  # drawn alike in every pass
                rng = stream(self._seed, f"noise {place}")
                jitter = noise * rng.uniform(-1, 1, (len(drive), len(noise)))
            features = stepping.features(network, x, drive, self._direct, jitter, self._device)
            if checkpoint is None:
                self.ends[index] = x.copy()
            usable = self._usable[index][span]
            first = usable.argmax()
            if usable[first:].all():  # a washout needs no copy
                yield features[first:], targets[first:]
            elif usable.any():
                yield features[self._device.put(usable)], targets[usable]

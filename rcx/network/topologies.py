"""Recurrent matrices at spectral radius 1. Each function takes a `Draw` and returns one."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rcx.network.radius import spectral_radius
from rcx.streams import stream


class Draw(NamedTuple):
    units: int
    connections: int  # into each unit
    distribution: str
    rng: np.random.Generator

    def weights(self, *shape: int) -> np.ndarray:
        if self.distribution == "normal":
            return self.rng.normal(size=shape)
        return self.rng.uniform(-1, 1, shape)

    def matrix(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Any:
        from scipy.sparse import csr_array

        return csr_array((values, (rows, columns % self.units)), shape=(self.units, self.units))

    def connect(self, columns: np.ndarray) -> Any:
        """Random weights from `columns` (units, connections) into each unit."""
        rows = np.repeat(np.arange(self.units), columns.shape[1])
        return _normalized(self.matrix(rows, columns.ravel(), self.weights(columns.size)))


def _normalized(W: Any) -> Any:
    return W / spectral_radius(W)


def random(draw: Draw) -> Any:
    """Each unit reads its own random choice of units."""
    units, connections, _, rng = draw
    if connections == units:
        return _normalized(draw.weights(units, units))
    if connections**2 > units:
        return draw.connect(np.array([rng.choice(units, connections, False) for _ in range(units)]))
    columns = np.zeros((units, connections), int)
    again = np.ones(units, bool)
    while again.any():  # repeats are rare in so few draws
        columns[again] = np.sort(rng.integers(units, size=(again.sum(), connections)))
        again = (np.diff(columns) == 0).any(axis=1)
    return draw.connect(columns)


def diagonals(draw: Draw) -> Any:
    """Every unit reads at the same random offsets, with its own weights; this vectorises."""
    if draw.connections == draw.units:
        return random(draw)
    offsets = draw.rng.choice(draw.units, draw.connections, replace=False)
    return draw.connect(np.arange(draw.units)[:, None] + offsets)


def ring(draw: Draw) -> Any:
    """Each unit reads the one before it, and the first reads the last (Rodan and Tino 2011)."""
    rows = np.arange(draw.units)
    return draw.matrix(rows, rows - 1, np.ones(draw.units))


def jumps(draw: Draw) -> Any:
    """A ring, with two-way links of half its weight every sqrt(units) units."""
    jump = max(2, round(draw.units**0.5))
    hubs = np.arange(0, draw.units - jump + 1, jump)
    links = draw.matrix(hubs, hubs + jump, np.full(len(hubs), 0.5))
    return _normalized(ring(draw) + links + links.T)


def delay_line(draw: Draw) -> Any:
    """An open ring. Its radius is 0, so `spectral_radius` sets the weight of its links."""
    rows = np.arange(1, draw.units)
    return draw.matrix(rows, rows - 1, np.ones(draw.units - 1))


def orthogonal(draw: Draw) -> Any:
    """A random rotation, which keeps the state's length: small dense ones, shuffled together."""
    units, size, _, rng = draw

    def rotations(count: int, size: int) -> np.ndarray:
        q, r = np.linalg.qr(rng.normal(size=(count, size, size)))
        return q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]

    if size == units:
        return rotations(1, units)[0]
    from scipy.sparse import block_diag, csr_array

    blocks = [*rotations(units // size, size), *rotations(min(1, units % size), units % size)]
    return csr_array(block_diag(blocks))[:, rng.permutation(units)].sorted_indices()


def small_world(draw: Draw) -> Any:
    """Each unit reads its nearest neighbours on a ring; a tenth of the links are redrawn."""
    nearest = np.arange(2, draw.connections + 2) // 2 * (-1) ** np.arange(draw.connections)
    columns = np.arange(draw.units)[:, None] + nearest
    redrawn = draw.rng.random(columns.shape) < 0.1
    columns[redrawn] = draw.rng.integers(draw.units, size=np.count_nonzero(redrawn))
    return draw.connect(columns)


TOPOLOGIES: dict[str, Callable[[Draw], Any]] = {
    topology.__name__: topology
    for topology in (diagonals, random, ring, jumps, delay_line, orthogonal, small_world)
}


@lru_cache(maxsize=4)
def recurrent(topology: str, units: int, connections: int, distribution: str, seed: int) -> Any:
    """The matrix for a seed, kept so that a sweep draws it and finds its radius once."""
    return TOPOLOGIES[topology](Draw(units, connections, distribution, stream(seed, "W")))

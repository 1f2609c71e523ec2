"""What a reservoir's states hold of its past inputs, whether simulated or measured on a device.

The capacity for a target y is the share of its variance that a linear readout recovers,
C = |Q'y|^2 / |y|^2, where Q is an orthonormal basis of the centred states. Over all orthogonal
functions of a white input, the capacities add up to at most the states' rank (Dambre et al. 2012).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from rcx._runtime import limits, linalg
from rcx._runtime.progress import track
from rcx.errors import DataError
from rcx.network.network import Network
from rcx.network.stepping import block_rows, features
from rcx.streams import stream

LARGEST = 2000  # features; past that a dense decomposition takes minutes
LONGEST = 1000  # delay
MOST_TARGETS = 20_000  # of one degree
_FIRST_TARGETS = 300
_BATCH = 128  # targets scored at once, or shuffled

Delays = tuple[int, ...]  # (0, 2, 2) stands for the target P1(u(t)) P2(u(t - 2))


@dataclass(frozen=True)
class Capacities:
    memory: np.ndarray  # (delays,) for u(t - k), from k = 1
    by_degree: np.ndarray  # (degree,) information processing capacity, from degree 1
    rank: int  # the kernel rank: how many directions the states of different inputs span
    sampled: bool = False  # only some of the features were measured, which gives lower bounds

    @property
    def memory_capacity(self) -> float:
        return round(float(self.memory.sum()), 6)  # further digits are the solver's

    @property
    def reach(self) -> int:
        """The longest delay at which half of the input's variance is recalled."""
        return int(np.flatnonzero(self.memory >= 0.5).max(initial=-1)) + 1

    @property
    def whole_memory(self) -> bool:
        return not self.sampled and self.memory[-1] < 0.05


def of_network(
    network: Network, seed: int = 0, degree: int = 0, delays: int | None = None
) -> Capacities:
    """The capacities on white noise, uniform within 0.8. An overflowing network has none."""
    # Every feature, or an even sample of them.
    kept = np.unique(np.linspace(1, network.width, LARGEST).round().astype(int))
    steps = (100_000 if degree > 1 else 10_000) + LONGEST + 4 * (delays or 0)
    limits.require_memory(32.0 * steps * len(kept), "measuring capacities", "lower `units`")
    signal = stream(seed, "memory").uniform(-0.8, 0.8, steps)
    # Every channel carries the signal, shared so that a unit feels about as much as from one.
    gains = np.r_[np.full(network.channels, network.channels**-0.5), np.zeros(network.feedback)]
    x, size = network.rest(), block_rows(network)
    blocks = np.split(signal[:, None] * gains, range(size, steps, size))
    states = np.vstack([features(network, x, block, 0)[:, kept] for block in blocks])
    if not (np.abs(states) < 1e100).all():
        states[:] = 0
    return replace(measure(signal, states, degree, delays), sampled=len(kept) < network.width)


def measure(
    inputs: np.ndarray, states: np.ndarray, degree: int = 0, delays: int | None = None
) -> Capacities:
    """The capacities of `states` (steps, units), each taken after its one of `inputs` (steps,).

    The inputs must be drawn independently, from any distribution. By default the memory has twice
    as many delays as units, or up to 1,000 if it has not faded by then.
    """
    inputs, states = np.asarray(inputs, float).ravel(), np.asarray(states, float)
    washout = max(delays or 0, min(LONGEST, len(inputs) // 5))
    _check(inputs, states, washout)
    basis = _basis(states[washout:])
    shuffle = np.random.default_rng(0)
    first = delays or min(2 * states.shape[1], washout)
    linear = _linear(inputs, basis, first, shuffle)
    if not delays and linear[-3:].min() > 0 and first < washout:
        linear = _linear(inputs, basis, washout, shuffle)
    by_degree = [linear.sum()][:degree]
    if degree > 1:
        targets = _Polynomials(inputs, basis, degree)
        for each in track(range(2, degree + 1), "Capacity by degree"):
            by_degree.append(targets.capacity(each, shuffle))
    return Capacities(linear[1:], np.array(by_degree), basis.shape[1])


def _check(inputs: np.ndarray, states: np.ndarray, washout: int) -> None:
    if states.ndim != 2 or len(states) != len(inputs):
        raise DataError(
            f"the states have the shape {states.shape}: give a row for each of the inputs"
        )
    if not (np.isfinite(inputs).all() and np.isfinite(states).all()):
        raise DataError("the inputs or states have gaps: give a stretch without any")
    if len(inputs) < 2 * (washout + states.shape[1]) + 50:
        raise DataError(
            f"{len(inputs):,} steps are too few for the capacities of {states.shape[1]:,} states: "
            "record at least ten steps for each state and delay"
        )
    centred = inputs - inputs.mean()
    likeness = max(abs(centred[lag:] @ centred[:-lag]) for lag in range(1, 11))
    if likeness >= max(0.1, 5 / len(inputs) ** 0.5) * (centred @ centred):
        raise DataError(
            "the input resembles its own past, which would pass for memory: capacities need an "
            "input that is drawn anew at each step"
        )


def _basis(states: np.ndarray) -> np.ndarray:
    """Q, without the directions that `numpy.linalg.matrix_rank` puts down to rounding."""
    mean = states.mean(axis=0)
    left, values, _ = linalg.svd(states - mean)
    size = math.hypot(values[0], len(states) ** 0.5 * np.linalg.norm(mean))  # before centring
    return left[:, values > size * len(states) * np.finfo(float).eps]


def _linear(
    inputs: np.ndarray, basis: np.ndarray, delays: int, shuffle: np.random.Generator
) -> np.ndarray:
    """The capacity for u(t - k), k = 0 to `delays`.

    On a finite record the delayed inputs overlap by chance, so each is first made orthogonal to
    those before it. A linear network's capacities then add up to its rank exactly.
    """
    steps, rank = basis.shape
    if not rank:
        return np.zeros(delays + 1)
    past = np.lib.stride_tricks.sliding_window_view(inputs, delays + 1)[-steps:, ::-1]
    past = (past - past.mean(axis=0)) / past[:, 0].std()
    factor = linalg.cholesky(linalg.add_gram(linalg.square(delays + 1), past), 1e-10 * steps, 0)
    found = (linalg.solve(factor, linalg.product(past.T, basis), transposed=True) ** 2).sum(axis=1)
    # Only the part of the states that no delay explains can match one by chance.
    unexplained = max(rank - found.sum(), 0)
    chance = unexplained / (steps - delays - 2)
    shuffled = np.array([shuffle.permutation(past[:, 0]) for _ in range(_BATCH)])
    luck = (linalg.product(shuffled, basis) ** 2).sum(axis=1).max() / steps - rank / steps
    significant = found > chance + 1.5 * luck * (unexplained / rank) ** 0.5 + 1e-9
    return np.where(significant, (found - chance) / (1 - chance), 0)


class _Polynomials:
    """Targets that multiply polynomials of delayed inputs: Legendre's, if the input is uniform."""

    def __init__(self, inputs: np.ndarray, basis: np.ndarray, degree: int) -> None:
        highest = min(degree, len(np.unique(inputs)) - 1)  # a two-valued input has no square
        powers = np.vander((inputs - inputs.mean()) / inputs.std(), highest + 1, increasing=True)
        self._values = np.zeros((degree + 1, len(inputs)), np.float32)  # ample, and twice as quick
        self._values[: highest + 1] = np.linalg.qr(powers).Q.T * len(inputs) ** 0.5
        self._basis = np.ascontiguousarray(basis, np.float32)
        self._leverage = (self._basis**2).sum(axis=1)
        self._longest = len(inputs) - len(basis)

    def capacity(self, degree: int, shuffle: np.random.Generator) -> float:
        """The sum over the targets of a degree that score twice what any shuffled one does.

        There are too many to try. So the search starts with all those of short delays, and goes on
        to the neighbours of each that counts, the strongest first.
        """
        span = max(n for n in range(1, 100) if math.comb(n + degree - 1, degree) <= _FIRST_TARGETS)
        waiting = list(combinations_with_replacement(range(min(span, self._longest)), degree))
        found, chance = self._score(shuffle.permuted(self._targets(waiting[:_BATCH]), axis=1))
        threshold = 2 * np.max(found / chance.clip(1e-30))
        tried: set[Delays] = set()
        counted: dict[Delays, float] = {}
        while waiting:
            tried.update(waiting)
            fresh = {}
            for start in range(0, len(waiting), _BATCH):
                batch = waiting[start : start + _BATCH]
                found, chance = self._score(self._targets(batch))
                for index in np.flatnonzero(found > threshold * chance):
                    fresh[batch[index]] = (found[index] - chance[index]) / (1 - chance[index])
            counted |= fresh
            strongest = sorted(fresh, key=fresh.__getitem__, reverse=True)
            near = dict.fromkeys(other for each in strongest for other in self._neighbours(each))
            waiting = [each for each in near if each not in tried][: MOST_TARGETS - len(tried)]
        return float(sum(counted.values()))

    def _targets(self, batch: Sequence[Delays]) -> np.ndarray:
        targets = np.ones((len(batch), len(self._basis)), np.float32)
        for target, delays in zip(targets, batch, strict=True):
            for delay in set(delays):
                target *= self._values[delays.count(delay), self._longest - delay :][: len(target)]
        return targets

    def _score(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each target's capacity, and what chance gives one whose peaks fall on the same steps."""
        recovered = ((targets @ self._basis) ** 2).sum(axis=1)
        squares = np.square(targets, out=targets)
        energy = squares.sum(axis=1).clip(1e-30)
        return recovered / energy, squares @ self._leverage / energy

    def _neighbours(self, delays: Delays) -> Iterator[Delays]:
        moved = [[delay + 1 for delay in delays]]
        for index, delay in enumerate(delays):
            moved += [[*delays[:index], delay + step, *delays[index + 1 :]] for step in (-1, 1)]
        return (tuple(sorted(m)) for m in moved if min(m) >= 0 and max(m) <= self._longest)

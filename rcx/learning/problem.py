"""A batch of samples (Phi, Y), and the summaries of it that every ridge value shares."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from rcx._runtime import limits, linalg, threads
from rcx._runtime.device import HOST, Array, Device, device_of, host
from rcx.errors import ConfigError, RcxError

EPSILON = float(np.finfo(float).eps)
_SIDE_BY_SIDE = 2**28  # bytes
Block = tuple[Array, np.ndarray]  # features on the summary's device, and targets
Blocks = Callable[[], Iterable[Block]]


class Gram(NamedTuple):
    matrix: Array  # the upper triangle of Phi'Phi
    cross: np.ndarray  # Phi'Y
    energy: np.ndarray  # each output's sum of squares

    @property
    def diagonal(self) -> np.ndarray:
        return host(self.matrix.diagonal())


class Spectrum(NamedTuple):
    """Phi = U diag(s) V'."""

    squares: np.ndarray  # s^2
    aligned: np.ndarray  # U'Y
    leftover: np.ndarray  # each output's sum of squares outside U's span
    roundoff: float  # squares below this are lost in rounding
    left: Array | None = None  # U, where there are fewer samples than features
    right: Array | None = None  # V, where the spectrum is exact

    def misfit(self, ridges: np.ndarray) -> np.ndarray:
        """|Y - Phi w|^2 + ridge |w|^2 at the best w, as (ridges, outputs)."""
        shrunk = ridges[:, None] / (self.squares + ridges[:, None])
        return self.leftover + linalg.product(shrunk, self.aligned**2)


def require_room(features: int, count: int, copies: float = 2, device: Device = HOST) -> None:
    """Refuse a readout past the limit, or if so many copies of its summary cannot fit in memory."""
    if features > limits.FEATURES:
        raise ConfigError(
            f"{features:,} features are past the limit of {limits.FEATURES:,}: lower `units`"
        )
    what = f"a readout of {features:,} features on {count:,} samples"
    device.require_memory(8.0 * copies * features * min(count, features), what, "lower `units`")


class LeastSquaresProblem:
    """`blocks()` streams the samples, as often as asked, so that they are never all in memory.

    Each summary is computed when it is first needed. Those from the Gram matrix are about three
    times cheaper than the exact ones, which come from a QR factor and keep twice the digits.
    """

    def __init__(
        self,
        blocks: Blocks,
        count: int,
        features: int,
        outputs: int,
        threaded: bool = False,
        shares: Callable[[], Sequence[Iterable[Block]]] | None = None,
        device: Device = HOST,
        least_ridge: float = 0.0,
    ) -> None:
        self.blocks, self.count, self.features, self.outputs = blocks, count, features, outputs
        self.device = device
        self.least_ridge = least_ridge  # worth choosing, where the features' scale is known
        self.threaded = threaded  # `blocks` uses every thread itself
        self._shares = shares  # after one pass: the same blocks, in streams that run side by side

    @property
    def wide(self) -> bool:
        """Whether there are fewer samples than features, so that the dual is the smaller."""
        return self.count < self.features

    def afresh(self) -> "LeastSquaresProblem":
        """The same samples, without the memory that their summaries hold."""
        shape = self.count, self.features, self.outputs
        return LeastSquaresProblem(self.blocks, *shape, device=self.device)

    def reserve(self, copies: float) -> None:
        require_room(self.features, self.count, copies, self.device)

    @cached_property
    def samples(self) -> Block:
        """Phi and Y whole."""
        self.reserve(3)
        features, targets = _join(self.blocks())
        return _finite(features), targets

    @cached_property
    def gram(self) -> Gram:
        self.reserve(2.1)

        def add(total: Gram, block: Block) -> None:
            (matrix, cross, energy), (features, targets) = total, block
            cross += linalg.product(features.T, targets)
            energy += np.einsum("ij,ij->j", targets, targets)
            linalg.add_gram(matrix, features)

        shape = self.features, self.outputs
        totals = [
            Gram(linalg.square(self.features, self.device), np.zeros(shape), np.zeros(self.outputs))
            for _ in range(self._threads())
        ]
        threads.deal(add, totals, self.blocks())
        gram = Gram(*(reduce(operator.iadd, parts) for parts in zip(*totals, strict=True)))
        _finite(gram.diagonal)
        return gram

    @cached_property
    def triangle(self) -> Array:
        """The triangular factor of [Phi Y]."""
        self.reserve(3.1)
        size = self.features + self.outputs
        factors = [linalg.square(size, self.device) for _ in range(self._threads())]
        # A GPU's QR cannot skip the factor's zeros, so a short block costs as much as a square one.
        blocks = self.blocks() if self.device is HOST else _joined(self.blocks(), size)
        threads.deal(lambda r, block: linalg.qr_update(r, linalg.beside(*block)), factors, blocks)
        factor = reduce(partial(linalg.qr_update, triangular=True), factors)
        _finite(factor.diagonal())
        return factor

    def residuals(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Phi'E and each output's sum of squares in E = Y - Phi mean, by another pass."""

        def total(blocks: Iterable[Block]) -> np.ndarray:
            sums = np.zeros((self.features + 1, self.outputs))
            for features, targets in blocks:
                errors = targets - linalg.product(features, mean)
                sums[:-1] += linalg.product(features.T, errors)
                sums[-1] += np.einsum("ij,ij->j", errors, errors)
            return sums

        sums = np.sum(threads.each(total, self._shares() if self._shares else [self.blocks()]), 0)
        return sums[:-1], sums[-1]

    def _threads(self) -> int:
        """How many summaries to build side by side and merge, or 1 to let BLAS use the threads.

        Side by side, the states are computed meanwhile, but each thread needs its own summary.
        """
        count = threads.count() if self.device is HOST else 1
        worthwhile = self.count >= max(4096, count * self.features) and not self.threaded
        return count if worthwhile and 8 * count * self.features**2 <= _SIDE_BY_SIDE else 1

    @cached_property
    def rough_spectrum(self) -> Spectrum:
        self.reserve(4)
        if self.wide:
            features, targets = self.samples
            dual = linalg.add_gram(linalg.square(self.count, self.device), features.T)
            squares, left = linalg.eigh(dual)
            aligned = linalg.product(left.T, targets)
            roundoff = EPSILON * squares[-1]
            return Spectrum(squares.clip(0), aligned, np.zeros(self.outputs), roundoff, left)
        squares, right = linalg.eigh(self.gram.matrix)
        roundoff = EPSILON * squares[-1]
        kept = squares > roundoff
        aligned = linalg.product(right.T, self.gram.cross)[kept] / np.sqrt(squares[kept, None])
        leftover = (self.gram.energy - (aligned**2).sum(axis=0)).clip(0)
        return Spectrum(squares[kept], aligned, leftover, roundoff)

    @cached_property
    def spectrum(self) -> Spectrum:
        self.reserve(6)
        if self.wide:
            (features, targets), leftover = self.samples, np.zeros(self.outputs)
        else:
            size = self.features
            features, targets = self.triangle[:size, :size], host(self.triangle[:size, size:])
            leftover = (host(self.triangle[size:, size:]) ** 2).sum(axis=0)
        left, values, right = linalg.svd(features)
        aligned = linalg.product(left.T, targets)
        roundoff = (EPSILON * values[0]) ** 2
        return Spectrum(
            values**2, aligned, leftover, roundoff, left if self.wide else None, right.T
        )


def _join(blocks: Iterable[Block]) -> Block:
    features, targets = zip(*blocks, strict=True)
    return device_of(features[0]).xp.concat(features), np.concatenate(targets)


def _joined(blocks: Iterable[Block], least: int) -> Iterator[Block]:
    """The same samples in blocks of at least so many, but for the last."""
    waiting, rows = [], 0
    for block in blocks:
        waiting.append(block)
        if (rows := rows + len(block[1])) >= least:
            yield _join(waiting)
            waiting, rows = [], 0
    if waiting:
        yield _join(waiting)


def _finite(values: Array) -> Array:
    if not device_of(values).xp.isfinite(values).all():
        raise RcxError(
            "the reservoir's states overflowed in training: lower `spectral_radius` or "
            "`input_scaling`, or use a bounded `activation`"
        )
    return values

"""A batch of samples (Phi, Y), and the summaries of it that every ridge value shares."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from rcx import limits, linalg, threads
from rcx.errors import ConfigError, RcxError

EPSILON = float(np.finfo(float).eps)
_SIDE_BY_SIDE = 2**28  # bytes
Block = tuple[np.ndarray, np.ndarray]
Blocks = Callable[[], Iterable[Block]]


class Gram(NamedTuple):
    matrix: np.ndarray  # the upper triangle of Phi'Phi
    cross: np.ndarray  # Phi'Y
    energy: np.ndarray  # each output's sum of squares


class Spectrum(NamedTuple):
    """Phi = U diag(s) V'."""

    squares: np.ndarray  # s^2
    aligned: np.ndarray  # U'Y
    leftover: np.ndarray  # each output's sum of squares outside U's span
    blur: float  # squares below this are lost in rounding
    left: np.ndarray | None = None  # U, where there are fewer samples than features
    right: np.ndarray | None = None  # V, where the spectrum is exact

    def misfit(self, ridges: np.ndarray) -> np.ndarray:
        """|Y - Phi w|^2 + ridge |w|^2 at the best w, as (ridges, outputs)."""
        shrunk = ridges[:, None] / (self.squares + ridges[:, None])
        return self.leftover + linalg.product(shrunk, self.aligned**2)


def require_room(features: int, count: int, copies: float = 2) -> None:
    """Refuse a readout past the limit, or if so many copies of its summary cannot fit in memory."""
    if features > limits.FEATURES:
        raise ConfigError(
            f"{features:,} features are past the limit of {limits.FEATURES:,}: lower `units`"
        )
    what = f"a readout of {features:,} features on {count:,} samples"
    limits.require_memory(8.0 * copies * features * min(count, features), what, "lower `units`")


class Summary:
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
    ) -> None:
        self.blocks, self.count, self.features, self.outputs = blocks, count, features, outputs
        self.threaded = threaded  # `blocks` uses every thread itself
        self._shares = shares  # after one pass: the same blocks, in streams that run side by side

    @property
    def wide(self) -> bool:
        """Whether there are fewer samples than features, so that the dual is the smaller."""
        return self.count < self.features

    def reserve(self, copies: float) -> None:
        require_room(self.features, self.count, copies)

    @cached_property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Phi and Y whole."""
        self.reserve(3)
        features, targets = zip(*self.blocks(), strict=True)
        return _finite(np.concatenate(features)), np.concatenate(targets)

    @cached_property
    def gram(self) -> Gram:
        self.reserve(2.1)

        def add(total: Gram, block: Block) -> None:
            (matrix, cross, energy), (features, targets) = total, block
            cross += linalg.product(features.T, targets)
            energy += (targets**2).sum(axis=0)
            linalg.add_gram(matrix, features)

        shape = self.features, self.outputs
        totals = [
            Gram(linalg.square(self.features), np.zeros(shape), np.zeros(self.outputs))
            for _ in range(self._threads())
        ]
        threads.deal(add, totals, self.blocks())
        gram = Gram(*(reduce(operator.iadd, parts) for parts in zip(*totals, strict=True)))
        _finite(gram.matrix.diagonal())
        return gram

    @cached_property
    def triangle(self) -> np.ndarray:
        """The triangular factor of [Phi Y]."""
        self.reserve(3.1)
        factors = [linalg.square(self.features + self.outputs) for _ in range(self._threads())]
        threads.deal(lambda r, block: linalg.fold(r, linalg.beside(*block)), factors, self.blocks())
        factor = reduce(partial(linalg.fold, triangular=True), factors)
        _finite(factor.diagonal())
        return factor

    def residuals(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Phi'E and each output's sum of squares in E = Y - Phi mean, by another pass."""

        def total(blocks: Iterable[Block]) -> np.ndarray:
            sums = np.zeros((self.features + 1, self.outputs))
            for features, targets in blocks:
                errors = targets - linalg.product(features, mean)
                sums[:-1] += linalg.product(features.T, errors)
                sums[-1] += (errors**2).sum(axis=0)
            return sums

        sums = np.sum(threads.each(total, self._shares() if self._shares else [self.blocks()]), 0)
        return sums[:-1], sums[-1]

    def _threads(self) -> int:
        """How many summaries to build side by side and merge, or 1 to let BLAS use the threads.

        Side by side, the states are computed meanwhile, but each thread needs its own summary.
        """
        count = threads.count()
        worthwhile = self.count >= max(4096, count * self.features) and not self.threaded
        return count if worthwhile and 8 * count * self.features**2 <= _SIDE_BY_SIDE else 1

    @cached_property
    def rough_spectrum(self) -> Spectrum:
        self.reserve(4)
        if self.wide:
            features, targets = self.samples
            squares, left = linalg.eigh(linalg.add_gram(linalg.square(self.count), features.T))
            aligned = linalg.product(left.T, targets)
            blur = EPSILON * squares[-1]
            return Spectrum(squares.clip(0), aligned, np.zeros(self.outputs), blur, left)
        squares, right = linalg.eigh(self.gram.matrix)
        blur = EPSILON * squares[-1]
        kept = squares > blur
        aligned = linalg.product(right.T, self.gram.cross)[kept] / np.sqrt(squares[kept, None])
        leftover = (self.gram.energy - (aligned**2).sum(axis=0)).clip(0)
        return Spectrum(squares[kept], aligned, leftover, blur)

    @cached_property
    def spectrum(self) -> Spectrum:
        self.reserve(6)
        if self.wide:
            (features, targets), leftover = self.samples, np.zeros(self.outputs)
        else:
            size = self.features
            features, targets = self.triangle[:size, :size], self.triangle[:size, size:]
            leftover = (self.triangle[size:, size:] ** 2).sum(axis=0)
        left, values, right = linalg.svd(features)
        aligned = linalg.product(left.T, targets)
        blur = (EPSILON * values[0]) ** 2
        return Spectrum(values**2, aligned, leftover, blur, left if self.wide else None, right.T)


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise RcxError(
            "the reservoir's states overflowed in training: lower `spectral_radius` or "
            "`input_scaling`, or use a bounded `activation`"
        )
    return values

"""A batch of samples (Phi, Y), and the summaries of it that every ridge value shares."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rcx import limits, linalg
from rcx.errors import ConfigError, RcxError

EPSILON = float(np.finfo(float).eps)
Blocks = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]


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

    def __init__(self, blocks: Blocks, count: int, features: int, outputs: int) -> None:
        self.blocks, self.count, self.features, self.outputs = blocks, count, features, outputs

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
        matrix, cross, energy = None, 0.0, 0.0
        for features, targets in self.blocks():
            matrix = linalg.add_gram(matrix, features)
            cross += linalg.product(features.T, targets)
            energy += (targets**2).sum(axis=0)
        assert matrix is not None
        _finite(matrix.diagonal())
        return Gram(matrix, np.asarray(cross), np.asarray(energy))

    @cached_property
    def triangle(self) -> np.ndarray:
        """The triangular factor of [Phi Y]."""
        self.reserve(3.1)
        size = self.features + self.outputs
        factor = np.zeros((size, size), order="F")
        for features, targets in self.blocks():
            factor = linalg.fold(factor, linalg.beside(features, targets))
        _finite(factor.diagonal())
        return factor

    @cached_property
    def rough_spectrum(self) -> Spectrum:
        self.reserve(4)
        if self.wide:
            features, targets = self.samples
            squares, left = linalg.eigh(linalg.add_gram(None, features.T))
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

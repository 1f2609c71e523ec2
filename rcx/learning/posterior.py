"""The Gaussian posterior over a linear readout's weights."""

import copy
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from rcx._runtime import limits, linalg
from rcx._runtime.device import Array, device_of, host
from rcx.learning.kernels import padded, rotate
from rcx.learning.weights import NO_QUERIES, Weights

# Forgetting wears the prior away; without it, an input that never varies would leave the other
# directions undetermined. Its weight is topped up from the first of these to the second.
_PRIOR_WORN, _PRIOR_RESTORED = 1e-6, 1e-3
_LEAST_RIDGE = 1e-24  # stands in for 0 before there are samples
_BLOCK = 256
_SMALLEST_BLOCK, _FEWEST_FEATURES = 24, 800  # below these, rotations beat BLAS
# Rounding in a block grows with its leverage through V V', and with the square root through QR.
_LEVERAGE_FOR_GRAM, _LEVERAGE_FOR_QR = 1e4, 1e10


class Posterior(Weights):
    """A = Phi'Phi + ridge I, held as the upper triangular factor [R z; 0 S], where R'R = A.

    The mean solves R w = z; the corner S only keeps the factor square and regular. With fewer
    samples than features, the `rows` [Phi Y] are the smaller summary, and stand in for the factor
    until online learning needs it.
    """

    def __init__(
        self,
        mean: np.ndarray,
        tally: np.ndarray,
        ridge: float,
        factor: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        prior_weight: float = 1.0,
        noise_std: float = 0.0,
        forgetting: float = 1.0,
    ) -> None:
        self._mean: np.ndarray | None = np.asfortranarray(mean)
        self.size, self.outputs = mean.shape
        self.tally, self.ridge, self.prior_weight = tally, ridge, prior_weight
        self._factor, self.rows = factor, rows
        self._shared = False  # with a fork: copy the factor before changing it
        self._padded: np.ndarray | None = None  # of which the factor is a view, while it rotates
        self._directions: tuple[np.ndarray, np.ndarray] | None = None
        # Where the factor is good enough for variances, but not to learn on from.
        self.exact_factor: Callable[[], np.ndarray] | None = None
        self.set(noise_std, forgetting)

    @classmethod
    def prior(cls, features: int, outputs: int, ridge: float) -> "Posterior":
        mean, rows = np.zeros((features, outputs)), np.empty((0, features + outputs))
        return cls(mean, np.zeros(1 + outputs), ridge or _LEAST_RIDGE, rows=rows)

    def set(self, noise_std: float, forgetting: float) -> Self:
        """Change the settings that the samples so far do not depend on; 0 estimates the noise."""
        self.noise_std, self.forgetting = float(noise_std), float(forgetting)
        return self

    @property
    def has_summary(self) -> bool:
        """Without `rows` or a factor, it can predict and no more."""
        return self._factor is not None or self.rows is not None

    @property
    def factor(self) -> np.ndarray:
        if self._factor is None:
            assert self.rows is not None
            width = self.size + self.outputs
            what = f"online learning with {self.size:,} features"
            limits.require_memory(16.0 * width**2, what, "lower `units`")
            factor = np.zeros((width, width), order="F")
            np.fill_diagonal(factor, [self.ridge**0.5] * self.size + [1.0] * self.outputs)
            if len(self.rows):
                factor = linalg.qr_update(factor, np.array(self.rows, order="F"))
            self._factor, self.rows, self._directions = factor, None, None
        return self._factor

    @property
    def _triangle(self) -> np.ndarray:
        """A contiguous array that begins with R."""
        return self.factor if self._padded is None else self._padded

    @property
    def mean(self) -> np.ndarray:
        if self._mean is None:
            z = self.factor[: self.size, self.size :]
            self._mean = np.asfortranarray(linalg.solve(self._triangle, z))
        return self._mean

    @property
    def noise(self) -> np.ndarray:
        return np.full(self.outputs, self.noise_std) if self.noise_std else super().noise

    @property
    def covariance(self) -> np.ndarray:
        """s^2 A^-1 for each output, (outputs, features, features)."""
        root = linalg.solve(self.factor, np.eye(self.size))
        return self.noise[:, None, None] ** 2 * linalg.product(root, root.T)

    def leverage(self, features: Array) -> np.ndarray:
        put = device_of(features).put
        if self.rows is None or not len(self.rows):
            whitened = linalg.solve(put(self._triangle), features.T, transposed=True)
            return host((whitened**2).sum(axis=0))
        if self._directions is None:
            basis, values, _ = linalg.svd(put(self.rows[:, : self.size].T))
            self._directions = host(basis), values
        basis, values = map(put, self._directions)
        within = linalg.product(features, basis)
        outside = features - linalg.product(within, basis.T)
        seen = (within**2 / (values**2 + self.ridge)).sum(axis=1)
        return host(seen + (outside**2).sum(axis=1) / self.ridge)

    def update(
        self, rows: np.ndarray, targets: np.ndarray, queries: np.ndarray = NO_QUERIES
    ) -> tuple[np.ndarray, np.ndarray]:
        predictions, spreads = np.empty(targets.shape), np.empty(targets.shape)

        def absorb(span: slice) -> int:
            step = rows[span], targets[span], predictions[span], spreads[span]
            learnt = self._absorb_block(*step) if blocks else 0
            return learnt or rotate(*self.writable(), queries[span], *step)

        blocks = self.size >= _FEWEST_FEATURES and not len(queries)
        self._in_spans(len(rows), _BLOCK if blocks else len(rows), absorb)
        return predictions, spreads

    def rotate_with(self, count: int, kernel: Callable[..., int]) -> None:
        """Learn `count` samples that `kernel(span, *self.writable())` makes."""
        self._in_spans(count, count, lambda span: kernel(span, *self.writable()))

    def _in_spans(self, count: int, most: int, absorb: Callable[[slice], int]) -> None:
        """Learn in spans that each end where the prior needs topping up, or before."""
        start = 0
        while start < count:
            length = min(most, count - start)
            if self.forgetting < 1:
                left = math.log(_PRIOR_WORN / self.prior_weight, self.forgetting)
                length = min(length, 1 + int(left))
            self.wear(absorb(slice(start, start + length)))
            start += length

    def _exact(self) -> np.ndarray:
        if self.exact_factor is not None:
            self._factor, self.exact_factor = self.exact_factor(), None
        return self.factor

    def _own(self) -> np.ndarray:
        """The factor, for LAPACK to change in place."""
        self._factor = np.array(self._exact(), order="F", copy=self._shared or None)
        self._mean, self._padded, self._shared = None, None, False
        return self._factor

    def writable(self) -> tuple[np.ndarray, np.ndarray, float, float]:
        """The first arguments of `rotate`."""
        if self._padded is None:
            self._padded, width = padded(self._exact()), self.size + self.outputs
            self._factor, self._shared = self._padded[:width, :width], False
        self._mean = None
        return self._padded, self.tally, self.forgetting, self.noise_std

    def _absorb_block(
        self, rows: np.ndarray, targets: np.ndarray, predictions: np.ndarray, spreads: np.ndarray
    ) -> int:
        """What `rotate` does, in matrix products; returns 0 where those would lose precision.

        With V = rows R^-1 and C C' = I + V V', the errors before each update are
        diag(C) C^-1 (targets - V z), and diag(C)^2 are their variances over s^2.
        """
        count = len(rows)
        if count < _SMALLEST_BLOCK or np.isnan(targets).any():
            return 0
        # Instead of fading the past at every step, each row counts more than the one before.
        fading = self.forgetting ** np.arange(1, count + 1)[:, None]
        boost = fading**-0.5
        if self.forgetting < 1:
            rows, targets = boost * rows, boost * targets
        factor = self._own()
        v = linalg.solve(factor, rows.T, transposed=True)
        largest = np.einsum("ij,ij->j", v, v).max()
        if not largest < _LEVERAGE_FOR_QR:
            return 0
        frozen = linalg.product(v.T, factor[: self.size, self.size :])
        c = None
        if largest < _LEVERAGE_FOR_GRAM:
            c = linalg.cholesky(linalg.add_gram(linalg.square(count), v), 1.0, 0)
        if c is None:
            c = linalg.qr_update(np.eye(count, order="F"), v)
        errors = linalg.solve(c, targets - frozen, transposed=True)
        predictions[:] = (frozen + linalg.product(np.triu(c, 1).T, errors)) / boost

        gained = np.cumsum(np.hstack([1 / fading, errors**2]), axis=0)
        tallies = np.vstack([self.tally, fading * (self.tally + gained)])
        counts, misfits = tallies[:-1, :1], tallies[:-1, 1:]
        variance = np.divide(misfits, counts, np.ones_like(misfits), where=counts > 0)
        leverage = self.forgetting * (c.diagonal()[:, None] ** 2 - 1)
        spreads[:] = np.sqrt((self.noise_std**2 or variance) * (1 + leverage))

        self.tally = tallies[-1].copy()
        self._factor = linalg.qr_update(factor, linalg.beside(rows, targets))
        if self.forgetting < 1:
            self._factor[: self.size] /= boost[-1]
        return count

    def wear(self, samples: int) -> None:
        """Account for the forgetting of so many samples learnt."""
        self.prior_weight *= self.forgetting**samples
        if self.prior_weight < _PRIOR_WORN:
            missing = (_PRIOR_RESTORED - self.prior_weight) * self.ridge
            self._factor = linalg.add_ridge(self._own(), self.size, missing)
            self.prior_weight = _PRIOR_RESTORED

    def fork(self) -> "Posterior":
        self._shared, self._padded = True, None
        twin = copy.copy(self)
        twin.tally = self.tally.copy()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_padded": None}  # a copy of the factor would be no view of it

    def pack(self) -> dict[str, Any]:
        names = ("mean", "tally", "ridge", "prior_weight", "noise_std", "forgetting")
        summary = {"factor": self._factor} if self.rows is None else {"rows": self.rows}
        return {name: getattr(self, name) for name in names} | summary

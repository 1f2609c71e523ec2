"""Choosing the ridge from one decomposition."""

import numpy as np

from rcx._runtime import linalg
from rcx.learning.posterior import Posterior
from rcx.learning.problem import LeastSquaresProblem, Spectrum

_PER_DECADE = 4


def choose_ridge(samples: LeastSquaresProblem, noise_std: float, classes: bool) -> float:
    """The ridge with the most evidence, or for `classes` the least leave-one-out error.

    A `noise_std` of 0 is chosen along with it.
    """
    spectrum = samples.rough_spectrum
    ridges = _candidates(spectrum, max(1e3 * spectrum.roundoff, samples.least_ridge))
    if classes:
        return float(ridges[np.argmin(_leave_one_out(spectrum, ridges, samples.count))])
    best = np.argmin(_deviance(spectrum, ridges, samples.count, noise_std))
    if best < _PER_DECADE:  # at the edge of what the Gram matrix can tell
        spectrum = samples.spectrum
        ridges = _candidates(spectrum, 1e8 * spectrum.roundoff)
        best = np.argmin(_deviance(spectrum, ridges, samples.count, noise_std))
    return float(ridges[best])


def evidence_error(posterior: Posterior) -> np.ndarray:
    """p(Y)^(-1/n) for each output of a batch fit, but for a constant: the typical error on a
    sample, had it been predicted from the samples before it."""
    count, misfit = posterior.tally[0], posterior.tally[1:]
    roots = np.abs(posterior.factor.diagonal()[: posterior.size]) / posterior.ridge**0.5
    return np.exp(np.log(roots).sum() / count) * np.sqrt(misfit / count)


def _candidates(spectrum: Spectrum, smallest: float) -> np.ndarray:
    low, high = np.ceil(_PER_DECADE * np.log10([smallest, 10 * spectrum.squares.max()]))
    return 10 ** (np.arange(low, high + 1) / _PER_DECADE)


def _deviance(spectrum: Spectrum, ridges: np.ndarray, count: int, noise_std: float) -> np.ndarray:
    """-2 log p(Y | ridge), but for a constant: log det(I + Phi Phi' / ridge) and the misfit."""
    misfit = spectrum.misfit(ridges)
    complexity = np.log1p(spectrum.squares / ridges[:, None]).sum(axis=1, keepdims=True)
    if noise_std:
        return (complexity + misfit / noise_std**2).sum(axis=1)
    varying = misfit[-1] > 0  # an output that is always 0 says nothing of the ridge
    return (complexity + count * np.log(misfit[:, varying])).sum(axis=1)


def _leave_one_out(spectrum: Spectrum, ridges: np.ndarray, count: int) -> np.ndarray:
    """The squared error on each sample when it is left out, summed.

    With more samples than features, each takes the mean leverage (generalised cross-validation),
    which needs no second pass over the data.
    """
    shrunk = ridges[:, None] / (spectrum.squares + ridges[:, None])
    if spectrum.left is None:
        errors = spectrum.leftover.sum() + (shrunk**2 * (spectrum.aligned**2).sum(axis=1)).sum(1)
        return errors / (count - (1 - shrunk).sum(axis=1)) ** 2
    unexplained = linalg.product(spectrum.left**2, shrunk.T)
    residuals = (linalg.product(spectrum.left, s[:, None] * spectrum.aligned) for s in shrunk)
    return np.array([((r / unexplained[:, [i]]) ** 2).sum() for i, r in enumerate(residuals)])

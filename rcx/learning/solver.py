"""Solving (Phi'Phi + ridge I) w = Phi'Y by the quickest route that keeps the precision.

The roundoff in the Gram matrix Phi'Phi is about epsilon times its norm. Where the ridge is far
above that roundoff, its Cholesky factor serves. Where the margin is narrower, the same factor
corrects w against the true residuals, at the cost of one more pass over the samples. Elsewhere, the
QR factor of [Phi Y] never squares the samples at all.
"""

from functools import partial

import numpy as np

from rcx._runtime import linalg
from rcx._runtime.device import host
from rcx.learning.posterior import Posterior
from rcx.learning.problem import EPSILON, LeastSquaresProblem

# The largest roundoff, over the ridge, at which the Gram matrix serves:
_ROUNDOFF_FOR_FACTOR = 1e-8  # for online learning and the dual, which nothing corrects
_ROUNDOFF_FOR_MEAN = 1e-2  # for a mean that is then corrected
_TOLERANCE = 1.5e-9  # of a prediction, over the targets' spread
_TOLERANCE_FOR_CLASSES = 1e-6  # only the largest score matters
_CORRECTIONS = 4
_EXACT = 1e-20  # the misfit, over the targets' sum of squares
_CHEAP = 1e8  # samples times features squared: QR takes a few milliseconds


def solve(samples: LeastSquaresProblem, ridge: float, sequential: bool, classes: bool) -> Posterior:
    """The posterior. Unless `sequential`, its factor may be rough until its first update."""
    tolerance = _TOLERANCE_FOR_CLASSES if classes else _TOLERANCE
    if ridge == 0 or samples.wide:
        return _by_spectrum(samples, ridge, _ROUNDOFF_FOR_FACTOR * tolerance / _TOLERANCE)
    margin = _ROUNDOFF_FOR_FACTOR if sequential or _is_cheap(samples) else _ROUNDOFF_FOR_MEAN
    # Features are seldom much smaller than 0.3, so this spares a Gram matrix that cannot serve.
    promising = _roundoff(np.full(samples.features, 0.1 * samples.count)) < margin * ridge
    if promising and _roundoff(samples.gram.diagonal) < margin * ridge:
        posterior = _by_gram(samples, ridge, tolerance)
        if posterior is not None:
            if not classes and _roundoff(samples.gram.diagonal) > _ROUNDOFF_FOR_FACTOR * ridge:
                posterior.exact_factor = partial(_exact_factor, samples.afresh(), ridge)
            return posterior
    return _by_triangle(samples, ridge)


def _is_cheap(samples: LeastSquaresProblem) -> bool:
    return samples.count * max(100, samples.features) ** 2 <= _CHEAP  # narrow QR is slow per flop


def _roundoff(diagonal: np.ndarray) -> float:
    """The norm of the Gram matrix's rounding errors, which are independent between entries."""
    return 2 * EPSILON * float(diagonal.max() * diagonal.sum()) ** 0.5


def _by_gram(samples: LeastSquaresProblem, ridge: float, tolerance: float) -> Posterior | None:
    gram, cross, energy = samples.gram
    size, count, diagonal = samples.features, samples.count, samples.gram.diagonal
    factor = linalg.cholesky(gram, ridge, samples.outputs)
    if factor is None:
        return None
    rotated = linalg.solve(factor, cross, transposed=True)
    mean = linalg.solve(factor, rotated)
    misfit = (energy - (rotated**2).sum(axis=0)).clip(0)

    # A change d in Phi'Y moves the predictions by at most |R'^-1 d|; feature 0 is the constant.
    variation = (energy - cross[0] ** 2 / count).clip(EPSILON * energy)
    allowed = tolerance**2 * variation
    weighted = np.sqrt((diagonal[:, None] * mean**2).sum(axis=0) + energy)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], size)
    rounding = 2 * EPSILON * (signs * np.sqrt(diagonal))[:, None] * weighted
    error = (linalg.solve(factor, rounding, transposed=True) ** 2).sum(axis=0)
    for _ in range(_CORRECTIONS + 1):
        if (error <= allowed).all():
            factor = host(factor)
            factor[:size, size:] = rotated
            return Posterior(mean, np.append(count, misfit), ridge, factor=factor)
        gradient, misfit = samples.residuals(mean)
        gradient, misfit = gradient - ridge * mean, misfit + ridge * (mean**2).sum(axis=0)
        step = linalg.solve(factor, gradient, transposed=True)
        rotated, mean = rotated + step, mean + linalg.solve(factor, step)
        error = (step**2).sum(axis=0) * (_roundoff(diagonal) / ridge) ** 2
    return None


def _with_prior(samples: LeastSquaresProblem, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's factor, and each output's misfit."""
    size = samples.features
    factor = host(linalg.add_ridge(samples.triangle, size, ridge))
    misfit = (factor[size:, size:] ** 2).sum(axis=0)
    factor[size:, size:] = np.eye(samples.outputs)
    return factor, misfit


def _exact_factor(samples: LeastSquaresProblem, ridge: float) -> np.ndarray:
    return _with_prior(samples, ridge)[0]


def _by_triangle(samples: LeastSquaresProblem, ridge: float) -> Posterior:
    factor, misfit = _with_prior(samples, ridge)
    mean = linalg.solve(factor, factor[: samples.features, samples.features :])
    lengths = host(samples.device.xp.einsum("ij,ij->j", samples.triangle, samples.triangle))
    if (misfit < _EXACT * lengths[samples.features :]).all():
        # In so exact a fit QR's own rounding is the largest error, and it ends a chaotic forecast
        # early. One correction removes it, damped to the directions in which that is stable.
        damped = _exact_factor(samples, _roundoff(lengths[: samples.features]))
        gradient = samples.residuals(mean)[0] - ridge * mean
        mean = mean + linalg.solve(damped, linalg.solve(damped, gradient, transposed=True))
    return Posterior(mean, np.append(samples.count, misfit), ridge, factor=factor)


def _by_spectrum(samples: LeastSquaresProblem, ridge: float, margin: float) -> Posterior:
    """w = V diag(s / (s^2 + ridge)) U'Y. At ridge 0 that is the solution of least norm."""
    if samples.wide and samples.rough_spectrum.roundoff < margin * ridge:
        spectrum = samples.rough_spectrum
        assert spectrum.left is not None
        dual = spectrum.aligned / (spectrum.squares + ridge)[:, None]
        mean = linalg.product(samples.samples[0].T, linalg.product(spectrum.left, dual))
    else:
        spectrum = samples.spectrum
        assert spectrum.right is not None
        squares = spectrum.squares
        if ridge:
            gains = np.sqrt(squares) / (squares + ridge)
        else:
            # Directions that rounding made are cut, as by lstsq; the cut then stands as the prior.
            ridge = spectrum.roundoff * max(samples.count, samples.features) ** 2
            gains = np.where(squares > ridge, 1 / np.sqrt(squares.clip(ridge)), 0)
            if samples.wide:
                # Online, the prior alone holds the unseen directions. This one balances their
                # rounding, sqrt(roundoff / ridge), against its pull on the seen ones, ridge / s^2.
                weakest = squares[squares > ridge].min()
                ridge = max(ridge, float(spectrum.roundoff * weakest**2) ** (1 / 3))
        mean = linalg.product(spectrum.right, gains[:, None] * spectrum.aligned)
    tally = np.append(samples.count, spectrum.misfit(np.array([ridge])))
    if samples.wide:
        return Posterior(mean, tally, ridge, rows=np.hstack([host(a) for a in samples.samples]))
    return Posterior(mean, tally, ridge, factor=_with_prior(samples, ridge)[0])

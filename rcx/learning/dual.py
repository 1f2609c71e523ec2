"""Working with a posterior's samples, where they are fewer than its features.

With K = Phi Phi' + ridge I = C'C, which is then the smaller matrix, the mean is Phi' K^-1 Y.
"""

import numpy as np

from rcx._runtime import linalg
from rcx.learning.posterior import Posterior


def can_extend(weights: Posterior, targets: np.ndarray) -> bool:
    """Whether the samples would still be the smaller summary with these added."""
    if weights.rows is None or weights.forgetting < 1:
        return False
    return len(weights.rows) + len(targets) < weights.size


def _factor(features: np.ndarray, ridge: float) -> np.ndarray:
    """C; by QR where rounding in Phi Phi' would come near the ridge."""
    gram = linalg.add_gram(linalg.square(len(features)), features.T)
    factor = linalg.cholesky(gram, ridge, 0) if ridge > 1e-9 * gram.trace() else None
    if factor is None:
        return linalg.qr_update(ridge**0.5 * np.eye(len(features)), np.array(features.T, order="F"))
    return factor


def left_out(weights: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """Y, and each sample's prediction by all the others."""
    assert weights.rows is not None
    features, targets = np.hsplit(weights.rows, [weights.size])
    root = linalg.solve(_factor(features, weights.ridge), np.eye(len(targets)))  # K^-1 = root root'
    dual = linalg.product(root, linalg.product(root.T, targets))
    return targets, targets - dual / (root**2).sum(axis=1, keepdims=True)


def extended(
    weights: Posterior, features: np.ndarray, targets: np.ndarray
) -> tuple[Posterior, np.ndarray]:
    """The posterior after more samples, and each one's prediction by those before it.

    A sample with a NaN target is predicted and not learnt.
    """
    assert weights.rows is not None
    known = ~np.isnan(targets).any(axis=1)
    samples = np.vstack([weights.rows, np.hstack([features, targets])[known]])
    seen, wanted = np.hsplit(samples, [weights.size])
    factor = _factor(seen, weights.ridge)
    errors = linalg.solve(factor, wanted, transposed=True)
    # The first j rows of C'^-1 Phi phi and of the errors depend on the first j samples alone.
    likeness = linalg.solve(factor, linalg.product(seen, features.T), transposed=True)
    earlier = np.arange(len(samples))[:, None] < len(weights.rows) + np.cumsum(known) - known
    learnt = {
        "mean": linalg.product(seen.T, linalg.solve(factor, errors)),
        "tally": np.append(len(samples), weights.ridge * (errors**2).sum(axis=0)),
        "rows": samples,
    }
    return Posterior(**weights.pack() | learnt), linalg.product((likeness * earlier).T, errors)

"""Learning one sample at a time. Each prediction is made before its step's sample is learnt.

A step predicts `queries[t]`, then learns (`rows[t]`, `targets[t]`); with no queries it predicts
`rows[t]`. A sample with a NaN target is not learnt. `tally` holds the weighted count of samples,
then each output's weighted sum of squared errors.
"""

import numpy as np

from rcx._runtime.compiler import inlined, kernel
from rcx._runtime.products import dot


@inlined
def _known(target: np.ndarray) -> bool:
    missing = 0
    for value in target:
        missing += np.isnan(value)
    return missing == 0


@inlined
def _noise_variance(tally: np.ndarray, k: int) -> float:
    return tally[1 + k] / tally[0] if tally[0] > 0 else 1.0


@inlined
def _load(features: np.ndarray, work: np.ndarray) -> None:
    for i in range(len(features)):
        work[i] = features[i]
    for i in range(len(features), len(work)):
        work[i] = 0.0


@inlined
def _substitute(factor: np.ndarray, size: int, work: np.ndarray) -> float:
    """Turn `work` = [phi, 0] into [., -prediction], and return phi' A^-1 phi."""
    leverage = 0.0
    for i in range(size):
        v = work[i] / factor[i, i]
        leverage += v * v
        row, rest = factor[i, i + 1 :], work[i + 1 :]
        for j in range(len(rest)):
            rest[j] -= v * row[j]
    return leverage


@inlined
def _turn(v: float, decay: float, stretch: float) -> tuple[float, float, float]:
    """A Givens rotation, as weights on the factor's row and on `work`, and the new stretch."""
    v *= 1 / decay
    grown = stretch + v * v
    scale = 1 / np.sqrt(stretch * grown)
    return decay * stretch * scale, v * scale, grown


@inlined
def _absorb(factor: np.ndarray, decay: float, work: np.ndarray, target: np.ndarray) -> float:
    """As `_substitute`, while rotating [phi, target] into `decay` times the factor.

    The rotations' cosines are kept apart from `work` (Gentleman 1973), in
    stretch = 1 + phi' A^-1 phi / decay^2, which is returned. So `work` never meets the target.
    """
    size, stretch = len(work) - len(target), 1.0
    for i in range(0, size - 3, 4):  # four rows a sweep, to spare loop starts and traffic in `work`
        a, b, c, d = factor[i, i:], factor[i + 1, i:], factor[i + 2, i:], factor[i + 3, i:]
        w = work[i:]
        v0 = w[0] * (1 / a[0])  # the reciprocals need not wait for the last sweep
        v1 = (w[1] - v0 * a[1]) * (1 / b[1])
        v2 = (w[2] - v0 * a[2] - v1 * b[2]) * (1 / c[2])
        v3 = (w[3] - v0 * a[3] - v1 * b[3] - v2 * c[3]) * (1 / d[3])
        keep0, take0, stretch = _turn(v0, decay, stretch)
        keep1, take1, stretch = _turn(v1, decay, stretch)
        keep2, take2, stretch = _turn(v2, decay, stretch)
        keep3, take3, stretch = _turn(v3, decay, stretch)
        for j in range(len(w)):
            r0, r1, r2, r3, left = a[j], b[j], c[j], d[j], w[j]
            a[j], left = keep0 * r0 + take0 * left, left - v0 * r0
            b[j], left = keep1 * r1 + take1 * left, left - v1 * r1
            c[j], left = keep2 * r2 + take2 * left, left - v2 * r2
            d[j], w[j] = keep3 * r3 + take3 * left, left - v3 * r3
        b[0] = c[0] = c[1] = d[0] = d[1] = d[2] = 0.0  # below the diagonal: only rounding
        for k in range(len(target)):
            j, y = size - i + k, target[k]
            a[j], b[j] = a[j] + take0 * y, b[j] + take1 * y
            c[j], d[j] = c[j] + take2 * y, d[j] + take3 * y
    for i in range(size - size % 4, size):
        a, w = factor[i, i:], work[i:]
        v0 = w[0] / a[0]
        keep0, take0, stretch = _turn(v0, decay, stretch)
        for j in range(len(w)):
            a[j], w[j] = keep0 * a[j] + take0 * w[j], w[j] - v0 * a[j]
        for k in range(len(target)):
            factor[i, size + k] += take0 * target[k]
    return stretch


@kernel
def rotate(
    factor: np.ndarray,
    tally: np.ndarray,
    forgetting: float,
    noise_std: float,
    queries: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    predictions: np.ndarray,
    spreads: np.ndarray,
) -> int:
    """Update the triangular `factor` [R z] by Givens rotations; return the samples learnt.

    A `noise_std` of 0 is estimated from `tally`.
    """
    size, outputs = rows.shape[1], targets.shape[1]
    work, learnt = np.empty(size + outputs), 0
    for t in range(len(rows)):
        known = _known(targets[t])
        apart = len(queries) > 0 or not known
        leverage = stretch = 0.0
        if apart:
            _load(queries[t] if len(queries) else rows[t], work)
            leverage = _substitute(factor, size, work)
            for k in range(outputs):
                predictions[t, k] = -work[size + k]
        if known:
            _load(rows[t], work)
            stretch = _absorb(factor, np.sqrt(forgetting), work, targets[t])
        if not apart:
            leverage = forgetting * (stretch - 1)
            for k in range(outputs):
                predictions[t, k] = -work[size + k]
        for k in range(outputs):
            variance = noise_std**2 if noise_std > 0 else _noise_variance(tally, k)
            spreads[t, k] = np.sqrt(variance * (1 + leverage))
        if known:
            learnt += 1
            tally[0] = forgetting * tally[0] + 1
            for k in range(outputs):
                error = targets[t, k] + work[size + k]
                tally[1 + k] = forgetting * tally[1 + k] + error * error / stretch
    return learnt


@kernel
def descend(
    weights: np.ndarray,
    tally: np.ndarray,
    rate: float,
    normalized: bool,
    queries: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    predictions: np.ndarray,
    spreads: np.ndarray,
) -> None:
    """Least mean squares on `weights` (outputs, features): w += rate e phi / (phi' phi or 1)."""
    memory = 0.99  # the spread follows about the last hundred errors
    for t in range(len(rows)):
        row = rows[t]
        known = _known(targets[t])
        gain = rate / dot(row, row) if normalized else rate
        for k in range(len(weights)):
            w = weights[k]
            fitted = dot(w, row)
            predictions[t, k] = dot(w, queries[t]) if len(queries) else fitted
            spreads[t, k] = np.sqrt(_noise_variance(tally, k))
            if known:
                error = targets[t, k] - fitted
                tally[1 + k] = memory * tally[1 + k] + error * error
                for i in range(len(row)):
                    w[i] += gain * error * row[i]
        if known:
            tally[0] = memory * tally[0] + 1

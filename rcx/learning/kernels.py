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
    for i in range(0, size, 2):  # two rows a sweep, to halve the traffic in `work`
        upper, lower = factor[i, i:], factor[min(i + 1, size - 1), i:]
        rest, count = work[i:], size - i
        v0 = rest[0] * (1 / upper[0])  # the reciprocal need not wait for the last sweep
        keep0, take0, stretch = _turn(v0, decay, stretch)
        upper[0] = keep0 * upper[0] + take0 * rest[0]
        if count == 1:
            for k in range(len(target)):
                z = upper[1 + k]
                upper[1 + k] = keep0 * z + take0 * (rest[1 + k] + target[k])
                rest[1 + k] -= v0 * z
            break
        v1 = (rest[1] - v0 * upper[1]) * (1 / lower[1])
        keep1, take1, stretch = _turn(v1, decay, stretch)
        a, b, w = upper[1:], lower[1:], rest[1:]
        for j in range(len(w)):
            above, below, before = a[j], b[j], w[j]
            between = before - v0 * above
            a[j], b[j] = keep0 * above + take0 * before, keep1 * below + take1 * between
            w[j] = between - v1 * below
        for k in range(len(target)):
            upper[count + k] += take0 * target[k]
            lower[count + k] += take1 * target[k]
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

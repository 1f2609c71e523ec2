"""Learning one sample at a time. Each prediction is made before its step's sample is learnt.

A step predicts `queries[t]`, then learns (`rows[t]`, `targets[t]`); with no queries it predicts
`rows[t]`. A sample with a NaN target is not learnt. `tally` holds the weighted count of samples,
then each output's weighted sum of squared errors.
"""

import numpy as np

from rcx._runtime.compiler import in_place, inlined, spliced
from rcx._runtime.products import aligned_zeros, dot


def padded(factor: np.ndarray) -> np.ndarray:
    """A copy whose rows fill whole cache lines, with two more rows for `rotate` to work in."""
    size = len(factor)
    room = aligned_zeros((size + 2, size + -size % 8))
    room[:size, :size] = factor
    return room


@inlined
def _known(target: np.ndarray) -> bool:
    for k in range(len(target)):  # noqa: SIM110  (Numba has no generators)
        if target[k] != target[k]:
            return False
    return True


@inlined
def _load(features: np.ndarray, work: np.ndarray) -> None:
    for i in range(len(work)):
        work[i] = features[i] if i < len(features) else 0.0


@spliced
def _substitute(factor: np.ndarray, size: int, work: np.ndarray) -> float:
    """Turn `work` = [phi, 0] into [., -prediction], and return phi' A^-1 phi."""
    leverage = 0.0
    for i in range(size):
        row, rest = factor[i, i:], work[i:]
        v = rest[0] / row[0]
        leverage += v * v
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


@spliced
def _absorb(factor: np.ndarray, size: int, decay: float, work: np.ndarray, y: np.ndarray) -> float:
    """As `_substitute`, while rotating [phi, y] into `decay` times the factor.

    The rotations' cosines are kept apart from `work` (Gentleman 1973), in
    stretch = 1 + phi' A^-1 phi / decay^2, which is returned. So `work` never meets the target.
    """
    stretch = 1.0
    for i in range(0, size - 3, 4):  # four rows a sweep, to spare loop starts and traffic in `work`
        # From the start of a cache line; all is 0 up to o. A mask shows LLVM that none is negative.
        start, o = i & 0xFFFFFFF8, i & 4
        a, b, w = factor[i, start:], factor[i + 1, start:], work[start:]
        c, d, p, q, r = factor[i + 2, start:], factor[i + 3, start:], o + 1, o + 2, o + 3
        v0 = w[o] * (1 / a[o])  # the reciprocals need not wait for the last sweep
        v1 = (w[p] - v0 * a[p]) * (1 / b[p])
        v2 = (w[q] - v0 * a[q] - v1 * b[q]) * (1 / c[q])
        v3 = (w[r] - v0 * a[r] - v1 * b[r] - v2 * c[r]) * (1 / d[r])
        keep0, take0, stretch = _turn(v0, decay, stretch)
        keep1, take1, stretch = _turn(v1, decay, stretch)
        keep2, take2, stretch = _turn(v2, decay, stretch)
        keep3, take3, stretch = _turn(v3, decay, stretch)
        for j in range(len(w) & 0xFFFFFFF8):  # all of it, but LLVM need not provide for a remainder
            r0, r1, r2, r3, left = a[j], b[j], c[j], d[j], w[j]
            a[j], left = keep0 * r0 + take0 * left, left - v0 * r0
            b[j], left = keep1 * r1 + take1 * left, left - v1 * r1
            c[j], left = keep2 * r2 + take2 * left, left - v2 * r2
            d[j], w[j] = keep3 * r3 + take3 * left, left - v3 * r3
        b[o] = c[o] = c[p] = d[o] = d[p] = d[q] = w[o] = w[p] = w[q] = w[r] = 0.0  # only rounding
        for k in range(len(y)):
            j, target = size - start + k, y[k]
            a[j], b[j] = a[j] + take0 * target, b[j] + take1 * target
            c[j], d[j] = c[j] + take2 * target, d[j] + take3 * target
    for i in range(size - size % 4, size):
        a, w = factor[i, i:], work[i:]
        v0 = w[0] / a[0]
        keep0, take0, stretch = _turn(v0, decay, stretch)
        for j in range(len(w)):
            a[j], w[j] = keep0 * a[j] + take0 * w[j], w[j] - v0 * a[j]
        for k in range(len(y)):
            factor[i, size + k] += take0 * y[k]
    return stretch


@in_place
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

    `factor` is as `padded` lays it out. A `noise_std` of 0 is estimated from `tally`.
    """
    size, outputs = rows.shape[1], targets.shape[1]
    asked, work, learnt = factor[-2], factor[-1], 0
    for t in range(len(rows)):
        known = _known(targets[t])
        apart = len(queries) > 0 or not known
        leverage = stretch = 0.0
        if apart:
            _load(queries[t] if len(queries) else rows[t], asked)
            leverage = _substitute(factor, size, asked)
        if known:
            _load(rows[t], work)
            stretch = _absorb(factor, size, np.sqrt(forgetting), work, targets[t])
            leverage = leverage if apart else forgetting * (stretch - 1)
        for k in range(outputs):
            predictions[t, k] = -(asked[size + k] if apart else work[size + k])
            variance = tally[1 + k] / tally[0] if tally[0] > 0 else 1.0
            spreads[t, k] = np.sqrt((noise_std * noise_std or variance) * (1 + leverage))
            if known:
                error = targets[t, k] + work[size + k]
                tally[1 + k] = forgetting * tally[1 + k] + error * error / stretch
        if known:
            learnt += 1
            tally[0] = forgetting * tally[0] + 1
    return learnt


@in_place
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
            spreads[t, k] = np.sqrt(tally[1 + k] / tally[0]) if tally[0] > 0 else 1.0
            if known:
                error = targets[t, k] - fitted
                tally[1 + k] = memory * tally[1 + k] + error * error
                for i in range(len(row)):
                    w[i] += gain * error * row[i]
        if known:
            tally[0] = memory * tally[0] + 1

"""Learning one sample at a time. Each prediction is made before its step's sample is learnt.

A step predicts `queries[t]`, then learns (`rows[t]`, `targets[t]`); with no queries it predicts
`rows[t]`. A sample with a NaN target is not learnt. `tally` holds the weighted count of samples,
then each output's weighted sum of squared errors.
"""

import numpy as np

from rcx.kernels.compiler import dot, inlined, kernel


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
def _absorb(
    factor: np.ndarray, size: int, decay: float, work: np.ndarray, blind: np.ndarray
) -> float:
    """Rotate `work` = [phi, y] into `decay` times the factor; return the cosines' product, g.

    `blind` follows the same rotations with y = 0, so it ends as -g times the prediction, which
    therefore cannot depend on y. And 1 / g^2 = 1 + phi' A^-1 phi / decay^2.
    """
    cosines = 1.0
    for i in range(size):
        a, b = decay * factor[i, i], work[i]
        r = np.sqrt(a * a + b * b)
        c, s = a / r, b / r
        cd, sd = c * decay, s * decay
        factor[i, i] = r
        cosines *= c
        for k in range(len(blind)):
            blind[k] = c * blind[k] - sd * factor[i, size + k]
        row, rest = factor[i, i + 1 :], work[i + 1 :]
        for j in range(len(rest)):
            old, new = row[j], rest[j]
            row[j] = cd * old + s * new
            rest[j] = c * new - sd * old
    return cosines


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
    work, blind = np.empty(size + outputs), np.empty(outputs)
    learnt, leverage = 0, 0.0
    for t in range(len(rows)):
        known = _known(targets[t])
        apart = len(queries) > 0 or not known
        if apart:
            query = queries[t] if len(queries) else rows[t]
            for i in range(size + outputs):
                work[i] = query[i] if i < size else 0.0
            leverage = _substitute(factor, size, work)
            for k in range(outputs):
                predictions[t, k] = -work[size + k]
        if known:
            for i in range(size):
                work[i] = rows[t, i]
            for k in range(outputs):
                work[size + k], blind[k] = targets[t, k], 0.0
            cosines = _absorb(factor, size, np.sqrt(forgetting), work, blind)
            if not apart:
                leverage = forgetting * (1 / cosines**2 - 1)
                for k in range(outputs):
                    predictions[t, k] = -blind[k] / cosines
        for k in range(outputs):
            variance = noise_std**2 if noise_std > 0 else _noise_variance(tally, k)
            spreads[t, k] = np.sqrt(variance * (1 + leverage))
        if known:
            learnt += 1
            tally[0] = forgetting * tally[0] + 1
            for k in range(outputs):
                tally[1 + k] = forgetting * tally[1 + k] + work[size + k] ** 2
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

"""A Kalman filter for one channel: z[t] = seen . s[t] + noise, and s[t + 1] = T s[t] + noise."""

from typing import NamedTuple

import numpy as np

from rcx._runtime.compiler import inlined, kernel
from rcx._runtime.products import dot


class Transition(NamedTuple):
    """(T s)[i] = own[i] s[i] + cross[i] s[partner[i]], which covers decays, sums and rotations.

    A partner is the state itself, or its neighbour.
    """

    own: np.ndarray
    cross: np.ndarray
    partner: np.ndarray


@inlined
def _move(T: Transition, state: np.ndarray, moved: np.ndarray) -> None:
    for i in range(len(state)):
        moved[i] = T.own[i] * state[i] + T.cross[i] * state[T.partner[i]]


@inlined
def _sandwich(T: Transition, matrix: np.ndarray, scratch: np.ndarray) -> None:
    """matrix = T matrix T', with `scratch` of zeros (size, size + 2) that keeps its margins."""
    for i in range(len(matrix)):
        own, cross, row, other = T.own[i], T.cross[i], matrix[i], matrix[T.partner[i]]
        moved = scratch[i, 1:]
        for j in range(len(matrix)):
            moved[j] = own * row[j] + cross * other[j]
    for i in range(len(matrix)):
        row, left, moved, right = matrix[i], scratch[i], scratch[i, 1:], scratch[i, 2:]
        for j in range(len(matrix)):  # choosing a neighbour vectorises, unlike looking one up
            after, before = right[j], left[j]
            row[j] = T.own[j] * moved[j] + T.cross[j] * (after if T.partner[j] > j else before)


@kernel
def riccati(
    T: Transition, seen: np.ndarray, variances: np.ndarray, gaps: np.ndarray, gains: np.ndarray
) -> None:
    """Fill `gains` (steps, states + 1) with each step's gain, then its error's standard deviation.

    `variances` holds those of the first state, of the states' noise, and of z's noise. At
    `gaps` (steps,) that noise is infinite.
    """
    size = len(seen)
    P, scratch, shared = np.zeros((size, size)), np.zeros((size, size + 2)), np.empty(size)
    for i in range(size):
        P[i, i] = variances[i]
    for t in range(len(gains)):
        for i in range(size):
            shared[i] = dot(P[i], seen)
        variance = np.inf if gaps[t] else max(dot(shared, seen), 0.0) + variances[-1]
        for i in range(size):
            gain = gains[t, i] = shared[i] / variance
            for j in range(size):
                P[i, j] -= gain * shared[j]
        gains[t, size] = variance**0.5
        _sandwich(T, P, scratch)
        for i in range(size):
            P[i, i] += variances[size + i]


@kernel
def follow(
    T: Transition,
    seen: np.ndarray,
    gains: np.ndarray,
    state: np.ndarray,
    age: int,
    trace: np.ndarray,
    start: int,
    stop: int,
    observed: bool,
) -> None:
    """Move `state`, which has seen `age` values, along some steps of `trace`, and complete them.

    `trace` is [z, d, base, spread] (4, steps), where z = base + spread d. If `observed`, z is
    given, else d is. A z that is NaN is a gap, and no innovation. The last row of `gains` serves
    for ever.
    """
    size = len(seen)
    corrected = np.empty(size)
    for t in range(start, stop):
        gain = gains[min(age + t - start, len(gains) - 1)]
        base, spread = dot(seen, state), gain[size]
        if observed:
            error = 0.0 if np.isnan(trace[0, t]) else trace[0, t] - base
            trace[1, t] = error / spread
        else:
            error = spread * trace[1, t]
            trace[0, t] = base + error
        trace[2, t], trace[3, t] = base, spread
        for i in range(size):
            corrected[i] = state[i] + gain[i] * error
        _move(T, corrected, state)


@kernel
def whiten(
    T: Transition, seen: np.ndarray, gains: np.ndarray, gaps: np.ndarray, columns: np.ndarray
) -> None:
    """Replace each of `columns` (steps, columns) by its standardised errors under one filter.

    The filter learns nothing from the rows at `gaps`.
    """
    size, count = len(seen), columns.shape[1]
    state, corrected = np.zeros((size, count)), np.empty((size, count))
    for t in range(len(columns)):
        gain, errors = gains[min(t, len(gains) - 1)], columns[t]
        for i in range(size):
            for c in range(count):
                errors[c] -= seen[i] * state[i, c]
        for i in range(size):
            for c in range(count):
                corrected[i, c] = state[i, c] + (0.0 if gaps[t] else gain[i] * errors[c])
        for i in range(size):
            for c in range(count):
                state[i, c] = T.own[i] * corrected[i, c] + T.cross[i] * corrected[T.partner[i], c]
        for c in range(count):
            errors[c] /= gain[size]


@kernel
def smoother_score(
    back: Transition, seen: np.ndarray, gains: np.ndarray, d: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums` (2, variances) the two terms of each variance's score: found and expected.

    Twice the log-likelihood's derivative is their difference. `back` is T transposed, and r and N
    are the disturbance smoother's.
    """
    size = len(seen)
    r, N, scratch = np.zeros(size), np.zeros((size, size)), np.zeros((size, size + 2))
    moved, pulled = np.empty(size), np.empty(size)
    for t in range(len(d) - 1, -1, -1):
        for i in range(size):
            sums[0, size + i] += r[i] ** 2
            sums[1, size + i] += N[i, i]
        gain, spread = gains[t, :size], gains[t, size]
        _move(back, r, moved)
        _sandwich(back, N, scratch)
        for i in range(size):
            pulled[i] = dot(N[i], gain)
        found, expected = d[t] / spread - dot(gain, moved), spread**-2 + dot(gain, pulled)
        sums[0, -1] += found**2
        sums[1, -1] += expected
        for i in range(size):
            r[i] = moved[i] + seen[i] * found
            rest, own = expected * seen[i] - pulled[i], seen[i]
            for j in range(size):
                N[i, j] += rest * seen[j] - own * pulled[j]
    for i in range(size):
        sums[0, i] += r[i] ** 2
        sums[1, i] += N[i, i]

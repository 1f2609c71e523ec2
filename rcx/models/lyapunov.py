"""The Lyapunov spectrum of a map, by Benettin's method on finite differences.

Twins of an orbit start a small gap away in orthogonal directions. Every few steps, QR gives the
growth along each direction, and sets the gaps back. It needs no Jacobian, so any cell serves.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rcx._runtime import threads
from rcx._runtime.progress import track

# From a state (size,) and a number of steps: the values (steps, channels), and the state after.
Advance = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]

_GAP = 1e-6  # between the rounding in a readout's sum and the curvature of a unit
_SPREAD = 6.0  # the most by which two directions' log growths part before the gaps are set back
_LOST = -11.0  # a gap that shrinks by this log is mostly rounding
_PILOT, _ROUNDS, _BLOCKS = 400, 5000, 10
_CLEARLY = -1 / _PILOT  # below 0: in so short a run, an exponent of 0 has either sign


class Spectrum(NamedTuple):
    exponents: np.ndarray  # for each step, the largest first
    errors: np.ndarray  # their standard errors
    values: np.ndarray  # (steps, channels): along the orbit


def spectrum(
    advance: Advance, state: np.ndarray, steps: Callable[[int], int], counts: range
) -> Spectrum | None:
    """Over at most `steps(count)`; None if the orbit diverges.

    It takes as many of `counts` as bring the exponents' sum below 0, which a short pilot tells.
    """
    count = counts[0]
    while True:
        if (pilot := _follow(advance, state, count, 2, _PILOT)) is None:
            return None
        rates = pilot[0][_PILOT // 2 :].mean(axis=0) / 2
        if rates.sum() < _CLEARLY or count == counts[-1]:
            break
        count = min(2 * count, counts[-1])
    needed = min(count, int((rates.cumsum() >= _CLEARLY).sum()) + 1)
    count = min(counts[-1], max(counts[0], needed + 1))
    interval = int(np.clip(_SPREAD / (np.ptp(np.append(rates[:needed], 0)) + 1e-9), 1, 200))
    rounds = int(np.clip(steps(count) // interval, 2 * _BLOCKS, _ROUNDS))
    if (followed := _follow(advance, state, count, interval, rounds)) is None:
        return None
    growths = followed[0][rounds // 20 + 1 :]  # the directions first have to settle
    blocks = [block.mean(axis=0) for block in np.array_split(growths, _BLOCKS)]
    means, errors = growths.mean(axis=0), np.std(blocks, axis=0, ddof=1) / _BLOCKS**0.5
    order = np.argsort(-means)[: max(1, np.count_nonzero(means > _LOST))]
    return Spectrum(means[order] / interval, errors[order] / interval, followed[1])


def kaplan_yorke(exponents: np.ndarray) -> float | None:
    """k + (l_1 + ... + l_k) / |l_(k+1)| for the last sum that is not negative, if one is known."""
    k = np.count_nonzero(exponents.cumsum() >= 0)
    return float(k - exponents[:k].sum() / exponents[k]) if k < len(exponents) else None


def _follow(
    advance: Advance, state: np.ndarray, count: int, interval: int, rounds: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The log growths (rounds, count) and the values."""
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(len(state), count)))[0]
    growths, values = [], []
    with threads.for_size(count), np.errstate(all="ignore"):
        for _ in track(range(rounds), "Following nearby orbits"):
            twins = [advance(state + _GAP * each, interval)[1] for each in directions.T]
            own, state = advance(state, interval)
            gaps = (np.array(twins) - state).T / _GAP
            if not np.isfinite(gaps).all():
                return None
            directions, stretch = np.linalg.qr(gaps)
            growths.append(np.log(np.abs(stretch.diagonal()).clip(np.finfo(float).eps)))
            values.append(own)
    return np.array(growths), np.vstack(values)

"""Differencing a series, and undoing it."""

import numpy as np

from rcx.kernels.compiler import kernel


@kernel
def recur(trace: np.ndarray, taps: np.ndarray, lags: np.ndarray, first: int, observed: int) -> None:
    """Complete `trace` = [z, d, base] (3, steps, channels) from step `first` on.

    base[t] = sum over j of taps[0, j] z[t - lags[j]] + taps[1, j] d[t - lags[j]], and
    z = base + d. Before step `observed`, z is given; from there on, d is.
    """
    for t in range(first, trace.shape[1]):
        for c in range(trace.shape[2]):
            base = 0.0
            for j in range(len(lags)):
                base += (
                    taps[0, j] * trace[0, t - lags[j], c] + taps[1, j] * trace[1, t - lags[j], c]
                )
            trace[2, t, c] = base
            if t < observed:
                trace[1, t, c] = trace[0, t, c] - base
            else:
                trace[0, t, c] = base + trace[1, t, c]

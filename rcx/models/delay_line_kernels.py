"""One delay line of a filter bank, with its units on the contiguous axis."""

from typing import NamedTuple

import numpy as np

from rcx._runtime.compiler import kernel

TAPS, RIVALS = 9, 7
_ZERO, _ONE = np.float32(0), np.float32(1)
_FLAT = np.float32(1e-6)  # taps whose squared deviations sum to less have no shape to match
_HUM = np.float32(1e-12)  # keeps a silent resonator from decaying into slow subnormal numbers


class Signal(NamedTuple):
    """What a line carries: s = u . mix, then s(t) - s(t - lag), sqrt |s|, and a moving mean."""

    mix: np.ndarray  # (channels,)
    lag: int  # 0 leaves the difference out
    rectified: bool
    window: int  # of the moving mean
    spacing: int  # the steps between two taps
    padded: bool  # the steps at which some taps lie past an end are pooled too


class Units(NamedTuple):
    """What reads a line. Each column of weights has mean 0 and length 1."""

    weights: np.ndarray  # (TAPS, filters + templates)
    thresholds: np.ndarray  # (filters,)
    poles: np.ndarray  # (2, resonators): real and imaginary parts


@kernel
def carried(signal: Signal, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each sequence's signal between margins of zeros, so that step t's first tap is at t.

    `values` is (sequences, channels, steps).
    """
    margin, window = TAPS // 2 * signal.spacing, signal.window
    out = np.zeros((len(values), values.shape[2] + 2 * margin), np.float32)
    for i, length in enumerate(lengths):
        s = np.zeros(length)
        for channel in np.flatnonzero(signal.mix):
            weight, u = signal.mix[channel], values[i, channel]
            for t in range(length):
                s[t] += weight * u[t]
        if signal.lag:
            for t in range(length - 1, -1, -1):
                change = s[t] - s[max(t - signal.lag, 0)]
                s[t] = np.sqrt(abs(change)) if signal.rectified else change
        total = window * s[0]  # the first value stands in for those before it
        for t in range(length):
            total += s[t] - s[max(t - window, 0)]
            out[i, margin + t] = total / window
    return out


@kernel
def pool(
    units: Units, spacing: int, signals: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For each of the `signals`, its units' statistics over the steps from its start to its end.

    With z = weights' taps, they are: the share of steps at which a filter's z passes its
    threshold; the root of the mean |z|, counted where z beats the next RIVALS units; the least
    distance sqrt(1 - correlation) of the taps from a template; and the root of a resonator's mean
    |r|, where r' = pole r + the middle tap.
    """
    w, thresholds, (cosines, sines) = units.weights, units.thresholds, units.poles
    filters, size, resonators = len(thresholds), w.shape[1], len(cosines)
    w0, w1, w2, w3, w4, w5, w6, w7, w8 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]
    out = np.zeros((len(signals), filters + size + resonators), np.float32)
    z = np.empty(size, np.float32)
    matches = z[filters:]
    for i, s in enumerate(signals):
        above, won = out[i, :filters], out[i, filters : 2 * filters]
        best, amplitude = out[i, 2 * filters : filters + size], out[i, filters + size :]
        real, imaginary = np.zeros(resonators, np.float32), np.zeros(resonators, np.float32)
        best[:] = -1
        for t in range(starts[i], ends[i]):
            taps = s[t::spacing]
            s0, s1, s2, s3, s4 = taps[0], taps[1], taps[2], taps[3], taps[4]
            s5, s6, s7, s8 = taps[5], taps[6], taps[7], taps[8]
            mean, squares = (s0 + s1 + s2 + s3 + s4 + s5 + s6 + s7 + s8) / np.float32(TAPS), _FLAT
            for k in range(TAPS):
                squares += (taps[k] - mean) * (taps[k] - mean)
            gain = _ONE / np.sqrt(squares)
            for u in range(size):
                early = w0[u] * s0 + w1[u] * s1 + w2[u] * s2 + w3[u] * s3 + w4[u] * s4
                z[u] = early + w5[u] * s5 + w6[u] * s6 + w7[u] * s7 + w8[u] * s8
            for u in range(resonators):
                a = cosines[u] * real[u] - sines[u] * imaginary[u] + (s4 + _HUM)
                b = cosines[u] * imaginary[u] + sines[u] * real[u]
                real[u], imaginary[u] = a, b
                amplitude[u] += np.sqrt(a * a + b * b)
            for u in range(size - filters):
                best[u] = max(best[u], gain * matches[u])
            for u in range(filters):
                rival = max(z[u + 1], z[u + 2], z[u + 3], z[u + 4], z[u + 5], z[u + 6], z[u + 7])
                above[u] += _ONE if z[u] > thresholds[u] else _ZERO
                won[u] += abs(z[u]) if z[u] > rival else _ZERO
        steps = np.float32(ends[i] - starts[i])
        for u in range(filters):
            above[u], won[u] = above[u] / steps, np.sqrt(won[u] / steps)
        for u in range(size - filters):
            best[u] = np.sqrt(max(_ONE - best[u], _ZERO))
        for u in range(resonators):
            amplitude[u] = np.sqrt(amplitude[u] / steps)
    return out

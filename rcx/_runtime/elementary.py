"""Elementary functions for kernels, with no call or branch to stop a loop from vectorising."""

from functools import partial

import numpy as np

from rcx._runtime.compiler import REORDERING, inlined

_ROOT_HALF = np.float64(0.5**0.5).view(np.int64)
_MANTISSA = 52  # bits


@inlined
def log(x: float) -> float:
    """Of a normal, positive x = 2^k m: k ln 2 + 2 artanh((m - 1) / (m + 1)), with m near 1."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF) >> _MANTISSA
    m = np.int64(bits - (k << _MANTISSA)).view(np.float64)
    s = (m - 1) / (m + 1)
    t = s * s
    tail = 1 / 11 + t * (1 / 13 + t * (1 / 15 + t * (1 / 17 + t * (1 / 19))))
    series = 1 + t * (1 / 3 + t * (1 / 5 + t * (1 / 7 + t * (1 / 9 + t * tail))))
    return k * 0.6931471805599453 + 2 * s * series


@inlined
def exp(x: float) -> float:
    """For |x| up to 16, to 13 digits: Taylor's series of exp(x / 256), squared eight times."""
    r = x * (1 / 256)
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320)))
    y = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    for _ in range(8):
        y *= y
    return y


@partial(inlined, fastmath=REORDERING)
def total(values: np.ndarray) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@inlined
def largest(values: np.ndarray) -> float:
    result = -np.inf
    for i in range(len(values)):
        result = values[i] if values[i] > result else result
    return result

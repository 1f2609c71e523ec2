"""Inner products."""

import numpy as np

from rcx._runtime.compiler import reordering

_THREADED = 460_800  # entries, from which OpenBLAS spreads a matrix-vector product over threads


@reordering
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@reordering
def multiply(matrix: np.ndarray, x: np.ndarray, out: np.ndarray, upwards: bool) -> None:
    """out = matrix x. Alternating `upwards` starts each product on the rows still in the cache."""
    if matrix.size >= _THREADED:
        np.dot(matrix, x, out)
        return
    groups = len(out) // 4
    for group in range(groups):
        i = 4 * (groups - 1 - group if upwards else group)
        s0 = s1 = s2 = s3 = 0.0
        for j in range(len(x)):
            s0 += matrix[i, j] * x[j]
            s1 += matrix[i + 1, j] * x[j]
            s2 += matrix[i + 2, j] * x[j]
            s3 += matrix[i + 3, j] * x[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = s0, s1, s2, s3
    for i in range(4 * groups, len(out)):
        out[i] = dot(matrix[i], x)

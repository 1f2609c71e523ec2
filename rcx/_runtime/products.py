"""Products of vectors and matrices, as parts of kernels."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rcx._runtime.compiler import REORDERING, part, reordering

THREADED = 460_800  # entries, from which OpenBLAS spreads a matrix-vector product over threads
LANES = 16  # sparse rows summed side by side
PRODUCT = "f8[::1], f8[:, ::1], f8[::1], f8[::1], i8"  # the types that any dense product takes


def aligned_zeros(shape: tuple[int, ...], dtype: Any = float) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros((size := math.prod(shape)) + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size].reshape(shape)


@intrinsic
def _add_picked(
    typing: Any, z: Any, values: Any, columns: Any, x: Any, start: Any, end: Any
) -> Any:
    """z[i] += values[k + i] x[columns[k + i]] for i < LANES and k in range(start, end, LANES).

    It is spelt out as vectors, which LLVM would not find.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip(signature.args[:4], arguments, strict=False)
        z, values, columns, x = (context.make_array(t)(context, builder, a).data for t, a in arrays)
        vector, integer = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(64)
        z, picked = builder.bitcast(z, vector.as_pointer()), vector(None)
        sums = cgutils.alloca_once_value(builder, builder.load(z, align=8))
        with cgutils.for_range_slice(builder, *arguments[4:], integer(LANES)) as (k, _):
            for i in range(0, LANES, 2):  # loads are the bound, so each brings two 32-bit columns
                place = builder.gep(columns, [builder.add(k, integer(i))])
                pair = builder.load(builder.bitcast(place, integer.as_pointer()), align=4)
                low, high = builder.and_(pair, integer(2**32 - 1)), builder.lshr(pair, integer(32))
                for lane, column in enumerate([low, high], i):
                    read = builder.load(builder.gep(x, [column]))
                    picked = builder.insert_element(picked, read, integer(lane))
            weights = builder.load(builder.bitcast(builder.gep(values, [k]), z.type), align=8)
            terms = builder.fmul(weights, picked, flags=["contract"])
            builder.store(builder.fadd(builder.load(sums), terms, flags=["contract"]), sums)
        builder.store(builder.load(sums), z, align=8)

    return types.none(z, values, columns, x, start, end), generate


@part("f8[::1], i8[::1], u4[::1], f8[::1], f8[::1]")
def add_rows(z: np.ndarray, starts: Any, columns: Any, values: Any, x: np.ndarray) -> None:
    """z += A x, where A's rows go in groups of LANES, interleaved and padded.

    A group begins at `starts` of its first row. The last may write past the end of `z`.
    """
    for i in range(0, len(z), LANES):
        _add_picked(z[i:], values, columns, x, starts[i], starts[i + 1])


@reordering
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@part(PRODUCT, fastmath=REORDERING)
def multiply(desk: Any, matrix: np.ndarray, x: np.ndarray, out: np.ndarray, t: int) -> None:
    """out = matrix x. Step `t` starts on the rows that the last one left in the cache."""
    groups = len(out) // 4
    for group in range(groups):
        i = 4 * (groups - 1 - group if t & 1 else group)
        s0 = s1 = s2 = s3 = 0.0
        for j in range(len(x)):
            s0 += matrix[i, j] * x[j]
            s1 += matrix[i + 1, j] * x[j]
            s2 += matrix[i + 2, j] * x[j]
            s3 += matrix[i + 3, j] * x[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = s0, s1, s2, s3
    for i in range(4 * groups, len(out)):
        out[i] = dot(matrix[i], x)


@part(PRODUCT, _nrt=True)
def multiply_by_blas(desk: Any, matrix: np.ndarray, x: np.ndarray, out: np.ndarray, t: int) -> None:
    np.dot(matrix, x, out)

"""Inner products."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rcx._runtime.compiler import reordering

THREADED = 460_800  # entries, from which OpenBLAS spreads a matrix-vector product over threads
LANES = 8  # sparse rows summed side by side


@intrinsic
def add_picked(typing: Any, z: Any, values: Any, columns: Any, x: Any, start: Any, end: Any) -> Any:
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
            for i in map(integer, range(LANES)):
                column = builder.load(builder.gep(columns, [builder.add(k, i)]))
                read = builder.load(builder.gep(x, [builder.zext(column, integer)]))
                picked = builder.insert_element(picked, read, i)
            weights = builder.load(builder.bitcast(builder.gep(values, [k]), z.type), align=8)
            terms = builder.fmul(weights, picked, flags=["contract"])
            builder.store(builder.fadd(builder.load(sums), terms, flags=["contract"]), sums)
        builder.store(builder.load(sums), z, align=8)

    return types.none(z, values, columns, x, start, end), generate


@reordering
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@reordering
def multiply(matrix: np.ndarray, x: np.ndarray, out: np.ndarray, upwards: bool) -> None:
    """out = matrix x. Alternating `upwards` starts each product on the rows still in the cache."""
    if matrix.size >= THREADED:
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

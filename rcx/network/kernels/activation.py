"""The leaky update x' = (1 - a) x + a f(z) or f((1 - a) x + a z), in a form that vectorises."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from rcx._runtime.compiler import inlined
from rcx.network.activations import BUILT_IN, tanh

TANH, SIGMOID, RELU = map(BUILT_IN.index, ("tanh", "sigmoid", "relu"))


@intrinsic
def _power_of_two(typing: Any, shifted: Any) -> Any:
    """2^k, from a float whose lowest mantissa bits hold the integer k."""
    bits = types.Integer.from_bitwidth(shifted.bitwidth)
    info = np.finfo(shifted.name)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(bits)
        exponent = builder.add(builder.bitcast(arguments[0], integer), integer(info.maxexp - 1))
        return builder.bitcast(builder.shl(exponent, integer(info.nmant)), arguments[0].type)

    return shifted(shifted), generate


@overload(tanh, jit_options={"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True})
def _compile_tanh(z: Any) -> Any:
    """tanh to a few units in the last place, with no call or branch to stop vectorising.

    With 2z = k ln 2 + r and s = 2^k, the Padé approximant e^r = (P + Q) / (P - Q) gives
    tanh z = ((s - 1) P + (s + 1) Q) / ((s + 1) P + (s - 1) Q), in one division.
    """
    real = np.dtype(z.name).type
    one, limit, ln2, log2e = real(1), real(40), real(np.log(2)), real(1 / np.log(2))
    rounder = real(1.5 * 2 ** np.finfo(real).nmant)  # adding it rounds to an integer
    p1, p2, p3 = real(5 / 44), real(1 / 792), real(1 / 665280)
    q0, q1, q2 = real(1 / 2), real(1 / 66), real(1 / 15840)

    def compute(z: Any) -> Any:
        y = z + z
        y = limit if y > limit else y
        y = -limit if y < -limit else y
        shifted = y * log2e + rounder
        r = y - (shifted - rounder) * ln2
        rr = r * r
        p = one + rr * (p1 + rr * (p2 + rr * p3))
        q = r * (q0 + rr * (q1 + rr * q2))
        s = _power_of_two(shifted)
        return ((s - one) * p + (s + one) * q) / ((s + one) * p + (s - one) * q)

    return compute


@inlined
def _tanh_of(z: np.ndarray) -> None:
    # Each tanh is one long chain of operations, so two at a time keep the processor busy.
    count = len(z) // 16 * 8
    a, b, rest = z[:count], z[count:], z[2 * count :]
    for i in range(count):
        a[i], b[i] = tanh(a[i]), tanh(b[i])
    for i in range(len(rest)):
        rest[i] = tanh(rest[i])


@inlined
def _activate(z: np.ndarray, activation: int) -> None:
    half, zero = np.float32(0.5), np.float32(0)  # exact, and they do not widen float32
    if activation == SIGMOID:
        for i in range(len(z)):
            z[i] *= half
    if activation in (TANH, SIGMOID):  # in one place, as each copy is compiled anew
        _tanh_of(z)
    if activation == SIGMOID:
        for i in range(len(z)):
            z[i] = half + half * z[i]
    elif activation == RELU:
        for i in range(len(z)):
            z[i] = zero if z[i] < zero else z[i]


def _at(leak: Any, i: int) -> Any:
    """The leak rate of element `i`: units have one each, a batch's lanes share one."""


@overload(_at, strict=False, inline="always")
def _compile_at(leak: Any, i: Any) -> Any:
    if isinstance(leak, types.Array):
        return lambda leak, i: leak[i]
    return lambda leak, i: leak


@inlined
def settle(x: np.ndarray, z: np.ndarray, leak: Any, activation: int, inside: int) -> None:
    """Move the states `x` by their summed input `z`, which is overwritten."""
    for leaking in (inside != 0, inside == 0):  # a loop, so that each part is compiled once
        if leaking:
            for i in range(len(x)):
                a = _at(leak, i)
                x[i] = (np.float32(1) - a) * x[i] + a * z[i]
        else:
            _activate(x if inside else z, activation)

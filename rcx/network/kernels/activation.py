"""The compiled forms of the built-in activations. They vectorise, and do not widen float32."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from rcx._runtime.compiler import OPTIONS
from rcx.network.activations import relu, sigmoid, tanh

_OPTIONS = OPTIONS | {"forceinline": True}
_HALF, _ZERO = np.float32(0.5), np.float32(0)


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


@overload(tanh, jit_options=_OPTIONS)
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


@overload(sigmoid, jit_options=_OPTIONS, strict=False)
def _compile_sigmoid(z: Any) -> Any:
    return lambda z: _HALF + _HALF * tanh(_HALF * z)


@overload(relu, jit_options=_OPTIONS, strict=False)
def _compile_relu(z: Any) -> Any:
    return lambda z: _ZERO if z < _ZERO else z

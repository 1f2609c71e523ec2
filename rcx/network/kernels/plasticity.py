"""Intrinsic plasticity: one gradient step per sample on each unit's gain and shift."""

import numpy as np

from rcx._runtime.compiler import inlined, kernel
from rcx._runtime.products import LANES
from rcx.network.activations import tanh
from rcx.network.kernels.activation import SIGMOID
from rcx.network.kernels.sequence import Wiring, advance, gather

_RATE = 5e-4
# Pasted into a kernel, they would count references to their views.
_gather, _advance = inlined(gather.py_func), inlined(advance.py_func)


@kernel
def adapt(
    net: Wiring, drive: np.ndarray, aims: np.ndarray, gain: np.ndarray, shift: np.ndarray
) -> None:
    """Run `drive` from x = 0, bringing each y = f(gain z + shift) nearer its layer's target.

    For tanh the target is normal with the standard deviation in `aims` (Schrauwen et al. 2008);
    for the sigmoid it is exponential with that mean (Triesch 2005). An aim of 0 adapts nothing.
    """
    x, scratch = np.zeros(len(gain)), np.zeros(3 * len(gain) + LANES)
    variables = np.zeros((net.variables, len(gain)))
    for t, u in enumerate(drive):
        for index, layer in enumerate(net.layers):
            first, sigmoid, aim = layer[0], layer[2] == SIGMOID, aims[index]
            _gather(net, layer, x, u, scratch, t)
            z, a, b = scratch[: layer[1] - first], gain[first:], shift[first:]
            rate = _RATE * min(1.0, 25 * aim**2)  # a narrow target's gradient is steep
            for i in range(len(z) if aim else 0):
                moved = a[i] * z[i] + b[i]
                y = tanh(0.5 * moved if sigmoid else moved)  # one call, so that the loop vectorises
                if sigmoid:
                    y = 0.5 + 0.5 * y
                    change = rate * (1 - (2 + 1 / aim) * y + y * y / aim)
                else:
                    change = -rate * y * (2 + (1 - y * y) / aim**2)
                a[i] += rate / a[i] + change * z[i]
                b[i] += change
                z[i] = moved
            _advance(net, layer, x, variables, scratch)

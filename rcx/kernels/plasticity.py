"""Intrinsic plasticity: one gradient step per sample on each unit's gain and shift."""

import numpy as np

from rcx.kernels.activation import tanh
from rcx.kernels.compiler import kernel


@kernel
def adapt(
    summed: np.ndarray, gain: np.ndarray, shift: np.ndarray, aim: float, sigmoid: bool, rate: float
) -> None:
    """Bring y = f(gain z + shift) nearer its target, over the z in `summed` (steps, units).

    For tanh the target is normal with standard deviation `aim` (Schrauwen et al. 2008); for the
    sigmoid it is exponential with mean `aim` (Triesch 2005).
    """
    for z in summed:
        for i in range(len(z)):
            if sigmoid:
                y = 0.5 + 0.5 * tanh(0.5 * (gain[i] * z[i] + shift[i]))
                change = rate * (1 - (2 + 1 / aim) * y + y * y / aim)
            else:
                y = tanh(gain[i] * z[i] + shift[i])
                change = -rate * y * (2 + (1 - y * y) / aim**2)
            gain[i] += rate / gain[i] + change * z[i]
            shift[i] += change

"""Stepping and learning in one loop, for a closed loop or a single sample."""

import numpy as np

from rcx._runtime.compiler import kernel, unchecked
from rcx.learning.kernels import rotate
from rcx.network.kernels.sequence import Wiring, run


@kernel
def follow(
    net: Wiring,
    state: np.ndarray,
    direct_inputs: int,
    increments: bool,
    drive: np.ndarray,
    targets: np.ndarray,
    predictions: np.ndarray,
    spreads: np.ndarray,
    factor: np.ndarray,
    tally: np.ndarray,
    forgetting: float,
    noise_std: float,
) -> int:
    """Predict and learn each of `targets`; returns the samples learnt.

    Each prediction also overwrites the first channels of the next row of `drive`, if there is one.
    """
    outputs, learnt = targets.shape[1], 0
    phi, wanted = np.empty((1, len(factor) - outputs)), np.empty((1, outputs))
    none, unfed = phi[:0], net.offsets[:0]
    for t in range(len(targets)):
        u, prediction, spread = drive[t : t + 1], predictions[t : t + 1], spreads[t : t + 1]
        run(net, state, u, direct_inputs, none, phi, none, increments, unfed, t, none, none)
        for k in range(outputs):
            wanted[0, k] = targets[t, k] - (u[0, k] if increments else 0.0)
        learnt += rotate(
            factor, tally, forgetting, noise_std, none, phi, wanted, prediction, spread
        )
        for k in range(outputs):
            prediction[0, k] += u[0, k] if increments else 0.0
            if t + 1 < len(drive):
                drive[t + 1, k] = prediction[0, k]
    return learnt


follow_once = unchecked(follow)

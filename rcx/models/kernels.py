"""Stepping and learning in one loop, for a closed loop or a single sample."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import b1, f8, i8, typeof, types

from rcx._runtime.compiler import address, call, in_place
from rcx.learning.kernels import rotate
from rcx.network import stepping
from rcx.network.kernels.sequence import run
from rcx.network.network import Network
from rcx.network.wiring import wire


def follower(network: Network, direct: int, outputs: int) -> Callable[..., int]:
    """`_follow` with its first argument filled in, for one thread.

    It skips Numba's look-up by types, which takes longer than a small step. So every array that
    it is given must hold contiguous floats.
    """
    step, learn, follow = _compiled(typeof(net := wire(network)))
    spare = stepping.scratch(network), np.empty((1, 1 + direct + network.width))
    fixed = step, learn, net, direct, *spare, np.empty((1, outputs))
    return partial(follow, fixed)


@cache
def _compiled(net: Any) -> tuple[int, int, Any]:
    row, rows = f8[::1], f8[:, ::1]
    step = address(run, (net, row, row, rows, i8, rows, rows, rows, b1, i8[::1], i8, rows, rows))
    learn = address(rotate, (rows, row, f8, f8, rows, rows, rows, rows, rows))
    fixed = types.Tuple([i8, i8, net, i8, row, rows, rows])
    arguments = fixed, b1, row, rows, rows, rows, rows, rows, row, f8, f8
    return step, learn, _follow.compile(arguments)


@in_place
def _follow(
    fixed: Any,
    increments: bool,
    state: np.ndarray,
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
    step, learn, net, direct, scratch, phi, wanted = fixed
    none, unfed, learnt = phi[:0], net.offsets[:0], 0
    for t in range(len(targets)):
        u, y, spread = drive[t : t + 1], predictions[t : t + 1], spreads[t : t + 1]
        call(step, (net, scratch, state, u, direct, none, phi, none, False, unfed, t, none, none))
        for k in range(y.shape[1]):
            wanted[0, k] = targets[t, k] - (u[0, k] if increments else 0.0)
        learnt += call(learn, (factor, tally, forgetting, noise_std, none, phi, wanted, y, spread))
        for k in range(y.shape[1]):
            y[0, k] += u[0, k] if increments else 0.0
            if t + 1 < len(drive):
                drive[t + 1, k] = y[0, k]
    return learnt

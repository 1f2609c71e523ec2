"""Driving a network with one sequence. Each function moves the state `x` in place."""

import numpy as np

from rcx._runtime import cache, relay
from rcx._runtime.device import HOST, Array, Device
from rcx._runtime.products import LANES
from rcx.network import pieces
from rcx.network.kernels.sequence import SCRATCH, run
from rcx.network.network import Network
from rcx.network.wiring import wire

_NONE = np.empty((0, 0))
_OPEN = np.empty(0, np.int64)


def block_rows(network: Network, device: Device = HOST) -> int:
    """How many steps' features to hold at once: enough for BLAS, few enough for the cache."""
    if rows := device.block_rows(network.channels + network.width):
        return rows
    return pieces.ROWS if pieces.suits(network) else min(2048, max(512, 2**18 // network.width))


def scratch(network: Network) -> np.ndarray:
    """Room for `run` to work in."""
    drive = network.channels + network.feedback
    return np.zeros((SCRATCH + 1) * (network.units + LANES) + drive + network.width)


def features(
    network: Network,
    x: np.ndarray,
    drive: np.ndarray,
    direct_inputs: int,
    noise: np.ndarray = _NONE,
    device: Device = HOST,
) -> Array:
    """[1, the first `direct_inputs` channels, x, products] after each row of `drive`, on `device`.

    `drive` is (steps, channels + feedback), and `noise` (steps, units) is added to the state.
    """
    shape = (len(drive), 1 + direct_inputs + network.width)

    def compute() -> tuple[Array, np.ndarray]:
        out = device.empty(shape)
        done = 0 if len(noise) else pieces.fill(network, x, drive, direct_inputs, out)
        rest = np.ascontiguousarray(drive[done:])  # step by step, the host is the quicker
        unfilled = out[done:] if device is HOST else np.empty((len(rest), shape[1]))
        no_readout = _NONE, False, _OPEN, 0, _NONE, _NONE
        run(wire(network), scratch(network), x, rest, direct_inputs, noise, unfilled, *no_readout)
        if device is not HOST:
            out[done:] = device.put(unfilled)
        return out, x.copy()

    key = network, x, drive, direct_inputs, noise, device
    out, x[:] = cache.recall(key, compute, 8 * shape[0] * shape[1])
    return out


def outputs(
    network: Network,
    x: np.ndarray,
    drive: np.ndarray,
    direct_inputs: int = 0,
    readout: np.ndarray = _NONE,
    increments: bool = False,
    sources: np.ndarray = _OPEN,
    lag: int = 1,
    limits: np.ndarray | None = None,
) -> np.ndarray:
    """`readout` (outputs, features) applied after each row of `drive`, keeping no features.

    Where sources[c] >= 0, channel c of `drive` is overwritten by that output, `lag` steps later.
    """
    out = np.empty((len(drive), len(readout)))
    loop = sources, lag, out, _NONE if limits is None else limits
    fed = np.ascontiguousarray(drive)
    arguments = scratch(network), x, fed, direct_inputs, _NONE, _NONE, readout, increments, *loop
    net = wire(network)
    if len(net.layers) == 1 and relay.repays(net.dense, len(drive)):
        with relay.serving(net.dense) as desk:
            run(net._replace(desk=desk, multiply=relay.multiply_at()), *arguments)
    else:
        run(net, *arguments)
    if len(sources):
        drive[:] = fed
    return out

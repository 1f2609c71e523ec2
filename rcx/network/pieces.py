"""One long sequence, run as pieces side by side.

A dense network steps a batch about ten times faster than it steps one sequence, and a GPU gains on
batches alone. A network that contracts forgets where it started. So every piece first runs from a
guess, then again from the end of the piece before it, until the new states agree with the old. That
agreement is the proof: without it nothing is used, and the caller steps the sequence plainly.
"""

import numpy as np

from rcx._runtime.device import HOST, Array, device_of, host
from rcx.network.batch import Batch, stepping_device
from rcx.network.network import Network
from rcx.network.wiring import step_cost, wire

ROWS = 8192
_LENGTH = 256
STEPS = 2 * _LENGTH  # that follow one another, in the usual two rounds
_ROUNDS = 5
_TOLERANCE = 1e-14


def suits(network: Network) -> bool:
    return wire(network).dense.shape[1] == network.units >= 200 and _shows_its_state(network)


def _shows_its_state(network: Network) -> bool:
    """Pieces are joined where their features agree, so those must hold the whole state."""
    return not network.hidden and not network.variables


def fill(network: Network, x: np.ndarray, drive: np.ndarray, direct_inputs: int, out: Array) -> int:
    """Write the features of as many first rows as can be proved; move `x`; return their count."""
    lanes, device = len(drive) // _LENGTH, device_of(out)
    rows = lanes * _LENGTH
    if stepping_device(network, device) is not device or lanes < 8 or not _shows_its_state(network):
        return 0
    if device is HOST:
        quicker = suits(network)
    else:
        quicker = device.repays(rows * step_cost(network), steps=STEPS)
    if not quicker:
        return 0
    start = device.put(x)
    inputs = device.put(drive[:rows]).reshape(lanes, _LENGTH, drive.shape[1])
    features = out[:rows].reshape(lanes, _LENGTH, -1)
    states = features[:, :, 1 + direct_inputs : 1 + direct_inputs + network.units]
    features[:, :, 0] = 1
    batch = Batch(network, lanes, device=device)
    batch.x[:] = start[:, None]
    gap = np.inf
    for attempt in range(_ROUNDS):
        before = gap
        for t in range(_LENGTH):
            batch.step(inputs[:, t].T)
            if attempt and t % 8 == 0:
                gap = float(abs(batch.x.T - states[:, t]).max())
                if gap <= _TOLERANCE:
                    x[:] = host(states[-1, -1])
                    return rows
            features[:, t, 1:] = batch.features(direct_inputs).T
        if attempt and not gap < 1e-3 * min(before, 1):
            break
        batch.x[:, 1:] = states[:-1, -1].T
        batch.x[:, 0] = start
    return 0

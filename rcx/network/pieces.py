"""One long sequence, run as pieces side by side.

A dense network steps a batch about ten times faster than it steps one sequence, and one that
contracts forgets where it started. So every piece first runs from a guess, then again from the
end of the piece before it, until the new states agree with the old. That agreement is the proof:
without it nothing is used, and the caller steps the sequence plainly.
"""

import numpy as np

from rcx.network.batch import Batch
from rcx.network.network import Network

ROWS = 8192
_LENGTH = 256
_ROUNDS = 5
_TOLERANCE = 1e-14


def suits(network: Network) -> bool:
    return len(network.wiring.dense) >= 200 and not network.hidden


def fill(network: Network, x: np.ndarray, drive: np.ndarray, exposed: int, out: np.ndarray) -> int:
    """Write the features of as many first rows as can be proved; move `x`; return their count."""
    lanes = len(drive) // _LENGTH
    if lanes < 8 or not suits(network):
        return 0
    rows = lanes * _LENGTH
    inputs = drive[:rows].reshape(lanes, _LENGTH, -1)
    features = out[:rows].reshape(lanes, _LENGTH, -1)
    states = features[:, :, 1 + exposed : 1 + exposed + network.units]
    features[:, :, 0] = 1
    batch = Batch(network, lanes)
    batch.x[:] = x[:, None]
    gap = np.inf
    for attempt in range(_ROUNDS):
        before = gap
        for t in range(_LENGTH):
            batch.step(inputs[:, t].T)
            if attempt and t % 8 == 0:
                gap = np.abs(batch.x.T - states[:, t]).max()
                if gap <= _TOLERANCE:
                    x[:] = states[-1, -1]
                    return rows
            features[:, t, 1:] = batch.features(exposed).T
        if attempt and not gap < 1e-3 * min(before, 1):
            break
        batch.x[:, 1:] = states[:-1, -1].T
        batch.x[:, 0] = x
    return 0

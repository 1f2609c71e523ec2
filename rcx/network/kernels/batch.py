"""One step of many sequences side by side, with the batch on the contiguous axis."""

from typing import NamedTuple

import numpy as np

from rcx._runtime.compiler import call, inlined, kernel

BUNDLE = 6  # connections summed in one pass over the batch


class BatchWiring(NamedTuple):
    """[W W_in], either dense or as compressed rows that are padded to whole bundles."""

    layers: np.ndarray  # (layers, 3): first unit, end, and the address of its cell's loop
    starts: np.ndarray  # a row for each unit, then the coupling's
    columns: np.ndarray
    values: np.ndarray
    dense: np.ndarray  # (units, units + channels), or empty
    bias: np.ndarray
    keys: np.ndarray  # (numbers, units): what the cells read; for a leaky one, its rate


@inlined
def _sum_row(z: np.ndarray, start: float, net: BatchWiring, row: int, signals: np.ndarray) -> None:
    for b in range(len(z)):
        z[b] = start
    for k in range(net.starts[row], net.starts[row + 1], BUNDLE):
        w, c = net.values[k:], net.columns[k:]
        w0, w1, w2, w3, w4, w5 = w[0], w[1], w[2], w[3], w[4], w[5]
        s0, s1, s2 = signals[c[0]], signals[c[1]], signals[c[2]]
        s3, s4, s5 = signals[c[3]], signals[c[4]], signals[c[5]]
        for b in range(len(z)):
            total = z[b] + w0 * s0[b] + w1 * s1[b] + w2 * s2[b]
            z[b] = total + w3 * s3[b] + w4 * s4[b] + w5 * s5[b]


@kernel
def step(net: BatchWiring, signals: np.ndarray, variables: np.ndarray, summed: np.ndarray) -> None:
    """Step the states in `signals` = [x; u] (units + channels, batch).

    `variables` is (hidden variables x units, batch), and `summed` (2 units, batch) is scratch.
    """
    units = len(net.bias)
    for layer in net.layers:
        first, end = layer[0], layer[1]
        if len(net.dense):
            np.dot(net.dense[first:end], signals, summed[first:end])
        for i in range(first, end):
            z, bias = summed[i], net.bias[i]
            if len(net.dense):
                for b in range(len(z)):
                    z[b] += bias
            else:
                _sum_row(z, bias, net, i, signals)
        own, coupled = signals[first:end], summed[units + first : units + end]
        if net.starts[units + end] > net.starts[units + first]:
            for i in range(end - first):
                _sum_row(coupled[i], 0.0, net, units + first + i, own)
        call(layer[2], (own, summed[first:end], coupled, variables, net.keys, first))

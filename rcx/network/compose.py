"""Joining networks into one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rcx.network.network import Layer, Network


def side_by_side(parts: Sequence[Network]) -> Network:
    """Networks that read the same input and not each other: W is block-diagonal."""
    from scipy.sparse import block_diag, csr_array

    feedback = max(part.feedback for part in parts)
    degree = max(part.products.shape[1] for part in parts)
    products, first = [], 0
    for part in parts:
        moved = np.where(part.products < 0, -1, part.products + first)
        products.append(np.pad(moved, ((0, 0), (0, degree - moved.shape[1])), constant_values=-1))
        first += part.units
    return Network(
        W=block_diag([csr_array(part.W) for part in parts], format="csr"),
        W_in=np.vstack([part.W_in for part in parts]),
        W_fb=np.vstack([np.pad(p.W_fb, ((0, 0), (0, feedback - p.feedback))) for p in parts]),
        bias=np.concatenate([part.bias for part in parts]),
        leak=np.concatenate([part.leak for part in parts]),
        layers=tuple(layer for part in parts for layer in part.layers),
        products=np.vstack(products),
    )


def with_lags(network: Network, outputs: int, lags: int) -> Network:
    """Beside a delay line that holds the last `lags` inputs and outputs, which are fed back."""
    from scipy.sparse import eye_array

    step = network.channels + outputs
    units = lags * step
    W_in, W_fb = np.split(np.eye(units, step), [network.channels], axis=1)
    layers = (Layer(units, "identity"),)
    line = Network(eye_array(units, k=-step), W_in, W_fb, np.zeros(units), np.ones(units), layers)
    if network.hidden:
        line = replace(line, products=np.arange(units)[:, None])
    return replace(side_by_side([network, line]), hidden=network.hidden)


def stacked(lower: Network, upper: Network) -> Network:
    """`upper` takes the new state of `lower`'s last units as its input."""
    from scipy.sparse import coo_array

    joined = side_by_side([lower, replace(upper, W_in=np.zeros((upper.units, lower.channels)))])
    rows, columns = np.nonzero(upper.W_in)
    places = (rows + lower.units, columns + lower.units - upper.channels)
    links = coo_array((upper.W_in[rows, columns], places), shape=joined.W.shape)
    return replace(joined, W=(joined.W + links).tocsr())

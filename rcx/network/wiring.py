"""Laying a network's weights out in the forms that the kernels step fastest."""

from typing import Any

import numpy as np

from rcx.network.kernels import batch, sequence
from rcx.network.network import ACTIVATIONS, Network

# The share of nonzero weights above which multiplying by the zeros too is quicker.
_DENSE = 0.2


def is_dense(network: Network) -> bool:
    W = network.W
    count = np.count_nonzero(W) if isinstance(W, np.ndarray) else W.nnz
    return bool(count > network.units * max(16, _DENSE * network.units))


def step_cost(network: Network) -> int:
    """About how many multiplications a step takes; an activation counts as ten."""
    return network.W.size + np.count_nonzero(network.W_in) + 10 * network.units


def layer_table(network: Network) -> np.ndarray:
    """(layers, 4): first unit, end, activation, inside."""
    return np.array(
        [
            (span.start, span.stop, ACTIVATIONS.index(layer.activation), layer.inside)
            for layer, span in zip(network.layers, network.spans, strict=True)
        ],
        np.int64,
    )


def entries(W: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values of a matrix's nonzero entries, row by row."""
    if isinstance(W, np.ndarray):
        rows, columns = np.nonzero(W)
        return rows, columns, W[rows, columns]
    W = W.tocsr().tocoo()
    kept = W.data != 0
    return W.row[kept].astype(np.int64), W.col[kept].astype(np.int64), W.data[kept]


def _row_starts(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    spare = np.empty(array.size + 8)
    start = -spare.ctypes.data % 64 // 8
    copy = spare[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def _dense_part(network: Network) -> tuple[np.ndarray, list[int], tuple[np.ndarray, ...]]:
    """Dense rows, the first unit that each layer's rows read (or -1), and W's other entries.

    The dense part is all of a single dense layer, or the links between stacked layers.
    """
    if len(network.layers) == 1 and is_dense(network):
        return network.dense_W(), [0], entries(np.empty((0, 0)))
    rows, columns, values = entries(network.W)
    links = {}
    for index, span in enumerate(network.spans):
        below = (rows >= span.start) & (rows < span.stop) & (columns < span.start)
        if below.any():
            width = int(np.ptp(columns[below])) + 1
            if np.count_nonzero(below) > _DENSE * width * (span.stop - span.start):
                links[index] = below, width
    width = max((width for _, width in links.values()), default=0)
    dense, sources = np.zeros((network.units if links else 0, width)), [-1] * len(network.layers)
    rest = np.ones(len(rows), bool)
    for index, (below, _) in links.items():
        sources[index] = min(int(columns[below].min()), network.units - width)
        dense[rows[below], columns[below] - sources[index]] = values[below]
        rest &= ~below
    return dense, sources, (rows[rest], columns[rest], values[rest])


def wire(network: Network) -> sequence.Wiring:
    """The layout for one sequence. A cyclic diagonal that is a third full is stored whole."""
    dense, sources, (rows, columns, values) = _dense_part(network)
    loose = np.ones(len(rows), bool)
    widest = -(-max(layer.units for layer in network.layers) // 8) * 8  # whole cache lines
    offsets, diagonals, bounds = [], [], [0]
    for span in network.spans:
        size = span.stop - span.start
        inner = (np.minimum(rows, columns) >= span.start) & (np.maximum(rows, columns) < span.stop)
        offset = (columns - rows) % size
        full = np.flatnonzero(3 * np.bincount(offset[inner], minlength=size) >= size)
        taken = inner & np.isin(offset, full)
        padding = -len(full) % sequence.BUNDLE
        weights = np.zeros((len(full) + padding, widest))
        weights[np.searchsorted(full, offset[taken]), rows[taken] - span.start] = values[taken]
        offsets.append(np.pad(full, (0, padding)))
        diagonals.append(weights)
        bounds.append(bounds[-1] + len(weights))
        loose &= ~taken
    return sequence.Wiring(
        layers=np.column_stack([layer_table(network), bounds[:-1], bounds[1:], sources]),
        offsets=np.concatenate(offsets),
        diagonals=_aligned(np.concatenate(diagonals)),
        starts=_row_starts(np.bincount(rows[loose], minlength=network.units)),
        columns=columns[loose].astype(np.uint32),
        values=values[loose],
        dense=_aligned(dense),
        inputs=np.ascontiguousarray(np.hstack([network.W_in, network.W_fb]).T),
        bias=network.bias,
        leak=network.leak,
        products=network.products,
        hidden=network.hidden,
    )


def wire_batch(network: Network, dtype: type, bundle: int) -> batch.BatchWiring:
    """The layout for many sequences at once, over the signals [x; u; y]."""
    driven = np.hstack([network.W_in, network.W_fb])
    dense = np.hstack([network.dense_W(), driven]) if is_dense(network) else np.empty((0, 0))
    own, outer = entries(dense[:0] if len(dense) else network.W), entries(driven)
    rows = np.concatenate([own[0], outer[0]])
    order = np.argsort(rows, kind="stable")
    counts = np.bincount(rows, minlength=network.units)
    starts = _row_starts(counts + -counts % bundle)
    places = np.arange(len(rows)) + np.repeat(starts[:-1] - _row_starts(counts)[:-1], counts)
    columns, values = np.zeros(starts[-1], np.uint32), np.zeros(starts[-1])
    columns[places] = np.concatenate([own[1], outer[1] + network.units])[order]
    values[places] = np.concatenate([own[2], outer[2]])[order]
    reals: list[np.ndarray] = [values, dense, network.bias, network.leak]
    return batch.BatchWiring(
        layer_table(network), starts, columns, *(np.ascontiguousarray(a, dtype) for a in reals)
    )

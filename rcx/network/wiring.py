"""Laying a network's weights out in the forms that the kernels step fastest."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from rcx._runtime import products
from rcx._runtime.products import LANES, aligned_zeros
from rcx.network.kernels import batch, cells, sequence
from rcx.network.network import Network

# The share of nonzero weights above which multiplying by the zeros too is quicker.
_DENSE = 0.2
_DENSE_INPUTS = 0.05
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns and values
_wired: WeakKeyDictionary[Network, sequence.Wiring] = WeakKeyDictionary()


def _links(network: Network) -> int:
    W = network.W
    return int(np.count_nonzero(W) if isinstance(W, np.ndarray) else W.nnz)


def _is_dense(network: Network) -> bool:
    return _links(network) > network.units * max(16, _DENSE * network.units)


def step_cost(network: Network) -> int:
    """About how many multiplications a step takes; an activation counts as ten."""
    return _links(network) + int(np.count_nonzero(network.W_in)) + 10 * network.units


def _cells(network: Network, dtype: type, batch: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each layer's first unit, end and loop's address, and the numbers that the loops read."""
    layers, rows = [], []
    for layer, span in zip(network.layers, network.spans, strict=True):
        address, numbers = cells.compiled(layer.rule_with(network.leak[span]), dtype, batch)
        layers.append((span.start, span.stop, address))
        rows += [(row, span, number) for row, number in enumerate(numbers)]
    keys = np.zeros((1 + max((row for row, _, _ in rows), default=0), network.units))
    for row, span, number in rows:
        keys[row, span] = number
    return np.array(layers, np.int64), keys


def _entries(W: Any) -> Entries:
    """The rows, columns and values of a matrix's nonzero entries, row by row."""
    if isinstance(W, np.ndarray):
        rows, columns = np.nonzero(W)
        return rows, columns, W[rows, columns]
    W = W.tocsr().tocoo()
    kept = W.data != 0
    return W.row[kept].astype(np.int64), W.col[kept].astype(np.int64), W.data[kept]


def _coupling(network: Network) -> Entries:
    """The entries of every layer's coupling, whose columns count from the layer's first unit."""
    parts = [_entries(np.empty((0, 0)))]
    for layer, span in zip(network.layers, network.spans, strict=True):
        if layer.rule is not None and layer.rule.coupling is not None:
            rows, columns, values = _entries(layer.rule.coupling)
            parts.append((rows + span.start, columns, values))
    return _stacked(parts, 0)


def _stacked(parts: list[Entries], height: int) -> Entries:
    """The entries of matrices of one `height`, each set below the last."""
    rows, columns, values = zip(*parts, strict=True)
    lowered = [each + index * height for index, each in enumerate(rows)]
    return np.concatenate(lowered), np.concatenate(columns), np.concatenate(values)


def _compressed(matrix: Entries, lanes: np.ndarray, group: int, bundle: int = 1) -> Entries:
    """The row starts, columns and values of rows that go in groups, interleaved and padded.

    Row i takes the place lanes[i] in its `group`, and a group's depth is whole bundles.
    """
    order = np.argsort(matrix[0], kind="stable")
    rows, columns, values = (each[order] for each in matrix)
    firsts, slots = rows - lanes[rows], np.arange(len(rows)) - np.searchsorted(rows, rows)
    depths = np.zeros(len(lanes), np.int64)
    np.maximum.at(depths, firsts, slots + 1)
    starts = np.append(0, np.cumsum(group * (depths + -depths % bundle)))
    places = starts[firsts] + group * slots + lanes[rows]
    padded = np.zeros(starts[-1], np.uint32), aligned_zeros((starts[-1],))
    padded[0][places], padded[1][places] = columns, values
    return starts, *padded


def _aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.shape)
    copy[...] = array
    return copy


def _dense_part(network: Network) -> tuple[np.ndarray, list[int], Entries]:
    """Dense rows, the first unit that each layer's rows read (or -1), and W's other entries.

    The dense part is all of a single dense layer, or the links between stacked layers.
    """
    if len(network.layers) == 1 and _is_dense(network):
        return network.dense_W(), [0], _entries(np.empty((0, 0)))
    rows, columns, values = _entries(network.W)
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
    """The layout for one sequence, which is kept for as long as the network."""
    return _wired.get(network) or _wired.setdefault(network, _wire(network))


def _wire(network: Network) -> sequence.Wiring:
    """A cyclic diagonal that is a third full is stored whole."""
    dense, sources, (rows, columns, values) = _dense_part(network)
    units, loose = network.units, np.ones(len(rows), bool)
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
    inputs = np.hstack([network.W_in, network.W_fb])
    thin = np.count_nonzero(inputs) < _DENSE_INPUTS * inputs.size
    sparse = [(rows[loose], columns[loose], values[loose]), _coupling(network)]
    sparse.append(_entries(inputs if thin else inputs[:0]))
    lanes = np.concatenate([np.arange(layer.units) % LANES for layer in network.layers] * 3)
    starts, columns, values = _compressed(_stacked(sparse, units), lanes, LANES)
    layers, keys = _cells(network, np.float64, batch=False)
    small = widest * dense.shape[1] < products.THREADED
    multiply = products.multiply if small else products.multiply_by_blas
    return sequence.Wiring(
        layers=np.column_stack([layers, bounds[:-1], bounds[1:], sources]),
        offsets=np.concatenate(offsets),
        diagonals=_aligned(np.concatenate(diagonals)),
        starts=starts,
        columns=columns,
        values=values,
        dense=_aligned(dense),
        desk=np.empty(0),
        inputs=np.ascontiguousarray(inputs.T[:0] if thin else inputs.T),
        bias=network.bias,
        products=network.products,
        hidden=network.hidden,
        keys=keys,
        coupled=any(layer.rule and layer.rule.coupling is not None for layer in network.layers),
        multiply=multiply() if len(dense) else 0,
        add_inputs=sequence.add_inputs() if inputs.shape[1] >= 4 and not thin else 0,
        add_diagonals=sequence.add_diagonals() if bounds[-1] else 0,
        add_rows=products.add_rows() if len(values) else 0,
    )


def wire_batch(network: Network, dtype: type, bundle: int) -> batch.BatchWiring:
    """The layout for many sequences at once, over the signals [x; u; y]."""
    driven = np.hstack([network.W_in, network.W_fb])
    dense = np.hstack([network.dense_W(), driven]) if _is_dense(network) else np.empty((0, 0))
    own, outer = _entries(dense[:0] if len(dense) else network.W), _entries(driven)
    read = _stacked([own, (outer[0], outer[1] + network.units, outer[2])], 0)
    sparse = _stacked([read, _coupling(network)], network.units)
    starts, columns, values = _compressed(sparse, np.zeros(2 * network.units, int), 1, bundle)
    layers, keys = _cells(network, dtype, batch=True)
    reals: list[np.ndarray] = [values, dense, network.bias, keys]
    return batch.BatchWiring(
        layers, starts, columns, *(np.ascontiguousarray(a, dtype) for a in reals)
    )

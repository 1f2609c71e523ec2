"""Stepping one sequence through a network, in an open or a closed loop."""

from typing import Any, NamedTuple

import numpy as np

from rcx._runtime.compiler import inlined, kernel, pasted
from rcx._runtime.products import LANES, add_picked, dot
from rcx._runtime.relay import multiply_at
from rcx.network.kernels.activation import settle
from rcx.network.kernels.cells import call

BUNDLE = 5  # diagonals summed in one pass over the units


class Wiring(NamedTuple):
    """A network as the kernel reads it. W is the sum of its diagonal, sparse and dense parts."""

    # (layers, 8): first unit, end, activation, inside, first diagonal, end, the first unit that
    # its dense rows read (or -1), and the address of its cell's loop (or 0)
    layers: np.ndarray
    offsets: np.ndarray  # (diagonals,): unit i of a layer of n reads unit (i + offset) mod n
    diagonals: np.ndarray  # (diagonals, widest layer)
    # Compressed rows, three to a unit: W's sparse part, then the coupling, then sparse inputs.
    # A layer's rows go in groups of LANES, interleaved and padded, and a group's first holds all.
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense: np.ndarray  # (units, units read), or empty
    desk: np.ndarray  # where a second thread shares in the dense product, or empty
    inputs: np.ndarray  # (channels, units), or no channels if they are sparse
    bias: np.ndarray  # (units,)
    leak: np.ndarray  # (units,)
    products: np.ndarray  # (products, degree): the units that each multiplies, padded with -1
    hidden: bool  # x is left out of the features
    keys: np.ndarray  # (numbers, units): what the cells read
    variables: int  # hidden in each unit


@inlined
def _add_inputs(z: np.ndarray, weights: np.ndarray, first: int, u: np.ndarray) -> None:
    whole = len(u) - len(u) % 4
    for c in range(0, whole, 4):
        w0, w1 = weights[c, first:], weights[c + 1, first:]
        w2, w3 = weights[c + 2, first:], weights[c + 3, first:]
        u0, u1, u2, u3 = u[c], u[c + 1], u[c + 2], u[c + 3]
        for i in range(len(z)):
            z[i] = z[i] + w0[i] * u0 + w1[i] * u1 + w2[i] * u2 + w3[i] * u3
    for c in range(whole, len(u)):
        w0, u0 = weights[c, first:], u[c]
        for i in range(len(z)):
            z[i] += w0[i] * u0


@inlined
def _add_bundle(z: np.ndarray, w: np.ndarray, offsets: np.ndarray, twice: np.ndarray) -> None:
    x0, x1, x2 = twice[offsets[0] :], twice[offsets[1] :], twice[offsets[2] :]
    x3, x4 = twice[offsets[3] :], twice[offsets[4] :]
    for i in range(len(z)):
        total = z[i] + w[0, i] * x0[i] + w[1, i] * x1[i] + w[2, i] * x2[i]
        z[i] = total + w[3, i] * x3[i] + w[4, i] * x4[i]


@inlined
def _add_rows(z: np.ndarray, net: Wiring, first: int, source: np.ndarray) -> None:
    """The last group may write past the end of `z`."""
    starts = net.starts[first:]
    if starts[len(z)] > starts[0]:
        for i in range(0, len(z), LANES):
            add_picked(z[i:], net.values, net.columns, source, starts[i], starts[i + 1])


@pasted
def gather(
    net: Wiring, layer: Any, x: np.ndarray, u: np.ndarray, scratch: np.ndarray, t: int
) -> None:
    """Sum one layer's z at step `t` into the start of `scratch` (3 units + LANES,)."""
    first, n = layer[0], layer[1] - layer[0]
    own, bias, z, twice = x[first:], net.bias[first:], scratch[:n], scratch[len(x) :]
    if layer[6] >= 0:
        read = x[layer[6] : layer[6] + net.dense.shape[1]]
        multiply_at(net.desk, net.dense[first : first + n], read, z, t)
        for i in range(n):
            z[i] += bias[i]
    else:
        for i in range(n):
            z[i] = bias[i]
    if len(net.inputs):
        _add_inputs(z, net.inputs, first, u)
    else:
        _add_rows(z, net, 2 * len(x) + first, u)
    if layer[5] > layer[4]:
        again = twice[n:]  # the state laid out twice makes a cyclic diagonal contiguous
        for i in range(n):
            twice[i] = again[i] = own[i]
        for d in range(layer[4], layer[5], BUNDLE):
            _add_bundle(z, net.diagonals[d:], net.offsets[d:], twice)
    _add_rows(z, net, first, x)


@pasted
def advance(
    net: Wiring, layer: Any, x: np.ndarray, variables: np.ndarray, scratch: np.ndarray
) -> None:
    """Move one layer's units by the z that `gather` left in `scratch`."""
    first, end = layer[0], layer[1]
    own, z = x[first:end], scratch[: end - first]
    if layer[7]:
        coupled = scratch[len(x) :][: end - first]
        for i in range(len(coupled)):
            coupled[i] = 0.0
        _add_rows(coupled, net, len(x) + first, own)
        call(layer[7], own, z, coupled, variables, net.keys, first)
    else:
        settle(own, z, net.leak[first:], layer[2], layer[3])


@inlined
def _step(
    net: Wiring, x: np.ndarray, variables: np.ndarray, u: np.ndarray, scratch: np.ndarray, t: int
) -> None:
    """One step, layer by layer, so that a layer reads the new state of those before it."""
    for layer in net.layers:
        gather(net, layer, x, u, scratch, t)
        advance(net, layer, x, variables, scratch)


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):  # slice assignment checks for overlap, and is far slower
        target[i] = source[i]


@kernel
def run(
    net: Wiring,
    state: np.ndarray,
    drive: np.ndarray,
    direct_inputs: int,
    noise: np.ndarray,
    features: np.ndarray,
    readout: np.ndarray,
    increments: bool,
    sources: np.ndarray,
    lag: int,
    outputs: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Step `state` (x, then the hidden variables) on each row of `drive` (steps, channels).

    A step's features are phi = [1, the first `direct_inputs` channels, x, their products]. Empty
    arrays switch their part off:

    - `noise` (steps, units) is added to the state.
    - `features` (steps, features) receives phi.
    - `outputs` (steps, outputs) receives `readout` phi, plus the first channels if `increments`.
    - `limits` (2, outputs) holds the outputs between its rows.
    - `sources` (channels,) closes the loop: where sources[c] >= 0, channel c is overwritten with
      that output of `lag` steps before.
    """
    units = len(net.bias)
    variables = state[units:].reshape((net.variables, units))
    shown = 1 + direct_inputs + (0 if net.hidden else units)
    phi = np.empty(shown + len(net.products))
    x, products = np.empty(units) if net.hidden else phi[1 + direct_inputs : shown], phi[shown:]
    scratch = np.empty(3 * units + LANES)
    phi[0], scratch[:] = 1.0, 0.0
    _copy(state[:units], x)
    for t in range(len(drive)):
        u = drive[t]
        if t >= lag:
            for c in range(len(sources)):
                if sources[c] >= 0:
                    u[c] = outputs[t - lag, sources[c]]
        _step(net, x, variables, u, scratch, t)
        if len(noise):
            for i in range(units):
                x[i] += noise[t, i]
        for c in range(direct_inputs):
            phi[1 + c] = u[c]
        for p in range(len(products)):
            product = 1.0
            for k in range(net.products.shape[1]):
                if net.products[p, k] >= 0:
                    product *= x[net.products[p, k]]
            products[p] = product
        if len(features):
            _copy(phi, features[t])
        for k in range(len(readout)):
            outputs[t, k] = dot(readout[k], phi) + (u[k] if increments else 0.0)
            if len(limits):
                outputs[t, k] = min(max(outputs[t, k], limits[0, k]), limits[1, k])
    _copy(x, state)

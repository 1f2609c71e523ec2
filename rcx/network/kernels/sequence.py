"""Stepping one sequence through a network, in an open or a closed loop."""

from typing import NamedTuple

import numpy as np

from rcx._runtime.compiler import call, in_place, inlined, part, spliced
from rcx._runtime.products import LANES, dot

BUNDLE = 5  # diagonals summed in one pass over the units
SCRATCH = 4  # the arrays of a number a unit that a step needs


class Wiring(NamedTuple):
    """A network as the kernel reads it. W is the sum of its diagonal, sparse and dense parts."""

    # (layers, 6): first unit, end, the address of its cell's loop, first diagonal, end, and the
    # first unit that its dense rows read (or -1)
    layers: np.ndarray
    offsets: np.ndarray  # (diagonals,): unit i of a layer of n reads unit (i + offset) mod n
    diagonals: np.ndarray  # (diagonals, widest layer)
    # As `add_rows` reads them, three to a unit: W's sparse part, the coupling, and sparse inputs.
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense: np.ndarray  # (units, units read), or empty
    desk: np.ndarray  # where a second thread shares in the dense product, or empty
    inputs: np.ndarray  # (channels, units), or no channels if they are sparse
    bias: np.ndarray  # (units,)
    products: np.ndarray  # (products, degree): the units that each multiplies, padded with -1
    hidden: bool  # x is left out of the features
    keys: np.ndarray  # (numbers, units): what the cells read
    coupled: bool  # some cell has a coupling
    # The addresses of the parts that it needs, else 0.
    multiply: int
    add_inputs: int
    add_diagonals: int
    add_rows: int


@part("f8[::1], f8[:, ::1], i8, f8[::1]")
def add_inputs(z: np.ndarray, weights: np.ndarray, first: int, u: np.ndarray) -> None:
    """Of the channels in `u`, which come in fours."""
    for c in range(0, len(u), 4):
        w0, w1 = weights[c, first:], weights[c + 1, first:]
        w2, w3 = weights[c + 2, first:], weights[c + 3, first:]
        u0, u1, u2, u3 = u[c], u[c + 1], u[c + 2], u[c + 3]
        for i in range(len(z)):
            z[i] = z[i] + w0[i] * u0 + w1[i] * u1 + w2[i] * u2 + w3[i] * u3


@part("f8[::1], f8[:, ::1], i8[::1], f8[::1], f8[::1]")
def add_diagonals(
    z: np.ndarray, w: np.ndarray, offsets: np.ndarray, x: np.ndarray, twice: np.ndarray
) -> None:
    again = twice[len(x) :]  # the state laid out twice makes a cyclic diagonal contiguous
    for i in range(len(x)):
        twice[i] = again[i] = x[i]
    for d in range(0, len(offsets), BUNDLE):
        x0, x1, x2 = twice[offsets[d] :], twice[offsets[d + 1] :], twice[offsets[d + 2] :]
        x3, x4, v = twice[offsets[d + 3] :], twice[offsets[d + 4] :], w[d:]
        for i in range(len(z)):
            total = z[i] + v[0, i] * x0[i] + v[1, i] * x1[i] + v[2, i] * x2[i]
            z[i] = total + v[3, i] * x3[i] + v[4, i] * x4[i]


@inlined
def _add_rows(z: np.ndarray, net: Wiring, first: int, source: np.ndarray) -> None:
    starts = net.starts[first:]
    if starts[len(z)] > starts[0]:
        call(net.add_rows, (z, starts, net.columns, net.values, source))


@spliced
def _step(
    net: Wiring, x: np.ndarray, variables: np.ndarray, u: np.ndarray, scratch: np.ndarray, t: int
) -> None:
    """One step, layer by layer, so that a layer reads the new state of those before it."""
    units, grouped = len(x), len(net.inputs) // 4 * 4
    for k in range(len(net.layers)):
        first, end, loop = net.layers[k, 0], net.layers[k, 1], net.layers[k, 2]
        low, high, read = net.layers[k, 3], net.layers[k, 4], net.layers[k, 5]
        own, bias, z = x[first:end], net.bias[first:], scratch[: end - first]
        if read >= 0:
            source = x[read : read + net.dense.shape[1]]
            call(net.multiply, (net.desk, net.dense[first:end], source, z, t))
        for i in range(len(z)):
            z[i] = bias[i] + (z[i] if read >= 0 else 0.0)
        if grouped:
            call(net.add_inputs, (z, net.inputs, first, u[:grouped]))
        for c in range(grouped, len(net.inputs)):
            w, value = net.inputs[c, first:], u[c]
            for i in range(len(z)):
                z[i] += w[i] * value
        _add_rows(z, net, 2 * units + first, u)
        if high > low:
            twice = scratch[2 * (units + LANES) :]
            call(net.add_diagonals, (z, net.diagonals[low:], net.offsets[low:high], own, twice))
        _add_rows(z, net, first, x)
        coupled = scratch[units + LANES :][: len(z)]
        if net.coupled:
            for i in range(len(z)):
                coupled[i] = 0.0
            _add_rows(coupled, net, units + first, own)
        call(loop, (own, z, coupled, variables, net.keys, first))


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):  # slice assignment checks for overlap, and is far slower
        target[i] = source[i]


@in_place
def run(
    net: Wiring,
    scratch: np.ndarray,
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

    A step's features are phi = [1, the first `direct_inputs` channels, x, their products].
    `scratch` is from `stepping.scratch`. Empty arrays switch their part off:

    - `noise` (steps, units) is added to the state.
    - `features` (steps, features) receives phi.
    - `outputs` (steps, outputs) receives `readout` phi, plus the first channels if `increments`.
    - `limits` (2, outputs) holds the outputs between its rows.
    - `sources` (channels,) closes the loop: where sources[c] >= 0, channel c is overwritten with
      that output of `lag` steps before.
    """
    units = len(net.bias)
    # x lies within phi, unless it is hidden.
    shown = 1 + direct_inputs + (0 if net.hidden else units)
    phi = scratch[SCRATCH * (units + LANES) :][: shown + len(net.products)]
    x, products = scratch[-units:] if net.hidden else phi[1 + direct_inputs : shown], phi[shown:]
    phi[0] = 1.0
    _copy(state[:units], x)
    for t in range(len(drive)):
        u = drive[t]
        for c in range(len(sources) if t >= lag else 0):
            if sources[c] >= 0:
                u[c] = outputs[t - lag, sources[c]]
        _step(net, x, state[units:], u, scratch, t)
        for i in range(units if len(noise) else 0):
            x[i] += noise[t, i]
        for c in range(direct_inputs):
            phi[1 + c] = u[c]
        for p in range(len(net.products)):
            product = 1.0
            for k in range(net.products.shape[1]):
                if net.products[p, k] >= 0:
                    product *= x[net.products[p, k]]
            products[p] = product
        if len(features):
            _copy(phi, features[t])
        for k in range(len(readout)):
            y = dot(readout[k], phi) + (u[k] if increments else 0.0)
            if len(limits):
                y = limits[0, k] if y < limits[0, k] else limits[1, k] if y > limits[1, k] else y
            outputs[t, k] = y
    _copy(x, state)

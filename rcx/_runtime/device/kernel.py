# mypy: disable-error-code="no-untyped-def"
"""One step of many sequences side by side, in Triton, which reads annotations as its own types."""

from typing import Any

import triton
import triton.language as tl

TILE = 8, 128  # the units and the lanes that one program steps


@triton.jit
def _larger(a, b):
    """For a reduction: the interpreter cannot run `tl.max` if Triton was imported without it."""
    return tl.maximum(a, b)


@triton.jit
def _tanh(z):
    """Triton's interpreter has no tanh. Near 0, where 1 - e cancels, a Padé approximant serves."""
    e, zz = tl.exp(-2 * tl.abs(z)), z * z
    odd = z * (10395 + zz * (1260 + zz * 21))
    even = 10395 + zz * (4725 + zz * (210 + zz))
    near = zz * 36 < 1
    return tl.where(near, odd, tl.where(z < 0, e - 1, 1 - e)) / tl.where(near, even, 1 + e)


@triton.jit
def _activate(z, ACTIVATION: tl.constexpr):
    if ACTIVATION == "tanh":
        z = _tanh(z)
    elif ACTIVATION == "sigmoid":
        z = 0.5 + 0.5 * _tanh(0.5 * z)
    elif ACTIVATION == "relu":
        z = tl.where(z < 0, 0, z)
    return z


@triton.jit(do_not_specialize=["first", "end"])
def advance(
    old,
    new,
    summed,
    starts,
    columns,
    values,
    bias,
    leak,
    first,
    end,
    lanes,
    ACTIVATION: tl.constexpr,
    INSIDE: tl.constexpr,
    UNITS: tl.constexpr,
    LANES: tl.constexpr,
):
    """Step a tile of the layer from unit `first` to `end`, whose product `summed` may hold."""
    # Units vary fastest between programs, so that their lanes' signals stay in the cache.
    unit = first + tl.program_id(0).to(tl.int64) * UNITS + tl.arange(0, UNITS)[:, None]
    lane = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    own = unit < end
    within = own & (lane < lanes)
    x = tl.load(old + unit * lanes + lane, within, 0)
    z = tl.load(bias + unit, own, 0) + tl.full(x.shape, 0, x.dtype)
    if summed is not None:
        z += tl.load(summed + (unit - first) * lanes + lane, within, 0).to(x.dtype)
    else:
        start = tl.load(starts + unit, own, 0)
        count = tl.load(starts + unit + 1, own, 0) - start
        for k in range(tl.reduce(count, None, _larger)):
            live = k < count
            column = tl.load(columns + start + k, live, 0)
            signal = tl.load(old + column * lanes + lane, live & within, 0)
            z += tl.load(values + start + k, live, 0) * signal
    a = tl.load(leak + unit, own, 0)
    if INSIDE:
        x = _activate((1 - a) * x + a * z, ACTIVATION)
    else:
        x = (1 - a) * x + a * _activate(z, ACTIVATION)
    tl.store(new + unit * lanes + lane, x, within)


def step(layers: Any, net: Any, old: Any, new: Any) -> None:
    """Write to `new` the states after `old` = [x; u] (units + channels, lanes), which is spoilt.

    `net` is a network's `BatchWiring` on the device, and `layers` are the network's own.
    """
    first, lanes = 0, old.shape[1]
    weights = net.starts, net.columns, net.values, net.bias, net.keys[0]
    for layer in layers:
        end = first + layer.units
        # In float64, since a program may have let PyTorch round float32 products to TF32.
        summed = net.dense[first:end] @ old.double() if len(net.dense) else None
        grid = triton.cdiv(layer.units, TILE[0]), triton.cdiv(lanes, TILE[1])
        how = layer.activation, layer.inside, *TILE
        advance[grid](old, new, summed, *weights, first, end, lanes, *how)
        if end < len(net.bias):  # the next layer reads this one's new state
            old[first:end] = new[first:end]
        first = end

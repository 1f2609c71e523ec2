"""A network's weights as named arrays, in a model's file or in one that a user made."""

from pathlib import Path
from typing import Any

import numpy as np

from rcx._runtime import npz
from rcx.errors import DataError
from rcx.network.network import Layer, Network

_SPARSE = ("W_data", "W_indices", "W_indptr")
_WEIGHTS = ("W", "W_in", "bias")
_PLAIN = ("W_in", "W_fb", "bias", "leak", "products")
_LARGEST_DENSE = 2048  # up to here W is stored whole, which any reader can use


def pack(network: Network) -> dict[str, Any]:
    """The network as arrays and JSON values."""
    W = network.W
    if isinstance(W, np.ndarray) or network.units <= _LARGEST_DENSE:
        parts = {"W": network.dense_W()}
    else:
        parts = dict(zip(_SPARSE, (W.data, W.indices, W.indptr), strict=True))
    plain = {name: getattr(network, name) for name in _PLAIN}
    layers = [layer._asdict() for layer in network.layers]
    return parts | plain | {"layers": layers, "hidden": network.hidden}


def unpack(parts: dict[str, Any]) -> Network:
    """The network that `pack` described. Kernels check no bounds, so the shapes are checked."""
    layers = tuple(Layer(**layer) for layer in parts["layers"])
    W_in, W_fb, bias, leak = (np.array(parts[name], float, order="C") for name in _PLAIN[:-1])
    products = np.array(parts["products"], np.int64, order="C")
    network = Network(_recurrent(parts), W_in, W_fb, bias, leak, layers, products, parts["hidden"])
    sizes = {*network.W.shape, *map(len, (W_in, W_fb, bias, leak)), network.spans[-1].stop}
    wrong = min(layer.units for layer in layers) < 1 or products.max(initial=-1) >= network.units
    if len(sizes) > 1 or wrong:
        raise ValueError("its weights' shapes disagree")
    return network


def _recurrent(parts: dict[str, Any]) -> Any:
    if "W" in parts:
        return np.array(parts["W"], float, order="C")
    from scipy.sparse import csr_array

    units = len(parts["W_indptr"]) - 1
    W = csr_array(tuple(parts[name] for name in _SPARSE), shape=(units, units), dtype=float)
    W.check_format()
    return W


def names(path: Path) -> list[str]:
    """Which of W, W_in and bias a file gives."""
    held = npz.names(path)
    return [name for name in _WEIGHTS if name in held or f"{name}_data" in held]


def read_weights(path: Path, channels: int) -> dict[str, Any]:
    """Those of W, W_in and bias that a file gives, checked against each other and the data."""
    parts = npz.read(path, lambda name: name in _WEIGHTS + _SPARSE)
    if not parts:
        raise DataError(f"{path} holds none of W, W_in and bias: save them under those names")
    for name, array in parts.items():
        if array.dtype.kind not in "fiub" or not array.ndim or not np.isfinite(array).all():
            raise DataError(f"{path}: {name} must be an array of finite real numbers")
    given: dict[str, Any] = {n: np.array(parts[n], float) for n in ("W_in", "bias") if n in parts}
    if len(given) < len(parts):
        try:
            given["W"] = _recurrent(parts)
        except (KeyError, ValueError) as error:
            raise DataError(f"{path}: W is not a whole sparse matrix ({error})") from error
    units = next(iter(given.values())).shape[0]
    shapes = {"W": (units, units), "W_in": (units, channels), "bias": (units,)}
    for name, array in given.items():
        columns = ((units,), (units, 1))
        if name != "W" and array.shape in columns and shapes[name] in columns:
            given[name] = array = array.reshape(shapes[name])
        if array.shape != shapes[name] or not units:
            raise DataError(
                f"{path}: {name} has the shape {array.shape}, but {units} units on {channels} "
                f"input channels need {shapes[name]}"
            )
    return given

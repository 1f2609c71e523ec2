"""A network as named arrays and JSON values, for a model's file."""

from typing import Any

import numpy as np

from rcx.component import lookup
from rcx.errors import ConfigError
from rcx.network import activations
from rcx.network.layers import Layer, Rule
from rcx.network.network import Network

SPARSE = ("W_data", "W_indices", "W_indptr")
_PLAIN = ("W_in", "W_fb", "bias", "leak", "products")
_LARGEST_DENSE = 2048  # up to here W is stored whole, which any reader can use


def pack(network: Network) -> dict[str, Any]:
    """The network as arrays and JSON values."""
    whole = isinstance(network.W, np.ndarray) or network.units <= _LARGEST_DENSE
    parts = {"W": network.dense_W()} if whole else compressed(network.W)
    plain = {name: getattr(network, name) for name in _PLAIN}
    return parts | plain | {"layers": [*map(_pack_layer, network.layers)], "hidden": network.hidden}


def unpack(parts: dict[str, Any]) -> Network:
    """The network that `pack` described. A ConfigError means that its plug-in is missing."""
    layers = tuple(map(_unpack_layer, parts["layers"]))
    plain = {name: parts[name] for name in _PLAIN}
    try:
        return Network(matrix(parts), **plain, layers=layers, hidden=parts["hidden"])
    except ConfigError as error:
        raise ValueError("its weights' shapes disagree") from error


def _pack_layer(layer: Layer) -> dict[str, Any]:
    parts = layer._asdict()
    if rule := parts.pop("rule"):
        parts["rule"] = {
            "cell": rule.cell.model_dump(mode="json"),
            "constants": rule.constants,
            "coupling": None if rule.coupling is None else compressed(rule.coupling),
        }
    return parts


def _unpack_layer(parts: dict[str, Any]) -> Layer:
    activations.named(parts["activation"])
    if rule := parts.get("rule"):
        keys = dict(rule["cell"])
        cell = lookup("reservoir", keys.pop("kind"))(**keys)
        rule = Rule(cell, rule["constants"], rule["coupling"] and matrix(rule["coupling"]))
    return Layer(**parts)._replace(rule=rule)


def compressed(W: Any) -> dict[str, np.ndarray]:
    from scipy.sparse import csr_array

    W = csr_array(W)
    return dict(zip(SPARSE, (W.data, W.indices, W.indptr), strict=True))


def matrix(parts: dict[str, Any]) -> Any:
    """W, stored whole or as compressed rows."""
    if "W" in parts:
        return np.array(parts["W"], float, order="C")
    from scipy.sparse import csr_array

    units = len(parts["W_indptr"]) - 1
    W = csr_array(tuple(parts[name] for name in SPARSE), shape=(units, units), dtype=float)
    W.check_format()
    return W

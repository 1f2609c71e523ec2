"""The one value that every reservoir is lowered to: weights and layers that suit each other."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rcx.errors import ConfigError
from rcx.network import activations
from rcx.network.layers import Layer as Layer


@dataclass(frozen=True, eq=False)
class Network:
    """x' = (1 - a) x + a f(z), or f((1 - a) x + a z), with z = W x + W_in u + W_fb y + bias.

    Layers step in order, so a layer reads the new state of the layers before it. The features
    that a network offers are x, then `products` of its units. A layer's `rule` replaces its update.
    """

    W: Any  # (units, units): an array, or a SciPy sparse array
    W_in: np.ndarray  # (units, channels)
    W_fb: np.ndarray  # (units, outputs), or (units, 0) with no feedback
    bias: np.ndarray  # (units,)
    leak: np.ndarray  # (units,)
    layers: tuple[Layer, ...]
    # (products, degree): the units that each product multiplies, padded with -1
    products: np.ndarray = field(default_factory=lambda: np.empty((0, 1), np.int64))
    hidden: bool = False  # only the products are features

    def __post_init__(self) -> None:
        """Kernels check no bounds, so whatever they index is checked here."""
        arrays = dict.fromkeys(("W_in", "W_fb", "bias", "leak"), float) | {"products": np.int64}
        for name, dtype in arrays.items():
            object.__setattr__(self, name, np.require(getattr(self, name), dtype, ["C", "W", "E"]))
        object.__setattr__(self, "W", _matrix(self.W))
        sizes = [layer.units for layer in self.layers]
        if min(sizes, default=0) < 1:
            raise ConfigError(f"a network's layers must have a unit or more each, not {sizes}")
        n = sum(sizes)
        shapes = {"W": (n, n), "W_in": (n, -1), "W_fb": (n, -1), "bias": (n,), "leak": (n,)}
        for name, shape in (shapes | {"products": (-1, -1)}).items():
            _require_shape(name, getattr(self, name), shape, n)
        if self.products.max(initial=-1) >= n:
            raise ConfigError(f"a network's products must name units below {n}")
        for layer in self.layers:
            _check(layer)

    @cached_property
    def units(self) -> int:
        return len(self.bias)

    @cached_property
    def channels(self) -> int:
        return self.W_in.shape[1]

    @cached_property
    def feedback(self) -> int:
        """How many outputs are fed back."""
        return self.W_fb.shape[1]

    @cached_property
    def width(self) -> int:
        """How many features the network offers."""
        return len(self.products) + (0 if self.hidden else self.units)

    @cached_property
    def variables(self) -> int:
        """How many hidden variables a unit has, beside x."""
        return max(len(layer.rule.variables) if layer.rule else 0 for layer in self.layers)

    @property
    def spans(self) -> list[slice]:
        """Each layer's units."""
        ends = np.cumsum([layer.units for layer in self.layers]).tolist()
        return [slice(end - layer.units, end) for layer, end in zip(self.layers, ends, strict=True)]

    def rest(self) -> np.ndarray:
        """A new state, before any input: x, then each hidden variable."""
        return np.zeros((1 + self.variables) * self.units)

    def dense_W(self) -> np.ndarray:
        return self.W if isinstance(self.W, np.ndarray) else self.W.toarray()


def _matrix(W: Any) -> Any:
    """An array of floats, or compressed rows whose indices are in bounds."""
    if not hasattr(W, "tocsr"):
        return np.require(W, float, ["C", "E"])
    from scipy.sparse import csr_array

    W = csr_array(W, dtype=float)
    W.check_format()
    return W


def _require_shape(name: str, array: Any, shape: tuple[int, ...], units: int) -> None:
    """In `shape`, -1 stands for any size."""
    sizes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or any(wanted not in (size, -1) for size, wanted in sizes):
        needed = str(shape).replace("-1", "any")
        raise ConfigError(
            f"a network's {name} has the shape {array.shape}, but {units} units need {needed}: "
            "mend the reservoir that builds it"
        )


def _check(layer: Layer) -> None:
    activations.named(layer.activation)
    if (rule := layer.rule) is None:
        return
    for name, values in rule.constants.items():
        _require_shape(name, values, (layer.units,), layer.units)
    if ("coupled" in rule.arguments) != (rule.coupling is not None):
        raise ConfigError(f"{rule.cell.kind} must take `coupled` and give `coupling`, or neither")
    if rule.coupling is not None:
        _require_shape("coupling", _matrix(rule.coupling), (layer.units,) * 2, layer.units)

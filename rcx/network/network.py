"""The one value that every reservoir is lowered to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from rcx.network.kernels.sequence import Wiring

ACTIVATIONS = ("tanh", "sigmoid", "relu", "identity")


class Layer(NamedTuple):
    """A run of units that step together."""

    units: int
    activation: str = "tanh"
    inside: bool = False  # the leak acts inside the activation
    noise: float = 0.0  # in training, states move at random by up to this much
    plasticity: float = 0.0  # the spread that intrinsic plasticity aims for, if any


@dataclass(frozen=True, eq=False)
class Network:
    """x' = (1 - a) x + a f(z), or f((1 - a) x + a z), with z = W x + W_in u + W_fb y + bias.

    Layers step in order, so a layer reads the new state of the layers before it. The features
    that a network offers are x, then `products` of its units.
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

    @property
    def spans(self) -> list[slice]:
        """Each layer's units."""
        ends = np.cumsum([layer.units for layer in self.layers]).tolist()
        return [slice(end - layer.units, end) for layer, end in zip(self.layers, ends, strict=True)]

    @cached_property
    def wiring(self) -> "Wiring":
        from rcx.network.wiring import wire

        return wire(self)

    def rest(self) -> np.ndarray:
        """A new state, before any input."""
        return np.zeros(self.units)

    def dense_W(self) -> np.ndarray:
        return self.W if isinstance(self.W, np.ndarray) else self.W.toarray()

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))  # without the wiring, which is quick to derive

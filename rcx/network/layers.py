"""How a run of units turns its summed input into its new state."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from types import MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rcx.network.activations import BUILT_IN, named

# What an update may ask for beside x and z. Its other arguments are hidden variables.
NEIGHBOURS = ("previous", "coupled")
_ONE = np.float32(1)  # which does not widen float32


@dataclass(frozen=True, eq=False)
class Rule:
    """A unit update other than the leaky one: `cell.update(x, z, ...)`, and what it reads."""

    cell: Any  # a `rcx.Cell`
    # Each (units,): for a unit's update, its own value stands in for the cell's attribute.
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    coupling: Any = None  # (units, units), sparse: `coupled` is its product with the old states

    @classmethod
    def of(cls, kind: str, update: Callable[..., Any], **constants: np.ndarray) -> "Rule":
        """Around a bare `update(self, x, z, ...)`."""
        cell = SimpleNamespace(kind=kind)
        cell.update = MethodType(update, cell)
        return cls(cell, constants)

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        """The update's, after x and z."""
        return tuple(inspect.signature(self.cell.update).parameters)[2:]

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The hidden state of a unit."""
        return tuple(name for name in self.arguments if name not in NEIGHBOURS)


class Layer(NamedTuple):
    """A run of units that step together."""

    units: int
    activation: str = "tanh"
    inside: bool = False  # the leak acts inside the activation
    noise: float = 0.0  # in training, states move at random by up to this much
    plasticity: float = 0.0  # the spread that intrinsic plasticity aims for, if any
    rule: Rule | None = None  # takes the place of the leak and the activation

    @property
    def is_built_in(self) -> bool:
        """Whether the kernel for a GPU holds its update."""
        return self.rule is None and self.activation in BUILT_IN

    def rule_with(self, leak: np.ndarray) -> Rule:
        """Its own rule, or else the leaky update at these rates."""
        update = leaky(named(self.activation), self.inside)
        return self.rule or Rule.of(self.activation, update, leak=leak)


@cache
def leaky(f: Callable[[float], float], inside: bool) -> Callable[..., float]:
    def update(self: Any, x: float, z: float) -> float:
        if inside:
            return f((_ONE - self.leak) * x + self.leak * z)
        return (_ONE - self.leak) * x + self.leak * f(z)

    return update

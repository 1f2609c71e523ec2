"""Reservoirs of units with an update of their own."""

import inspect
from typing import Any

import numpy as np

from rcx.errors import ConfigError
from rcx.network.layers import Layer, Rule
from rcx.reservoirs.recurrent import Recurrent


class Cell(Recurrent):
    """A random network of units that a subclass defines, in one method on plain numbers:

        def update(self, x, z):     ...  return x
        def update(self, x, z, v):  ...  return x, v

    x is the unit's state, which the readout and the other units see, and z its summed input.
    Further arguments are hidden variables, which start at 0 and are returned after x. Two names
    are reserved: `previous` is the newest state of the unit before this one, on a ring, and
    `coupled` is this unit's element of `coupling` times the old states.
    """

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "update" in vars(cls) and "kind" not in vars(cls):  # a saved model finds it by its kind
            raise ConfigError(f'{cls.__name__} needs a name of its own: add `kind = "NAME"`')
        super().__pydantic_init_subclass__(**kwargs)

    def constants(self, units: int, seed: int) -> dict[str, np.ndarray]:
        """Arrays with a number for each unit, which `update` reads by name as `self.NAME`."""
        return {}

    def coupling(self, units: int, seed: int) -> Any:
        """A second recurrent matrix (units, units), for an `update` that takes `coupled`."""
        return None

    def layer(self, units: int, seed: int) -> Layer:
        update = getattr(self, "update", None)
        if not inspect.ismethod(update) or update.__code__.co_argcount < 3:
            raise ConfigError(f"{self.kind} must define the method `update(self, x, z)`")
        constants = {
            name: np.array(own, float) for name, own in self.constants(units, seed).items()
        }
        rule = Rule(self, constants, self.coupling(units, seed))
        return Layer(units, "identity", noise=self.noise, rule=rule)

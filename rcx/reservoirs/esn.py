"""The leaky echo state network."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from rcx.network import activations
from rcx.network.layers import Layer
from rcx.reservoirs.recurrent import Rate, Recurrent

_PLASTIC = ("tanh", "sigmoid")


class ESN(Recurrent):
    """The leaky echo state network. With z = W x + W_in u + W_fb y + bias, from x = 0:

    x' = (1 - a) x + a f(z) with the leak outside, and x' = f((1 - a) x + a z) with it inside.
    """

    kind: ClassVar[str] = "esn"

    leak_rate: Rate = Field(0.5, description="a: the share of the state renewed at each step.")
    slowest_leak_rate: Rate | None = Field(
        None, description="Spreads the units' leak rates geometrically from `leak_rate` to this."
    )
    leak: Literal["outside", "inside"] = Field("outside", description="Where the leak acts.")
    activation: str = Field(
        "tanh",
        description="f. A plug-in may add more.",
        json_schema_extra=lambda schema: schema.update(enum=[*activations.ACTIVATIONS]),
    )
    plasticity: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Before training, adapts each unit's gain and bias (intrinsic plasticity) "
        "towards outputs of this standard deviation (tanh) or mean (sigmoid).",
    )

    @field_validator("activation", mode="before")
    @classmethod
    def _registered(cls, value: Any) -> str:
        name = str(getattr(value, "__name__", value))
        if activations.named(name) is not value and callable(value):
            raise ValueError(f"give the name {name!r}, or mark the function @rcx.activation")
        return name

    def idle_keys(self) -> dict[str, str]:
        idle = super().idle_keys()
        if self.activation not in _PLASTIC:
            idle["plasticity"] = "it adapts tanh and sigmoid units alone"
        return idle

    def layer(self, units: int, seed: int) -> Layer:
        plasticity = self.plasticity * (self.activation in _PLASTIC)
        return Layer(units, self.activation, self.leak == "inside", self.noise, plasticity)

    def leak_rates(self, units: int) -> np.ndarray:
        slowest = self.slowest_leak_rate or self.leak_rate
        return self.leak_rate * (slowest / self.leak_rate) ** np.linspace(0, 1, units)

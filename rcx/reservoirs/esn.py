"""The leaky echo state network."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.errors import ConfigError
from rcx.network.network import Layer, Network
from rcx.network.topologies import recurrent
from rcx.reservoirs.base import Reservoir
from rcx.streams import stream

Rate = Annotated[float, Field(gt=0, le=1)]
Topology = Literal[
    "diagonals", "random", "ring", "jumps", "delay_line", "orthogonal", "small_world"
]
_SHAPED_BY = {
    "W": ("spectral_radius", "density", "distribution", "topology"),
    "W_in": ("input_scaling", "input_distribution", "input_band", "input_wrap"),
    "bias": ("bias_scaling",),
}


class ESN(Reservoir):
    """The leaky echo state network. With z = W x + W_in u + W_fb y + bias, from x = 0:

    x' = (1 - a) x + a f(z) with the leak outside, and x' = f((1 - a) x + a z) with it inside.
    """

    kind: ClassVar[str] = "esn"

    units: int = Field(200, ge=1, le=limits.UNITS, description="The size of the state.")
    leak_rate: Rate = Field(0.5, description="a: the share of the state renewed at each step.")
    slowest_leak_rate: Rate | None = Field(
        None, description="Spreads the units' leak rates geometrically from `leak_rate` to this."
    )
    leak: Literal["outside", "inside"] = Field("outside", description="Where the leak acts.")
    activation: Literal["tanh", "sigmoid", "relu", "identity"] = Field("tanh", description="f.")
    spectral_radius: float = Field(0.9, ge=0, description="W's largest eigenvalue modulus.")
    topology: Topology = Field("diagonals", description="Which units are connected.")
    density: Rate | None = Field(
        None, description="The share of W that is not zero: by default, ten connections a unit."
    )
    distribution: Literal["normal", "uniform"] = Field("normal", description="Of W's weights.")
    input_scaling: float = Field(0.5, ge=0, description="W_in lies in plus or minus this.")
    input_distribution: Literal["uniform", "sign"] = Field(
        "uniform", description="Of W_in's weights: anywhere in their range, or at its ends."
    )
    input_band: int | None = Field(
        None, ge=1, description="Each unit reads only this many neighbouring channels."
    )
    input_wrap: bool = Field(
        False, description="The channels lie on a ring, so a band may join the last to the first."
    )
    bias_scaling: float = Field(0.5, ge=0, description="The bias lies in plus or minus this.")
    feedback_scaling: float = Field(
        0.0, ge=0, description="W_fb, which feeds the last output back, lies in plus or minus this."
    )
    noise: float = Field(0.0, ge=0, description="In training, states move by up to this at random.")
    plasticity: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Before training, adapts each unit's gain and bias (intrinsic plasticity) "
        "towards outputs of this standard deviation (tanh) or mean (sigmoid).",
    )
    squared: bool = Field(False, description="Offers each state's square as a feature too.")
    weights: Path | None = Field(
        None, description="An .npz with any of W, W_in and bias, used as they are."
    )

    def idle_keys(self) -> dict[str, str]:
        idle = {}
        if self.topology in ("ring", "jumps", "delay_line", "orthogonal"):
            unused = ["distribution"] + ["density"] * (self.topology != "orthogonal")
            idle = dict.fromkeys(unused, f"the topology is {self.topology}")
        if self.input_band is None:
            idle["input_wrap"] = "there is no `input_band`"
        if self.activation in ("relu", "identity"):
            idle["plasticity"] = "it adapts tanh and sigmoid units alone"
        if self.weights is not None and self.weights.is_file():
            from rcx.network.files import names

            for matrix in names(self.weights):
                idle |= dict.fromkeys(_SHAPED_BY[matrix], f"`weights` gives {matrix}")
                idle["units"] = "`weights` sets it"
        return idle

    @property
    def least_width(self) -> int:
        return 0 if self.weights else self.units * (1 + self.squared)

    @property
    def is_random(self) -> bool:
        if self.weights is None or self.noise or self.input_noise or self.feedback_scaling:
            return True
        # A file that gives W, W_in and bias leaves all three of these idle.
        return not {"topology", "input_scaling", "bias_scaling"} <= self.idle_keys().keys()

    def build(self, channels: int, outputs: int, seed: int) -> Network:
        given: dict[str, Any] = {}
        if self.weights is not None:
            from rcx.network.files import read_weights

            given = read_weights(self.weights, channels)
        units = next((matrix.shape[0] for matrix in given.values()), self.units)
        fed_back = outputs if self.feedback_scaling else 0
        limits.require_memory(
            32.0 * units * (self._connections(units) + channels + fed_back),
            f"a reservoir of {units:,} units",
            "lower `units` or `density`",
        )
        bias = self.bias_scaling * stream(seed, "bias").uniform(-1, 1, units)
        W_fb = self.feedback_scaling * stream(seed, "W_fb").uniform(-1, 1, (units, fed_back))
        slowest = self.slowest_leak_rate or self.leak_rate
        squares = np.arange(units if self.squared else 0)
        return Network(
            W=given["W"] if "W" in given else self._recurrent(units, seed),
            W_in=given["W_in"] if "W_in" in given else self._inputs(units, channels, seed),
            W_fb=W_fb,
            bias=given.get("bias", bias),
            leak=self.leak_rate * (slowest / self.leak_rate) ** np.linspace(0, 1, units),
            layers=(
                Layer(units, self.activation, self.leak == "inside", self.noise, self.plasticity),
            ),
            products=np.column_stack([squares, squares]),
        )

    def _connections(self, units: int) -> int:
        return min(10, units) if self.density is None else max(1, round(self.density * units))

    def _recurrent(self, units: int, seed: int) -> Any:
        W = recurrent(self.topology, units, self._connections(units), self.distribution, seed)
        return self.spectral_radius * W

    def _inputs(self, units: int, channels: int, seed: int) -> np.ndarray:
        rng = stream(seed, "W_in")
        W_in = rng.uniform(-1, 1, (units, channels))
        if self.input_distribution == "sign":
            W_in = np.sign(W_in)
        if self.input_band is not None:
            if self.input_band > channels:
                raise ConfigError(
                    f"reservoir.input_band is {self.input_band}, but there are only {channels} "
                    "input channels: lower it, or leave it out"
                )
            # Dealt out in turn, so that every band has its share of the units.
            places = channels if self.input_wrap else channels - self.input_band + 1
            first = rng.permutation(units)[:, None] % places
            W_in *= (np.arange(channels) - first) % channels < self.input_band
        return self.input_scaling * W_in

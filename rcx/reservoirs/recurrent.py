"""What reservoirs with random weights share: z = W x + W_in u + W_fb y + bias."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_serializer, field_validator

from rcx._runtime import limits
from rcx.errors import ConfigError
from rcx.network import given, topologies
from rcx.network.network import Layer, Network
from rcx.network.radius import spectral_radius
from rcx.reservoirs.base import Reservoir
from rcx.streams import stream

Rate = Annotated[float, Field(gt=0, le=1)]
Scale = Annotated[float, Field(ge=0)]
InputScaling = Annotated[
    Scale | tuple[Scale, ...],
    Field(description="W_in lies in plus or minus this. A list has one for each channel."),
]
Topology = Literal[
    "diagonals", "random", "ring", "jumps", "delay_line", "orthogonal", "small_world"
]
_SHAPED_BY = {
    "W": ("density", "distribution", "topology"),
    "W_in": ("input_scaling", "input_distribution", "input_band", "input_wrap"),
    "bias": ("bias_scaling",),
}


class Recurrent(Reservoir):
    """Draws the weights of z. A subclass says how a unit answers it."""

    units: int = Field(200, ge=1, le=limits.UNITS, description="The size of the state.")
    spectral_radius: float = Field(
        0.9, ge=0, description="W's largest eigenvalue modulus; a given W's only if stated."
    )
    topology: Topology = Field("diagonals", description="Which units are connected.")
    density: Rate | None = Field(
        None, description="The share of W that is not zero: by default, ten connections a unit."
    )
    distribution: Literal["normal", "uniform"] = Field("normal", description="Of W's weights.")
    input_scaling: InputScaling = 0.5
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
    squared: bool = Field(False, description="Offers each state's square as a feature too.")
    weights: Path | None = Field(
        None, description="An .npz with any of W, W_in and bias; in Python also a dict, or W."
    )

    @field_validator("weights", mode="wrap")
    @classmethod
    def _take_arrays(cls, value: Any, as_path: Any) -> Any:
        if hasattr(value, "shape") or isinstance(value, list):
            value = {"W": value}
        if isinstance(value, Mapping):
            return given.Arrays(value)
        return value if isinstance(value, given.Arrays) else as_path(value)

    @field_serializer("weights")
    def _name_arrays(self, value: Any, info: Any) -> Any:
        return str(value) if value and info.mode_is_json() else value

    @abstractmethod
    def layer(self, units: int, seed: int) -> Layer:
        """How the units answer z."""

    def leak_rates(self, units: int) -> np.ndarray:
        return np.ones(units)

    def recurrent(self, units: int, seed: int) -> Any:
        """W at spectral radius 1."""
        connections = self.connections(units)
        return topologies.recurrent(self.topology, units, connections, self.distribution, seed)

    def connections(self, units: int) -> int:
        return min(10, units) if self.density is None else max(1, round(self.density * units))

    def idle_keys(self) -> dict[str, str]:
        idle = {}
        if self.topology in ("ring", "jumps", "delay_line", "orthogonal"):
            unused = ["distribution"] + ["density"] * (self.topology != "orthogonal")
            idle = dict.fromkeys(unused, f"the topology is {self.topology}")
        if self.input_band is None:
            idle["input_wrap"] = "there is no `input_band`"
        for matrix in given.names(self.weights):
            idle |= dict.fromkeys(_SHAPED_BY[matrix], f"`weights` gives {matrix}")
            idle["units"] = "`weights` sets it"
        if self.is_given("W") and "spectral_radius" not in self.model_fields_set:
            idle["spectral_radius"] = "`weights` gives W, which only a stated number rescales"
        return idle

    def is_given(self, matrix: str) -> bool:
        return matrix in given.names(self.weights)

    @property
    def least_width(self) -> int:
        return 0 if self.weights else self.units * (1 + self.squared)

    @property
    def is_random(self) -> bool:
        drawn = len(given.names(self.weights)) < len(_SHAPED_BY)
        return drawn or bool(self.noise or self.input_noise or self.feedback_scaling)

    @property
    def names_channels(self) -> bool:
        return self.weights is not None or isinstance(self.input_scaling, tuple)

    def build(self, channels: int, outputs: int, seed: int) -> Network:
        own = {} if self.weights is None else given.read(self.weights, channels)
        units = next((matrix.shape[0] for matrix in own.values()), self.units)
        fed_back = outputs if self.feedback_scaling else 0
        limits.require_memory(
            32.0 * units * (self.connections(units) + channels + fed_back),
            f"a reservoir of {units:,} units",
            "lower `units` or `density`",
        )
        if "W" in own:
            W = self._rescaled(own["W"])
        else:
            W = self.spectral_radius * self.recurrent(units, seed)
        squares = np.arange(units if self.squared else 0)
        return Network(
            W=W,
            W_in=own["W_in"] if "W_in" in own else self._inputs(units, channels, seed),
            W_fb=self.feedback_scaling * stream(seed, "W_fb").uniform(-1, 1, (units, fed_back)),
            bias=own.get("bias", self.bias_scaling * stream(seed, "bias").uniform(-1, 1, units)),
            leak=self.leak_rates(units),
            layers=(self.layer(units, seed),),
            products=np.column_stack([squares, squares]),
        )

    def _rescaled(self, W: Any) -> Any:
        if "spectral_radius" not in self.model_fields_set:
            return W
        from scipy.sparse import csr_array

        # As a graph, since rounding gives a matrix with no cycle a radius that it does not have.
        radius = spectral_radius(csr_array(W))
        if not radius > 1e-7 * abs(W).max():
            raise ConfigError(
                "reservoir.spectral_radius: the given W has radius 0, as when its links form no "
                "cycle, so it cannot be rescaled. Leave the key out"
            )
        return W * (self.spectral_radius / radius)

    def _inputs(self, units: int, channels: int, seed: int) -> np.ndarray:
        if isinstance(self.input_scaling, tuple) and len(self.input_scaling) != channels:
            raise ConfigError(
                f"reservoir.input_scaling lists {len(self.input_scaling)} numbers for {channels} "
                "input channels: give one for each (in a forecast, the targets come first)"
            )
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
        return np.multiply(self.input_scaling, W_in)

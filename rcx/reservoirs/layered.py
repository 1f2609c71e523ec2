"""Several echo state networks in one reservoir."""

from statistics import fmean
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from rcx.network.compose import side_by_side, stacked
from rcx.network.network import Network
from rcx.reservoirs.esn import ESN
from rcx.streams import spawn


class Layered(ESN):
    """The keys of `esn` hold for every layer, unless an entry of `layers` gives its own."""

    layers: (
        Annotated[int, Field(ge=1, le=1000)]
        | Annotated[tuple[dict[str, Any], ...], Field(min_length=1, max_length=1000)]
    ) = Field(2, description="How many, or a list with each layer's own `esn` keys.")

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        self.parts()
        return self

    def parts(self) -> list[ESN]:
        shared = {key: getattr(self, key) for key in self.model_fields_set - {"layers"}}
        if not isinstance(self.layers, int) and any("input_noise" in keys for keys in self.layers):
            raise ValueError("the layers share their input: give `input_noise` beside `layers`")
        own = [{}] * self.layers if isinstance(self.layers, int) else self.layers
        parts = [ESN(**shared | keys) for keys in own]
        drawn = not all(part.is_given("W") for part in parts)
        for part, keys in zip(parts, own, strict=True):
            # The shared radius rescales a given W only if that is shared too, by every layer.
            if (
                part.is_given("W")
                and (drawn or "weights" in keys)
                and "spectral_radius" not in keys
            ):
                part.model_fields_set.discard("spectral_radius")
        return parts

    @property
    def least_width(self) -> int:
        return sum(part.least_width for part in self.parts())

    @property
    def is_random(self) -> bool:
        return any(part.is_random for part in self.parts())

    def idle_keys(self) -> dict[str, str]:
        if isinstance(self.layers, int):
            return super().idle_keys()
        everywhere = set.intersection(*(set(keys) for keys in self.layers))
        parts = [part.idle_keys() for part in self.parts()]
        idle = {k: why for k, why in super().idle_keys().items() if all(k in own for own in parts)}
        return idle | dict.fromkeys(everywhere, "every layer gives its own")


class Parallel(Layered):
    """Echo state networks side by side: each reads the input, and the readout sees them all."""

    kind: ClassVar[str] = "parallel"

    def build(self, channels: int, outputs: int, seed: int) -> Network:
        return side_by_side(
            [
                part.build(channels, outputs, spawn(seed, f"layer {index}"))
                for index, part in enumerate(self.parts())
            ]
        )


class Deep(Layered):
    """Stacked echo state networks: each reads the one below, and the readout sees them all."""

    kind: ClassVar[str] = "deep"

    def build(self, channels: int, outputs: int, seed: int) -> Network:
        first, *rest = self.parts()
        network = first.build(channels, outputs, spawn(seed, "layer 0"))
        for index, part in enumerate(rest, 1):
            below = network.layers[-1].units
            if isinstance(part.input_scaling, tuple) and part.input_scaling == self.input_scaling:
                # The shared list is for the data's channels, which this layer does not read.
                part = part.replace(input_scaling=fmean(part.input_scaling))
            network = stacked(network, part.build(below, outputs, spawn(seed, f"layer {index}")))
        return network

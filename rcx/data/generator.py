"""What the generators of autonomous series share."""

from abc import abstractmethod
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.component import suggest
from rcx.data.base import Recording, Series, Source
from rcx.errors import ConfigError
from rcx.streams import stream


class Generator(Source):
    """A system that needs no input. `seed` draws its start, and the noise."""

    tasks: ClassVar[tuple[str, ...]] = ("forecast", "regress")
    exponent: ClassVar[float | None] = None  # the largest Lyapunov exponent, which is known only
    parameters: ClassVar[tuple[str, ...]] = ()  # while these keys have their classic defaults

    samples: int = Field(10_000, ge=2, le=limits.ROWS, description="The number of points.")
    noise: float = Field(
        0.0, ge=0, description="The standard deviation of normal noise added to each observation."
    )
    targets: tuple[str, ...] = Field(
        (), description="The channels to predict, or patterns: by default all but the inputs."
    )
    inputs: tuple[str, ...] = Field(
        (), description="Channels to infer them from, with the task `regress`. The rest are hidden."
    )

    def channels(self) -> Sequence[str]:
        return "y"

    @abstractmethod
    def orbit(self, random: np.random.Generator) -> np.ndarray:
        """(samples, channels), without noise."""

    @property
    def known_exponent(self) -> float | None:
        return self.exponent if self._is_classic() else None

    def _is_classic(self) -> bool:
        fields = type(self).model_fields
        return all(getattr(self, key) == fields[key].default for key in self.parameters)

    def _require_memory(self, channels: int) -> None:
        remedy = "lower data.samples" + " or data.points" * hasattr(self, "points")
        limits.require_memory(16 * self.samples * channels, f"{self.kind} data", remedy)

    def load(self) -> Series:
        self._require_memory(len(names := self.channels()))
        values = self.orbit(stream(self.seed, "data"))
        if not np.isfinite(values).all():
            raise ConfigError(
                f"data: {self.kind} runs off to infinity with these settings: "
                "choose some nearer to the defaults, which `rcx list` shows"
            )
        inputs = self._chosen("inputs", names)
        others = [channel for channel in range(len(names)) if channel not in inputs]
        targets = self._chosen("targets", names) if self.targets else others
        if not targets or not set(targets) <= set(others):
            raise ConfigError("data.inputs takes channels that are to be predicted: name fewer")
        orbit = values.take(targets, 1) if self.noise else None
        if self.noise:
            values = values + stream(self.seed, "data noise").normal(0, self.noise, values.shape)
        exponent = self.known_exponent
        return Series(
            [Recording.of(values.take(targets, 1), values.take(np.array(inputs, int), 1))],
            [names[channel] for channel in targets],
            [names[channel] for channel in inputs],
            lyapunov_per_step=exponent and exponent * getattr(self, "dt", 1),
            spatial=len(targets) > 3,  # only fields have more
            orbit=orbit,
        )

    def _chosen(self, key: str, names: Sequence[str]) -> list[int]:
        """The channels that a key names, in its order."""
        chosen: list[int] = []
        for pattern in getattr(self, key):
            found = [channel for channel, name in enumerate(names) if fnmatchcase(name, pattern)]
            if not found:
                listed = ", ".join(names) if len(names) < 5 else f"{names[0]} to {names[-1]}"
                raise ConfigError(
                    f"data.{key}: {self.kind} has no channel {pattern!r}."
                    f"{suggest(pattern, names)} It has {listed}"
                )
            chosen += found
        return list(dict.fromkeys(chosen))

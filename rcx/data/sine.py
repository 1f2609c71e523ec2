"""A sine wave."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Recording, Series, Source
from rcx.streams import stream


class Sine(Source):
    """y = amplitude sin(x) + offset + noise, with x from 0 to 2 pi periods, both ends in."""

    kind: ClassVar[str] = "sine"

    samples: int = Field(1000, ge=2, le=limits.ROWS, description="The number of points.")
    periods: float = Field(8.0, gt=0, description="The periods that the points span.")
    amplitude: float = Field(1.0, description="Half the distance from trough to crest.")
    offset: float = Field(0.0, description="The wave's mean.")
    noise: float = Field(0.0, ge=0, description="The standard deviation of added normal noise.")

    def load(self) -> Series:
        limits.require_memory(
            100.0 * self.samples, f"a run on {self.samples:,} samples", "lower `samples`"
        )
        x = np.linspace(0, 2 * np.pi * self.periods, self.samples)
        noise = stream(self.seed, "data").normal(0, self.noise, self.samples)
        y = self.amplitude * np.sin(x) + self.offset + noise
        return Series([Recording.of(y[:, None])], ["y"])

"""Two waveforms to tell apart, step by step."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Recording, Series, Source
from rcx.streams import stream


class SineSquare(Source):
    """Single periods of a sine or a square wave, in random order. A step's class is its wave."""

    kind: ClassVar[str] = "sine_square"
    tasks: ClassVar[tuple[str, ...]] = ("label",)

    samples: int = Field(10_000, ge=2, le=limits.ROWS, description="The number of points.")
    period: int = Field(12, ge=4, le=limits.ROWS, description="The steps in one wave.")
    noise: float = Field(
        0.0, ge=0, description="The standard deviation of normal noise added to each input."
    )

    def load(self) -> Series:
        wave, step = np.divmod(np.arange(self.samples), self.period)
        square = stream(self.seed, "data").integers(2, size=wave[-1] + 1)[wave]
        shapes = np.where(2 * step < self.period, 1.0, -1.0), np.sin(2 * np.pi * step / self.period)
        u = np.where(square, *shapes) + stream(self.seed, "data noise").normal(
            0, self.noise, len(step)
        )
        recording = Recording.of(square[:, None].astype(float), u[:, None])
        return Series([recording], ["wave"], ["u"], classes=("sine", "square"))

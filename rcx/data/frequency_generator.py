"""A sine whose frequency is set by an input."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rcx._runtime import limits
from rcx.data.base import Recording, Series, Source
from rcx.streams import stream


class FrequencyGenerator(Source):
    """y[t] = sin(2 pi (f[0] + ... + f[t])), where the input f moves in random steps.

    The input does not tell the phase, so a model needs output feedback to make y.
    """

    kind: ClassVar[str] = "frequency_generator"
    tasks: ClassVar[tuple[str, ...]] = ("regress",)

    samples: int = Field(10_000, ge=2, le=limits.ROWS, description="The number of points.")
    low: float = Field(1 / 16, gt=0, description="The lowest frequency, in cycles per step.")
    high: float = Field(1 / 4, lt=0.5, description="The highest frequency.")
    hold: int = Field(
        100, ge=2, le=limits.ROWS, description="The mean number of steps that a frequency lasts."
    )

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) must not be above high ({self.high:g})")
        return self

    def load(self) -> Series:
        half = self.hold // 2
        most = self.samples // (self.hold - half) + 1
        holds = self.hold + stream(self.seed, "data holds").integers(-half, half + 1, most)
        levels = stream(self.seed, "data").uniform(self.low, self.high, most)
        frequency = levels[np.searchsorted(holds.cumsum(), np.arange(self.samples), side="right")]
        y = np.sin(2 * np.pi * frequency.cumsum())
        return Series([Recording.of(y[:, None], frequency[:, None])], ["y"], ["frequency"])

"""Sines that add up, change midway, alternate with squares, or follow an input."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from rcx._runtime import limits
from rcx.data.base import Recording, Series, Source
from rcx.data.generator import Generator
from rcx.streams import stream

FREQUENCIES = (0.2, 0.311, 0.42, 0.51, 0.63, 0.74, 0.85, 0.97, 1.08, 1.19, 1.27, 1.32)


class SuperimposedSines(Generator):
    """y[t] = sin(0.2 t + p1) + sin(0.311 t + p2) + ..., with random phases p."""

    kind = "superimposed_sines"

    sines: int = Field(8, ge=1, le=len(FREQUENCIES), description="How many sines are added.")

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        phases, t = random.uniform(0, 2 * np.pi, self.sines), np.arange(self.samples)[:, None]
        return np.asarray(sum(np.sin(f * t + p) for f, p in zip(FREQUENCIES, phases, strict=False)))


class SineDrift(Generator):
    """A sine whose period, amplitude and mean change at once. Its phase runs on unbroken."""

    kind = "sine_drift"

    change: float = Field(0.5, gt=0, lt=1, description="The share of the points before the change.")
    period: float = Field(50.0, gt=2, description="Steps in a period, before the change.")
    new_period: float = Field(20.0, gt=2, description="Steps in a period, after it.")
    new_amplitude: float = Field(1.5, description="The amplitude after it; before, it is 1.")
    new_offset: float = Field(0.5, description="The mean after it; before, it is 0.")

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        late = np.arange(self.samples) >= int(self.change * self.samples)
        wave = np.sin(2 * np.pi * np.cumsum(1 / np.where(late, self.new_period, self.period)))
        return np.where(late, self.new_amplitude * wave + self.new_offset, wave)[:, None]


class SineSquare(Source):
    """Single periods of a sine or a square wave, in random order. A step's class is its wave."""

    kind = "sine_square"
    tasks = ("label",)

    samples: int = Field(10_000, ge=2, le=limits.ROWS, description="The number of points.")
    period: int = Field(12, ge=4, le=limits.ROWS, description="The steps in one wave.")
    noise: float = Field(
        0.0, ge=0, description="The standard deviation of normal noise added to each input."
    )

    def load(self) -> Series:
        wave, step = np.divmod(np.arange(self.samples), self.period)
        square = stream(self.seed, "data").integers(2, size=wave[-1] + 1)[wave]
        shapes = np.where(2 * step < self.period, 1.0, -1.0), np.sin(2 * np.pi * step / self.period)
        noise = stream(self.seed, "data noise").normal(0, self.noise, self.samples)
        u = np.where(square, *shapes) + noise
        recording = Recording.of(square[:, None].astype(float), u[:, None])
        return Series([recording], ["wave"], ["u"], classes=("sine", "square"))


class FrequencyGenerator(Source):
    """y[t] = sin(2 pi (f[0] + ... + f[t])), where the input f moves in random steps.

    The input does not tell the phase, so a model needs output feedback to make y.
    """

    kind = "frequency_generator"
    tasks = ("regress",)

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

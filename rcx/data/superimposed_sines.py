"""The multiple superimposed oscillators."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx.data.base import Series
from rcx.data.generator import Generator
from rcx.streams import stream

FREQUENCIES = (0.2, 0.311, 0.42, 0.51, 0.63, 0.74, 0.85, 0.97, 1.08, 1.19, 1.27, 1.32)


class SuperimposedSines(Generator):
    """y[t] = sin(0.2 t + p1) + sin(0.311 t + p2) + ..., with random phases p."""

    kind: ClassVar[str] = "superimposed_sines"

    sines: int = Field(8, ge=1, le=len(FREQUENCIES), description="How many sines are added.")

    def load(self) -> Series:
        phases = stream(self.seed, "data").uniform(0, 2 * np.pi, self.sines)
        t = np.arange(self.samples)[:, None]
        y = np.zeros((self.samples, 1))
        for frequency, phase in zip(FREQUENCIES, phases, strict=False):
            y += np.sin(frequency * t + phase)
        return self._series(y, "y")

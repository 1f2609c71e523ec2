"""A sine wave that changes midway."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx.data.base import Series
from rcx.data.generator import Generator


class SineDrift(Generator):
    """A sine whose period, amplitude and mean change at once. Its phase runs on unbroken."""

    kind: ClassVar[str] = "sine_drift"

    change: float = Field(0.5, gt=0, lt=1, description="The share of the points before the change.")
    period: float = Field(50.0, gt=2, description="Steps in a period, before the change.")
    new_period: float = Field(20.0, gt=2, description="Steps in a period, after it.")
    new_amplitude: float = Field(1.5, description="The amplitude after it; before, it is 1.")
    new_offset: float = Field(0.5, description="The mean after it; before, it is 0.")

    def load(self) -> Series:
        late = np.arange(self.samples) >= int(self.change * self.samples)
        wave = np.sin(2 * np.pi * np.cumsum(1 / np.where(late, self.new_period, self.period)))
        y = np.where(late, self.new_amplitude * wave + self.new_offset, wave)
        return self._series(y[:, None], ["y"])

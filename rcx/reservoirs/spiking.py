"""Leaky integrate-and-fire units."""

from typing import ClassVar

from pydantic import Field

from rcx.reservoirs.cell import Cell
from rcx.reservoirs.recurrent import Rate


class Spiking(Cell):
    """Leaky integrate-and-fire units, read through their filtered spikes. In each of `ticks`:

    v' = max(0, (1 - membrane_leak) v + z + current)
    s  = 1 if v' >= 1, and then v' falls by 1; else 0
    x' = (1 - synapse_leak) x + synapse_leak s
    """

    kind: ClassVar[str] = "spiking"

    ticks: int = Field(8, ge=1, le=1000, description="In a step, through which z is held.")
    membrane_leak: Rate = Field(0.02, description="The share of the potential v lost in a tick.")
    synapse_leak: Rate = Field(0.04, description="The share of x renewed in a tick.")
    current: float = Field(0.3, description="Flows into every unit, in thresholds a tick.")

    def update(self, x: float, z: float, v: float) -> tuple[float, float]:
        for _ in range(self.ticks):
            v = max((1 - self.membrane_leak) * v + z + self.current, 0.0)
            spike = 1.0 if v >= 1 else 0.0
            v -= spike
            x += self.synapse_leak * (spike - x)
        return x + 0 * z, v  # the product passes on a NaN, which the comparison would hide

"""The Lorenz-96 system."""

from typing import ClassVar

from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Series
from rcx.data.generator import Generator
from rcx.streams import stream

EXPONENT = 1.69
LONGEST_STEP = 0.002
TRANSIENT = 50.0


class Lorenz96(Generator):
    """x[i]' = (x[i+1] - x[i-2]) x[i-1] - x[i] + forcing, on a ring."""

    kind: ClassVar[str] = "lorenz96"

    dt: float = Field(0.05, gt=0, le=1, description="The time between samples.")
    points: int = Field(40, ge=4, le=10_000, description="The variables on the ring.")
    forcing: float = Field(8.0, description="The constant drive: chaos begins near 5.")

    @property
    def known_exponent(self) -> float | None:
        return EXPONENT if self._has_default("points", "forcing") else None

    def load(self) -> Series:
        from rcx.data.kernels.flows import lorenz96

        limits.require_memory(
            16 * self.samples * self.points, "lorenz96 data", "lower data.samples or data.points"
        )
        start = stream(self.seed, "data").normal(self.forcing, 1, self.points)
        start = lorenz96(self.forcing, start, LONGEST_STEP, round(TRANSIENT / LONGEST_STEP), 1)[0]
        substeps = self._substeps(self.dt, LONGEST_STEP)
        orbit = lorenz96(self.forcing, start, self.dt / substeps, substeps, self.samples)
        return self._series(orbit, [f"x{point}" for point in range(self.points)], spatial=True)

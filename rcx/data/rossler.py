"""The Rossler system."""

from typing import ClassVar

from pydantic import Field

from rcx.data.base import Series
from rcx.data.flow import Flow

EXPONENT = 0.0714


class Rossler(Flow):
    """x' = -y - z, y' = x + a y, z' = b + z (x - c)."""

    kind: ClassVar[str] = "rossler"
    longest_step: ClassVar[float] = 0.005
    transient: ClassVar[float] = 500.0

    dt: float = Field(0.1, gt=0, le=10, description="The time between samples.")
    a: float = Field(0.2, description="How fast the orbit spirals outwards.")
    b: float = Field(0.2, description="The constant drive of z.")
    c: float = Field(5.7, description="The x past which z grows.")

    @property
    def known_exponent(self) -> float | None:
        return EXPONENT if self._has_default("a", "b", "c") else None

    def load(self) -> Series:
        equations = [
            {"y": -1.0, "z": -1.0},
            {"x": 1.0, "y": self.a},
            {"1": self.b, "xz": 1.0, "z": -self.c},
        ]
        return self._integrate(equations, self.dt, self.longest_step)

"""The Lorenz-63 system."""

from typing import ClassVar

from pydantic import Field

from rcx.data.base import Series
from rcx.data.flow import Flow

EXPONENT = 0.9056


class Lorenz(Flow):
    """x' = sigma (y - x), y' = x (rho - z) - y, z' = x y - beta z."""

    kind: ClassVar[str] = "lorenz"
    longest_step: ClassVar[float] = 0.001
    transient: ClassVar[float] = 100.0

    dt: float = Field(0.01, gt=0, le=1, description="The time between samples.")
    sigma: float = Field(10.0, gt=0, description="The Prandtl number.")
    rho: float = Field(28.0, gt=0, description="The scaled Rayleigh number.")
    beta: float = Field(8 / 3, gt=0, description="The rate at which z decays.")
    integration_step: float = Field(
        longest_step,
        ge=1e-6,
        le=0.01,
        description="The integrator's longest. Forecasts past 20 Lyapunov times need 2e-5.",
    )

    @property
    def known_exponent(self) -> float | None:
        return EXPONENT if self._has_default("sigma", "rho", "beta") else None

    def load(self) -> Series:
        equations = [
            {"y": self.sigma, "x": -self.sigma},
            {"x": self.rho, "xz": -1.0, "y": -1.0},
            {"xy": 1.0, "z": -self.beta},
        ]
        return self._integrate(equations, self.dt, self.integration_step)

"""The Mackey-Glass delay equation."""

from typing import ClassVar

from pydantic import Field

from rcx.data.base import Series
from rcx.data.generator import Generator
from rcx.streams import stream

EXPONENTS = {17.0: 0.0051, 30.0: 0.0071}  # by delay
LONGEST_STEP = 0.1
TRANSIENT = 2000.0


class MackeyGlass(Generator):
    """y'(t) = beta y(t - tau) / (1 + y(t - tau)^n) - gamma y(t), from a constant history."""

    kind: ClassVar[str] = "mackey_glass"

    dt: float = Field(1.0, ge=0.001, le=100, description="The time between samples.")
    tau: float = Field(17.0, ge=1, le=1000, description="The delay: chaos begins near 16.8.")
    beta: float = Field(0.2, gt=0, description="The rate of production.")
    gamma: float = Field(0.1, gt=0, description="The rate of decay.")
    n: float = Field(10.0, gt=0, description="The steepness of the feedback.")

    @property
    def known_exponent(self) -> float | None:
        return EXPONENTS.get(self.tau) if self._has_default("beta", "gamma", "n") else None

    def load(self) -> Series:
        from rcx.data.kernels.flows import mackey_glass

        history = stream(self.seed, "data").uniform(0.5, 1.3)
        substeps = self._substeps(self.dt, LONGEST_STEP)
        dropped = round(TRANSIENT / self.dt)
        equation = self.tau, self.beta, self.gamma, self.n
        y = mackey_glass(equation, history, self.dt / substeps, substeps, dropped + self.samples)
        return self._series(y[dropped:, None], "y")

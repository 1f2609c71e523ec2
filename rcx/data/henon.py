"""The Henon map."""

from typing import ClassVar

from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Series
from rcx.data.generator import Generator
from rcx.streams import stream

EXPONENT = 0.4192
TRANSIENT = 1000


class Henon(Generator):
    """x[t+1] = 1 - a x[t]^2 + y[t], y[t+1] = b x[t]."""

    kind: ClassVar[str] = "henon"

    a: float = Field(1.4, description="The strength of the fold.")
    b: float = Field(0.3, description="The factor by which a step shrinks areas.")

    @property
    def known_exponent(self) -> float | None:
        return EXPONENT if self._has_default("a", "b") else None

    def load(self) -> Series:
        from rcx.data.kernels.maps import henon

        limits.require_memory(16 * self.samples, "henon data", "lower data.samples")
        x, y = stream(self.seed, "data").uniform(-0.1, 0.1, 2)
        orbit = henon(self.a, self.b, x, y, TRANSIENT + self.samples)[TRANSIENT:]
        return self._series(orbit, "xy")

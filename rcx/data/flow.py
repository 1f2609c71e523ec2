"""What the flows in three dimensions share."""

from typing import ClassVar

import numpy as np

from rcx._runtime import limits
from rcx.data.base import Series
from rcx.data.generator import Generator
from rcx.streams import stream

NAMES = "xyz"


class Flow(Generator):
    """Three differential equations whose terms are at most quadratic."""

    longest_step: ClassVar[float]
    transient: ClassVar[float]  # the time that is dropped while the orbit finds the attractor

    def _integrate(self, equations: list[dict[str, float]], dt: float, longest: float) -> Series:
        """Sample every `dt`. An equation maps its terms, such as "1", "x" or "xz", to factors."""
        from rcx.data.kernels.flows import quadratic_flow

        limits.require_memory(24 * self.samples, f"{self.kind} data", "lower data.samples")
        factors = np.zeros((3, 4, 4))
        for row, equation in zip(factors, equations, strict=True):
            for term, factor in equation.items():
                first, second = (f"{NAMES}1".index(name) for name in term.ljust(2, "1"))
                row[first, second] = factor
        start = stream(self.seed, "data").uniform(0, 1, 3)
        settling = round(self.transient / self.longest_step)
        start = quadratic_flow(factors, start, self.longest_step, settling, 1)[0]
        substeps = self._substeps(dt, longest)
        orbit = quadratic_flow(factors, start, dt / substeps, substeps, self.samples)
        return self._series(orbit, NAMES)

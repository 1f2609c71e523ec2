"""The Kuramoto-Sivashinsky equation on a ring."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Series
from rcx.data.generator import Generator
from rcx.streams import stream

EXPONENTS = {22.0: 0.048, 200.0: 0.094}  # by length
LONGEST_STEP = 0.0625
TRANSIENT = 500.0
TOP_WAVENUMBER = 8.0  # shorter waves are damped to under 1e-8 of the longer ones


class KuramotoSivashinsky(Generator):
    """u_t = -u u_x - u_xx - u_xxxx, periodic in x, with mean 0.

    The Fourier modes that are integrated depend on `length` alone, so `points` changes where
    the field is observed and never the field.
    """

    kind: ClassVar[str] = "kuramoto_sivashinsky"

    dt: float = Field(0.25, gt=0, le=10, description="The time between samples.")
    length: float = Field(22.0, ge=1, le=1000, description="The ring's circumference.")
    points: int = Field(64, ge=1, le=10_000, description="Evenly spaced places to observe.")

    @property
    def known_exponent(self) -> float | None:
        return EXPONENTS.get(self.length)

    def load(self) -> Series:
        from rcx.data.kernels.spectral import kuramoto_sivashinsky

        modes = int(np.ceil(TOP_WAVENUMBER * self.length / (2 * np.pi)))
        limits.require_memory(
            8 * self.samples * (2 * modes + 2 * self.points),
            f"{self.kind} data",
            "lower data.samples or data.points",
        )
        k = 2 * np.pi / self.length * np.arange(1, modes + 1)
        start = stream(self.seed, "data").normal(0, 0.01, 2 * modes).view(complex)
        settling = round(TRANSIENT / LONGEST_STEP)
        start = kuramoto_sivashinsky(k, start, LONGEST_STEP, settling, 1)[0]
        substeps = self._substeps(self.dt, LONGEST_STEP)
        spectra = kuramoto_sivashinsky(k, start, self.dt / substeps, substeps, self.samples)

        # u = 2 Re sum(v exp(i k x)), as one real product with v's real and imaginary parts.
        x = self.length * np.arange(self.points) / self.points
        waves = 2 * np.exp(-1j * np.outer(x, k))
        return self._series(
            spectra.view(float) @ waves.view(float).T,
            [f"u{point}" for point in range(self.points)],
            spatial=True,
        )

"""Chaotic systems. Each drops a transient, in which the orbit finds its attractor."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx.data.generator import Generator


def _substeps(dt: float, longest: float) -> int:
    """How many equal integration steps, none over `longest`, make one sample."""
    return max(1, int(np.ceil(dt / longest - 1e-9)))


class Flow(Generator):
    """Differential equations, sampled every `dt`."""

    longest_step: ClassVar[float]
    transient: ClassVar[float]  # in units of time

    def _sampled(
        self, integrate: Callable[..., np.ndarray], start: np.ndarray, dt: float, step: float = 0
    ) -> np.ndarray:
        """`integrate(start, h, substeps, samples)` runs a kernel. `step` may be a finer one."""
        settling = round(self.transient / self.longest_step)
        start = integrate(start, self.longest_step, settling, 1)[0]
        substeps = _substeps(dt, step or self.longest_step)
        return integrate(start, dt / substeps, substeps, self.samples)


def _quadratic(*equations: dict[str, float]) -> Callable[..., np.ndarray]:
    """The integrator of x', y' and z'. Each maps its terms, like "1", "x" or "xz", to factors."""
    from rcx.data.kernels.flows import quadratic_flow

    factors = np.zeros((3, 4, 4))
    for row, equation in zip(factors, equations, strict=True):
        for term, factor in equation.items():
            row[tuple(map("xyz1".index, term.ljust(2, "1")))] = factor
    return partial(quadratic_flow, factors)


class Lorenz(Flow):
    """x' = sigma (y - x), y' = x (rho - z) - y, z' = x y - beta z."""

    kind = "lorenz"
    exponent, parameters = 0.9056, ("sigma", "rho", "beta")
    longest_step, transient = 0.001, 100.0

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

    def channels(self) -> Sequence[str]:
        return "xyz"

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        integrate = _quadratic(
            {"y": self.sigma, "x": -self.sigma},
            {"x": self.rho, "xz": -1.0, "y": -1.0},
            {"xy": 1.0, "z": -self.beta},
        )
        return self._sampled(integrate, random.uniform(0, 1, 3), self.dt, self.integration_step)


class Rossler(Flow):
    """x' = -y - z, y' = x + a y, z' = b + z (x - c)."""

    kind = "rossler"
    exponent, parameters = 0.0714, ("a", "b", "c")
    longest_step, transient = 0.005, 500.0

    dt: float = Field(0.1, gt=0, le=10, description="The time between samples.")
    a: float = Field(0.2, description="How fast the orbit spirals outwards.")
    b: float = Field(0.2, description="The constant drive of z.")
    c: float = Field(5.7, description="The x past which z grows.")

    def channels(self) -> Sequence[str]:
        return "xyz"

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        integrate = _quadratic(
            {"y": -1.0, "z": -1.0}, {"x": 1.0, "y": self.a}, {"1": self.b, "xz": 1.0, "z": -self.c}
        )
        return self._sampled(integrate, random.uniform(0, 1, 3), self.dt)


class Lorenz96(Flow):
    """x[i]' = (x[i+1] - x[i-2]) x[i-1] - x[i] + forcing, on a ring."""

    kind = "lorenz96"
    exponent, parameters = 1.69, ("points", "forcing")
    longest_step, transient = 0.002, 50.0

    dt: float = Field(0.05, gt=0, le=1, description="The time between samples.")
    points: int = Field(40, ge=4, le=10_000, description="The variables on the ring.")
    forcing: float = Field(8.0, description="The constant drive: chaos begins near 5.")

    def channels(self) -> Sequence[str]:
        return [f"x{point}" for point in range(self.points)]

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        from rcx.data.kernels.flows import lorenz96

        start = random.normal(self.forcing, 1, self.points)
        return self._sampled(partial(lorenz96, self.forcing), start, self.dt)


class KuramotoSivashinsky(Flow):
    """u_t = -u u_x - u_xx - u_xxxx, periodic in x, with mean 0.

    The Fourier modes that are integrated depend on `length` alone, so `points` changes where
    the field is observed and never the field.
    """

    kind = "kuramoto_sivashinsky"
    longest_step, transient = 0.0625, 500.0

    dt: float = Field(0.25, gt=0, le=10, description="The time between samples.")
    length: float = Field(22.0, ge=1, le=1000, description="The ring's circumference.")
    points: int = Field(64, ge=1, le=10_000, description="Evenly spaced places to observe.")

    @property
    def known_exponent(self) -> float | None:
        return {22.0: 0.048, 200.0: 0.094}.get(self.length)

    def channels(self) -> Sequence[str]:
        return [f"u{point}" for point in range(self.points)]

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        from rcx.data.kernels.spectral import kuramoto_sivashinsky

        # Waves past the wavenumber 8 are damped to under 1e-8 of the longer ones.
        modes = int(np.ceil(8.0 * self.length / (2 * np.pi)))
        self._require_memory(modes + self.points)
        k = 2 * np.pi / self.length * np.arange(1, modes + 1)
        start = random.normal(0, 0.01, 2 * modes).view(complex)
        spectra = self._sampled(partial(kuramoto_sivashinsky, k), start, self.dt)
        # u = 2 Re sum(v exp(i k x)), as one real product with v's real and imaginary parts.
        x = self.length * np.arange(self.points) / self.points
        waves = 2 * np.exp(-1j * np.outer(x, k))
        return spectra.view(float) @ waves.view(float).T


class MackeyGlass(Generator):
    """y'(t) = beta y(t - tau) / (1 + y(t - tau)^n) - gamma y(t), from a constant history."""

    kind = "mackey_glass"
    parameters = ("beta", "gamma", "n")

    dt: float = Field(1.0, ge=0.001, le=100, description="The time between samples.")
    tau: float = Field(17.0, ge=1, le=1000, description="The delay: chaos begins near 16.8.")
    beta: float = Field(0.2, gt=0, description="The rate of production.")
    gamma: float = Field(0.1, gt=0, description="The rate of decay.")
    n: float = Field(10.0, gt=0, description="The steepness of the feedback.")

    @property
    def known_exponent(self) -> float | None:
        return {17.0: 0.0051, 30.0: 0.0071}.get(self.tau) if self._is_classic() else None

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        from rcx.data.kernels.flows import mackey_glass

        equation, history = (self.tau, self.beta, self.gamma, self.n), random.uniform(0.5, 1.3)
        substeps, transient = _substeps(self.dt, longest=0.1), round(2000 / self.dt)
        y = mackey_glass(equation, history, self.dt / substeps, substeps, transient + self.samples)
        return y[transient:, None]


class Henon(Generator):
    """x[t+1] = 1 - a x[t]^2 + y[t], y[t+1] = b x[t]."""

    kind = "henon"
    exponent, parameters = 0.4192, ("a", "b")

    a: float = Field(1.4, description="The strength of the fold.")
    b: float = Field(0.3, description="The factor by which a step shrinks areas.")

    def channels(self) -> Sequence[str]:
        return "xy"

    def orbit(self, random: np.random.Generator) -> np.ndarray:
        from rcx.data.kernels.maps import henon

        (x, y), transient = random.uniform(-0.1, 0.1, 2), 1000
        return henon(self.a, self.b, x, y, transient + self.samples)[transient:]

"""Differential equations, integrated by the classical Runge-Kutta method of fourth order."""

import numpy as np

from rcx._runtime.compiler import inlined, kernel

Point = tuple[float, float, float]


@inlined
def _form(factors: np.ndarray, x: float, y: float, z: float) -> float:
    """v' factors v, with v = (x, y, z, 1)."""
    v = (x, y, z, 1.0)
    total = 0.0
    for i in range(4):
        total += v[i] * (factors[i, 0] * x + factors[i, 1] * y + factors[i, 2] * z + factors[i, 3])
    return total


@inlined
def _slope(factors: np.ndarray, point: np.ndarray, h: float, along: Point) -> Point:
    """The derivative at point + h along."""
    x, y, z = point[0] + h * along[0], point[1] + h * along[1], point[2] + h * along[2]
    return _form(factors[0], x, y, z), _form(factors[1], x, y, z), _form(factors[2], x, y, z)


@kernel
def quadratic_flow(
    factors: np.ndarray, start: np.ndarray, h: float, substeps: int, samples: int
) -> np.ndarray:
    """The (samples, 3) points after `start`, `substeps` steps of h apart.

    Coordinate i changes at the rate v' factors[i] v, with v = (x, y, z, 1).
    """
    orbit = np.empty((samples, 3))
    point, lost = start.copy(), np.zeros(3)
    for t in range(samples):
        for _ in range(substeps):
            k1 = _slope(factors, point, 0.0, (0.0, 0.0, 0.0))
            k2 = _slope(factors, point, h / 2, k1)
            k3 = _slope(factors, point, h / 2, k2)
            k4 = _slope(factors, point, h, k3)
            for i in range(3):
                # Kahan's summation: chaos amplifies rounding, which bounds the best forecast.
                change = h / 6 * (k1[i] + 2 * (k2[i] + k3[i]) + k4[i]) + lost[i]
                moved = point[i] + change
                lost[i] = change - (moved - point[i])
                point[i] = moved
        for i in range(3):
            orbit[t, i] = point[i]
    return orbit


@inlined
def _ring_slope(x: np.ndarray, forcing: float, out: np.ndarray) -> None:
    for i in range(len(x)):
        out[i] = (x[i + 1 - len(x)] - x[i - 2]) * x[i - 1] - x[i] + forcing


@kernel
def lorenz96(
    forcing: float, start: np.ndarray, h: float, substeps: int, samples: int
) -> np.ndarray:
    """The (samples, points) states after `start`, `substeps` steps of h apart."""
    orbit, k = np.empty((samples, len(start))), np.empty((4, len(start)))
    x, stage = start.copy(), start.copy()
    for t in range(samples):
        for _ in range(substeps):
            _ring_slope(x, forcing, k[0])
            for j in range(3):
                for i in range(len(x)):
                    stage[i] = x[i] + (h if j == 2 else h / 2) * k[j, i]
                _ring_slope(stage, forcing, k[j + 1])
            for i in range(len(x)):
                x[i] += h / 6 * (k[0, i] + 2 * (k[1, i] + k[2, i]) + k[3, i])
                orbit[t, i] = x[i]
    return orbit


@inlined
def _recall(past: np.ndarray, slopes: np.ndarray, h: float, step: int, back: float) -> float:
    """The value `back` steps before `step`, by cubic Hermite interpolation in circular buffers."""
    whole = int(np.ceil(back))
    s = whole - back
    left, right = (step - whole) % len(past), (step - whole + 1) % len(past)
    rise = past[right] - past[left]
    bend = (1 - s) * (h * slopes[left] - rise) - s * (h * slopes[right] - rise)
    return past[left] + s * (rise + (1 - s) * bend)


@kernel
def mackey_glass(
    equation: tuple[float, float, float, float],
    history: float,
    h: float,
    substeps: int,
    samples: int,
) -> np.ndarray:
    """y at `samples` times after a constant history, `substeps` steps of h apart."""
    tau, beta, gamma, n = equation
    delay = tau / h
    past = np.full(int(delay) + 2, history)
    slopes = np.zeros_like(past)
    values = np.empty(samples)
    y = history
    drive = beta * y / (1 + y**n)
    for step in range(samples * substeps):
        k1 = drive - gamma * y
        past[step % len(past)], slopes[step % len(past)] = y, k1
        middle = _recall(past, slopes, h, step, delay - 0.5) if step + 0.5 > delay else history
        end = _recall(past, slopes, h, step, delay - 1) if step + 1 > delay else history
        halfway, drive = beta * middle / (1 + middle**n), beta * end / (1 + end**n)
        k2 = halfway - gamma * (y + h / 2 * k1)
        k3 = halfway - gamma * (y + h / 2 * k2)
        k4 = drive - gamma * (y + h * k3)
        y += h / 6 * (k1 + 2 * (k2 + k3) + k4)
        values[step // substeps] = y
    return values

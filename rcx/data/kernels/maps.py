"""Systems in discrete time."""

import numpy as np

from rcx._runtime.compiler import kernel

RUNAWAY = 1e3


@kernel
def henon(a: float, b: float, x: float, y: float, steps: int) -> np.ndarray:
    """The (steps, 2) points after (x, y)."""
    orbit = np.empty((steps, 2))
    for t in range(steps):
        x, y = 1 - a * x * x + y, b * x
        orbit[t, 0], orbit[t, 1] = x, y
    return orbit


@kernel
def narma(
    weights: tuple[float, float, float, float], order: int, u: np.ndarray, y: np.ndarray, start: int
) -> int:
    """Fill y from `start` on. Returns the step at which it ran away, else its length."""
    a, b, c, d = weights
    for t in range(start, len(y)):
        y[t] = y[t - 1] * (a + b * y[t - order : t].sum()) + c * u[t - order + 1] * u[t] + d
        if abs(y[t]) > RUNAWAY:
            return t
    return len(y)

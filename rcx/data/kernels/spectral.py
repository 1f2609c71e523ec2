"""The Kuramoto-Sivashinsky equation in Fourier space.

With u = sum of v[m] exp(i k[m] x) and its conjugate, over the wavenumbers k = k[0] (1, 2, ...):

    v' = (k^2 - k^4) v - i k / 2 (u^2)^

The stiff linear part is solved exactly, and the rest by exponential Runge-Kutta (ETDRK4).
"""

import numpy as np

from rcx._runtime.compiler import kernel


def kuramoto_sivashinsky(
    k: np.ndarray, start: np.ndarray, h: float, substeps: int, samples: int
) -> np.ndarray:
    """The (samples, modes) spectra after `start`, `substeps` steps of h apart."""
    growth = h * (k**2 - k**4)
    # The weights' formulas cancel near 0; their means on a circle round each point do not.
    z = growth[:, None] + np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
    formulas = [
        (np.exp(z / 2) - 1) / z,
        (-4 - z + np.exp(z) * (4 - 3 * z + z**2)) / z**3,
        (4 + 2 * z + np.exp(z) * (z - 2) * 2) / z**3,
        (-4 - 3 * z - z**2 + np.exp(z) * (4 - z)) / z**3,
    ]
    weights = -0.5j * k * h * np.mean(formulas, axis=2).real
    return _etdrk4(np.exp(growth / 2), weights, start, substeps, samples)


@kernel
def _square(v: np.ndarray, out: np.ndarray) -> None:
    """The spectrum of u^2. A direct convolution has no aliasing, and at these sizes beats FFTs."""
    for m in range(len(v)):
        total = 0j
        for j in range(len(v) - m - 1):
            total += v[j].conjugate() * v[j + m + 1]
        for j in range(m // 2):
            total += v[j] * v[m - 1 - j]
        out[m] = 2 * total + (v[m // 2] * v[m // 2] if m % 2 else 0j)


@kernel
def _etdrk4(
    decay: np.ndarray, weights: np.ndarray, start: np.ndarray, substeps: int, samples: int
) -> np.ndarray:
    half, first, middle, last = weights[0], weights[1], weights[2], weights[3]
    modes = len(start)
    spectra = np.empty((samples, modes), np.complex128)
    v, a, stage = start.copy(), start.copy(), start.copy()
    n = np.empty((4, modes), np.complex128)
    for t in range(samples):
        for _ in range(substeps):
            _square(v, n[0])
            for m in range(modes):
                a[m] = decay[m] * v[m] + half[m] * n[0, m]
            _square(a, n[1])
            for m in range(modes):
                stage[m] = decay[m] * v[m] + half[m] * n[1, m]
            _square(stage, n[2])
            for m in range(modes):
                stage[m] = decay[m] * a[m] + half[m] * (2 * n[2, m] - n[0, m])
            _square(stage, n[3])
            for m in range(modes):
                v[m] = decay[m] * decay[m] * v[m] + first[m] * n[0, m]
                v[m] += middle[m] * (n[1, m] + n[2, m]) + last[m] * n[3, m]
                spectra[t, m] = v[m]
    return spectra

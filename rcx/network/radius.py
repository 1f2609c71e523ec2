"""The spectral radius of a recurrent matrix."""

from typing import Any

import numpy as np

from rcx._runtime import threads
from rcx.network.network import Layer, Network

_SMALL = 80  # up to this size (twice, if dense), finding every eigenvalue is as quick as iterating


def spectral_radius(W: Any) -> float:
    """The largest modulus of an eigenvalue of W, to about 1e-9, the same on every call."""
    if isinstance(W, np.ndarray):
        return _from_all(W) if len(W) <= 2 * _SMALL else _from_largest(W)
    if W.shape[0] <= _SMALL:
        return _from_all(W)
    from scipy.sparse.csgraph import connected_components

    # Eigenvalues belong to the graph's strongly connected parts; thin graphs have several.
    _, part = connected_components(W, connection="strong")
    sizes = np.bincount(part)
    radius = float(np.abs(W.diagonal())[sizes[part] == 1].max(initial=0))
    for label in np.flatnonzero(sizes > 1):
        units = np.flatnonzero(part == label)
        block = W if len(units) == len(part) else W[units][:, units]
        if block.nnz == len(units):  # one cycle: all its eigenvalues have this modulus
            radius = max(radius, float(np.exp(np.log(np.abs(block.data)).mean())))
        else:
            radius = max(radius, _from_all(block) if len(units) <= _SMALL else _from_largest(block))
    return radius


def _from_all(W: Any) -> float:
    from scipy.linalg import eigvals

    with threads.for_size(W.shape[0]):
        return float(np.abs(eigvals(W if isinstance(W, np.ndarray) else W.toarray())).max())


def _from_largest(W: Any) -> float:
    """Arnoldi's method on a power of W.

    A random matrix's eigenvalues crowd the rim of a disc, where Arnoldi's method is slow and can
    settle on the wrong one. Raising them to a power draws the largest few clear of the rest.
    """
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    from rcx.network.stepping import outputs

    units = W.shape[0]
    nothing = np.empty((units, 0))
    power = 16 if isinstance(W, np.ndarray) else int(1.5 * np.sqrt(units))
    silence = np.empty((power, 0))
    # Scaled to a radius near 1, so that the power neither overflows nor vanishes.
    scale = np.sqrt((W * W).sum() / units)
    layers = (Layer(units, "identity"),)
    linear = Network(W / scale, nothing, nothing, np.zeros(units), np.ones(units), layers)

    def raised(vector: np.ndarray) -> np.ndarray:
        x = np.array(vector, float).ravel()
        outputs(linear, x, silence)
        return x

    operator = LinearOperator(W.shape, raised, dtype=float)
    start = raised(np.random.default_rng(0).normal(size=units))
    try:
        with threads.for_size(units if isinstance(W, np.ndarray) else 30):
            values = eigs(
                operator, 4, v0=start, ncv=30, tol=1e-8, maxiter=100, return_eigenvectors=False
            )
    except ArpackError:  # many eigenvalues share the rim, as in a rotation
        return _from_all(W)
    return float(scale * np.abs(values).max() ** (1 / power))

"""The dense algebra that readouts need, in place, on float64.

Everything goes through SciPy's BLAS, as the kernels do: NumPy ships a second BLAS, and the idle
threads of one would spin on the cores that the other needs. An operation whose first
operand is on a GPU goes to its namesake in `rcx._runtime.device.algebra`.
"""

import ctypes
import logging
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from rcx._runtime import threads
from rcx._runtime.device import HOST, Array, Device, is_tensor

_LONGEST = 2**31 - 2**24  # of a workspace that LAPACK's 32-bit integers can index, with a margin


def _on_any_device(operation: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(operation)
    def dispatch(first: Array, *others: Any, **options: Any) -> Any:
        if not is_tensor(first):
            return operation(first, *others, **options)
        from rcx._runtime.device import algebra

        return getattr(algebra, operation.__name__)(first, *others, **options)

    return dispatch


@cache
def _routine(library: str, name: str, arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _call(library: str, name: str, *arguments: np.ndarray | str | float) -> None:
    """Call a Fortran routine without holding the GIL, which SciPy's own wrappers keep."""
    pointers: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            assert value.flags.f_contiguous and value.dtype in (np.float64, np.intc)
            pointers.append(value.ctypes.data)
        elif isinstance(value, str):
            pointers.append(value.encode())
        else:
            kind = ctypes.c_double if isinstance(value, float) else ctypes.c_int
            pointers.append(ctypes.byref(kind(value)))
    _routine(library, name, len(pointers))(*pointers)


def _decompose(name: str, arguments: tuple[Any, ...], integers: tuple[Any, ...] = ()) -> None:
    """Call a LAPACK driver with the workspace that it asks for, then any of `integers`."""
    wanted, info = np.zeros(1), np.zeros(1, np.intc)
    _call("lapack", name, *arguments, wanted, -1, *integers, info)
    work = np.empty(int(wanted[0]))
    _call("lapack", name, *arguments, work, len(work), *integers, info)
    if info[0]:
        raise np.linalg.LinAlgError(f"{name} did not converge (code {info[0]})")


def _fortran(a: np.ndarray) -> tuple[np.ndarray, bool]:
    """`a` or its transpose, as BLAS reads it, and whether it was transposed."""
    return (a, False) if a.flags.f_contiguous else (np.asfortranarray(a.T), True)


@_on_any_device
def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a b."""
    if a.size * b.shape[1] < 8192:  # too small for threads, and for the cost of `_call`
        return a @ b
    (left, flip_left), (right, flip_right) = _fortran(a), _fortran(b)
    out, how = np.empty((len(a), b.shape[1]), order="F"), "NT"[flip_left]
    if b.shape[1] == 1:
        _call("blas", "dgemv", how, *left.shape, 1.0, left, len(left), right, 1, 0.0, out, 1)
    else:
        factors = left, len(left), right, len(right)
        shape = *out.shape, len(b)
        _call("blas", "dgemm", how, "NT"[flip_right], *shape, 1.0, *factors, 0.0, out, len(out))
    return out


def square(size: int, device: Device = HOST) -> Array:
    """Zeros, laid out for `add_gram` and `qr_update`."""
    return device.zeros((size, size)).T


@_on_any_device
def add_gram(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`total`, with rows' rows added to its upper triangle."""
    (a, flipped), size = _fortran(rows), len(total)
    how = "U", "N" if flipped else "T"
    _call("blas", "dsyrk", *how, size, len(rows), 1.0, a, len(a), 1.0, total, size)
    return total


@_on_any_device
def beside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[a b], laid out for `qr_update`."""
    joined = np.empty((len(a), a.shape[1] + b.shape[1]), order="F")
    for start in range(0, len(a), 64):  # transposing in strips stays in the cache
        joined[start : start + 64, : a.shape[1]] = a[start : start + 64]
    joined[:, a.shape[1] :] = b
    return joined


@_on_any_device
def cholesky(gram: np.ndarray, ridge: float, extra: int) -> np.ndarray | None:
    """[R 0; 0 I] with R'R = `gram` + `ridge` I, or None if rounding has left that indefinite."""
    size = len(gram)
    shifted = np.eye(size + extra, order="F")
    shifted[:size, :size] = gram
    shifted[np.diag_indices(size)] += ridge
    failed = np.zeros(1, np.intc)
    # Woken threads spin on long after this short job, and would slow the solver's next pass.
    with threads.for_size(size // 4):
        _call("lapack", "dpotrf", "U", size, shifted, len(shifted), failed)
    return None if failed[0] else shifted


@_on_any_device
def qr_update(factor: np.ndarray, rows: np.ndarray, triangular: bool = False) -> np.ndarray:
    """The triangular factor of `factor` stacked on `rows`, by QR; both may be overwritten."""
    factor, rows = np.asfortranarray(factor), np.asfortranarray(rows)
    size, count = len(factor), len(rows)
    block = min(size, 16 if size < 300 else 32)
    reflectors, work = np.empty((2, block * size))
    shape = count, size, count if triangular else 0, block
    with threads.for_size(size):
        _call("lapack", "dtpqrt", *shape, factor, size, rows, count, reflectors, block, work, 0)
    return factor


@_on_any_device
def add_ridge(factor: np.ndarray, size: int, ridge: float) -> np.ndarray:
    """A new factor, with `ridge` added to the first `size` diagonal entries of its Gram matrix."""
    prior = np.zeros((size, len(factor)), order="F")
    prior[np.diag_indices(size)] = ridge**0.5
    return qr_update(np.array(factor, order="F"), prior, triangular=True)


@_on_any_device
def solve(factor: np.ndarray, b: np.ndarray, transposed: bool = False) -> np.ndarray:
    """R^-1 b, or R'^-1 b, where R is the leading triangle of `factor` that matches `b`."""
    (a, flipped), x = _fortran(factor), np.array(b, order="F")
    how = "L" if flipped else "U", "T" if flipped != transposed else "N", "N"
    if x.shape[1] == 1:
        _call("blas", "dtrsv", *how, len(x), a, len(a), x, 1)
    else:
        with threads.for_size(2 * len(x)):
            _call("blas", "dtrsm", "L", *how, *x.shape, 1.0, a, len(a), x, len(x))
    return x


@_on_any_device
def eigh(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and vectors of a symmetric matrix, given its upper triangle."""
    size = len(gram)
    a, values, integers = np.array(gram, order="F"), np.empty(size), np.empty(10 * size, np.intc)
    with threads.for_size(size):
        if 2 * size**2 < _LONGEST:
            _decompose("dsyevd", ("V", "U", size, a, size, values), (integers, len(integers)))
            return values, a
        vectors, support = np.empty_like(a), np.empty(2 * size, np.intc)
        given = "V", "A", "U", size, a, size, 0.0, 0.0, 0, 0, 0.0
        _decompose("dsyevr", (*given, 0, values, vectors, size, support), (integers, len(integers)))
    return values, vectors


@_on_any_device
def svd(a: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The thin decomposition a = U diag(s) V', as U, s, V'."""
    (rows, columns), size = a.shape, min(a.shape)
    left, right = np.empty((rows, size), order="F"), np.empty((size, columns), order="F")
    values = np.empty(size)
    arguments = rows, columns, np.array(a, order="F"), rows, values, left, rows, right, size
    with threads.for_size(size):
        if (3 if rows == columns else 4) * size**2 < _LONGEST:
            _decompose("dgesdd", ("S", *arguments), (np.empty(8 * size, np.intc),))
        else:
            logging.getLogger("rcx").warning(
                f"An exact decomposition of order {size:,} takes LAPACK's slow route, which may "
                "last many hours: a larger, stated `ridge` needs none."
            )
            _decompose("dgesvd", ("S", "S", *arguments))
    return left, values, right

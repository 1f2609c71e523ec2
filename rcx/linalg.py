"""The dense algebra that readouts need, without copies.

Products go through SciPy's BLAS, as the kernels' do: NumPy ships a second BLAS, and the idle
threads of one would spin on the cores that the other needs.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack


def _fortran(a: np.ndarray) -> tuple[np.ndarray, bool]:
    """`a` or its transpose, whichever BLAS can read in place, and whether it was transposed."""
    return (a, False) if a.flags.f_contiguous else (a.T, True)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a b."""
    if not a.size or not b.size:
        return a @ b
    left, flip_left = _fortran(a)
    if b.shape[1] == 1:
        return blas.dgemv(1.0, left, b[:, 0], trans=flip_left)[:, None]
    right, flip_right = _fortran(b)
    return blas.dgemm(1.0, left, right, trans_a=flip_left, trans_b=flip_right)


def add_gram(total: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """The upper triangle of `total` + rows' rows, in place; None stands for zero."""
    a, flipped = _fortran(rows)
    if total is None:
        return blas.dsyrk(1.0, a, trans=not flipped)
    return blas.dsyrk(1.0, a, beta=1.0, c=total, trans=not flipped, overwrite_c=True)


def beside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[a b], laid out for `fold`."""
    joined = np.empty((len(a), a.shape[1] + b.shape[1]), order="F")
    for start in range(0, len(a), 64):  # transposing in strips stays in the cache
        joined[start : start + 64, : a.shape[1]] = a[start : start + 64]
    joined[:, a.shape[1] :] = b
    return joined


def cholesky(gram: np.ndarray, ridge: float, extra: int) -> np.ndarray | None:
    """[R 0; 0 I] with R'R = `gram` + `ridge` I, or None if rounding has left that indefinite."""
    size = len(gram)
    shifted = np.eye(size + extra, order="F")
    shifted[:size, :size] = gram
    shifted[np.diag_indices(size)] += ridge
    factor, failed = lapack.dpotrf(shifted, overwrite_a=True)
    return None if failed else factor


def fold(factor: np.ndarray, rows: np.ndarray, triangular: bool = False) -> np.ndarray:
    """The triangular factor of `factor` stacked on `rows`, by QR; both may be overwritten."""
    block = min(len(factor), 32 if len(factor) < 1000 else 64)
    skipped = len(rows) if triangular else 0
    return lapack.dtpqrt(skipped, block, factor, rows, overwrite_a=True, overwrite_b=True)[0]


def add_ridge(factor: np.ndarray, size: int, ridge: float) -> np.ndarray:
    """The factor with `ridge` added to the first `size` diagonal entries of its Gram matrix."""
    prior = np.zeros(factor.shape, order="F")
    prior[np.diag_indices(size)] = ridge**0.5
    return fold(factor, prior, triangular=True)


def solve(factor: np.ndarray, b: np.ndarray, transposed: bool = False) -> np.ndarray:
    """R^-1 b, or R'^-1 b, where R is the leading triangle of `factor` that matches `b`."""
    # Padding b solves with the whole factor, so that its leading part need not be copied.
    padded = np.zeros((len(factor), b.shape[1]), order="F")
    padded[: len(b)] = b
    a, flipped = _fortran(factor)
    solved = blas.dtrsm(
        1.0, a, padded, lower=flipped, trans_a=flipped != transposed, overwrite_b=True
    )
    return solved[: len(b)]


def eigh(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and vectors of a symmetric matrix, given its upper triangle."""
    return linalg.eigh(gram, lower=False, driver="evd", check_finite=False)


def svd(a: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The thin decomposition a = U diag(s) V', as U, s, V'."""
    return linalg.svd(a, full_matrices=False, check_finite=False)

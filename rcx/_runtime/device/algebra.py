"""The operations of `rcx._runtime.linalg` on tensors, always in float64.

The first operand is on the device. A result that is no larger than an operand from the host goes
back there, as do eigenvalues and singular values.
"""

import numpy as np
import torch

from rcx._runtime.device import Array, device_of, host, is_tensor


def product(a: torch.Tensor, b: Array) -> Array:
    result = a @ device_of(a).put(b)
    return result if is_tensor(b) else host(result)


def add_gram(total: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    return total.addmm_(rows.T, rows)


def beside(a: torch.Tensor, b: Array) -> torch.Tensor:
    return torch.hstack([a, device_of(a).put(b)])


def cholesky(gram: torch.Tensor, ridge: float, extra: int) -> torch.Tensor | None:
    size = len(gram)
    shifted = torch.eye(size + extra, dtype=gram.dtype, device=gram.device)
    shifted[:size, :size] = gram
    shifted.diagonal()[:size] += ridge
    factor, failed = torch.linalg.cholesky_ex(shifted, upper=True)
    return None if failed else factor


def qr_update(factor: torch.Tensor, rows: torch.Tensor, triangular: bool = False) -> torch.Tensor:
    return factor.copy_(torch.linalg.qr(torch.vstack([factor, rows]), mode="r").R)


def add_ridge(factor: torch.Tensor, size: int, ridge: float) -> torch.Tensor:
    prior = torch.eye(size, len(factor), dtype=factor.dtype, device=factor.device)
    return qr_update(factor.clone(), prior.mul_(ridge**0.5))


def solve(factor: torch.Tensor, b: Array, transposed: bool = False) -> Array:
    triangle = factor[: len(b), : len(b)]
    x = torch.linalg.solve_triangular(
        triangle.T if transposed else triangle, device_of(factor).put(b), upper=not transposed
    )
    return x if is_tensor(b) else host(x)


def eigh(gram: torch.Tensor) -> tuple[np.ndarray, torch.Tensor]:
    values, vectors = torch.linalg.eigh(gram, UPLO="U")
    return host(values), vectors


def svd(a: torch.Tensor) -> tuple[torch.Tensor, np.ndarray, torch.Tensor]:
    # CUDA's default, Jacobi's method, can lose the small values of an ill-conditioned matrix.
    driver = "gesvd" if a.is_cuda else None
    left, values, right = torch.linalg.svd(a, full_matrices=False, driver=driver)
    return left, host(values), right

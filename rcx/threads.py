"""Threads for kernels, taken from BLAS's allowance so that the two never compete."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def blas() -> Any:
    """The controller of every BLAS thread pool in this process."""
    import scipy.linalg  # noqa: F401  (loaded first, so that its BLAS is found too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def count() -> int:
    """How many threads this process may use: what limits BLAS limits the kernels too."""
    return min((pool["num_threads"] for pool in blas().info()), default=os.cpu_count() or 1)


def each(work: Callable[[T], None], items: Sequence[T]) -> None:
    """Do `work` on every item, side by side."""
    workers = min(count(), len(items)) if len(items) > 1 else 1
    if workers == 1:
        for item in items:
            work(item)
        return
    with blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, items))

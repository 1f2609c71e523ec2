"""Threads for kernels, taken from BLAS's allowance so that the two never compete."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

A = TypeVar("A")
T = TypeVar("T")
_SMALL = 400
_lock = threading.Lock()
_holders: list[Any] = []
_allowed = ContextVar("threads", default=sys.maxsize)
ACCELERATE = "VECLIB_MAXIMUM_THREADS"  # macOS's BLAS reads it as it loads; threadpoolctl is blind


@cache
def blas() -> Any:
    """The controller of every BLAS thread pool in this process."""
    import scipy.linalg  # noqa: F401  (loaded first, so that its BLAS is found too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def count() -> int:
    """How many threads this process may use: what limits BLAS limits the kernels too."""
    pools = [pool["num_threads"] for pool in blas().info()]
    cores = min(pools) if pools else int(os.environ.get(ACCELERATE) or os.cpu_count() or 1)
    return 1 if _holders else max(1, min(cores, _allowed.get()))


@contextmanager
def limited(most: int) -> Iterator[None]:
    """Keep BLAS and the kernels to so many threads, as a worker among others must."""
    token = _allowed.set(most)
    try:
        with blas().limit(limits=count()):
            yield
    finally:
        _allowed.reset(token)


def for_size(size: int) -> AbstractContextManager[Any]:
    """Keep BLAS to one thread on a small matrix.

    More threads gain nothing there, and on a busy machine their waits cost a hundredfold.
    """
    return _one_thread() if size < _SMALL else nullcontext()


@contextmanager
def _one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last thread to leave restores it."""
    with _lock:
        _holders.append(_holders[0] if _holders else blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()


def each(work: Callable[[T], A], items: Sequence[T]) -> list[A]:
    """The result of `work` on every item, done side by side."""
    workers = min(count(), len(items)) if len(items) > 1 else 1
    if workers == 1:
        return [work(item) for item in items]
    with _one_thread(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def deal(add: Callable[[A, T], Any], totals: Sequence[A], items: Iterable[T]) -> None:
    """Add the items to the totals in turn, a thread per total.

    Each thread makes its own next item while the others add theirs. The fixed turns keep the
    rounding the same from run to run.
    """
    source, count = iter(items), len(totals)
    turns = [threading.Semaphore(index == 0) for index in range(count)]
    context, over = copy_context(), threading.Event()

    def work(index: int) -> None:
        try:
            while turns[index].acquire() and not over.is_set():
                item = context.run(next, source, None)
                if item is None:
                    break
                turns[(index + 1) % count].release()
                add(totals[index], item)
        finally:
            over.set()
            for turn in turns:
                turn.release()

    if count == 1:
        return work(0)
    with _one_thread(), ThreadPoolExecutor(count - 1) as pool:
        others = pool.map(work, range(1, count))
        work(0)  # here, where Ctrl-C can end it
        list(others)
    return None

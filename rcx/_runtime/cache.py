"""Sharing work between runs that differ only in their readout."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
_CAPACITY = 2**28  # bytes of states kept; past that they are computed again


@dataclass
class _Cache:
    values: dict[Hashable, Any] = field(default_factory=dict)
    size: int = 0


_current: ContextVar[_Cache | None] = ContextVar("cache", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Inside, networks, states and decompositions are computed once."""
    token = _current.set(_current.get() or _Cache())
    try:
        yield
    finally:
        _current.reset(token)


def is_sharing() -> bool:
    return _current.get() is not None


def recall(key: tuple[Any, ...], compute: Callable[[], T], size: int = 0) -> T:
    """`compute()`, or its earlier result under `key`, whose arrays count by their contents."""
    cache = _current.get()
    if cache is None:
        return compute()
    name = tuple(digest(part) if isinstance(part, np.ndarray) else part for part in key)
    if name in cache.values:
        return cache.values[name]
    value = compute()
    if not size or cache.size + size <= _CAPACITY:
        cache.values[name] = value
        cache.size += size
    return value


def digest(*arrays: np.ndarray) -> str:
    """A fingerprint of arrays' shapes and contents."""
    fingerprint = hashlib.sha256()
    for array in arrays:
        fingerprint.update(f"{array.shape}{array.dtype}".encode())
        fingerprint.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return fingerprint.hexdigest()

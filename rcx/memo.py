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
class _Memo:
    values: dict[Hashable, Any] = field(default_factory=dict)
    size: int = 0


_memo: ContextVar[_Memo | None] = ContextVar("memo", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Inside, networks, states and decompositions are computed once."""
    token = _memo.set(_memo.get() or _Memo())
    try:
        yield
    finally:
        _memo.reset(token)


def is_sharing() -> bool:
    return _memo.get() is not None


def recall(key: tuple[Any, ...], compute: Callable[[], T], size: int = 0) -> T:
    """`compute()`, or its earlier result under `key`, whose arrays count by their contents."""
    memo = _memo.get()
    if memo is None:
        return compute()
    name = tuple(digest(part) if isinstance(part, np.ndarray) else part for part in key)
    if name in memo.values:
        return memo.values[name]
    value = compute()
    if not size or memo.size + size <= _CAPACITY:
        memo.values[name] = value
        memo.size += size
    return value


def digest(*arrays: np.ndarray) -> str:
    """A fingerprint of arrays' shapes and contents."""
    fingerprint = hashlib.sha256()
    for array in arrays:
        fingerprint.update(f"{array.shape}{array.dtype}".encode())
        fingerprint.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return fingerprint.hexdigest()

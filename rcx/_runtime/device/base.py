"""The host, what every device offers, and where an array lives."""

from types import ModuleType
from typing import Any, ClassVar, TypeAlias

import numpy as np

from rcx._runtime import limits

Array: TypeAlias = Any  # a NumPy array or a PyTorch tensor


class Device:
    """The host, and what every device offers. Types are named as in NumPy."""

    xp: ClassVar[ModuleType] = np

    def put(self, array: Array, dtype: Any = None) -> Array:
        """`array` on this device; it may be a copy."""
        return np.asarray(array, dtype)

    def empty(self, shape: tuple[int, ...], dtype: Any = float) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any = float) -> Array:
        return np.zeros(shape, dtype)

    def require_memory(self, size: float, what: str, remedy: str) -> None:
        limits.require_memory(size, what, remedy)

    def block_rows(self, width: int) -> int:
        """How many rows of so many floats to hold at once, or 0 to suit the processor's cache."""
        return 0

    def repays(self, stepping: float, algebra: float = 0, steps: int = 0) -> bool:
        """Whether so many multiplications, in so many `steps`, take less here than on the host."""
        return False

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "HOST"


HOST = Device()
OPENED = {"cpu": HOST}


def is_tensor(value: Any) -> bool:
    return hasattr(value, "is_cuda")


def device_of(array: Array) -> Device:
    return OPENED["cuda"] if is_tensor(array) else HOST


def host(array: Array) -> np.ndarray:
    """`array` in NumPy: itself, or a tensor's copy."""
    return array.to("cpu", copy=True).numpy() if is_tensor(array) else array

"""Where large arrays live: with NumPy on the host, or with PyTorch on a GPU.

Features, and the matrices that summarise them, live on a device. Whatever is small (targets, a
state, a readout's mean) and everything that a model keeps lives on the host. Code that serves both
uses only what the two libraries share with the array API, and crosses over by `put` and `host`.
"""

from types import ModuleType
from typing import Any, ClassVar, TypeAlias

import numpy as np

from rcx._runtime import limits
from rcx.errors import ConfigError, import_extra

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

    def __reduce__(self) -> tuple[Any, ...]:
        return find, ("cpu" if self is HOST else "cuda",)


HOST = Device()
OPENED = {"cpu": HOST}


def find(name: str) -> Device:
    """The device that a config names. Only `cuda` imports PyTorch."""
    if name not in ("cpu", "cuda"):
        raise ConfigError(f"the device is {name!r}: it must be cpu or cuda")
    if name not in OPENED:
        import_extra("torch", "torch", "device cuda")
        from rcx._runtime.device.gpu import open_cuda

        OPENED[name] = open_cuda()
    return OPENED[name]


def is_tensor(value: Any) -> bool:
    return hasattr(value, "is_cuda")


def device_of(array: Array) -> Device:
    return OPENED["cuda"] if is_tensor(array) else HOST


def host(array: Array) -> np.ndarray:
    """`array` in NumPy: itself, or a tensor's copy."""
    return array.to("cpu", copy=True).numpy() if is_tensor(array) else array

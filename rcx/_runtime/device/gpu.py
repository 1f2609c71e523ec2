"""A GPU, through PyTorch."""

import os
import shutil
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from rcx._runtime.device.base import OPENED, Array, Device, is_tensor
from rcx.errors import ConfigError

_LARGEST_BLOCK = 2**30  # bytes
_BLOCKS_IN_MEMORY = 16  # a block has a few temporary copies, and the summaries need the rest
_WORKSPACE = 2  # PyTorch's decompositions copy their input, where LAPACK's work in place
# Orders of magnitude, to tell large work from small. Multiplications a second on the host:
_STEPPING_RATE, _ALGEBRA_RATE = 1e10, 1e11
# Seconds that a GPU takes, however little there is to do:
_PER_CALL, _PER_STEP = 2e-2, 1e-4


class Gpu(Device):
    xp = torch

    def __init__(self, name: str) -> None:
        self._name = name

    def put(self, array: Array, dtype: Any = None) -> Array:
        if not is_tensor(array):
            forwards = array if min(array.strides) >= 0 else array.copy()
            array = torch.tensor(forwards, device=self._name)
        # Widened only now, so that bytes travel as bytes.
        return array if dtype is None else array.to(_torch_type(dtype))

    def empty(self, shape: tuple[int, ...], dtype: Any = float) -> Array:
        return torch.empty(shape, dtype=_torch_type(dtype), device=self._name)

    def zeros(self, shape: tuple[int, ...], dtype: Any = float) -> Array:
        return torch.zeros(shape, dtype=_torch_type(dtype), device=self._name)

    def free_memory(self) -> int:
        """Bytes, those that PyTorch holds for reuse included."""
        held = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return torch.cuda.mem_get_info()[0] + held

    def require_memory(self, size: float, what: str, remedy: str) -> None:
        if _WORKSPACE * size > (free := self.free_memory()):
            raise ConfigError(
                f"{what} needs about {_WORKSPACE * size / 1e9:,.1f} GB on the GPU, "
                f"and {free / 1e9:,.1f} GB is free: {remedy}, or use --device cpu"
            )

    def block_rows(self, width: int) -> int:
        rows = min(_LARGEST_BLOCK, self.free_memory() // _BLOCKS_IN_MEMORY) // (8 * width)
        # A power of two, so that a little more or less free memory seldom changes the rounding.
        return 1 << max(0, int(rows).bit_length() - 1)

    def repays(self, stepping: float, algebra: float = 0, steps: int = 0) -> bool:
        return stepping / _STEPPING_RATE + algebra / _ALGEBRA_RATE > _PER_CALL + steps * _PER_STEP

    def __reduce__(self) -> tuple[Any, ...]:
        return cuda, ()


def _torch_type(dtype: Any) -> torch.dtype:
    return getattr(torch, np.dtype(dtype).name)


def cuda() -> Device:
    """The one GPU of this process."""
    if "cuda" not in OPENED:
        OPENED["cuda"] = open_cuda()
    return OPENED["cuda"]


def open_cuda() -> Gpu:
    if not torch.backends.cuda.is_built():
        problem = "this PyTorch was built without CUDA: install a CUDA build (see pytorch.org)"
    elif not torch.cuda.is_available():
        problem = "PyTorch finds no GPU: check the driver (nvidia-smi) and CUDA_VISIBLE_DEVICES"
    elif find_spec("triton") is None:
        problem = "Triton is missing: install it (PyTorch's CUDA build for Linux brings it)"
    elif not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        problem = "Triton finds no C compiler: install gcc or clang, or name one in CC"
    else:
        return Gpu("cuda")
    raise ConfigError(f"the device is cuda, but {problem}, or use --device cpu")

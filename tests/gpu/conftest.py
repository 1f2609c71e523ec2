"""Each test that takes `gpu` runs on a real one, or else on a stand-in.

The stand-in is PyTorch's CPU device, with the kernel under Triton's interpreter. The kernel becomes
the one or the other when it is first imported, so a process runs only one of the two.
"""

import contextlib
import os
from importlib.util import find_spec

import numpy as np
import pytest

from rcx._runtime import device
from rcx.errors import ConfigError


@pytest.fixture(scope="session")
def missing():
    """Why there is no GPU, or None."""
    try:
        device.find("cuda")
    except ConfigError as error:
        return str(error)
    return None


@pytest.fixture
def real_gpu(missing):
    if missing:
        (pytest.fail if os.environ.get("RCX_REQUIRE_GPU") else pytest.skip)(missing)
    return device.find("cuda")


@pytest.fixture
def stand_in(missing, monkeypatch):
    if not missing:
        pytest.skip("there is a real GPU")
    if not (find_spec("torch") and find_spec("triton")):
        pytest.skip("needs PyTorch and Triton")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    from rcx._runtime.device import kernel
    from rcx._runtime.device.gpu import Gpu

    opened = Gpu("cpu")
    opened.free_memory = lambda: 2**34
    monkeypatch.setitem(device.OPENED, "cuda", opened)
    monkeypatch.setattr(kernel, "TILE", (32, 16))  # the interpreter's time goes by tiles
    with _kept_apart():
        yield opened


@pytest.fixture(params=["stand_in", "real_gpu"])
def gpu(request, monkeypatch):
    """The device `cuda`, which takes on work however small."""
    opened = request.getfixturevalue(request.param)
    monkeypatch.setattr(opened, "repays", lambda *_, **__: True)
    return opened


@contextlib.contextmanager
def _kept_apart():
    """Make the CPU device refuse what a GPU would: to mix with the host's memory."""
    import torch
    from torch.overrides import TorchFunctionMode
    from torch.utils._pytree import tree_leaves

    class Apart(TorchFunctionMode):
        fetched = None

        def __torch_function__(self, function, types, arguments=(), options=None):
            options, name = options or {}, function.__name__
            if name == "__array__" or (name == "numpy" and arguments[0] is not self.fetched):
                raise TypeError("mixed: NumPy was given a tensor")
            operands = tree_leaves((arguments, options))
            if name != "tensor" and any(isinstance(each, np.ndarray) for each in operands):
                raise TypeError(f"mixed: {name} was given a NumPy array")
            result = function(*arguments, **options)
            if name == "to" and "cpu" in [each for each in operands if isinstance(each, str)]:
                self.fetched = result
            made = not any(isinstance(each, torch.Tensor) for each in operands)
            if made and isinstance(result, torch.Tensor) and "device" not in options:
                raise TypeError(f"mixed: {name} made a tensor on the host")
            return result

    with Apart():
        yield

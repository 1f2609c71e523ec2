"""Compile the kernel for sm_90 from the arguments of real steps, and launch nothing."""

from types import SimpleNamespace

import numpy as np
import triton
from triton.backends.compiler import GPUTarget

import rcx
from rcx._runtime.device.gpu import Gpu
from rcx._runtime.device.kernel import advance
from rcx.network.batch import Batch

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
)
compiled, run, gpu = [], advance.run, Gpu("cpu")
advance.run = lambda *given, **how: compiled.append(run(*given, **how | {"warmup": True}))

for dtype, lanes, keys in [
    (np.float64, 77, {}),
    (np.float32, 256, {"activation": "sigmoid", "leak": "inside"}),
    (np.float32, 1, {"activation": "relu", "density": 1}),
]:
    Batch(rcx.ESN(units=30, **keys).build(2, 1, 0), lanes, dtype, gpu).step(gpu.zeros((2, lanes)))
    code = compiled.pop().asm
    assert code["cubin"] and "sm_90" in code["ptx"]
    assert dtype is np.float32 or "f32" not in code["ttir"], "float64 passes through float32"

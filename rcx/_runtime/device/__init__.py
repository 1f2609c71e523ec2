"""Where large arrays live: with NumPy on the host, or with PyTorch on a GPU.

Features, and the matrices that summarise them, live on a device. Whatever is small (targets, a
state, a readout's mean) and everything that a model keeps lives on the host. Code that serves both
uses only what the two libraries share with the array API, and crosses over by `put` and `host`.
"""

from rcx._runtime.device.base import HOST, OPENED, Array, Device, device_of, host, is_tensor
from rcx.errors import ConfigError, import_extra

__all__ = ["HOST", "Array", "Device", "device_of", "find", "host", "is_tensor"]


def find(name: str) -> Device:
    """The device that a config names. Only `cuda` imports PyTorch."""
    if name not in ("cpu", "cuda"):
        raise ConfigError(f"the device is {name!r}: it must be cpu or cuda")
    if name not in OPENED:
        import_extra("torch", "torch", "device cuda")
        from rcx._runtime.device.gpu import cuda

        return cuda()
    return OPENED[name]

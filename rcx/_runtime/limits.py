"""The sizes past which input is refused at once, instead of exhausting the machine."""

from rcx.errors import ConfigError

CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 20
UNITS = 1_000_000
FEATURES = 200_000
TRIALS = 100_000
HORIZON = 100_000
ROWS = 100_000_000


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs `size` bytes if the machine has fewer to give."""
    if size < 2**28:
        return
    import psutil

    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    if size > free:
        raise ConfigError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free: {remedy}"
        )

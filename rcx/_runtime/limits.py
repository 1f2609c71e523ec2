"""The sizes past which input is refused at once, instead of exhausting the machine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rcx.errors import ConfigError

CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 20
UNITS = 1_000_000
FEATURES = 200_000
TRIALS = 100_000
HORIZON = 100_000
ROWS = 100_000_000
COLUMNS = 100_000
IDS = 1_000_000
UNPACKED_BYTES, UNPACKED_RATIO = 200_000_000, 200  # a file must pass both to be refused

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller's name (none in cgroup v2): its limit, its usage, and the prefix of its totals.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs `size` bytes if this process can have fewer."""
    if size >= 2**28 and size > (free := free_memory()):
        raise ConfigError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free: {remedy}"
        )


def free_memory() -> int:
    """The bytes left by the tightest of the machine, `ulimit -v`, a container and a SLURM job."""
    import psutil

    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available, *_room_in_cgroups()]
    if hasattr(psutil, "RLIMIT_AS"):
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
    # Without cgroups, SLURM watches a job's memory and kills it. It states megabytes; 0 is all.
    node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}") or 0)
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if granted := node or per_cpu * cpus:
        room.append(granted * 2**20 - used.rss)
    return max(0, min(room))


def _room_in_cgroups() -> Iterator[int]:
    """What this process's control group, and each above it, has left. Cached files give way."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controller, name in (line.split(":", 2) for line in lines):
        if controller not in _ACCOUNTS:
            continue
        limit, usage, prefix = _ACCOUNTS[controller]
        group = Path(name.lstrip("/"))
        for folder in (_CGROUPS / controller / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # outside the container's view, or the limit `max`
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                cached = (stat.get(f"{prefix}{kind}_file", 0) for kind in ("active", "inactive"))
                yield room + sum(map(int, cached))

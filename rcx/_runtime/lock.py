"""A lock between processes, which the system lifts when its holder dies."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def exclusive(path: Path) -> Iterator[bool]:
    """Whether this process has the lock. Its file lasts only as long as the block."""
    with path.open("ab") as file:
        # A holder that has just left took its file along, and a lock on that one excludes nobody.
        if not (_lock(file.fileno()) and _is_at(path, file.fileno())):
            yield False
            return
        try:
            yield True
        finally:
            with suppress(OSError):  # Windows deletes no open file
                path.unlink()


def _lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # other errors come from a file system that has no locks
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


def _is_at(path: Path, descriptor: int) -> bool:
    return path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor))

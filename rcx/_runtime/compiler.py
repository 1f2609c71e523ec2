"""How kernels are compiled, and kept between processes."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted
from platformdirs import user_cache_path

# Fused multiply-add only: the other fast-math flags would drop NaN checks and reorder sums.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def _sources(function: Callable[..., Any]) -> set[str]:
    """The file of a function, and those of the compiled functions that it can reach."""
    found, waiting = set(), [function]
    while waiting:
        function = waiting.pop()
        if (file := function.__code__.co_filename) not in found:
            found.add(file)
            waiting += [f.py_func for f in function.__globals__.values() if is_jitted(f)]
    return found


def _cache_folder(function: Callable[..., Any]) -> str:
    """A folder per version of a kernel's sources: Numba alone misses edits to its callees."""
    sources = b"".join(Path(file).read_bytes() for file in sorted({__file__, *_sources(function)}))
    root = Path(numba.config.CACHE_DIR or user_cache_path("rcx"))
    return str(root / "kernels" / hashlib.sha256(sources).hexdigest()[:16])


class _QuickCache(FunctionCache):
    """Loads compiled code without first setting up Numba's compiler, which takes 0.2 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # the allocator: all of that set-up that the kernels call
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, once per install."""
    compiled = numba.njit(**_OPTIONS)(function)
    # Numba reads this global when caching is switched on; other packages must not inherit ours.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(function)
    with suppress(RuntimeError):  # nowhere to write: compile in each process
        compiled._cache = _QuickCache(function)
    numba.config.CACHE_DIR = theirs
    return compiled


def unchecked(compiled: Any) -> Callable[..., Any]:
    """Call a kernel without Numba's look-up by types, which takes longer than a small step.

    Every call must pass exactly the types of the first, contiguity included.
    """
    entry: list[Any] = []

    def call(*arguments: Any) -> Any:
        if not entry:
            entry.append(compiled.compile(tuple(map(numba.typeof, arguments))))
        return entry[0](*arguments)

    return call


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a part of other kernels. It cannot allocate, so its views need no reference counts,
    which would cost more than a small network's step."""
    return numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)


def reordering(function: Callable[..., Any]) -> Any:
    """Compile a part of other kernels that may reorder its sums, so that they vectorise."""
    options = _OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return numba.njit(**options, no_cpython_wrapper=True, _nrt=True)(function)


class _Notice(event.Listener):
    """Explains the pause, the first time that a kernel is not found in the cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        if not self.given and compiling.data["dispatcher"].__module__.startswith("rcx."):
            self.given = True
            logging.getLogger("rcx").info("Compiling kernels; this happens once per install.")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())

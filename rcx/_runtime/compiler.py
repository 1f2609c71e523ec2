"""How kernels are compiled, and kept between processes.

Numba's cache trusts its files, and two writers can cross its index. So Numba only ever sees a
private folder. What processes share is one zip file for each kernel and signature, which is
replaced in one step and has checksums: whatever is wrong with it, the kernel is compiled again.
"""

import hashlib
import logging
import sys
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numba
from numba.extending import is_jitted
from platformdirs import user_cache_path

from rcx._runtime.atomic import replacing

# Fused multiply-add only: the other fast-math flags would drop NaN checks and reorder sums.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
OPTIONS["no_cfunc_wrapper"] = True  # nothing calls that wrapper, and it takes time to compile
# For parts of an `inlined` function. Each level of calls would optimise all beneath it again.
pasted = numba.njit(inline="always")
_lock = threading.RLock()  # a kernel compiles those that it calls


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, once per install.

    The result is Numba's dispatcher, so `compile(signature)` and `disable_compile()` fix its types.
    """
    compiled = numba.njit(**OPTIONS)(function)
    plain, version = compiled.compile, _version(function)

    def compile_or_load(signature: Any) -> Any:
        with _lock:
            if signature not in compiled.signatures:
                key = hashlib.sha256(f"{version}{signature}".encode()).hexdigest()[:20]
                root = Path(numba.config.CACHE_DIR or user_cache_path("rcx"))
                entry = root / "kernels" / f"{function.__name__}-{key}.zip"
                with suppress(Exception):  # the kernel's own errors come again below
                    _through_cache(entry, compiled, lambda: plain(signature))
                with suppress(OSError):  # Numba keeps the code even if it cannot store it
                    plain(signature)
            return plain(signature)

    compiled.compile = compile_or_load
    return compiled


def _version(function: Callable[..., Any]) -> str:
    """A digest of what decides a kernel's code: Numba alone misses edits to its callees."""
    files, waiting = {__file__}, [function]
    while waiting:
        reached = waiting.pop()
        if (file := reached.__code__.co_filename) not in files:
            files.add(file)
            waiting += [f.py_func for f in reached.__globals__.values() if is_jitted(f)]
    sources = [(file, Path(file).read_bytes()) for file in sorted(files)]
    everything = sys.version, numba.__version__, function.__qualname__, sources
    return hashlib.sha256(repr(everything).encode()).hexdigest()


def _through_cache(entry: Path, compiled: Any, build: Callable[[], Any]) -> None:
    """Call `build` with a copy of `entry` as Numba's cache, and keep what it adds.

    Numba tells processors apart, so on a shared home an entry gains the code of each kind.
    """
    with TemporaryDirectory(prefix="rcx-") as private:
        # Numba reads this when caching is switched on; other packages must not inherit ours.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, private
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = theirs
        with suppress(Exception), zipfile.ZipFile(entry) as archive:
            if archive.testzip() is None:
                archive.extractall(private)
        if not (before := _files(private)):
            _announce()
        build()
        if (after := _files(private)) != before:
            entry.parent.mkdir(parents=True, exist_ok=True)
            with replacing(entry) as draft, zipfile.ZipFile(draft, "w") as archive:
                for file in after:
                    archive.write(file, file.relative_to(private))


def _files(folder: str) -> dict[Path, bytes]:
    """With their contents, since Numba overwrites those that it finds stale."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@cache
def _announce() -> None:
    logging.getLogger("rcx").info("Compiling kernels; this happens once per install.")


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
    which would double the time of a step of 100 units (`register_jitable` documents `_nrt`)."""
    return numba.njit(**OPTIONS, forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)


def reordering(function: Callable[..., Any]) -> Any:
    """Compile a part of other kernels that may reorder its sums, so that they vectorise."""
    options = OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return numba.njit(**options, no_cpython_wrapper=True, _nrt=True)(function)

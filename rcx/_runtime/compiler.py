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
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted
from platformdirs import user_cache_path

from rcx._runtime.atomic import replacing

# Fused multiply-add only: the other fast-math flags would drop NaN checks and reorder sums.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
OPTIONS["no_cfunc_wrapper"] = True  # nothing calls that wrapper, and it takes time to compile
REORDERING = {"contract", "reassoc"}  # the flags under which sums vectorise
_lock = threading.RLock()  # a kernel compiles those that it calls


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, once per install."""
    compiled = numba.njit(**OPTIONS | options)(function)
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


# Code that cannot allocate needs no reference counts (`register_jitable` documents `_nrt`). They
# would double the time of a step of 100 units, and that of a call from Python.
in_place = partial(kernel, _nrt=False)


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function into each kernel that calls it. It cannot allocate."""
    options |= {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**OPTIONS | options)(function)


reordering = partial(inlined, fastmath=REORDERING)
# For a long function with few callers: pasted in before it is compiled, it is optimised only there.
spliced = partial(inlined, inline="always")


def part(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Callable[[], int]]:
    """Replace a function by one that gives its address, for kernels to `call`.

    A function called by its name is optimised again within each caller. A part is compiled once,
    and only if it is needed.
    """

    def replace(function: Callable[..., Any]) -> Callable[[], int]:
        compiled = in_place(function, no_cpython_wrapper=True, **options)
        return cache(lambda: address(compiled, signature))

    return replace


def address(compiled: Any, signature: Any) -> int:
    """Where a kernel's code for these types of arguments lies, while the kernel lives."""
    entry = compiled.compile(signature)
    result = next(each for each in compiled.overloads.values() if each.entry_point is entry)
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the code at `address` on a tuple of exactly its types, and pass on any exception.

    It must return an integer, or None, which counts as 0.
    """
    if any(getattr(each, "layout", "C") != "C" for each in arguments):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, types = context.call_conv, (numba.int64, tuple(arguments))
        code = builder.inttoptr(values[0], convention.get_function_type(*types).as_pointer())
        given = cgutils.unpack_tuple(builder, values[1])
        status, result = convention.call_function(builder, code, *types, given)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return numba.int64(address, arguments), generate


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
    logging.getLogger("rcx").info("Compiling kernels; each is compiled once per install.")

"""How kernels are compiled, and kept between processes."""

import gzip
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, cgutils, compiler, serialize, sigutils
from numba.extending import intrinsic, is_jitted
from platformdirs import user_cache_path

from rcx._runtime.atomic import replacing

# Fused multiply-add only: the other fast-math flags would drop NaN checks and reorder sums.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
OPTIONS["no_cfunc_wrapper"] = True  # nothing calls that wrapper, and it takes time to compile
REORDERING = {"contract", "reassoc"}  # the flags under which sums vectorise


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, once per install."""
    compiled = numba.njit(**OPTIONS | options)(function)
    compiled._cache = _Store(function)
    return compiled


# Code that cannot allocate needs no reference counts (`register_jitable` documents `_nrt`). They
# would double the time of a step of 100 units, and that of a call from Python.
in_place = partial(kernel, _nrt=False)


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function into each kernel that calls it. It cannot allocate."""
    options |= {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**OPTIONS | options)(function)


reordering = partial(inlined, fastmath=REORDERING)


def part(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Callable[[], int]]:
    """Replace a function by one that gives its address, for kernels to `call`.

    A function called by its name is optimised again within each caller. A part is compiled once,
    and only if it is needed.
    """

    def replace(function: Callable[..., Any]) -> Callable[[], int]:
        compiled = in_place(function, no_cpython_wrapper=True, **options)
        return cache(lambda: address(compiled, sigutils.normalize_signature(signature)[0]))

    return replace


def address(compiled: Any, arguments: tuple[Any, ...]) -> int:
    """Where a kernel's code for these types of arguments lies, while the kernel lives."""
    if arguments not in compiled.overloads:
        compiled.compile(arguments)
    result = compiled.overloads[arguments]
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


class _Store(caching.NullCache):
    """Takes the place of Numba's cache, which trusts its files, lets two writers cross its index,
    and misses edits to a kernel's callees.

    Each kernel, signature and kind of processor has one file, which is replaced in one step and
    has a checksum. Whatever is wrong with it, the kernel is compiled again.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._sources = function, _sources(function)

    def _entry(self, signature: Any, codegen: Any) -> Path:
        name, versions = self._function.__name__, (sys.version, numba.__version__)
        everything = f"{self._sources}{versions}{codegen.magic_tuple()}{signature}"
        key = hashlib.sha256(everything.encode()).hexdigest()[:20]
        return Path(numba.config.CACHE_DIR or user_cache_path("rcx"), "kernels", f"{name}-{key}.gz")

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):
            stored = gzip.decompress(self._entry(signature, context.codegen()).read_bytes())
            return compiler.CompileResult._rebuild(context, *pickle.loads(stored))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # this process's addresses
            return
        entry = self._entry(signature, result.codegen)
        with suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            with replacing(entry) as draft:
                draft.write_bytes(gzip.compress(serialize.dumps(result._reduce()), 1))


def _sources(function: Callable[..., Any]) -> str:
    """A digest of the files that decide a kernel's code."""
    files, waiting = {__file__}, [function]
    while waiting:
        reached = waiting.pop()
        if (file := reached.__code__.co_filename) not in files:
            files.add(file)
            waiting += [f.py_func for f in reached.__globals__.values() if is_jitted(f)]
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in sorted(files))).hexdigest()


@cache
def _announce() -> None:
    logging.getLogger("rcx").info("Compiling kernels; this happens once per install.")

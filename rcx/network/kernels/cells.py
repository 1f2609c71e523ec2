"""Compiling a cell's update into a loop over a layer, which the kernels call by its address.

The kernels know only the loop's signature, so they stay cached whatever cell they step. A cell's
real numbers reach the loop as an array, so a sweep over them compiles once. The loops of rcx's own
cells and activations are kept between processes too.
"""

import copy
import hashlib
import inspect
import logging
import traceback
from collections import namedtuple
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from rcx._runtime.compiler import OPTIONS, address, kernel
from rcx.errors import ConfigError
from rcx.network import activations
from rcx.network.kernels import activation
from rcx.network.layers import Rule

# x, z and coupled are the layer's (units,), or (units, lanes) in a batch. `hidden` holds each
# variable of all the network's units in turn, and `keys` has a row for each number. In both, the
# layer starts at `first`.
_LOOP = """
def advance(x, z, coupled, hidden, keys, first):
    {rows}
    for i in range(len(x)):
        self = Keys({keys})
        for b in range({lanes}):
            {new} = update(self, x[{at}], z[{at}], {arguments})
"""
_slow_loops: list[Any] = []  # kept alive, as a kernel holds only their addresses


def compiled(rule: Rule, dtype: type, batch: bool) -> tuple[int, list[Any]]:
    """The address of a rule's loop, and the rows of `keys` that it reads."""
    cell, update = rule.cell, rule.cell.update.__func__
    read = {name: getattr(cell, name) for name in update.__code__.co_names if hasattr(cell, name)}
    numbers = {name: value for name, value in read.items() if type(value) is float} | rule.constants
    fixed: Any = tuple(
        (name, type(value), value)  # with the type, as 1 == True
        for name, value in read.items()
        if name not in numbers and isinstance(value, int | str | tuple | np.number | None)
    )
    source = _source(rule, len(numbers), batch)
    real, axes = numba.from_dtype(np.dtype(dtype)), 1 + batch
    arrays = (types.Array(real, count, "C") for count in (axes, axes, axes, axes, 2))
    signature = (*arrays, types.int64)
    loop = _fast(rule.cell.kind, update, source, tuple(numbers), fixed, signature)
    if loop is None:
        _slow_loops.append(loop := _slow(rule, source, tuple(numbers), signature))
    return address(loop, signature), [*numbers.values()]


def _source(rule: Rule, numbers: int, batch: bool) -> str:
    at = "i, b" if batch else "i"
    places = {"previous": f"x[{at.replace('i', 'i - 1')}]", "coupled": f"coupled[{at}]"}
    places |= {name: f"h{row}[{at}]" for row, name in enumerate(rule.variables)}
    variables = range(len(rule.variables))
    rows = [f"h{row} = hidden[{row} * keys.shape[1] + first :]" for row in variables]
    rows += [f"k{row} = keys[{row}, first:]" for row in range(numbers)]
    return _LOOP.format(
        rows="; ".join(rows),
        keys="".join(f"k{row}[i], " for row in range(numbers)),
        lanes="x.shape[1]" if batch else 1,
        new=", ".join([f"x[{at}]", *(places[name] for name in rule.variables)]),
        at=at,
        arguments=", ".join(places[name] for name in rule.arguments),
    )


def _defined(source: str, **names: Any) -> Any:
    names["__name__"] = __name__
    exec(compile(source, __file__, "exec"), names)
    return names["advance"]


@cache
def _fast(
    kind: str,
    update: Any,
    source: str,
    numbers: tuple[str, ...],
    fixed: tuple[tuple[str, type, Any], ...],
    signature: Any,
) -> Any:
    """The loop, compiled with the `fixed` keys built in; or None if Numba cannot."""
    constants = "".join(f"c{index}, " for index in range(len(fixed)))
    values = {f"c{index}": value for index, (_, _, value) in enumerate(fixed)}
    try:
        reached = _reach(update, [])
        for helper in set(filter(inspect.isfunction, reached[1:])) - _admitted:
            _admitted.add(register_jitable(**OPTIONS, forceinline=True)(helper))
        loop = _defined(
            source.replace("Keys(", f"Keys({constants}"),
            Keys=namedtuple("Keys", [*(name for name, _, _ in fixed), *numbers]),
            update=numba.njit(**OPTIONS, forceinline=True, no_cpython_wrapper=True)(update),
            **values,
        )
        if all(map(_is_built_in, reached)):
            loop.__name__ = loop.__qualname__ = _name(reached, source, numbers, fixed)
            loop = kernel(loop, no_cpython_wrapper=True)
        else:  # a user's code may read anything, so it is never stored
            loop = numba.njit(**OPTIONS, no_cpython_wrapper=True)(loop)
        loop.compile(signature)
        return loop
    except Exception as error:  # whatever Numba raises, Python may still run it
        lines = [line for line in str(error).splitlines() if not line.startswith("Failed in")]
        logging.getLogger("rcx").warning(
            "Numba cannot compile %s, so it runs in Python, about a hundred times slower: %s",
            kind,
            next(filter(None, lines), type(error).__name__),
            extra={"once": True},
        )
        return None


_admitted: set[Any] = {activations.tanh, activations.sigmoid, activations.relu}


def _reach(function: Any, reached: list[Any]) -> list[Any]:
    """Add a function, the user's or rcx's plain functions that it calls, and all closed over."""
    reached.append(function)
    seen = inspect.getclosurevars(function)
    modules = function.__module__, activations.__name__
    own = [f for f in seen.globals.values() if getattr(f, "__module__", None) in modules]
    for each in [*own, *seen.nonlocals.values()]:
        if not inspect.isfunction(each):
            reached.append(each)
        elif not any(each is other for other in reached):
            _reach(each, reached)
    return reached


def _is_built_in(reached: Any) -> bool:
    return isinstance(reached, bool) or str(getattr(reached, "__module__", "")).startswith("rcx.")


def _name(reached: list[Any], *more: Any) -> str:
    """A name that changes with all that decides a loop's code."""
    named = [getattr(each, "__qualname__", each) for each in reached]
    files = [activation.__file__, *(inspect.getfile(f) for f in reached if inspect.isfunction(f))]
    everything = named, more, [Path(file).read_bytes() for file in files]
    return f"cell_{hashlib.sha256(repr(everything).encode()).hexdigest()[:16]}"


def _slow(rule: Rule, source: str, numbers: tuple[str, ...], signature: Any) -> Any:
    """The loop in Python, behind the compiled signature."""
    unit, update = copy.copy(rule.cell), rule.cell.update.__func__

    def keys_of(*values: float) -> Any:
        own = copy.copy(unit) if rule.constants else unit
        vars(own).update(zip(numbers, values, strict=True))
        return own

    loop = _defined(source, Keys=keys_of, update=update)

    def explained(*arguments: Any) -> None:
        try:
            loop(*arguments)
        except Exception as error:
            raise ConfigError(_failure(rule, error)) from error

    def advance(x: Any, z: Any, coupled: Any, hidden: Any, keys: Any, first: int) -> None:
        with numba.objmode():
            explained(x, z, coupled, hidden, keys, first)

    return numba.njit(advance)


def _failure(rule: Rule, error: Exception) -> str:
    _, _, *within = traceback.extract_tb(error.__traceback__)  # after `explained` and the loop
    if not within:
        returned = ", ".join(["x", *rule.variables])
        return f"{rule.cell.kind} must return the new {returned}, a number for each ({error})"
    place = next((frame for frame in within if frame.filename != __file__), within[0])
    return f"{rule.cell.kind} fails at {place.filename}, line {place.lineno}: {error!r}. Mend it"

"""What a field's annotation says about the values that a user may write for it."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np

from rcx.component import Settings
from rcx.config.text import scalar
from rcx.errors import SettingError


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, without their constraints."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for member in get_args(annotation) for each in alternatives(member)]
    return [annotation]


def _types(annotation: Any) -> set[Any]:
    found = set()
    for each in alternatives(annotation):
        if get_origin(each) is Literal:
            found |= {Literal if isinstance(x, str) else type(x) for x in get_args(each)}
        else:
            found.add(get_origin(each) or each)
            found.update(*(_types(inner) for inner in get_args(each)))
    return found


@cache
def types(block: type[Settings], key: str) -> set[Any]:
    """Every type that occurs in a key's annotation, at any depth; `Literal` for fixed words."""
    return _types(block.model_fields[key].annotation)


@cache
def _only_lists(block: type[Settings], key: str) -> bool:
    shapes = {get_origin(each) or each for each in alternatives(block.model_fields[key].annotation)}
    return shapes <= {tuple, list, NoneType}


def coerced(block: type[Settings], key: str, value: Any, dotted: str) -> Any:
    """A value as the key means it: one item for a list, a number for a name, `none` for null."""
    allowed = types(block, key)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, bool) and not allowed & {bool, Any}:
        raise SettingError(dotted, "this key is not a switch: give a value, or quote the text")
    if value in ("none", "None") and NoneType in allowed and not allowed & {str, Literal}:
        return None
    if Literal in allowed and str not in allowed:  # no fixed word holds a comma
        value = listed(block, key, value)
    if _only_lists(block, key) and isinstance(value, str | int | float):
        value = [value]
    if allowed & {str, Path} and not allowed & {int, float}:
        return [_name(x) for x in value] if isinstance(value, list) else _name(value)
    return value


def _name(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def listed(block: type[Settings], key: str, value: Any) -> Any:
    """An override's `a,b` as a list, where the key takes lists and it cannot mean a sweep."""
    if not (isinstance(value, str) and "," in value and key in block.model_fields):
        return value
    allowed = types(block, key)
    if not allowed & {tuple, list} or Path in allowed:
        return value
    if allowed & {int, float} and str not in allowed and not _only_lists(block, key):
        return value
    return [word.strip() if str in allowed else scalar(word.strip()) for word in value.split(",")]


def paths(value: object) -> Iterator[Path]:
    """Every path within a block or a value, however deep."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Settings | dict):
        yield from paths(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from paths(item)


@cache
def _path_keys(block: type[Settings]) -> set[str]:
    """The names of the keys that hold paths, in a block and in those that it may nest."""
    seen, waiting = set(), [block]
    while waiting:
        seen.add(current := waiting.pop())
        for key in current.model_fields:
            for inner in types(current, key):
                if isinstance(inner, type) and issubclass(inner, Settings):
                    waiting += {inner, *inner.__subclasses__()} - seen
    return {key for each in seen for key in each.model_fields if Path in types(each, key)}


def anchored(block: type[Settings], value: Any, folder: Path, key: str = "") -> Any:
    """A block's keys with each path made absolute, taking it as relative to `folder`."""
    if isinstance(value, dict):
        return {k: anchored(block, v, folder, str(k).rpartition(".")[2]) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(anchored(block, item, folder, key) for item in value)
    if key not in _path_keys(block) or not isinstance(_name(value), str | Path) or value == "auto":
        return value
    if isinstance(value, Path) and value.is_absolute():
        return value
    try:
        # Links are followed, so that a path through runs/latest names the same file tomorrow.
        return (folder / Path(_name(value)).expanduser()).resolve()
    except (ValueError, OSError, RuntimeError) as error:
        raise SettingError(key, f"{str(value)[:80]!r} is not a usable path ({error})") from None

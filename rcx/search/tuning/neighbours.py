"""The settings one step away from a candidate's."""

from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from rcx.search.tuning.search import Keys, Search

# These pose the problem, so an easier value would be no better model.
_POSED = {"task.lead", "task.horizon", "task.online_input", "task.valid_threshold"}


def neighbours(search: Search, keys: Keys, moved: Iterable[str]) -> list[Keys]:
    """`keys` with one of the free keys among `moved` changed. Some may be out of bounds."""
    config = search.configured(keys)
    found = []
    for dotted in sorted(set(filter(search.is_free, moved)) - _POSED):
        name, _, key = dotted.partition(".")
        block = getattr(config, name)
        value = getattr(block, key)
        others = _near(key, value, type(block).model_fields[key].annotation)
        found += [keys | {dotted: other} for other in others if other != value]
    return found


def _near(key: str, value: Any, annotation: Any) -> list[Any]:
    if key == "ridge":
        return [1e-8, 1e-5, 0.03] if value == "auto" else [short(value / 30), short(value * 30)]
    if key == "power":
        return [0.5, 1.0]
    if key == "spectral_radius":
        return [round(value - 0.25, 2), round(value + 0.15, 2)]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value // 2, 2 * value]
    if isinstance(value, float):
        return [short(value / 2), short(value * 2)] if value else [1e-3]
    return []


def short(value: float) -> float:
    """To two digits, as people write settings."""
    return float(f"{value:.2g}")

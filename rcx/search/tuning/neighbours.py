"""Candidates: a reservoir's keys, and the settings near a candidate's."""

from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

import numpy as np

from rcx.search.tuning.search import Keys, Search

# These pose the problem, so an easier value would be no better model.
_POSED = {"task.lead", "task.horizon", "task.online_input", "task.valid_threshold"}
_POSED |= {"task.initial_outputs"}
SHAPED = ("leak_rate", "slowest_leak_rate", "spectral_radius", "input_scaling", "bias_scaling")
_MUTATED = {f"reservoir.{key}": 1.0 for key in SHAPED[:3]}  # and the most that each may reach
_MUTATED |= {f"reservoir.{key}": np.inf for key in (*SHAPED[3:], "feedback_scaling")}


def reservoir_keys(search: Search, units: int, *shape: float | None) -> Keys:
    """`shape` has the leak rate, the slowest, the radius, and the input and bias scalings."""
    keys = {f"reservoir.{k}": short(v) for k, v in zip(SHAPED, shape, strict=True) if v is not None}
    if not search.is_free("reservoir.leak_rate"):  # a stated rate holds for every unit
        keys.pop("reservoir.slowest_leak_rate", None)
    return {"reservoir.units": units} | keys


def seeded(candidates: list[Keys], rng: np.random.Generator) -> list[Keys]:
    """Each with a seed of its own, so that the network that is tried is the one that ships."""
    return [keys | {"seed": int(rng.integers(10**6))} for keys in candidates]


def mutants(parents: list[Keys], count: int, rng: np.random.Generator) -> list[Keys]:
    """New draws of the parents in turn, with each rate and scaling moved by about a half."""

    def moved(key: str, value: Any) -> Any:
        if key == "readout.lags" and value:
            return min(max(value, 16), max(1, round(value * rng.lognormal(0, 0.6))))
        if key not in _MUTATED:
            return value
        return min(_MUTATED[key], short(value * rng.lognormal(0, 0.4)))

    chosen = (parents * count)[:count]
    return seeded([{key: moved(key, value) for key, value in p.items()} for p in chosen], rng)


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

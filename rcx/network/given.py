"""Weights that a user gives: in an .npz file, or from Python as arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rcx._runtime import cache, npz
from rcx.errors import ConfigError, DataError
from rcx.network.files import SPARSE, compressed, matrix

_WEIGHTS = ("W", "W_in", "bias")
_STORED = "arrays from Python, "


class Arrays:
    """Copies of any of W, W_in and bias. A stored config holds only their fingerprint."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        if wrong := given.keys() - set(_WEIGHTS):
            raise ValueError(f"the arrays must be named W, W_in or bias, not {wrong.pop()}")
        self.parts: dict[str, np.ndarray] = {}
        for name, array in sorted(given.items()):
            if hasattr(array, "toarray"):
                parts = compressed(array) if name == "W" else {name: array.toarray()}
            else:
                parts = {name: array}
            self.parts |= {key: np.array(part) for key, part in parts.items()}
        _require_numbers(self.parts, "the arrays")
        self._digest = cache.digest(np.array([*self.parts]), *self.parts.values())[:16]

    def __repr__(self) -> str:
        return f"<{_STORED}{self._digest}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Arrays) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)


def _require_numbers(parts: dict[str, np.ndarray], where: str) -> None:
    for name, array in parts.items():
        if array.dtype.kind not in "fiub" or not array.ndim or not np.isfinite(array).all():
            raise DataError(f"{where}: {name} must be an array of finite real numbers")


def names(source: Path | Arrays | None) -> list[str]:
    """Which of W, W_in and bias are given. A missing file is reported when it is read."""
    if isinstance(source, Arrays):
        held = list(source.parts)
    else:
        held = npz.names(source) if source and source.is_file() else []
    return [name for name in _WEIGHTS if name in held or f"{name}_data" in held]


def read(source: Path | Arrays, channels: int) -> dict[str, Any]:
    """Those of W, W_in and bias that are given, checked against each other and the data."""
    if isinstance(source, Arrays):
        parts, where = source.parts, "`weights`"
    elif source.name.startswith(f"<{_STORED}"):
        raise ConfigError(
            "reservoir.weights: they were arrays in Python, which a config does not store. "
            "Give them again, or name the model.npz that was fitted with them"
        )
    else:
        parts, where = npz.read(source, lambda name: name in _WEIGHTS + SPARSE), str(source)
        _require_numbers(parts, where)
    if not parts:
        raise DataError(f"{where} holds none of W, W_in and bias: save them under those names")
    given: dict[str, Any] = {n: np.array(parts[n], float) for n in ("W_in", "bias") if n in parts}
    if len(given) < len(parts):
        try:
            given["W"] = matrix(parts)
        except (KeyError, ValueError) as error:
            raise DataError(f"{where}: W is not a whole square sparse matrix ({error})") from error
    units = next(iter(given.values())).shape[0]
    shapes = {"W": (units, units), "W_in": (units, channels), "bias": (units,)}
    for name, array in given.items():
        columns = ((units,), (units, 1))
        if name != "W" and array.shape in columns and shapes[name] in columns:
            given[name] = array = array.reshape(shapes[name])
        if array.shape != shapes[name] or not units:
            raise DataError(
                f"{where}: {name} has the shape {array.shape}, but {units} units on {channels} "
                f"input channels need {shapes[name]}"
            )
    return given

"""The activations that `activation:` may name."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rcx import plugins
from rcx.component import suggest
from rcx.errors import ConfigError

Activation = Callable[[Any], Any]
ACTIVATIONS: dict[str, Activation] = {}
BUILT_IN: tuple[str, ...] = ()


def activation(function: Activation) -> Activation:
    """Register a function of one number under its name. rcx compiles it when it is used."""
    if function.__name__ in BUILT_IN:
        raise ConfigError(f"the activation {function.__name__} is built in: rename yours")
    ACTIVATIONS[function.__name__] = function
    return function


def named(name: str) -> Activation:
    if name not in ACTIVATIONS:
        plugins.import_all()
    if name not in ACTIVATIONS:
        raise ConfigError(
            f"the activation {name!r} is unknown.{suggest(str(name), ACTIVATIONS)} There are "
            f"{', '.join(ACTIVATIONS)}; `--plugin FILE.py` adds a function marked @rcx.activation"
        )
    return ACTIVATIONS[name]


@activation
def tanh(z: Any) -> Any:
    """In a cell this one vectorises, which `np.tanh` does not."""
    return np.tanh(z)


@activation
def sigmoid(z: Any) -> Any:
    return 0.5 + 0.5 * tanh(0.5 * z)


@activation
def relu(z: Any) -> Any:
    return np.maximum(z, 0)


@activation
def identity(z: Any) -> Any:
    return z


BUILT_IN = tuple(ACTIVATIONS)

"""Pre-training a network's gains and biases on its input, before any readout is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rcx.network import stepping
from rcx.network.activations import named
from rcx.network.layers import Layer, Rule, leaky
from rcx.network.network import Network

_STEPS, _RATE = 10_000, 5e-4


def pretrain(network: Network, drives: Sequence[np.ndarray]) -> Network:
    """The network with intrinsic plasticity folded into its weights, for layers that ask for it.

    It adapts over the first steps of `drives`, which are repeated if they are too few.
    """
    if not any(layer.plasticity for layer in network.layers) or not sum(map(len, drives)):
        return network
    layers = map(_plastic, network.layers, (network.leak[span] for span in network.spans))
    adapting = replace(network, layers=tuple(layers))
    state, steps = adapting.rest(), np.concatenate([drive[:_STEPS] for drive in drives])
    stepping.outputs(adapting, state, np.resize(steps, (_STEPS, steps.shape[1])))
    plastic = np.concatenate([[layer.plasticity > 0] * layer.units for layer in network.layers])
    growth, shift = np.where(plastic, state.reshape(-1, network.units)[1:3], 0)
    gain = 1 + growth
    W = network.W * gain[:, None]
    return replace(
        network,
        W=W if isinstance(W, np.ndarray) else W.tocsr(),
        W_in=gain[:, None] * network.W_in,
        W_fb=gain[:, None] * network.W_fb,
        bias=gain * network.bias + shift,
    )


def _plastic(layer: Layer, leak: np.ndarray) -> Layer:
    if not layer.plasticity:
        return layer
    aim = np.full(layer.units, layer.plasticity)
    rate = _RATE * np.minimum(1, 25 * aim**2)  # a narrow target's gradient is steep
    update = _adapting(layer.activation, layer.inside)
    return layer._replace(rule=Rule.of(layer.activation, update, leak=leak, aim=aim, rate=rate))


@cache
def _adapting(activation: str, inside: bool) -> Callable[..., Any]:
    """The leaky update, with a gradient step that brings y = f(gain z + shift) nearer its target.

    For tanh the target is normal with the standard deviation `aim` (Schrauwen et al. 2008); for
    the sigmoid it is exponential with that mean (Triesch 2005).
    """
    f, exponential = named(activation), activation == "sigmoid"
    settle = leaky(f, inside)

    def update(self: Any, x: float, z: float, growth: float, shift: float) -> Any:
        gain = 1 + growth
        y = f(gain * z + shift)
        if exponential:
            change = self.rate * (1 - (2 + 1 / self.aim) * y + y * y / self.aim)
        else:
            change = -self.rate * y * (2 + (1 - y * y) / self.aim**2)
        x = settle(self, x, gain * z + shift)
        return x, growth + self.rate / gain + change * z, shift + change

    return update

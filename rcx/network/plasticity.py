"""Pre-training a network's gains and biases on its input, before any readout is fitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rcx.kernels.plasticity import adapt
from rcx.network.network import Network
from rcx.network.stepping import features

_RATE = 5e-4
_ROUNDS = 5
_SAMPLES = 2000  # per round


def pretrain(network: Network, drives: Sequence[np.ndarray]) -> Network:
    """The network with intrinsic plasticity folded into its weights, for layers that ask for it.

    Each round records the units' summed inputs, adapts to them, and rescales the weights, so
    that the next round sees the dynamics that the new gains make.
    """
    if not any(layer.plasticity for layer in network.layers):
        return network
    drives = drives[:: max(1, sum(map(len, drives)) // _SAMPLES)]
    drives = [drive[: max(1, _SAMPLES // len(drives))] for drive in drives]
    for _ in range(_ROUNDS):
        summed = np.concatenate([_summed_inputs(network, drive) for drive in drives])
        gain, shift = np.ones(network.units), np.zeros(network.units)
        for layer, span in zip(network.layers, network.spans, strict=True):
            if layer.plasticity:
                z = np.ascontiguousarray(summed[:, span])
                rate = _RATE * min(1, 10 * layer.plasticity**2)  # narrow targets are steep
                sigmoid = layer.activation == "sigmoid"
                adapt(z, gain[span], shift[span], layer.plasticity, sigmoid, rate)
        W = network.W * gain[:, None]
        network = replace(
            network,
            W=W if isinstance(W, np.ndarray) else W.tocsr(),
            W_in=gain[:, None] * network.W_in,
            W_fb=gain[:, None] * network.W_fb,
            bias=gain * network.bias + shift,
        )
    return network


def _summed_inputs(network: Network, drive: np.ndarray) -> np.ndarray:
    """z at each step, (steps, units)."""
    new = features(network, np.zeros(network.units), drive, 0)[:, 1 : 1 + network.units].T
    seen = np.pad(new[:, :-1], ((0, 0), (1, 0)))
    z = np.hstack([network.W_in, network.W_fb]) @ drive.T + network.bias[:, None]
    for span in network.spans:
        z[span] += network.W[span] @ seen
        seen[span] = new[span]
    return z.T

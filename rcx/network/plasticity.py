"""Pre-training a network's gains and biases on its input, before any readout is fitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rcx.network.network import Network

_STEPS = 10_000


def pretrain(network: Network, drives: Sequence[np.ndarray]) -> Network:
    """The network with intrinsic plasticity folded into its weights, for layers that ask for it.

    It adapts over the first steps of `drives`, which are repeated if they are too few.
    """
    aims = np.array([layer.plasticity for layer in network.layers])
    if not aims.any() or not sum(map(len, drives)):
        return network
    from rcx.network.kernels.plasticity import adapt

    steps = np.concatenate([drive[:_STEPS] for drive in drives])
    gain, shift = np.ones(network.units), np.zeros(network.units)
    adapt(network.wiring, np.resize(steps, (_STEPS, steps.shape[1])), aims, gain, shift)
    W = network.W * gain[:, None]
    return replace(
        network,
        W=W if isinstance(W, np.ndarray) else W.tocsr(),
        W_in=gain[:, None] * network.W_in,
        W_fb=gain[:, None] * network.W_fb,
        bias=gain * network.bias + shift,
    )

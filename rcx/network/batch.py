"""Driving a network with many sequences side by side."""

from functools import lru_cache

import numpy as np

from rcx.kernels.batch import step
from rcx.network.network import Network
from rcx.network.wiring import wire_batch

_wire = lru_cache(maxsize=2)(wire_batch)


class Batch:
    """The states `x` (units, lanes) of `lanes` sequences, which start at zero."""

    def __init__(self, network: Network, lanes: int, dtype: type = np.float64) -> None:
        self._network = network
        self._wiring = _wire(network, dtype)
        rows = network.units + network.channels + network.feedback
        self._signals: np.ndarray = np.zeros((rows, lanes), dtype)
        self.x = self._signals[: network.units]
        self._summed = np.empty_like(self.x)

    def step(self, drive: np.ndarray) -> None:
        """One step on `drive` (channels + feedback, lanes)."""
        self._signals[self._network.units :] = drive
        step(self._wiring, self._signals, self._summed)

    def features(self, exposed: int) -> np.ndarray:
        """[the first `exposed` channels; x; products], to be read before the next step."""
        products = self._network.products
        if not exposed and not len(products):
            return self.x
        factors = np.concatenate([self.x, np.ones_like(self.x[:1])])  # row -1 pads a product
        shown = self._signals[self._network.units :][:exposed]
        states = self.x[:0] if self._network.hidden else self.x
        return np.concatenate([shown, states, np.prod(factors[products], axis=1)])

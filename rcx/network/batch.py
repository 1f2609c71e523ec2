"""Driving a network with many sequences side by side."""

import logging
from functools import lru_cache

import numpy as np

from rcx._runtime.device import HOST, Array, Device, host
from rcx._runtime.products import aligned_zeros
from rcx.network.kernels.batch import BUNDLE, BatchWiring, step
from rcx.network.network import Network
from rcx.network.wiring import wire_batch


@lru_cache(maxsize=2)
def _wire(network: Network, dtype: type, device: Device) -> tuple[BatchWiring, Array]:
    """The weights and the products' factors, on the device."""
    if device is HOST:
        return wire_batch(network, dtype, BUNDLE), network.products
    net = wire_batch(network, np.float64, 1)
    types = {"columns": np.int64, "values": dtype, "bias": dtype, "keys": dtype}
    moved = (device.put(np.asarray(part, types.get(name))) for name, part in net._asdict().items())
    return BatchWiring(*moved), device.put(network.products)


def stepping_device(network: Network, device: Device) -> Device:
    """`device`, or the host with a note if it has no kernel for the network's units."""
    own = [layer for layer in network.layers if not layer.is_built_in]
    if device is HOST or not own:
        return device
    logging.getLogger("rcx").warning(
        "%s has no GPU kernel, so its states are computed on the CPU.",
        own[0].rule.cell.kind if own[0].rule else own[0].activation,
        extra={"once": True},
    )
    return HOST


class Batch:
    """The states `x` (units, lanes) of `lanes` sequences, which start at zero."""

    def __init__(
        self, network: Network, lanes: int, dtype: type = np.float64, device: Device = HOST
    ) -> None:
        self._network, self._reader = network, device
        self._device = device = stepping_device(network, device)
        self._wiring, self._products = _wire(network, dtype, device)
        shape = network.units + network.channels + network.feedback, lanes
        if device is HOST:
            self._signals = aligned_zeros(shape, dtype)
            self._spare = aligned_zeros((2 * network.units, lanes), dtype)
        else:
            self._signals, self._spare = device.zeros(shape, dtype), device.empty(shape, dtype)
        self._variables: np.ndarray = np.zeros((network.variables * network.units, lanes), dtype)
        self.x, self._drive = self._signals[: network.units], self._signals[network.units :]

    def step(self, drive: Array) -> None:
        """One step on `drive` (channels + feedback, lanes)."""
        if self._device is HOST:
            self._drive[:] = host(drive)
            step(self._wiring, self._signals, self._variables, self._spare)
            return
        from rcx._runtime.device import kernel

        # A GPU steps all units at once, so the new states cannot take the place of the old.
        old, new, units = self._signals, self._spare, self._network.units
        self.x, self._drive = new[:units], old[units:]
        self._drive[:] = drive
        kernel.step(self._network.layers, self._wiring, old, new)
        self._signals, self._spare = new, old

    def features(self, direct_inputs: int) -> Array:
        """[the first `direct_inputs` channels; x; products], to be read before the next step."""
        features = self._features(direct_inputs)
        return features if self._reader is self._device else self._reader.put(features)

    def _features(self, direct_inputs: int) -> Array:
        if not direct_inputs and not len(self._products):
            return self.x
        xp = self._device.xp
        factors = xp.concat([self.x, xp.ones_like(self.x[:1])])  # row -1 pads a product
        states = self.x[:0] if self._network.hidden else self.x
        return xp.concat(
            [self._drive[:direct_inputs], states, xp.prod(factors[self._products], axis=1)]
        )

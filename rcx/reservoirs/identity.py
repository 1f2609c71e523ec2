"""States that were measured elsewhere."""

from typing import ClassVar

import numpy as np

from rcx._runtime import limits
from rcx.errors import ConfigError
from rcx.network.network import Layer, Network
from rcx.reservoirs.base import Reservoir


class Identity(Reservoir):
    """The inputs are the states, as measured on a device: the features are [1, u]."""

    kind: ClassVar[str] = "identity"

    @property
    def is_random(self) -> bool:
        return self.input_noise > 0

    def build(self, channels: int, outputs: int, seed: int) -> Network:
        from scipy.sparse import csr_array

        if not channels:
            raise ConfigError("identity reads its states from the inputs: name them in data.inputs")
        limits.require_memory(16.0 * channels**2, f"reading {channels:,} states", "name fewer")
        return Network(
            W=csr_array((channels, channels)),
            W_in=np.eye(channels),
            W_fb=np.empty((channels, 0)),
            bias=np.zeros(channels),
            leak=np.ones(channels),
            layers=(Layer(channels, "identity"),),
        )

"""Next-generation reservoir computing."""

import math
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.errors import ConfigError
from rcx.network.network import Layer, Network
from rcx.reservoirs.base import Reservoir


class NGRC(Reservoir):
    """The last few inputs and their products, with nothing random (Gauthier et al. 2021).

    The features are [u(t), u(t - stride), ...] and their monomials of order 2 to `degree`.
    """

    kind: ClassVar[str] = "ngrc"

    delays: int = Field(
        2, ge=1, le=10_000, description="How many inputs, the present one included."
    )
    stride: int = Field(1, ge=1, le=10_000, description="The steps between those inputs.")
    degree: int = Field(2, ge=1, le=10, description="The highest order of a product.")

    def idle_keys(self) -> dict[str, str]:
        return {"stride": "there is one delay"} if self.delays == 1 else {}

    @property
    def is_random(self) -> bool:
        return self.input_noise > 0

    def build(self, channels: int, outputs: int, seed: int) -> Network:
        from scipy.sparse import eye_array

        if not channels:
            raise ConfigError("ngrc makes its features from inputs, and there are none: use esn")
        units = channels * ((self.delays - 1) * self.stride + 1)
        taps = np.arange(units).reshape(-1, channels)[:: self.stride].ravel()
        count = math.comb(len(taps) + self.degree, self.degree)
        if count > limits.FEATURES or units > limits.UNITS:
            raise ConfigError(
                f"ngrc would make {count:,} features from {units:,} stored inputs, past the limits "
                f"of {limits.FEATURES:,} and {limits.UNITS:,}: lower `delays`, `stride` or `degree`"
            )
        monomials = [
            factors + (-1,) * (self.degree - order)
            for order in range(1, self.degree + 1)
            for factors in combinations_with_replacement(taps.tolist(), order)
        ]
        return Network(
            W=eye_array(units, k=-channels, format="csr"),  # a delay line per channel
            W_in=np.eye(units, channels),
            W_fb=np.empty((units, 0)),
            bias=np.zeros(units),
            leak=np.ones(units),
            layers=(Layer(units, "identity"),),
            products=np.array(monomials, np.int64),
            hidden=True,
        )

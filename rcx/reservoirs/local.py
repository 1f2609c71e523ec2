"""Local reservoirs, for a field of many channels."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx.errors import ConfigError
from rcx.network.network import Network
from rcx.reservoirs.esn import ESN


class Local(ESN):
    """An echo state network and a readout for each window of a field (Pathak et al. 2018).

    The field's channels lie on a ring. A window reads its own, its neighbours' within `overlap`,
    and any further inputs, and predicts its own. The windows have one draw of weights between them.
    """

    kind: ClassVar[str] = "local"

    window: int = Field(8, ge=1, description="The neighbouring channels that each one predicts.")
    overlap: int = Field(6, ge=0, description="The channels on either side that it reads too.")
    shared: bool = Field(
        False, description="One readout learns from all windows: for laws alike in every place."
    )

    def idle_keys(self) -> dict[str, str]:
        return super().idle_keys() | {"feedback_scaling": "no outputs are fed back to a window"}

    def one(self) -> ESN:
        """A window's reservoir."""
        keys = self.model_fields_set & ESN.model_fields.keys() - {"feedback_scaling"}
        return ESN(**{key: getattr(self, key) for key in keys})

    def windows(self, channels: int, field: int) -> tuple[np.ndarray, np.ndarray]:
        """A row for each window: the channels that it reads, and those that it predicts.

        The first `field` channels are the field. Where they do not divide, the last two overlap.
        """
        size = min(self.window, field)
        reach = min(self.overlap, (field - size + 1) // 2)
        firsts = np.minimum(np.arange(0, field, size), field - size)[:, None]
        near = (firsts - reach + np.arange(min(size + 2 * reach, field))) % field
        further = np.tile(np.arange(field, channels), (len(firsts), 1))
        return np.hstack([near, further]), firsts + np.arange(size)

    def build(self, channels: int, outputs: int, seed: int) -> Network:
        if channels > self.window:
            raise ConfigError(
                "reservoir.kind: local predicts a field from itself, in a forecast or a "
                "regression. Here, use esn with `input_band`"
            )
        return self.one().build(channels, outputs, seed)

"""What every reservoir has."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from rcx.component import Component

if TYPE_CHECKING:
    from rcx.network.network import Network


class Reservoir(Component):
    """A description of a fixed network."""

    family: ClassVar[str] = "reservoir"

    input_noise: float = Field(
        0.0,
        ge=0,
        description="In training, scaled inputs move by up to this at random, which teaches a "
        "closed loop to return to the data.",
    )

    @property
    def least_width(self) -> int:
        """How many features the network will offer at least, known without drawing it."""
        return 0

    @property
    def is_random(self) -> bool:
        """Whether the seed changes the model."""
        return True

    @property
    def names_channels(self) -> bool:
        """Whether its keys give something for each input channel, so that it must have them all."""
        return False

    @abstractmethod
    def build(self, channels: int, outputs: int, seed: int) -> "Network":
        """Draw the weights for `channels` inputs, and `outputs` that may be fed back."""

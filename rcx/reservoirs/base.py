"""What every reservoir has."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from rcx.component import Component

if TYPE_CHECKING:
    from rcx.network.network import Network


class Reservoir(Component):
    """A description of a fixed network."""

    family: ClassVar[str] = "reservoir"

    @abstractmethod
    def build(self, channels: int, outputs: int, seed: int) -> "Network":
        """Draw the weights for `channels` inputs, and `outputs` that may be fed back."""

"""What every readout has."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from rcx.component import Component

if TYPE_CHECKING:
    from rcx.learning.problem import LeastSquaresProblem
    from rcx.learning.weights import Weights


class Readout(Component):
    """A description of how the weights in y = phi' w are learnt."""

    family: ClassVar[str] = "readout"

    include_inputs: bool = Field(False, description="Features are [1, u, x] instead of [1, x].")
    lags: int = Field(
        0,
        ge=0,
        le=1000,
        description="In a regression, the last so many inputs and outputs are features too.",
    )
    increments: bool = Field(
        False, description="Predicts the change from the input, instead of the value."
    )

    @abstractmethod
    def fit(self, samples: "LeastSquaresProblem", classes: bool = False) -> "Weights":
        """Learn from a batch of samples, whose targets are one-hot if `classes`."""

    @abstractmethod
    def start(self, features: int, outputs: int) -> "Weights":
        """The weights before any sample."""

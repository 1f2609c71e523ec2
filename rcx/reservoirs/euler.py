"""The Euler state network."""

from typing import Any, ClassVar

from pydantic import Field

from rcx.network.activations import tanh
from rcx.network.radius import spectral_radius
from rcx.reservoirs.cell import Cell


class Euler(Cell):
    """The Euler state network (Gallicchio). With W antisymmetric:

    x' = x + step tanh(z - diffusion x)

    It is stable near rest while step (diffusion^2 + spectral_radius^2) < 2 diffusion.
    """

    kind: ClassVar[str] = "euler"

    step: float = Field(0.5, gt=0, le=1, description="Of Euler's method.")
    diffusion: float = Field(0.5, ge=0, description="Damps every unit. Near 0, it hardly forgets.")
    # Whatever the bias, tanh settles at 0, so x alone would be an odd function of the inputs.
    squared: bool = Field(True, description="Offers each state's square as a feature too.")

    def update(self, x: float, z: float) -> float:
        return x + self.step * tanh(z - self.diffusion * x)

    def recurrent(self, units: int, seed: int) -> Any:
        W = super().recurrent(units, seed)
        skew = W - W.T
        return skew / spectral_radius(skew) if abs(skew).max() else skew

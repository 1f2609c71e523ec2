"""The edge-of-stability echo state network."""

from typing import Any, ClassVar

from pydantic import Field

from rcx.network import topologies
from rcx.network.activations import tanh
from rcx.reservoirs.cell import Cell
from rcx.streams import stream

_MIXED = 4  # units that O rotates into each other: a few keep a step linear in the units


class ES2N(Cell):
    """The edge-of-stability network (Ceni and Gallicchio). With O a sparse random rotation:

    x' = proximity tanh(z) + (1 - proximity) O x
    """

    kind: ClassVar[str] = "es2n"

    proximity: float = Field(
        0.3, gt=0, le=1, description="The nonlinear share. Near 0, the memory is longest."
    )

    def update(self, x: float, z: float, coupled: float) -> float:
        return self.proximity * tanh(z) + (1 - self.proximity) * coupled

    def coupling(self, units: int, seed: int) -> Any:
        draw = topologies.Draw(units, min(_MIXED, units), "normal", stream(seed, "O"))
        return topologies.orthogonal(draw)

    @property
    def is_random(self) -> bool:
        return True  # O is drawn, whatever `weights` gives

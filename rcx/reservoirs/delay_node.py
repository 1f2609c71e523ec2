"""One nonlinear node in a delay loop."""

from typing import Any, ClassVar

from pydantic import Field

from rcx.reservoirs.cell import Cell
from rcx.reservoirs.recurrent import InputScaling, Rate


class DelayNode(Cell):
    """One Mackey-Glass node, sampled `units` times along its delay loop. After Appeltant:

    z_i  = spectral_radius x_i + (W_in u + bias)_i
    x_i' = (1 - response) x_(i-1)' + response z_i / (1 + z_i^2)

    W_in and the bias are the mask, and the first sample follows the last of the step before.
    """

    kind: ClassVar[str] = "delay_node"

    response: Rate = Field(
        0.5, description="How far the node settles between samples. Its inertia couples them."
    )
    input_scaling: InputScaling = 0.15  # the node's response turns back past |z| = 1

    def update(self, x: float, z: float, previous: float) -> float:
        return (1 - self.response) * previous + self.response * z / (1 + z * z)

    def recurrent(self, units: int, seed: int) -> Any:
        from scipy.sparse import eye_array

        return eye_array(units, format="csr")

    def idle_keys(self) -> dict[str, str]:
        unused = ("topology", "density", "distribution")
        return super().idle_keys() | dict.fromkeys(unused, "the loop is the only connection")

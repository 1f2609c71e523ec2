"""Least mean squares."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from rcx.readouts.base import Readout

if TYPE_CHECKING:
    from rcx.learning.descent import Descent
    from rcx.learning.problem import LeastSquaresProblem


class LMS(Readout):
    """One gradient step per sample, at linear cost: w += rate e phi / phi'phi for the error e."""

    kind: ClassVar[str] = "lms"

    learning_rate: float = Field(0.5, gt=0, lt=2, description="The size of each step.")
    normalized: bool = Field(True, description="Divides by phi'phi, which keeps every rate stable.")

    def fit(self, samples: "LeastSquaresProblem", classes: bool = False) -> "Descent":
        from rcx._runtime.device import host

        weights = self.start(samples.features, samples.outputs)
        for features, targets in samples.blocks():
            weights.update(host(features), targets)
        return weights

    def start(self, features: int, outputs: int) -> "Descent":
        import numpy as np

        from rcx.learning.descent import Descent

        mean = np.zeros((features, outputs), order="F")
        return Descent(mean, np.zeros(1 + outputs), self.learning_rate, self.normalized)

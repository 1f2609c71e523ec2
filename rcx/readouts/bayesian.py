"""Ridge regression, Bayesian regression and recursive least squares: one posterior."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from rcx.readouts.base import Readout

if TYPE_CHECKING:
    from rcx.learning.posterior import Posterior
    from rcx.learning.problem import LeastSquaresProblem

_RIDGE_WITHOUT_DATA = 1e-2


class Bayesian(Readout):
    """Bayesian linear regression, in a batch or sample by sample.

    With A = Phi'Phi + ridge I and s = `noise_std`: the mean is A^-1 Phi'Y, the covariance
    s^2 A^-1, and the predictive variance s^2 (1 + phi' A^-1 phi).
    """

    kind: ClassVar[str] = "bayesian"
    # Whether a batch fit must leave A's factor, and not just the mean, at full precision.
    sequential: ClassVar[bool] = True

    ridge: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        "auto",
        description="The penalty on every weight; `auto` maximises the evidence, or for classes "
        "minimises the leave-one-out error.",
    )
    noise_std: Annotated[float, Field(gt=0)] | Literal["auto"] = Field(
        "auto", description="s, in scaled units; `auto` estimates it from the errors so far."
    )
    forgetting: float = Field(
        1.0, gt=0, le=1, description="Each online sample multiplies the weight of all before it."
    )

    def fit(self, samples: "LeastSquaresProblem", classes: bool = False) -> "Posterior":
        from rcx.learning.choice import choose_ridge
        from rcx.learning.solver import solve

        noise_std = 0.0 if self.noise_std == "auto" else self.noise_std
        ridge = self.ridge
        if ridge == "auto":  # one sample favours no value, and online learning would keep it
            telling = samples.count > 1
            ridge = choose_ridge(samples, noise_std, classes) if telling else _RIDGE_WITHOUT_DATA
        return solve(samples, ridge, self.sequential, classes).set(noise_std, self.forgetting)

    def start(self, features: int, outputs: int) -> "Posterior":
        from rcx.learning.posterior import Posterior

        ridge = _RIDGE_WITHOUT_DATA if self.ridge == "auto" else self.ridge
        noise_std = 0.0 if self.noise_std == "auto" else self.noise_std
        return Posterior.prior(features, outputs, ridge).set(noise_std, self.forgetting)


class Ridge(Bayesian):
    """Ridge regression: the Bayesian readout, tuned for the speed of one batch."""

    kind: ClassVar[str] = "ridge"
    sequential: ClassVar[bool] = False


class RLS(Bayesian):
    """Recursive least squares: the Bayesian readout, under its name in signal processing."""

    kind: ClassVar[str] = "rls"

"""NARMA: a nonlinear system with a long memory of its input."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Recording, Series, Source
from rcx.errors import ConfigError
from rcx.streams import stream

TRANSIENT = 200
REDRAWN = 200  # inputs before a runaway: more than it takes to become unstoppable
RETRIES = 100


class Narma(Source):
    """y[t] = a y[t-1] + b y[t-1] (y[t-1] + ... + y[t-order]) + c u[t-order+1] u[t] + d.

    u is uniform in [0, 0.5]. Rare runs of large inputs send y to infinity; those inputs are
    drawn again, so every row obeys the equation.
    """

    kind: ClassVar[str] = "narma"
    tasks: ClassVar[tuple[str, ...]] = ("regress",)

    samples: int = Field(7000, ge=2, le=limits.ROWS, description="The number of points.")
    order: int = Field(10, ge=1, le=100, description="The steps that the system remembers.")
    a: float = Field(0.3, description="The weight of the last output.")
    b: float = Field(0.05, description="The weight of the last output times the recent ones.")
    c: float = Field(1.5, description="The weight of the product of two inputs.")
    d: float = Field(0.1, description="The constant term.")

    def load(self) -> Series:
        from rcx.data.kernels.maps import narma

        limits.require_memory(16 * self.samples, "narma data", "lower data.samples")
        # Going on past the end shows a runaway that begins in the last rows.
        steps = TRANSIENT + self.samples + REDRAWN
        u = stream(self.seed, "data").uniform(0, 0.5, steps)
        y = np.zeros(steps)
        spare = stream(self.seed, "data redrawn")
        start, furthest, retries = self.order, 0, 0
        while (stop := narma((self.a, self.b, self.c, self.d), self.order, u, y, start)) < steps:
            furthest, retries = (stop, 0) if stop > furthest + REDRAWN else (furthest, retries + 1)
            if retries == RETRIES:
                raise ConfigError(
                    f"data: narma of order {self.order} runs off to infinity with these weights: "
                    "lower them (order 30 is usually run with a=0.2 b=0.04 d=0.001)"
                )
            start = max(self.order, stop - REDRAWN)
            u[start:stop] = spare.uniform(0, 0.5, stop - start)
        kept = slice(TRANSIENT, TRANSIENT + self.samples)
        return Series([Recording.of(y[kept, None], u[kept, None])], ["y"], ["u"])

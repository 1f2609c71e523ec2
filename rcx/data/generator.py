"""What the generators of autonomous series share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Recording, Series, Source
from rcx.errors import ConfigError
from rcx.streams import stream


class Generator(Source):
    """A system that needs no input. `seed` draws its start, and the noise."""

    samples: int = Field(10_000, ge=2, le=limits.ROWS, description="The number of points.")
    noise: float = Field(
        0.0, ge=0, description="The standard deviation of normal noise added to each observation."
    )

    def _has_default(self, *keys: str) -> bool:
        """An exponent is known only for a system's classic parameters."""
        return all(getattr(self, key) == type(self).model_fields[key].default for key in keys)

    def _substeps(self, dt: float, longest: float) -> int:
        """How many equal integration steps, none over `longest`, make one sample."""
        return max(1, int(np.ceil(dt / longest - 1e-9)))

    def _series(self, values: np.ndarray, names: Sequence[str], **facts: Any) -> Series:
        if not np.isfinite(values).all():
            raise ConfigError(
                f"data: {self.kind} runs off to infinity with these settings: "
                "choose some nearer to the defaults, which `rcx list` shows"
            )
        if self.noise:
            values = values + stream(self.seed, "data noise").normal(0, self.noise, values.shape)
        return Series([Recording.of(values)], list(names), **facts)

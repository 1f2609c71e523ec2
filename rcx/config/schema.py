"""A whole experiment's settings, checked."""

from typing import Annotated, Any

from pydantic import Field, SerializeAsAny

from rcx.component import Settings
from rcx.data.base import Source
from rcx.readouts.base import Readout
from rcx.reservoirs.base import Reservoir
from rcx.tasks.base import Phase, Task
from rcx.tasks.split import Split


class Config(Settings):
    """One experiment."""

    seed: int = Field(0, ge=0, description="Draws the model.")
    data: SerializeAsAny[Source]
    split: Split = Split()
    task: SerializeAsAny[Task]
    reservoir: SerializeAsAny[Reservoir]
    readout: SerializeAsAny[Readout]
    phases: tuple[Phase, ...] = Field(description="`train`, then what to test.")
    ensemble: Annotated[int, Field(ge=1, le=1000)] | tuple[dict[str, Any], ...] = Field(
        1, description="Models to average: a number of seeds, or each one's own dotted keys."
    )
    device: str = Field("cpu", description="Where large work runs: `cpu` or `cuda`.")
    # The dotted reservoir and task keys that were given as `auto`. Their components hold
    # defaults until `rcx.tune` has chosen them.
    auto: tuple[str, ...] = Field((), exclude=True)

    def override(self, changes: dict[str, Any]) -> "Config":
        """A checked copy with some keys, dotted or bare, changed."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Every setting in effect, as JSON values: what config.yaml holds."""
        raise NotImplementedError

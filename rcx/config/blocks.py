"""The top-level keys of a config, and how a key is found among its blocks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SerializeAsAny

from rcx.component import Component, Settings
from rcx.config.fields import paths
from rcx.config.problems import unknown
from rcx.data.base import Source
from rcx.errors import SettingError
from rcx.readouts.base import Readout
from rcx.reservoirs.base import Reservoir
from rcx.tasks.base import Phase, Task
from rcx.tasks.split import Split

BLOCKS = ("data", "split", "task", "reservoir", "readout")
# The keys that `rcx init` writes as `auto`.
USUALLY_OPEN = tuple(
    f"reservoir.{key}" for key in ("units", "leak_rate", "spectral_radius", "input_scaling")
)
Members = Annotated[tuple[dict[str, Any], ...], Field(min_length=1, max_length=1000)]


class Blocks(Settings):
    """A config's values. `Config` adds `override`, which needs the code that builds them.

    `model_fields_set` holds a block's name if the file had that block or its kind was overridden;
    each block's own `model_fields_set` holds the keys that were stated for it.
    """

    seed: int = Field(0, ge=0, description="Draws the model.")
    data: SerializeAsAny[Source]
    split: Split = Split()
    task: SerializeAsAny[Task]
    reservoir: SerializeAsAny[Reservoir]
    readout: SerializeAsAny[Readout]
    phases: tuple[Phase, ...] = Field(description="`train`, then what to test.")
    ensemble: Annotated[int, Field(ge=1, le=1000)] | Members = Field(
        1, description="Models to average: a number of seeds, or each one's own dotted keys."
    )
    device: Literal["cpu", "cuda"] = Field("cpu", description="Where large work runs.")
    sweep: dict[str, Any] | None = Field(
        None, exclude=True, description="What `rcx sweep` tries. `rcx run` ignores it."
    )
    # The dotted reservoir and task keys that were given as `auto`. Their components hold
    # defaults until `rcx.search.tuning` has chosen them.
    auto: tuple[str, ...] = Field((), exclude=True)

    def blocks(self) -> dict[str, Settings]:
        """The blocks of keys, by name."""
        return {name: value for name, value in self if isinstance(value, Settings)}

    def idle_keys(self) -> dict[str, str]:
        blocks = self.blocks()
        idle = {
            f"{name}.{key}": reason
            for name, block in blocks.items()
            for key, reason in block.idle_keys().items()
        }
        # A user's table may be forecast past its end, which is a closed loop in any phases.
        if "closed_loop" not in self.phases and not self.data.from_user:
            for key in {"horizon", "bounded"} & type(self.task).model_fields.keys():
                idle[f"task.{key}"] = "there is no `closed_loop` phase"
        return self.task.idle_in(self.phases) | idle

    def is_random(self) -> bool:
        """Whether `seed` may draw anything. Members and `auto` keys can bring their own draws."""
        return self.reservoir.is_random or bool(self.auto) or not isinstance(self.ensemble, int)

    def model_files(self) -> list[Path]:
        """The files that are read beside the data, such as `reservoir.weights`."""
        return sorted(set(paths([value for key, value in self if key != "data"])))

    def dotted(self, key: str) -> str:
        """The full name of a dotted or bare key."""
        blocks = {name: type(block) for name, block in self.blocks().items()}
        return dotted(key, {"": Blocks, **blocks})

    def to_dict(self) -> dict[str, Any]:
        """Every setting in effect, as JSON values: what config.yaml holds."""
        settings = self.model_dump(mode="json")
        for dotted in self.idle_keys():
            name, _, key = dotted.partition(".")
            settings[name].pop(key, None)
        for dotted in self.auto:
            name, _, key = dotted.partition(".")
            settings[name][key] = "auto"
        return settings


def dotted(key: str, blocks: Mapping[str, type[Settings]]) -> str:
    """A key's full name: a top-level key wins, then the reservoir's, and other ties are refused."""
    head, _, rest = key.partition(".")
    if head in Blocks.model_fields and head != "auto":
        name = rest.partition(".")[0]
        if rest and head in BLOCKS and name not in _keys(blocks[head]):
            raise unknown(f"{head}.{name}", blocks)
        return key
    homes = [name for name in BLOCKS if head in _keys(blocks[name])]
    if not homes:
        raise unknown(head, blocks)
    if "reservoir" in homes and head != "kind":
        return f"reservoir.{key}"
    if len(homes) > 1:
        raise SettingError(key, f"write one of {', '.join(f'{home}.{key}' for home in homes)}")
    return f"{homes[0]}.{key}"


def _keys(block: type[Settings]) -> list[str]:
    return [*block.model_fields, *(["kind"] if issubclass(block, Component) else [])]

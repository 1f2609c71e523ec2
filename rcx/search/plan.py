"""What a sweep tries, and how it judges. Its folder keeps this as `sweep.json`."""

import math
from typing import Any, Literal

from pydantic import Field

from rcx.component import Settings
from rcx.search.values import Range

Point = dict[str, Any]  # a value for each swept key
Search = Literal["grid", "random", "tpe"]


class Plan(Settings):
    """A point is tried once per seed, and each such try is a trial."""

    format: Literal[1] = 1
    keys: dict[str, Range | list[Any]] = Field(min_length=1)  # dotted; a Range is continuous
    search: Search
    points: int = Field(ge=1)
    seeds: int = Field(ge=1)
    metric: str
    phase: str
    # The base config's stated keys. Unlike config.yaml, they leave a swept kind its own defaults.
    stated: dict[str, Any] = Field(default_factory=dict)
    # Digests of what the trials depend on, by name, so that a changed sweep is not resumed.
    digests: dict[str, str] = Field(default_factory=dict)

    @property
    def trials(self) -> int:
        return self.points * self.seeds

    @property
    def columns(self) -> list[str]:
        """The keys in which trials differ."""
        return [*self.keys, *(["seed"] if self.seeds > 1 else [])]

    def middle(self, key: str) -> Any:
        """A typical value of a swept key."""
        axis = self.keys[key]
        values = axis if isinstance(axis, list) else axis.grid(key)
        return values[len(values) // 2]


def size(keys: dict[str, Range | list[Any]]) -> float:
    """The number of different points; infinite if a key is continuous."""
    if any(isinstance(axis, Range) and not axis.whole for axis in keys.values()):
        return math.inf
    return math.prod(
        len(axis) if isinstance(axis, list) else axis.high - axis.low + 1 for axis in keys.values()
    )

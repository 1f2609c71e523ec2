"""What a sweep tries, and what ranks its trials. Its folder keeps this as `sweep.json`."""

import math
from typing import Any, Literal

from pydantic import Field, model_validator

from rcx.component import Settings
from rcx.search.values import Range, is_number
from rcx.tasks.metrics import about

Point = dict[str, Any]  # a value for each swept key
Axes = dict[str, Range | list[Any]]  # the values of each swept key; a Range is continuous
Search = Literal["grid", "random", "tpe"]


class Plan(Settings):
    """A point is tried once per seed, and each such try is a trial."""

    format: Literal[1] = 1
    keys: Axes = Field(min_length=1)  # dotted
    search: Search
    points: int = Field(ge=1)
    seeds: int = Field(ge=1)
    metric: str
    higher_is_better: bool  # kept, since a plug-in's metric may be absent when the sweep is shown
    phase: str
    test_all: bool = False
    all_metrics: bool = False  # whether trials.csv has a column for each; not in rcx 0.1's sweeps
    retried: list[int] = Field(default_factory=list)  # trials that TPE was told had failed
    # The base config's stated keys. Unlike config.yaml, they leave a swept kind its own defaults.
    stated: dict[str, Any] = Field(default_factory=dict)
    # Digests of what the trials depend on, by name, so that a changed sweep is not resumed.
    digests: dict[str, str] = Field(default_factory=dict)
    plugins: dict[str, str] = Field(default_factory=dict)  # each loose file's path, by its digest

    @model_validator(mode="before")
    @classmethod
    def _with_direction(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return {"higher_is_better": about(str(keys.get("metric"))).higher_is_better} | keys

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

    def limit(self, key: str, side: int) -> float:
        """The least (`side` -1) or the greatest (1) number that a swept key may take."""
        axis = self.keys[key]
        numbers = filter(is_number, axis) if isinstance(axis, list) else (axis.low, axis.high)
        return (min if side < 0 else max)(numbers)


def size(keys: Axes) -> float:
    """The number of different points; infinite if a key is continuous."""
    if any(isinstance(axis, Range) and not axis.whole for axis in keys.values()):
        return math.inf
    return math.prod(
        len(axis) if isinstance(axis, list) else axis.high - axis.low + 1 for axis in keys.values()
    )

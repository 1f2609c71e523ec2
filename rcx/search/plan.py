"""What a sweep tries, and what ranks its trials. Its folder keeps this as `sweep.json`."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, model_validator

from rcx.component import Settings
from rcx.search.values import Range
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
    # Trials whose workers died. Resuming tries them again, and still tells TPE that they failed.
    retried: list[int] = Field(default_factory=list)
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

    def values(self, key: str) -> list[Any]:
        """Those of a swept key; of a continuous range, those of its grid."""
        axis = self.keys[key]
        return axis if isinstance(axis, list) else axis.grid(key)


def size(keys: Axes) -> float:
    """The number of different points; infinite if a key is continuous."""
    if any(isinstance(axis, Range) and not axis.whole for axis in keys.values()):
        return math.inf
    return math.prod(
        len(axis) if isinstance(axis, list) else axis.high - axis.low + 1 for axis in keys.values()
    )


def loss(score: float | None, higher_is_better: bool) -> float:
    """A number that is smaller the better the score. A missing score is the worst."""
    if score is None:
        return math.inf
    return -score if higher_is_better else score


def spread(scores: Sequence[float | None], higher_is_better: bool) -> dict[str, float | None]:
    """The `median` and the quartiles `low` and `high`.

    A missing score lies beyond all others on the bad side, so that failures cannot flatter the
    median. What depends on one is None.
    """
    worst = -math.inf if higher_is_better else math.inf
    ordered = sorted(worst if score is None else score for score in scores)

    def quantile(share: float) -> float | None:
        place = share * (len(ordered) - 1)
        below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
        value = below + (place % 1) * (above - below)
        return value if math.isfinite(value) else None

    return {"median": quantile(0.5), "low": quantile(0.25), "high": quantile(0.75)}

"""What the tasks on whole sequences share: how a sequence becomes features."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from rcx.data.base import Sequences
from rcx.tasks.base import P, Phase, Task

if TYPE_CHECKING:
    from rcx.models.pooling import Pooling
    from rcx.models.sequences import SequenceModel

M = TypeVar("M", bound="SequenceModel")
Statistic = Literal["last", "mean", "max", "positive"]
_DRIVING = 1000  # sequences


class SequenceTask(Task[Sequences, M, P], Generic[M, P]):
    phases: ClassVar[tuple[Phase, ...]] = ("train", "test", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "test")
    data_type: ClassVar[type] = Sequences
    tuner: ClassVar[str | None] = "rcx.search.tuning.classes:choose"

    pool: Statistic | Literal["vote"] | Annotated[tuple[Statistic, ...], Field(min_length=1)] = (
        Field(
            "mean",
            description="What the readout sees of each unit over time: its last, mean or largest "
            "value, how often it is positive, or a list of these. `vote` trains on every step and "
            "averages the scores.",
        )
    )
    segments: int = Field(1, ge=1, le=1000, description="Pools this many spans of time apart.")
    reset: bool = Field(True, description="Each sequence starts from x = 0, not from the last.")
    bidirectional: bool = Field(False, description="Reads each sequence backwards too.")
    changes: bool = Field(False, description="Reads each sequence's step-to-step changes too.")
    washout: int = Field(0, ge=0, description="Each sequence's first steps, which are not pooled.")
    precision: Literal["float64", "float32"] = Field(
        "float64", description="Of the states; the readout is always solved in float64."
    )

    delay_lines: int = Field(
        0,
        ge=0,
        le=1000,
        description="Adds 176 features for each, from filters, templates and resonators that read "
        "it. All features are then standardised.",
    )

    @model_validator(mode="after")
    def _check_pool(self) -> Self:
        if isinstance(self.pool, tuple) and len(set(self.pool)) < len(self.pool):
            raise ValueError("pool names a statistic twice")
        if self.pool == "vote" and self.delay_lines:
            raise ValueError("delay lines are pooled over whole sequences, so they cannot `vote`")
        return self

    def idle_keys(self) -> dict[str, str]:
        idle = {} if self.reset else {"precision": "a carried state is always float64"}
        if self.pool == "vote":
            idle["segments"] = "`vote` learns from every step"
        if self.pool == "last" and self.segments == 1 and not self.delay_lines:
            idle["washout"] = "only the last state is used"
        return idle

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        keys = ["reservoir.feedback_scaling", "reservoir.noise", "reservoir.input_noise"]
        keys += ["readout.increments", "readout.noise_std"]
        return super().idle_in(phases) | dict.fromkeys(keys, f"the task is to {self.kind}")

    @property
    def pooling(self) -> "Pooling":
        from rcx.models.pooling import Pooling

        pool = (self.pool,) if isinstance(self.pool, str) else self.pool
        return Pooling(
            pool,
            self.segments,
            self.reset,
            self.bidirectional,
            self.washout,
            self.precision,
            self.delay_lines,
        )

    def drive(self, model: M, data: Sequences) -> np.ndarray:
        steps = np.arange(data.values.shape[2]) < data.lengths[:_DRIVING, None]
        return model.first.scaler.apply(data.values[:_DRIVING, 0][steps])

    def failure(self, predictions: P) -> str | None:
        if not predictions.diverged.any():
            return None
        return "gave outputs that are not finite: lower `learning_rate` or `spectral_radius`"

"""What every task has. Code outside a task knows only what is declared here."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field

from rcx.component import Component
from rcx.data.base import Sequences, Series
from rcx.errors import ConfigError
from rcx.models.base import Blueprint, FittedModel, Learner
from rcx.record import FutureForecast, Predictions
from rcx.tasks import metrics
from rcx.tasks.metrics import Measures, Scores
from rcx.tasks.split import Split
from rcx.tasks.validation import Trainer

Phase = Literal["train", "open_loop", "closed_loop", "online", "test"]
D = TypeVar("D", Series, Sequences)
M = TypeVar("M", bound=FittedModel[Any])
P = TypeVar("P", bound=Predictions)


@dataclass(frozen=True)
class Run(Generic[D, M, P]):
    """A run whose phases are done."""

    data: D
    train: D
    test: D
    trainer: Trainer[D, M]
    trained: M  # the model after `train`
    predictions: dict[str, P]  # by phase


class Conclusion(NamedTuple):
    predictions: Mapping[str, Predictions]
    model: FittedModel[Learner]  # the one to save
    future: FutureForecast | None = None
    plot_data: dict[str, np.ndarray] | None = None
    # By phase and key: those that take training, which only a whole run has time for.
    baselines: Mapping[str, Mapping[str, Predictions]] = {}


class Task(Component, Generic[D, M, P]):
    """What is learnt from data of the type D by a model M, and how its predictions P are tested."""

    family: ClassVar[str] = "task"
    phases: ClassVar[tuple[Phase, ...]]  # those that it can run
    default_phases: ClassVar[tuple[Phase, ...]]
    data_type: ClassVar[type]
    prediction_type: ClassVar[type]
    baseline_names: ClassVar[dict[str, str]] = {}  # of the naive predictions, by key in the metrics
    # "module:function": given a `Search`, it chooses the keys that a config leaves open.
    tuner: ClassVar[str | None] = None
    looks_ahead: ClassVar[bool] = False  # it has a `horizon`, and can `forecast` past its data
    adjustable: ClassVar[tuple[str, ...]] = ()  # its keys that `predict` and `update` may change
    target_type: ClassVar[str] = "numbers"  # or "classes": how a user's file is to be read
    row_by_row: ClassVar[bool] = False  # each row gets an answer, so `init` bins none

    scale: Literal["standard", "none"] = Field(
        "standard", description="Brings each channel to mean 0 and spread 1, by the training data."
    )

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        """The dotted keys, of any block, that can have no effect with this task and `phases`."""
        idle = {} if "online" in phases else {"readout.forgetting": "there is no `online` phase"}
        return idle | {"readout.lags": "only a regression of series feeds its outputs back"}

    def splitter(self, split: Split) -> Split:
        """How this task's data is divided, in the shares that `split` gives."""
        return split

    def open_keys(self) -> set[str]:
        """The dotted keys that the tuner chooses even beside a reservoir of the user's own."""
        return set()

    def judged_phase(self, phases: Sequence[str]) -> str:
        """The phase that validates: the last, or the first that it would test by default."""
        return phases[-1] if len(phases) > 1 else self.default_phases[1]

    def check(self, data: D, train: D) -> None:
        """Refuse data that does not suit the task."""

    def settled(self, train: D) -> Self:
        """This task with the defaults that depend on the training data filled in."""
        return self

    def for_validation(self, validation: D, test: D) -> Self:
        """The task whose score on the validation data best foretells that on the test data."""
        return self

    @abstractmethod
    def train(self, blueprint: Blueprint, data: D) -> M:
        """A model of one member."""

    def calibrated(self, model: M, train: D) -> M:
        """After the work that a validation score does not need."""
        return model

    @abstractmethod
    def apply(self, model: M, phase: str, data: D, *, intervals: bool = True) -> tuple[P, M]:
        """Run a phase on `data`: the predictions, and the model after them."""

    def forecast(self, model: M, data: D) -> FutureForecast:
        """The steps past the end of `data`, which the model has read."""
        raise ConfigError(f"a model that is trained to {self.kind} does not forecast")

    def review(self, model: M, data: D) -> dict[str, Scores]:
        """By phase, the scores of what a saved model had said of `data`, which it is to learn."""
        return {}

    def metrics(self, phase: str, data: D | None = None) -> Measures:
        """How a phase is scored. The first metric ranks trials, unless another is asked for."""
        return metrics.general(self.prediction_type)

    def baselines(self, model: M, phase: str, rows: P, data: Sequence[D]) -> dict[str, P]:
        """Naive predictions of the same rows, under the keys of `baseline_names`."""
        return {}

    def score(self, model: M, phase: str, rows: P, data: Sequence[D], **others: P) -> Scores:
        """A phase's metrics, then the baselines'. `data` is all that the phase saw, in order."""
        measures = self.metrics(phase, data[-1])
        naive = self.baselines(model, phase, rows, data) | others
        return metrics.measured(measures, rows) | {
            key: metrics.measured(metrics.of_points(measures), own) for key, own in naive.items()
        }

    @abstractmethod
    def drive(self, model: M, data: D) -> np.ndarray:
        """What `data` drives the first member's network with, (steps, channels + feedback)."""

    def announce(self, rows: P) -> None:
        """Say what a user should know of a file's predictions, beyond their scores."""

    def failure(self, predictions: P) -> str | None:
        """What went wrong in a phase and the remedy, if its predictions diverged."""
        return None

    def conclude(self, run: Run[D, M, P], model: M) -> Conclusion:
        """Add what a whole run offers beyond its phases. `model` is the last that learnt."""
        return Conclusion(run.predictions, model)

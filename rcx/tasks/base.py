"""What every task has."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from rcx.component import Component
from rcx.readouts.base import Readout
from rcx.record import FutureForecast
from rcx.reservoirs.base import Reservoir
from rcx.tasks.metrics import Metrics
from rcx.tasks.split import Split

Phase = Literal["train", "open_loop", "closed_loop", "online", "test"]


class Blueprint(NamedTuple):
    """A model's constructor arguments."""

    reservoir: Reservoir
    readout: Readout
    seed: int
    device: str


class Trial(NamedTuple):
    """A run whose phases are done."""

    data: Any
    train: Any
    test: Any
    split: Split
    fit: Callable[[Any], Any]  # trains the same model afresh on other data
    trained: Any  # the model after `train`
    predictions: dict[str, Any]  # by phase


class Conclusion(NamedTuple):
    predictions: dict[str, Any]
    model: Any  # the one to save
    future: FutureForecast | None = None
    plot_data: dict[str, np.ndarray] | None = None


class Task(Component):
    """What is learnt from the data, and how it is tested.

    A task's data is `Series` or `Sequences`; its model is one learner, or an ensemble of them.
    """

    family: ClassVar[str] = "task"
    phases: ClassVar[tuple[Phase, ...]]  # those that it can run
    default_phases: ClassVar[tuple[Phase, ...]]

    scale: Literal["standard", "none"] = Field(
        "standard", description="Brings each channel to mean 0 and spread 1, by the training data."
    )

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        """The dotted keys, of any block, that can have no effect with this task and `phases`."""
        return {} if "online" in phases else {"readout.forgetting": "there is no `online` phase"}

    def settled(self, data: Any, train: Any) -> Self:
        """This task with the defaults that depend on the data filled in, if it suits the data."""
        return self

    def for_validation(self, validation: Any, test: Any) -> Self:
        """The task whose score on the validation data best foretells that on the test data."""
        return self

    @abstractmethod
    def train(self, blueprint: Blueprint, data: Any) -> Any:
        """One trained learner."""

    @abstractmethod
    def apply(self, model: Any, phase: str, data: Any, *, intervals: bool = True) -> Any:
        """Run a phase on `data`, which moves the model on; returns the predictions."""

    def calibrate(self, model: Any, train: Any) -> None:
        """Work after training that a validation score does not need."""

    @abstractmethod
    def score(self, model: Any, phase: str, predictions: Any, data: Sequence[Any]) -> Metrics:
        """A phase's metrics beside the baseline's. `data` is all that the phase saw, in order."""

    @abstractmethod
    def drive(self, model: Any, data: Any) -> np.ndarray:
        """What `data` drives a trained learner's network with, (steps, channels + feedback)."""

    def failure(self, predictions: Any) -> str | None:
        """What went wrong in a phase and the remedy, if its predictions diverged."""
        return None

    @abstractmethod
    def conclude(self, trial: Trial, model: Any) -> Conclusion:
        """Add what a whole run offers beyond its phases. `model` is the last that learnt."""

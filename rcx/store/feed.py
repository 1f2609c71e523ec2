"""What takes new data to a saved model."""

from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from rcx.data.base import Sequences, Series
from rcx.models.base import FittedModel
from rcx.record import FutureForecast, Predictions
from rcx.store.saved import Saved

D = TypeVar("D", Series, Sequences)
M = TypeVar("M", bound=FittedModel[Any])


class Feed(ABC, Generic[D, M]):
    """Reads data as the training data was read, and holds the `model` as that data moves it on."""

    model: M

    def __init__(self, saved: Saved, learning: bool) -> None:
        self.task, self.learning = saved.config.task, learning
        self.phase = "online" if learning else self.task.default_phases[1]
        self.tally: Counter[str] = Counter()  # what `report` is to say

    @abstractmethod
    def read(self, path: Path, ahead: bool = False) -> D:
        """A file's data that is to be run. If `ahead`, only a forecast past it is wanted."""

    @abstractmethod
    def report(self) -> None:
        """Say how the data joined on, since the last report."""

    @abstractmethod
    def apply(self, data: D) -> Predictions | None:
        """Run the data, which moves the model on; None if it gives no prediction."""

    @abstractmethod
    def features(self, data: D, states_only: bool) -> np.ndarray:
        """What the readouts would see, with the members side by side."""

    @abstractmethod
    def learnt(self) -> M:
        """The model to save, whose layout remembers what it has learnt."""

    def forecast(self) -> FutureForecast:
        """The forecast past the new data, for a task that `looks_ahead`."""
        raise NotImplementedError

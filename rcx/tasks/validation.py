"""The one way in which a model meets data that it has not learnt, within the training data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from rcx.data.base import Sequences, Series
from rcx.tasks.split import Split

D = TypeVar("D", Series, Sequences)
M = TypeVar("M")
T = TypeVar("T")


@dataclass(frozen=True)
class Validation(Generic[D, M, T]):
    model: M  # fitted on `kept`
    kept: D
    held: D
    predictions: T  # of `held`


@dataclass(frozen=True)
class Trainer(Generic[D, M]):
    """A config's way to train a model, and to hold data out."""

    fit: Callable[[D], M]
    split: Split
    seed: int  # of the split

    def validate(self, train: D, predict: Callable[[M, D], T]) -> Validation[D, M, T]:
        """Fit without the validation data, then `predict` it."""
        kept, held = self.split.hold_out(train, self.seed)
        model = self.fit(kept)
        return Validation(model, kept, held, predict(model, held))

"""The model of a system that integrates, such as a position driven by a force."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rcx.data.base import carry
from rcx.models.predictor import Pairs, Prediction, State
from rcx.models.reservoir import ReservoirModel


@dataclass(frozen=True, eq=False)
class Integrator(ReservoirModel):
    """y[t] = y[t - 1] + decode(phi' w), from y = 0 at rest. It is the changes that are fed back.

    A state's `memory` is the last y.
    """

    @property
    def runs_free(self) -> bool:
        return True

    @classmethod
    def fit(
        cls, blueprint: Any, recordings: Sequence[Pairs], *others: Any
    ) -> tuple[Self, list[State]]:
        model, ends = super().fit(blueprint, [*map(changes, recordings)], *others)
        levels = (_levels(None, pairs.targets)[-1] for pairs in recordings)
        return model, [end._replace(memory=y) for end, y in zip(ends, levels, strict=True)]

    def predict(
        self,
        state: State,
        inputs: np.ndarray,
        spread: bool = False,
        teacher: np.ndarray | None = None,
    ) -> tuple[Prediction, State]:
        taught = None if teacher is None else _changes(state.memory, teacher)
        return _summed(state.memory, teacher, *super().predict(state, inputs, spread, taught))

    def update(
        self, state: State, inputs: np.ndarray, targets: np.ndarray, spread: bool = False
    ) -> tuple[Prediction, State]:
        wanted = _changes(state.memory, targets)
        return _summed(state.memory, targets, *super().update(state, inputs, wanted, spread))

    def drive(self, pairs: Pairs) -> np.ndarray:
        return super().drive(changes(pairs))


def changes(pairs: Pairs) -> Pairs:
    """With each target less the one before; the first is NaN."""
    return pairs._replace(targets=_changes(None, pairs.targets))


def _changes(last: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    return np.diff(values, axis=0, prepend=np.nan if last is None else last[None])


def _levels(last: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    """The y before `values`, then those, with the last known one in each gap."""
    return carry(np.vstack([np.zeros(values.shape[1]) if last is None else last, values]))


def _summed(
    last: np.ndarray | None, truth: np.ndarray | None, answer: Prediction, state: State
) -> tuple[Prediction, State]:
    """Add each predicted change to the y before it: the true one if given, else the model's."""
    steps, spreads = answer
    if truth is None:
        levels = np.vstack([_levels(last, steps[:0]), steps]).cumsum(axis=0)
    else:
        levels = _levels(last, truth)
    memory = levels[-1].copy() if len(steps) else last
    return (levels[:-1] + steps, spreads), state._replace(memory=memory)

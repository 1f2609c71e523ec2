"""Several models that answer as one."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from rcx.errors import ConfigError
from rcx.models.base import Saveable


class Ensemble(Saveable):
    """The mean of its members' predictions. In a closed loop, each member runs on its own."""

    def __init__(self, members: Sequence[Any]) -> None:
        self.members = list(members)
        if not self.members:
            raise ConfigError("an ensemble needs members: give it a list of models")
        self.layout = self.members[0].layout
        if hasattr(self.members[0], "washout"):  # so that all answer for the same rows
            longest = max(self.members, key=lambda member: member.washout)
            for member in self.members:
                member.washout = longest.washout
                for id, mark in member.bookmarks.items():
                    member.bookmarks[id] = mark._replace(washout=longest.bookmarks[id].washout)

    def __repr__(self) -> str:
        return f"Ensemble({self.members!r})"

    def _mean(self, ask: Callable[[Any], Any]) -> Any:
        answers = [ask(member) for member in self.members]
        if isinstance(answers[0], tuple):
            return tuple(np.mean(part, axis=0) for part in zip(*answers, strict=True))
        return np.mean(answers, axis=0)

    def fit(self, *data: Any, **options: Any) -> Self:
        for member in self.members:
            member.fit(*data, **options)
        return self

    def predict(self, *data: Any, **options: Any) -> Any:
        return self._mean(lambda member: member.predict(*data, **options))

    def update(self, *data: Any, **options: Any) -> Any:
        return self._mean(lambda member: member.update(*data, **options))

    def generate(self, *data: Any, **options: Any) -> np.ndarray:
        return self._mean(lambda member: member.generate(*data, **options))

    def features(self, inputs: Any) -> np.ndarray:
        """The members' features, side by side."""
        return np.hstack([member.features(inputs) for member in self.members])

    def reset(self) -> Self:
        for member in self.members:
            member.reset()
        return self

    def fork(self) -> "Ensemble":
        return Ensemble([member.fork() for member in self.members])

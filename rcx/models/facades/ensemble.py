"""`rcx.Ensemble`: several models that answer as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rcx.errors import ConfigError
from rcx.models.base import FittedModel, Learner, averaged
from rcx.models.classes import ClassModel
from rcx.models.detector import DetectorModel
from rcx.models.facades.base import Facade
from rcx.models.facades.classifier import Classifier
from rcx.models.facades.detector import Detector
from rcx.models.facades.model import Model
from rcx.models.facades.regressor import Regressor
from rcx.models.numbers import NumberModel
from rcx.models.series import SeriesModel

_FACADES: dict[type, Any] = {
    SeriesModel: Model,
    ClassModel: Classifier,
    DetectorModel: Detector,
    NumberModel: Regressor,
}


class Ensemble(Facade):
    """The mean of its members' predictions, or the `median` of those of series.

    In a closed loop, each member runs on its own.
    """

    def __init__(self, members: Sequence[Model | Classifier], median: bool = False) -> None:
        self.members, self.median = list(members), median
        if len({type(member) for member in self.members}) != 1:
            raise ConfigError("an ensemble needs members: give it a list of models of one kind")
        first = self.members[0]
        self.reservoir, self.readout, self.seed = first.reservoir, first.readout, first.seed

    def __repr__(self) -> str:
        return f"Ensemble({self.members!r})"

    def fit(self, *data: Any, **options: Any) -> Self:
        self._each("fit", *data, **options)
        return self

    def predict(self, *data: Any, **options: Any) -> Any:
        return averaged(self._each("predict", *data, **options), self.median)

    def update(self, *data: Any, **options: Any) -> Any:
        return averaged(self._each("update", *data, **options), self.median)

    def generate(self, *data: Any, **options: Any) -> np.ndarray:
        return averaged(self._each("generate", *data, **options), self.median)

    def features(self, inputs: Any) -> np.ndarray:
        """The members' features, side by side."""
        return np.hstack(self._each("features", inputs))

    def reset(self) -> Self:
        self._each("reset")
        return self

    def fork(self) -> Self:
        return type(self)(self._each("fork"), self.median)

    def frozen(self) -> FittedModel[Learner]:
        parts = self._each("frozen")
        whole = parts[0].joined(parts)
        return replace(whole, median=self.median) if isinstance(whole, SeriesModel) else whole

    @property
    def classes(self) -> Sequence[Any]:
        """Of an ensemble of classifiers."""
        return self.members[0].classes  # type: ignore[union-attr]

    @property
    def _learner(self) -> Learner:
        return self.members[0]._learner

    def _each(self, method: str, *data: Any, **options: Any) -> list[Any]:
        return [getattr(member, method)(*data, **options) for member in self.members]


def facade_of(fitted: FittedModel[Learner]) -> Model | Classifier | Ensemble:
    """What a user of the Python API gets for a fitted model."""
    members = [_FACADES[type(part)].of(part) for part in fitted.parts()]
    median = isinstance(fitted, SeriesModel) and fitted.median
    return Ensemble(members, median) if len(members) > 1 else members[0]

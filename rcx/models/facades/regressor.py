"""What `rcx.load` gives for a regression of whole sequences."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rcx.errors import DataError
from rcx.models.facades.arrays import as_rows, as_sequences
from rcx.models.facades.base import Single
from rcx.models.numbers import NumberModel
from rcx.models.pooled import PooledModel


class Regressor(Single):
    """A number for each sequence. Sequences are given as to a `Classifier`."""

    _model: NumberModel

    @classmethod
    def of(cls, fitted: NumberModel) -> Self:
        regressor = cls(*fitted.first.blueprint)
        regressor._model = fitted
        return regressor

    def predict(self, sequences: Any) -> np.ndarray:
        return self._model.predict(as_sequences(sequences, None, ()))[:, 0]

    def update(self, sequences: Any, targets: Any) -> np.ndarray:
        """Predict each sequence, then learn its target; returns what `predict` would have."""
        data, targets = as_sequences(sequences, None, ()), as_rows(targets, "targets", 1)
        if len(targets) != len(data):
            raise DataError(f"give one target per sequence: {len(data)}, not {len(targets)}")
        predictions, self._model = self._model.learn(replace(data, targets=targets))
        return predictions[:, 0]

    def features(self, sequences: Any) -> np.ndarray:
        return self._model.features(as_sequences(sequences, None, ()))

    def frozen(self) -> NumberModel:
        return self._model

    def fork(self) -> Self:
        return copy.copy(self)

    @property
    def _learner(self) -> PooledModel:
        return self._model.first

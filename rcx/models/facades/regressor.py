"""What `rcx.load` gives for a regression of whole sequences."""

from dataclasses import replace
from typing import Any

import numpy as np

from rcx.errors import DataError
from rcx.models.facades.arrays import as_rows, as_sequences
from rcx.models.facades.base import Wrapper
from rcx.models.numbers import NumberModel


class Regressor(Wrapper[NumberModel]):
    """A number for each sequence. Sequences are given as to a `Classifier`."""

    def predict(self, sequences: Any) -> np.ndarray:
        return self.frozen().predict(as_sequences(sequences, None, ()))[:, 0]

    def update(self, sequences: Any, targets: Any) -> np.ndarray:
        """Predict each sequence, then learn its target; returns what `predict` would have."""
        data, targets = as_sequences(sequences, None, ()), as_rows(targets, "targets", 1)
        if len(targets) != len(data):
            raise DataError(f"give one target per sequence: {len(data)}, not {len(targets)}")
        predictions, self._model = self.frozen().learn(replace(data, targets=targets))
        return predictions[:, 0]

    def features(self, sequences: Any) -> np.ndarray:
        return self.frozen().features(as_sequences(sequences, None, ()))

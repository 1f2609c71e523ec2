"""`rcx.Classifier`: a class for each sequence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rcx.data.base import Sequences
from rcx.errors import ConfigError, DataError
from rcx.learning.weights import Weights
from rcx.models.classes import ClassModel
from rcx.models.facades.arrays import as_count, as_sequences
from rcx.models.facades.base import Wrapper
from rcx.models.pooling import Pooling
from rcx.readouts.base import Readout
from rcx.reservoirs.base import Reservoir

_STATISTICS = {"last", "mean", "max", "positive"}


class Classifier(Wrapper[ClassModel]):
    """A reservoir whose pooled states a readout maps to one-hot targets.

    Sequences are a list of (time, channels) arrays, or one array of (sequences, time, channels).
    `pool`, `segments`, `bidirectional` and `delay_lines` are the keys of the task `classify`.
    """

    def __init__(
        self,
        reservoir: Reservoir,
        readout: Readout,
        seed: int = 0,
        device: str = "cpu",
        *,
        pool: str | Sequence[str] = "mean",
        segments: int = 1,
        bidirectional: bool = False,
        delay_lines: int = 0,
    ) -> None:
        super().__init__(reservoir, readout, seed, device)
        names = (pool,) if isinstance(pool, str) else tuple(pool)
        if names != ("vote",) and not 0 < len(names) == len(_STATISTICS.intersection(names)):
            raise ConfigError(f"pool is {pool!r}: give 'vote', or any of {sorted(_STATISTICS)}")
        if segments < 1 or (segments > 1 and names == ("vote",)):
            raise ConfigError(f"segments is {segments}: it must be 1 or more, and 1 with 'vote'")
        if as_count(delay_lines, "delay_lines") and names == ("vote",):
            raise ConfigError("delay lines are pooled over whole sequences, so they cannot 'vote'")
        self.pooling = Pooling(
            names, segments, bidirectional=bidirectional, delay_lines=delay_lines
        )

    @classmethod
    def of(cls, fitted: ClassModel) -> Self:
        classifier = super().of(fitted)
        classifier.pooling = fitted.first.pooling
        return classifier

    def fit(
        self,
        sequences: Any,
        labels: Any = None,
        *,
        scale: bool = True,
        changes: bool = False,
        balance: bool = False,
    ) -> Self:
        """Learn afresh. `changes` and `balance` are the keys of the task `classify`.

        Arrays need `labels`, which, sorted, become `classes`. `Sequences` carry their own.
        """
        if isinstance(sequences, Sequences):
            classes = np.array(sequences.classes)
        elif labels is None:
            raise DataError("give one label per sequence: fit(sequences, labels)")
        else:
            classes = np.unique(labels)
            sequences = as_sequences(sequences, labels, list(classes))
        model = ClassModel.fit(self._blueprint, self.pooling, sequences, scale, changes, balance)
        if classes.dtype.kind in "biuf":  # any other labels become text, which can be saved
            model = replace(model, classes=classes.tolist())
        self._model = model.calibrated(sequences)
        return self

    def predict(self, sequences: Any) -> np.ndarray:
        """Each class's probability, (sequences, classes); with `vote`, its mean score."""
        return self.frozen().predict(self._checked(sequences))

    def update(self, sequences: Any, labels: Any = None) -> np.ndarray:
        """Predict each sequence, then learn its label; returns what `predict` would have."""
        if labels is None and not isinstance(sequences, Sequences):
            raise DataError("give one label per sequence: update(sequences, labels)")
        scores, self._model = self.frozen().learn(self._checked(sequences, labels))
        return scores

    def features(self, sequences: Any) -> np.ndarray:
        """What the readout sees: a row per sequence, or with `vote` per step."""
        return self.frozen().first.features(self._checked(sequences))

    def reset(self) -> Self:
        """Nothing to clear: every call starts from rest."""
        return self

    @property
    def classes(self) -> Sequence[Any]:
        return self.frozen().classes

    @property
    def weights(self) -> Weights:
        members = (self.frozen().first.with_summary(),)
        self._model = replace(self.frozen(), members=members)
        return self._learner.weights

    def _checked(self, sequences: Any, labels: Any = None) -> Sequences:
        if isinstance(sequences, Sequences):
            return sequences
        return as_sequences(sequences, labels, self.classes)

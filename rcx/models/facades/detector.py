"""What `rcx.load` gives for a run of `detect`."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rcx.data.base import Recording
from rcx.models.base import Learner
from rcx.models.detector import DetectorModel
from rcx.models.facades.arrays import as_rows, by_name
from rcx.models.facades.base import Single
from rcx.models.predictor import Pairs
from rcx.models.series import Segment


class Detector(Single):
    """Scores rows as they come, and learns those that are normal. Its `threshold` may be set."""

    threshold: float
    _model: DetectorModel

    @classmethod
    def of(cls, fitted: DetectorModel) -> Self:
        detector = cls(*fitted.first.blueprint)
        detector._model, detector.threshold = fitted, fitted.threshold
        return detector

    def update(self, values: Any, id: str = "") -> tuple[np.ndarray, np.ndarray]:
        """The scores and alarms, each (time, targets), of the next rows of the series `id`.

        `values` holds the targets, then any inputs. NaN is a gap.
        """
        model, channels = self.frozen(), self.network.channels
        values = by_name(values, "values", [*model.target_names, *model.input_names])
        values, watched = as_rows(values, "values", channels, channels), len(model.target_names)
        if not len(values):
            return values[:, :watched], values[:, :watched] > 0
        point = model.checkpoints.get(id)
        rows = Recording.of(*np.hsplit(np.nan_to_num(values), [watched]))
        rows = replace(rows, id=id, start=point.step if point else 0)
        pairs, states = Pairs(values, values[:, :watched]), point.states if point else ()
        (answer,), self._model = model.watch([Segment(rows, pairs, states, rows.tail(1))])
        return answer[1], answer[2] > 0

    def frozen(self) -> DetectorModel:
        return replace(self._model, threshold=self.threshold)

    def fork(self) -> Self:
        return copy.copy(self)

    @property
    def _learner(self) -> Learner:
        return self._model.first

"""What `rcx.load` gives for a run of `detect`."""

from dataclasses import replace
from typing import Any

import numpy as np

from rcx.data.base import Recording
from rcx.models.detector import DetectorModel
from rcx.models.facades.arrays import as_rows, by_name
from rcx.models.facades.base import Wrapper
from rcx.models.predictor import Pairs
from rcx.models.series import Segment


class Detector(Wrapper[DetectorModel]):
    """Scores rows as they come, and learns those that are normal. Its `threshold` may be set."""

    @property
    def threshold(self) -> float:
        return self.frozen().threshold

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        self._model = replace(self.frozen(), threshold=threshold)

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

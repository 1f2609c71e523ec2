"""Where a model stands in a series."""

from typing import NamedTuple

import numpy as np


class State(NamedTuple):
    """All that a model's next output depends on, besides its weights. Never changed in place."""

    x: np.ndarray  # (units,)
    # (lead, outputs): the values that follow the last input, on which a closed loop steps first
    queue: np.ndarray | None = None
    echo: np.ndarray | None = None  # (1, outputs): the last output as the network sees it
    memory: np.ndarray | None = None  # the codec's
    # (lead - 1, features + outputs): samples whose targets lay ahead of the last input
    backlog: np.ndarray | None = None
    # As `queue`, with the last known value where that is NaN, as it is at a gap behind filters
    carried: np.ndarray | None = None

    @property
    def last_known(self) -> np.ndarray:
        """The queue, with its gaps filled."""
        assert self.queue is not None
        if self.carried is None:
            return self.queue
        return np.where(np.isnan(self.queue), self.carried, self.queue)


class Bookmark(NamedTuple):
    """The end of what a model has seen of one id's series."""

    state: State
    step: int  # the next row's sample index
    time: str | None = None  # of the last row, as the clock writes it
    # (steps ahead, targets): half the width of a forecast's 95% interval, after the power
    margins: np.ndarray | None = None
    washout: int = 0  # what is left of it

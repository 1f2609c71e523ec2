"""`Model.update` on one sample, where Python would take longer than the step and the update."""

from math import isfinite
from typing import Any

import numpy as np

from rcx.learning.posterior import Posterior
from rcx.models.predictor import Predictor, State
from rcx.models.reservoir import ReservoirModel
from rcx.preprocessing.preprocessor import Plain

_FLOAT = np.dtype(float)


class Shortcut:
    """Learns one sample a call in arrays of its own, and makes a `State` only when asked."""

    def __init__(self, model: ReservoirModel, weights: Posterior) -> None:
        channels, outputs = model.channels, model.outputs
        self._follow, self._weights = model.follow, weights
        self._increments = model.blueprint.readout.increments
        self._sample, answers = np.empty(channels + outputs), np.empty((2, 1, outputs))
        self._arrays = model.network.rest(), *np.hsplit(self._sample[None], [channels]), *answers
        self._input_shapes, self._target_shapes = ([(1, n), (n,)] for n in (channels, outputs))

    @classmethod
    def to(cls, model: Predictor) -> "Shortcut | None":
        """There is one to a posterior that learns the data as it stands, and at once."""
        plain = isinstance(model.preprocessor, Plain) and model.lead == 1 and not model.runs_free
        if plain and type(model) is ReservoirModel and type(model.weights) is Posterior:
            return cls(model, model.weights)
        return None

    def update(self, state: State | None, inputs: Any, targets: Any) -> np.ndarray | None:
        """The prediction, going on from `state` or else from the last call.

        Anything but finite floats of the right shapes gives None, and is left to the usual way.
        """
        if not (
            type(inputs) is type(targets) is np.ndarray
            and inputs.dtype is targets.dtype is _FLOAT
            and inputs.shape in self._input_shapes
            and targets.shape in self._target_shapes
        ):
            return None
        x, u, y, prediction, spread = self._arrays
        u[...], y[...] = inputs, targets
        if not isfinite(sum(sample := self._sample.tolist())):
            return None
        if state is not None:
            x[:] = state.x
        factor, tally, forgetting, s = self._weights.writable()  # a starred call would be slower
        self._follow(self._increments, x, u, y, prediction, spread, factor, tally, forgetting, s)
        if forgetting < 1:
            self._weights.wear(1)
        self._learnt = sample
        return prediction.copy()

    def state(self) -> State:
        x, u = self._arrays[:2]
        return State(x.copy(), np.array([self._learnt[u.size :]]))

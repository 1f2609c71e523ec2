"""`Model.update` on one sample, where Python would take longer than the step and the update."""

from collections.abc import Callable
from math import isfinite
from typing import Any

import numpy as np

from rcx.learning.posterior import Posterior
from rcx.models.predictor import Predictor, State
from rcx.models.reservoir import ReservoirModel
from rcx.preprocessing.preprocessor import Plain

_FLOAT = np.dtype(float)
Shortcut = Callable[[State, Any, Any], tuple[np.ndarray, State] | None]


def shortcut(model: Predictor) -> Shortcut:
    """A function from (state, inputs, targets) to the prediction and the next state.

    It learns one finite sample in arrays of floats, if the model reads them as they stand. For
    all else it returns None, and leaves the work and the errors to the usual way.
    """
    weights, channels, outputs = model.weights, model.channels, model.outputs
    plain = isinstance(model.preprocessor, Plain) and model.lead == 1 and not model.runs_free
    if not plain or type(model) is not ReservoirModel or type(weights) is not Posterior:
        return lambda state, inputs, targets: None
    follow, increments = model.follow, model.blueprint.readout.increments
    sample, (prediction, spread) = np.empty(channels + outputs), np.empty((2, 1, outputs))
    u, y = sample[None, :channels], sample[None, channels:]
    shapes = {(u.shape, y.shape), ((channels,), (outputs,))}

    def update(state: State, inputs: Any, targets: Any) -> tuple[np.ndarray, State] | None:
        if not (
            type(inputs) is type(targets) is np.ndarray
            and inputs.dtype is targets.dtype is _FLOAT
            and (inputs.shape, targets.shape) in shapes
        ):
            return None
        u[...], y[...] = inputs, targets
        if not isfinite(sum(sample.tolist())):
            return None
        x = state.x.copy()
        factor, tally, forgetting, noise = weights.writable()  # a starred call would be slower
        weights.wear(
            follow(increments, x, u, y, prediction, spread, factor, tally, forgetting, noise)
        )
        return prediction.copy(), State(x, y.copy())

    return update

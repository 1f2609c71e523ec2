"""Online learning where samples cannot be batched: in a closed loop, or one to a call."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rcx._runtime.progress import track
from rcx.learning.posterior import Posterior
from rcx.models.kernels import follow, follow_once

if TYPE_CHECKING:
    from rcx.models.model import Model

Answer = tuple[np.ndarray, np.ndarray]  # predictions and their standard deviations


def learn_once(
    model: "Model", weights: Posterior, x: np.ndarray, drive: np.ndarray, wanted: np.ndarray
) -> Answer:
    """Step `x` on one coded row, predict, and learn, in one compiled call.

    The rows must be contiguous, as `as_rows` and every codec leave them.
    """
    answers = np.empty(wanted.shape), np.empty(wanted.shape)
    wiring = model.network.wiring
    weights.rotate_once(follow_once, wiring, x, model.direct_inputs, False, drive, wanted, *answers)
    return answers


def learn_in_loop(model: "Model", known: np.ndarray, targets: np.ndarray) -> Answer:
    """A closed loop whose readout learns each target after predicting it.

    Once a prediction is not finite, the rest are NaN.
    """
    assert model.state.queue is not None
    steps, lead, outputs = len(targets), model.lead, model.outputs
    inputs = np.full((steps + lead, outputs + known.shape[1]), np.nan)
    inputs[:lead, :outputs], inputs[:steps, outputs:] = model.state.queue, known
    drive, trace = model.encode(inputs[:steps])
    direct = lead == 1 and trace is None and not model.network.feedback
    if direct and steps and type(model.weights) is Posterior:
        return _compiled(model, model.weights, np.array(drive, order="C"), targets)
    predictions, spreads = inputs[lead:, :outputs], np.full((steps, outputs), np.nan)
    for t in track(range(steps), "Learning online"):
        answer = model.update(inputs[t : t + 1], targets[t : t + 1], return_std=True, gaps=True)
        predictions[t], spreads[t] = answer
        if not np.isfinite(predictions[t]).all():
            break
    model.state = model.state._replace(queue=inputs[steps:, :outputs].copy())
    return predictions.copy(), spreads


def _compiled(model: "Model", weights: Posterior, drive: np.ndarray, targets: np.ndarray) -> Answer:
    """`learn_in_loop`, where an output as it stands is the next input."""
    preprocessor, x = model.preprocessor, model.state.x.copy()
    wanted = np.ascontiguousarray(preprocessor.encode_targets(targets, None))
    outputs, spreads = np.empty((2, *wanted.shape))
    network = model.network.wiring, x, model.direct_inputs, model.readout.increments

    def kernel(span: slice, *posterior: Any) -> int:
        answers = outputs[span], spreads[span]
        return follow(*network, drive[span.start :], wanted[span], *answers, *posterior)

    weights.rotate_with(len(targets), kernel)
    predictions, high, low = (
        preprocessor.decode(outputs + side * spreads, None) for side in (0, 1, -1)
    )
    model.state = model.state._replace(x=x, queue=predictions[-1:].copy())
    return predictions, (high - low) / 2

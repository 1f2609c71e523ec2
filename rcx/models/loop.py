"""Closed loops: a model running on its own predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rcx._runtime import limits
from rcx._runtime.progress import track
from rcx.errors import ConfigError, DataError
from rcx.models.arrays import as_rows
from rcx.network import stepping

if TYPE_CHECKING:
    from rcx.models.model import Model


def check(model: "Model", steps: int, known: Any) -> np.ndarray:
    """The known inputs of a closed loop of `steps` steps, if the model can run one."""
    channels, outputs, queue = model.network.channels, model.outputs, model.state.queue
    if steps > limits.ROWS:
        raise ConfigError(f"steps is {steps:,}, past the limit of {limits.ROWS:,}: lower it")
    if channels and (channels < outputs or not model.preprocessor.closes):
        raise ConfigError("a closed loop needs a model whose targets are its next inputs")
    if channels and (queue is None or len(queue) < model.lead):
        raise ConfigError("the state is empty: call predict on some inputs, then generate")
    others = max(0, channels - outputs)
    if known is None and others:
        raise DataError(
            f"the outputs fill {outputs} of {channels} inputs: give the rest as `known`"
        )
    known = np.empty((steps, 0)) if known is None else as_rows(known, "known", others)
    if len(known) < steps:
        raise DataError(f"{steps} steps need as many rows of `known`, not {len(known)}")
    return known[:steps]


def close(model: "Model", x: np.ndarray, drive: np.ndarray, inputs: bool = True) -> np.ndarray:
    """Run from `x`, writing the outputs into the feedback of `drive`, and into its `inputs`."""
    network, each = model.network, np.arange(model.outputs)
    sources = np.full(drive.shape[1], -1)
    if inputs:
        sources[: model.outputs] = each
    if network.feedback:
        sources[network.channels :] = each
    readout, increments = model.weights.mean.T, model.readout.increments
    return stepping.outputs(
        network, x, drive, model.direct_inputs, readout, increments, sources, model.lead
    )


def _run_free(model: "Model", x: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """A closed loop's outputs, with what the readout gave held within the codec's bounds."""
    outputs, bounds, lead = close(model, x, drive), model.preprocessor.bounds, model.lead
    if bounds is None:
        return outputs
    if not model.readout.increments:
        return outputs.clip(*bounds)
    fed = drive[:, : model.outputs]
    changes = (outputs - fed).clip(*bounds)
    for first in range(min(lead, len(drive))):
        outputs[first::lead] = fed[first] + changes[first::lead].cumsum(axis=0)
    return outputs


def generate(model: "Model", known: np.ndarray) -> np.ndarray:
    """A free run of `len(known)` steps, which moves the state."""
    steps, state = len(known), model.state
    assert state.queue is not None
    inputs = np.hstack([np.resize(state.queue, (steps, model.outputs)), known])
    drive, trace = model.encode(inputs)  # the loop overwrites all but the queue's rows
    x = state.x.copy()
    outputs = _run_free(model, x, drive)
    predictions = model.preprocessor.decode_free_runs(outputs[None], trace, np.ones(1, int))[0]
    fed = np.vstack([state.queue, predictions])
    if trace is not None:
        trace = model.encode(np.hstack([fed[:steps], known]))[1]
    model.state = state._replace(
        x=x,
        queue=fed[steps:].copy(),
        echo=outputs[-1:].copy() if steps and model.network.feedback else state.echo,
        memory=state.memory if trace is None else trace.after,
    )
    return predictions


def backtest(model: "Model", inputs: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """Free runs (origins, horizon, outputs) that each start after observing that many `inputs`.

    Of the later inputs, a run reads only the known channels and its own queue, the first `lead`
    rows. Steps past the inputs' end are NaN. The state moves past all the inputs.
    """
    drive, trace = model.encode(inputs)
    x, at = model.state.x.copy(), 0
    nothing = np.empty((0, 0))
    runs = np.full((len(origins), horizon, model.outputs), np.nan)
    for index in track(range(len(origins)), "Backtesting"):
        origin = origins[index]
        stepping.outputs(model.network, x, drive[at:origin], 0, nothing)
        at, window = origin, drive[origin : origin + horizon].copy()
        window[model.lead :, : model.outputs] = np.nan  # the future, which the loop must not read
        runs[index, : len(window)] = _run_free(model, x.copy(), window)
    stepping.outputs(model.network, x, drive[at:], 0, nothing)
    memory = model.state.memory if trace is None else trace.after
    model.state = model.state._replace(x=x, memory=memory)
    return model.preprocessor.decode_free_runs(runs, trace, origins + 1)

"""Refitting a readout to its errors in a simulation, where each builds on those before it.

With the true outputs fed back, a readout minimises its slips s, the errors of a single step. A
simulation's errors e pass round the loop, which on average acts as a linear filter:

    e[t] = s[t] + a[1] e[t - 1] + ... + a[ORDER] e[t - ORDER]

The features, through the same filter, say how the simulation answers each weight. A least-squares
fit of e on them is a Gauss-Newton step, much as in the method of Steiglitz and McBride.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rcx._runtime import linalg
from rcx._runtime.compiler import in_place
from rcx.learning.problem import Block, LeastSquaresProblem
from rcx.models.predictor import Pairs, Predictor
from rcx.network import stepping

ORDER = 16
_WINDOWS = 20_000  # the most from which the filter is found


@np.errstate(over="ignore", invalid="ignore")
def refitted(model: Predictor, recordings: Sequence[Pairs], times: int) -> Predictor:
    """The model after so many steps. One that would raise the error is tried again, shorter."""
    outputs, share = _simulated(model, recordings), 1.0
    for _ in range(times):
        errors = _errors(model, recordings, outputs)
        taught = [
            model.predict(model.start(), p.inputs, False, p.targets)[0][0] for p in recordings
        ]
        slips = _errors(model, recordings, taught)
        if (loop := _loop(errors, slips)) is None:
            break
        # Brought to the slips' size, the samples suit the ridge, and any that are learnt later.
        gain = (_energy(errors) / _energy(slips)) ** 0.5
        problem = _linearised(model, recordings, outputs, [share * e for e in errors], loop, gain)
        moved = replace(model, weights=model.blueprint.readout.fit(problem))
        reached = _simulated(moved, recordings)
        if _energy(_errors(moved, recordings, reached)) < _energy(errors):
            model, outputs, share = moved, reached, min(1.0, 2 * share)
        else:
            share /= 3
    return model


def _simulated(model: Predictor, recordings: Sequence[Pairs]) -> list[np.ndarray]:
    """What is fed back along each recording: the truth in the washout, then its own outputs."""
    started = [pairs._replace(given=pairs.washout) for pairs in recordings]
    runs = model.predict_each([model.start()] * len(started), started, False)
    return [
        np.vstack([pairs.targets[: pairs.washout], values[pairs.washout :]])
        for pairs, ((values, _), _) in zip(recordings, runs, strict=True)
    ]


def _errors(
    model: Predictor, recordings: Sequence[Pairs], outputs: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """In the readout's units: NaN where nothing is to be learnt, and infinite once it diverges."""
    scaled = model.preprocessor.encode_targets
    return [
        scaled(pairs.teachable, None) - scaled(np.where(np.isnan(own), np.inf, own), None)
        for pairs, own in zip(recordings, outputs, strict=True)
    ]


def _energy(errors: Sequence[np.ndarray]) -> float:
    return float(sum(np.nansum(own**2) for own in errors))


def _loop(errors: Sequence[np.ndarray], slips: Sequence[np.ndarray]) -> np.ndarray | None:
    """a, for all outputs alike; None unless the errors show a stable filter."""
    if not 0 < _energy(slips) * _energy(errors) < np.inf:
        return None
    error, slip = (np.pad(np.concatenate(each).T.ravel(), (ORDER, 0)) for each in (errors, slips))
    every = -(-len(error) // _WINDOWS)
    past, carried = sliding_window_view(error[:-1], ORDER)[::every], (error - slip)[ORDER::every]
    whole = np.isfinite(past.sum(axis=1) + carried)
    if whole.sum() < 5 * ORDER:
        return None
    loop = np.linalg.lstsq(past[whole, ::-1], carried[whole], rcond=None)[0]
    return loop if np.abs(np.roots(np.append(1, -loop))).max(initial=0) < 1 else None


def _linearised(
    model: Predictor,
    recordings: Sequence[Pairs],
    outputs: Sequence[np.ndarray],
    errors: Sequence[np.ndarray],
    loop: np.ndarray,
    gain: float,
) -> LeastSquaresProblem:
    """The samples (J, J w + e) / `gain`, where J holds the simulation's filtered features."""
    network, size = model.network, stepping.block_rows(model.network)
    usable = [~np.isnan(own).any(axis=1) for own in errors]

    def blocks() -> Iterator[Block]:
        for pairs, fed, error, kept in zip(recordings, outputs, errors, usable, strict=True):
            x, drive = network.rest(), model.drive(pairs._replace(targets=fed))
            stepping.outputs(network, x, drive[: pairs.washout])
            rows = np.zeros((ORDER, model.width))
            for start in range(pairs.washout, len(drive), size):
                span = slice(start, start + size)
                features = stepping.features(network, x, drive[span], model.direct_inputs)
                rows = np.vstack([rows[-ORDER:], features])
                _filter(rows, loop, 1 / gain)
                if len(slopes := rows[ORDER:][kept[span]]):
                    wanted = linalg.product(slopes, model.weights.mean)
                    yield slopes, wanted + error[span][kept[span]] / gain

    count = sum(int(kept.sum()) for kept in usable)
    return LeastSquaresProblem(blocks, count, model.width, model.outputs)


@in_place
def _filter(rows: np.ndarray, loop: np.ndarray, scale: float) -> None:
    """Scale the rows and pass them round the loop. The first ORDER are the filter's past."""
    for t in range(len(loop), len(rows)):
        row = rows[t]
        for j in range(len(row)):
            row[j] *= scale
        for lag in range(len(loop)):
            earlier, weight = rows[t - 1 - lag], loop[lag]
            for j in range(len(row)):
                row[j] += weight * earlier[j]

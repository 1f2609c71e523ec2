"""A closed loop's climate: what it does in the long run, once its forecast has failed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rcx.errors import ConfigError, DataError
from rcx.models import lyapunov
from rcx.models.facades.arrays import as_count, as_rows, by_name
from rcx.models.facades.base import Facade
from rcx.models.facades.ensemble import Ensemble
from rcx.models.facades.model import Model
from rcx.models.predictor import Predictor, State
from rcx.network.wiring import step_cost

_WORK = 2e10  # multiplications: a few seconds
_STEPS = 2000, 200_000  # the fewest and the most, unless asked
_SETTLING = 500  # steps, in which the loop finds its own attractor
_MOST_EXPONENTS = 64
_ESCAPED = 100  # times the largest value of the truth, or else of the settling


class Statistics(NamedTuple):
    """Of a series (steps, channels), with a column or an entry for each channel."""

    frequencies: np.ndarray  # in cycles for each unit of time
    power: np.ndarray  # (frequencies, channels), by Welch's method
    maxima: list[np.ndarray]  # the return map is each against the one before
    edges: np.ndarray  # (bins + 1, channels)
    density: np.ndarray  # (bins, channels); what lies outside the edges is missing from it


@dataclass(frozen=True)
class Climate:
    exponents: np.ndarray  # the largest Lyapunov exponents, for each unit of time
    errors: np.ndarray  # their standard errors
    dimension: float | None  # Kaplan and Yorke's; None if the exponents that are known sum to >= 0
    run: np.ndarray  # (steps, channels): the closed loop
    model: Statistics  # of `run`
    truth: Statistics | None


def climate(
    model: Facade,
    truth: Any = None,
    dt: float = 1.0,
    *,
    steps: int | None = None,
    exponents: int | None = None,
    known: Any = (),
) -> Climate:
    """Run a model's closed loop (an ensemble's first) on from its state, which does not move.

    `truth` (time, channels) is data to compare with, and `dt` the time between its rows. By
    default it finds as many `exponents` as the dimension needs, in the `steps` that take a few
    seconds. `known` has a value for each input that the outputs do not fill, which is held.
    """
    if not isinstance(first := model.members[0] if isinstance(model, Ensemble) else model, Model):
        raise ConfigError("a climate is that of a forecast's closed loop: give an rcx.Model")
    if not 0 < dt < np.inf:
        raise ConfigError(f"dt is the time between rows, so it must be above 0, not {dt}")
    series, held = first.frozen(), np.array(known, float, ndmin=2)
    if series.states[0].memory is not None:
        raise ConfigError(
            "a model that follows a trend or seasons has no climate: train a reservoir of your "
            "own with `trend: none` and `seasons: []`"
        )
    settled = first.fork()
    opening = settled.generate(_SETTLING, held.repeat(_SETTLING, axis=0) if held.size else None)
    if truth is not None:
        truth = as_rows(by_name(truth, "truth", series.target_names), "truth", None)
        if len(truth) < 8 or truth.shape[1] > first.outputs:
            raise DataError(f"`truth` must have 8 rows or more, of up to {first.outputs} channels")
    found, shown = None, first.outputs if truth is None else truth.shape[1]
    if np.isfinite(opening).all():
        found = _spectrum(series.first, settled.state, opening, held, steps, exponents)
    usual = np.abs(opening if truth is None else truth).max()
    if found is None or np.abs(found.values[:, :shown]).max() > _ESCAPED * usual:
        raise ConfigError(
            "the closed loop diverges in the long run, so it has no climate: raise `ridge`, or "
            "train with a little `input_noise`"
        )
    # A flow has an exponent of 0, whose sign by chance must not decide the dimension.
    rounded = np.where(np.abs(found.exponents) < 2 * found.errors, 0, found.exponents)
    run = found.values
    like = run if truth is None else truth
    return Climate(
        found.exponents / dt,
        found.errors / dt,
        lyapunov.kaplan_yorke(rounded),
        run,
        statistics(run[:, :shown], like, dt),
        None if truth is None else statistics(truth, like, dt),
    )


def _spectrum(
    member: Predictor,
    state: State,
    opening: np.ndarray,
    held: np.ndarray,
    steps: int | None,
    count: int | None,
) -> lyapunov.Spectrum | None:
    """The loop's state is the network's, and the outputs that wait to be fed back."""
    # The queue is in the data's units, and a gap must suit it as it suits the units' states.
    size = np.maximum(opening.std(axis=0), 1e-3 * np.abs(opening).max(axis=0))
    scales = {"x": 1.0, "queue": np.where(size > 0, size, 1), "last_output": 1.0}
    parts = {name: part for name in scales if (part := getattr(state, name)) is not None}
    ends = np.cumsum([part.size for part in parts.values()])

    def flat(state: State) -> np.ndarray:
        return np.concatenate([(getattr(state, name) / scales[name]).ravel() for name in parts])

    def advance(vector: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        own: dict[str, Any] = {
            name: vector[end - part.size : end].reshape(part.shape) * scales[name]
            for (name, part), end in zip(parts.items(), ends, strict=True)
        }
        if member.channels:
            values, after = member.generate(state._replace(**own), held.repeat(steps, axis=0))
        else:  # a pattern generator runs on its feedback alone
            (values, _), after = member.predict(state._replace(**own), np.empty((steps, 0)))
        return values, flat(after)

    cost = step_cost(member.network) * len(state.x) / member.network.units
    if count is None:
        most = int(np.clip(_WORK / cost / _STEPS[0], 3, _MOST_EXPONENTS))
        counts = range(min(3, ends[-1]), min(most, ends[-1]) + 1)
    else:
        count = int(np.clip(as_count(count, "exponents"), 1, ends[-1]))
        counts = range(count, count + 1)

    def length(count: int) -> int:
        return as_count(steps or int(np.clip(_WORK / cost / (count + 1), *_STEPS)), "steps")

    return lyapunov.spectrum(advance, flat(state), length, counts)


def statistics(values: np.ndarray, like: np.ndarray, dt: float) -> Statistics:
    """With the bins and the frequencies that suit the series `like`."""
    from scipy.signal import welch

    length = min(len(values), int(np.clip(len(like) // 4, 8, 4096)))
    frequencies, power = welch(values, 1 / dt, nperseg=length, axis=0)
    bins = min(60, int(len(like) ** 0.5))
    edges = np.column_stack([np.histogram_bin_edges(column, bins) for column in like.T])
    counts = [np.histogram(column, own)[0] for column, own in zip(values.T, edges.T, strict=True)]
    density = np.column_stack(counts) / len(values) / np.diff(edges, axis=0)
    return Statistics(frequencies, power, [*map(_maxima, values.T)], edges, density)


def _maxima(y: np.ndarray) -> np.ndarray:
    """The top of the parabola through each peak and its neighbours, or sampling would blur it."""
    peaks = np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:])) + 1
    before, top, after = y[peaks - 1], y[peaks], y[peaks + 1]
    return top + (after - before) ** 2 / (8 * ((top - before) + (top - after)))

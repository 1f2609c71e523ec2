"""Forecasting a short record of a deterministic system: recognising one, and choosing its loops.

Such a record has no rows to spare, and no noise to overfit. So candidates learn all of it, and are
ranked by their readout's evidence.
"""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from rcx import experiment
from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.learning.choice import evidence_error
from rcx.learning.posterior import Posterior
from rcx.models.series import SeriesModel
from rcx.preprocessing.preprocessor import Preprocessor
from rcx.search.tuning.leaderboard import Leaderboard
from rcx.search.tuning.neighbours import mutants, neighbours, reservoir_keys, seeded
from rcx.search.tuning.search import Keys, Search
from rcx.streams import stream
from rcx.tasks.forecast import Forecast

_FEWEST_ROWS, _MOST_ROWS = 60, 3000  # on more, held-out free runs choose better
# (leak rate over the data's pace, radius, input scaling)
_SCREENED = ((2, 0.4, 0.3), (2, 0.4, 1.0), (1, 0.6, 0.6))
_SHAPES = ((2.5, 0.3, 0.6), (1.2, 0.25, 1.5), (1.2, 0.6, 0.12), (4, 0.7, 0.3), (3, 0.2, 1.6))
_SCREENED_UNITS, _FEWEST_UNITS, _MOST_UNITS, _WORK = 150, 200, 500, 4e7  # rows times units squared
# Data is deterministic if, one step ahead, a reservoir has at most these shares of other errors:
_OF_LAST_VALUE, _OF_LINEAR, _NOISE_OF_LINEAR = 0.5, 0.65, 0.18  # the last for the noise it finds
_PRECISE_OF_LAST_VALUE, _PRECISE_OF_SPREAD = 0.05, 0.007  # or these, however linear the data
_LONGEST_LINE = 1000  # units of that linear model
_ROUNDS, _PARENTS, _MUTANTS, _MEMBERS = 3, 3, 9, 7
_ORIGINS, _ESCAPE = 8, 20.0  # of the free runs; the log penalty if all escape


def choose(search: Search) -> Keys | None:
    """The keys of an ensemble of closed loops, or None if the data does not call for one."""
    data, task = cast(Series, search.train), cast(Forecast, search.config.task)
    stated = task.trend != "none" or task.seasons or task.power != 1 or task.lead > 1
    rows = sum(map(len, data.recordings))
    if stated or not search.is_free("reservoir.leak_rate") or rows > _MOST_ROWS:
        return None
    longest = replace(data, recordings=[max(data.recordings, key=len)])
    values = longest.recordings[0].targets
    if len(values) < _FEWEST_ROWS or not np.ptp(values, axis=0).all() or not _recurs(values):
        return None
    changes = np.diff(values, axis=0) / values.std(axis=0)
    pace = float(np.exp(np.log((changes**2).mean(axis=0)).mean() / 2))  # the last value's error
    if not _is_deterministic(search, longest, pace):
        return None

    units = int(np.clip(math.sqrt(_WORK / rows), _FEWEST_UNITS, _MOST_UNITS))
    starts = [_loop(search, units, pace, shape) for shape in (*_SHAPES, *_SCREENED)]
    # Many systems look the same upside down. An odd network learns both halves from either.
    size, spread = np.sqrt((values**2).mean()), values.std(axis=0).min()
    if size < 2 * spread:
        odd = {"task.scale": "none", "reservoir.bias_scaling": 0.0}
        starts += [_loop(search, units, pace, shape, size) | odd for shape in _SHAPES]
    board, rng = Leaderboard(search, data, _doubted_error), stream(search.config.seed, "search")
    board.enter(seeded(starts, rng), 0.0)
    for _ in range(_ROUNDS):
        parents = [entry.keys for entry in board.ranking[:_PARENTS]]
        asked = neighbours(search, board.leader.keys, search.asked)
        board.enter(mutants(parents, _MUTANTS, rng) + asked, 0.0)
    best = [entry.keys for entry in board.ranking[:_MEMBERS] if entry.score < math.inf]
    return search.averaged(best) | {"task.average": "median"} if best else None


def _recurs(values: np.ndarray) -> bool:
    """Whether the last third mostly stays in the range of the rest: a loop follows no trend."""
    earlier, later = np.split(values, [2 * len(values) // 3])
    return bool(np.mean(_is_outside(later, earlier, 0.1)) < 0.2)


def _is_outside(values: np.ndarray, seen: np.ndarray, slack: float) -> np.ndarray:
    reach = (0.5 + slack) * np.ptp(seen, axis=0)
    return ~(np.abs(values - (seen.min(axis=0) + seen.max(axis=0)) / 2) < reach).all(axis=-1)


def _is_deterministic(search: Search, data: Series, pace: float) -> bool:
    """`data` is one recording: the spread between several would flatter every error."""

    def best(candidates: list[Keys]) -> tuple[float, float]:
        found = filter(None, search.scores(candidates, _errors, data))
        return min(found, default=(math.inf, math.inf))

    error, noise = best([_loop(search, _SCREENED_UNITS, pace, shape) for shape in _SCREENED])
    if error < min(_PRECISE_OF_LAST_VALUE * pace, _PRECISE_OF_SPREAD):
        return True
    if not error < _OF_LAST_VALUE * pace:
        return False
    washout = cast(Forecast, search.config.task).settled(data).washout or 0
    sizes = (1 + min(washout * len(data.target_names), _LONGEST_LINE) // part for part in (1, 2, 4))
    line = {"reservoir.activation": "identity", "reservoir.topology": "delay_line"}
    linear = best([reservoir_keys(search, units, 1, None, 1, 1, 0) | line for units in sizes])[0]
    return error < _OF_LINEAR * linear and noise < _NOISE_OF_LINEAR * linear


def _loop(
    search: Search, units: int, pace: float, shape: tuple[float, ...], size: float = 1.0
) -> Keys:
    data, (rate, radius, scaling) = cast(Series, search.train), shape
    scaling /= size * cast(Forecast, search.config.task).channels(data) ** 0.5
    keys = reservoir_keys(search, units, min(1, rate * pace), None, radius, scaling, 1.0)
    return keys | {"readout.include_inputs": True, "task.bounded": True}


def _fit(config: Config, train: Series) -> tuple[SeriesModel, float, float]:
    """One member, its typical error one step ahead, and its noise, over the targets' spread."""
    model = cast(SeriesModel, experiment.fit(config.model_copy(update={"ensemble": 1}), train))
    weights, count = cast(Posterior, model.first.weights), len(train.target_names)
    scale = cast(Preprocessor, model.first.preprocessor).targets.scale[:count]
    errors = np.stack([evidence_error(weights), weights.noise])[:, :count]
    error, noise = np.prod((errors * scale / model.target_stats.scale) ** (1 / count), axis=1)
    return model, float(error), float(noise)


def _errors(config: Config, train: Series) -> tuple[float, float]:
    return _fit(config, train)[1:]


def _doubted_error(config: Config, train: Series) -> float:
    """Raised for each free run that leaves the data's range, as the system never did."""
    (model, error, _), task = _fit(config, train), cast(Forecast, config.task)
    record = max(train.recordings, key=len)
    steps = min(task.horizon or len(record), len(record) // 3)
    held = replace(train, recordings=[record])
    (runs,) = task.backtests(model, held, steps, _ORIGINS, _ORIGINS * steps)
    # `bounded` holds a run just beyond this.
    escaped = _is_outside(runs.prediction, record.targets, 0.24) & ~np.isnan(runs.truth).any(-1)
    return error * math.exp(_ESCAPE * escaped.any(axis=1).mean())

"""Choosing the models of a forecast: direct readouts, or closed loops where those do far better."""

from typing import cast

import numpy as np

from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.models.series import SeriesModel
from rcx.preprocessing.seasons import PANEL, find_shape
from rcx.readouts.bayesian import Bayesian
from rcx.search.tuning import deterministic, series, validation
from rcx.search.tuning.search import Keys, Search
from rcx.tasks.forecast import OPEN_HORIZON, Forecast

_ORIGINS, _STEPS = 60, 3000  # the most that a trial spends on free runs
_PENALTY_OF_FIXED_LEVEL = 2.0  # a model that does not follow the level can win by luck, then fail
_MARGIN = 0.1  # in log error: closed loops must gain this much too, since they discount no outlier
_FEWEST_WINDOWS = 3
_SHAPING = {"task.strategy", "task.trend", "task.seasons", "task.power"}
_RAW: Keys = {"task.trend": "none", "task.seasons": []}


def choose(search: Search) -> Keys:
    assert isinstance(search.train, Series)
    task = cast(Forecast, search.config.task)
    direct = _may_be_direct(search)
    if task.strategy == "direct" or (direct and not _are_alike(search.train)):
        return _direct(search)
    if loops := deterministic.choose(search):
        return loops
    horizon = _horizon(search.config)
    data = validation.recent(search.config, search.train, horizon)
    if not direct:
        return _loops(search, data, horizon)

    keys, windows = _direct(search), validation.windows(search.config, data, horizon)
    few = len({r.id for r in search.train.recordings}) < PANEL
    if not few or windows < _FEWEST_WINDOWS or task.trend != "none" or task.seasons:
        return keys
    rivals = [(_RAW, _PENALTY_OF_FIXED_LEVEL + _MARGIN * windows)]
    error = search.scores([keys], _error, data)[0]
    return series.choose(search, data, _error, rivals, None, horizon, error) or keys


def _are_alike(data: Series) -> bool:
    """Whether all ids could be one system's, and so share the one scale of a closed loop."""
    spreads = np.array([r.targets.std(axis=0) for r in data.recordings if len(r) > OPEN_HORIZON])
    single = len({recording.id for recording in data.recordings}) == 1
    return single or (
        len(spreads) > 0 and bool((spreads.max(axis=0) <= 3 * spreads.min(axis=0)).all())
    )


def _may_be_direct(search: Search) -> bool:
    """Not where the config describes a closed loop of its own."""
    task = cast(Forecast, search.config.task)
    raw = task.trend == "none" and not search.is_free("task.trend")
    loops = task.lead > 1 or task.scale == "none" or task.bounded or task.online_input != "observed"
    readout = search.config.readout
    suits = isinstance(readout, Bayesian) and not (readout.increments or readout.include_inputs)
    untouched = search.is_free("task.strategy") and set(search.asked) <= _SHAPING
    return untouched and suits and not raw and not loops


def _filter(search: Search) -> Keys:
    """The seasons that the data has, beside the most general trend; and its logarithm, if best."""
    task, data = cast(Forecast, search.config.task), cast(Series, search.train)
    columns = [values for recording in data.recordings for values in recording.truth.T]
    calendar = data.clock.periods if data.clock else ()
    stated = None if search.is_free("task.seasons") else task.seasons
    shape = find_shape(columns, calendar, _horizon(search.config), stated)
    power = {"task.power": 0} if shape.logarithmic and not data.input_names else {}
    return {"task.trend": "curved", "task.seasons": shape.periods} | power


def _direct(search: Search) -> Keys:
    keys = {"task.strategy": "direct", "task.power": "mixed", "task.washout": 0}
    rates = {"reservoir.leak_rate": 1.0, "reservoir.slowest_leak_rate": 0.1}
    return keys | _filter(search) | {"reservoir.units": 100} | rates


def _loops(search: Search, data: Series, horizon: int) -> Keys:
    """Closed loops: behind filters, behind their seasons alone, or on the series itself."""
    unfiltered = not search.is_free("task.trend") and not search.is_free("task.seasons")
    if unfiltered or cast(Forecast, search.config.task).lead > 1:
        plain: list[tuple[Keys, float]] = [({}, 0.0), ({"readout.increments": True}, 0.0)]
        return series.choose(search, data, _error, plain, None, horizon)
    keys = _filter(search)
    fixed = [(keys | level, _PENALTY_OF_FIXED_LEVEL) for level in (_RAW, {"task.trend": "none"})]
    return series.choose(search, data, _error, [(keys, series.PENALTY), *fixed], keys, horizon)


def _horizon(config: Config) -> int:
    """How many steps a trial runs on its own predictions."""
    stated = cast(Forecast, config.task).horizon
    return stated or (OPEN_HORIZON if "closed_loop" in config.phases else 1)


def _error(config: Config, train: Series) -> float:
    """From many origins, whose runs overlap."""

    def predict(model: SeriesModel, held: Series) -> validation.Answers:
        share = len(held.recordings)
        budget = -(-_ORIGINS // share), _STEPS // share
        runs = cast(Forecast, config.task).backtests(model, held, _horizon(config), *budget)
        return [(run.truth, run.prediction) for run in runs]

    return validation.error(config, train, predict)

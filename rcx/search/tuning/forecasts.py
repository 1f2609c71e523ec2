"""Choosing the models of a forecast."""

from typing import cast

from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.models.series import SeriesModel
from rcx.search.tuning import deterministic, series, validation
from rcx.search.tuning.search import Keys, Search
from rcx.search.tuning.shape import shapes
from rcx.tasks.forecast import Forecast

_ORIGINS, _STEPS = 60, 3000  # the most that a trial spends on free runs
_OPEN_HORIZON = 30  # stands in where a closed loop has none
_PENALTY_OF_FIXED_LEVEL = 2.0  # a model that does not follow the level can win by luck, then fail


def choose(search: Search) -> Keys:
    assert isinstance(search.train, Series)
    if loops := deterministic.choose(search):
        return loops
    horizon = _horizon(search.config)
    data = validation.recent(search.config, search.train, horizon)
    families: list[tuple[Keys, float]] = [({}, 0.0), ({"readout.increments": True}, 0.0)]
    if filters := shapes(search, data):
        fixed: Keys = filters[0] | {"task.trend": "none"}
        others: list[Keys] = [fixed | {"task.seasons": []}, fixed]
        families = [(filters[0], series.PENALTY), *((k, _PENALTY_OF_FIXED_LEVEL) for k in others)]
    return series.choose(search, data, _error, families, filters, horizon)


def _horizon(config: Config) -> int:
    """How many steps a trial runs on its own predictions."""
    stated = cast(Forecast, config.task).horizon
    return stated or (_OPEN_HORIZON if "closed_loop" in config.phases else 1)


def _error(config: Config, train: Series) -> float:
    """From many origins, whose runs overlap."""

    def predict(model: SeriesModel, held: Series) -> validation.Answers:
        share = len(held.recordings)
        budget = -(-_ORIGINS // share), _STEPS // share
        runs = cast(Forecast, config.task).backtests(model, held, _horizon(config), *budget)
        return [(run.truth, run.prediction) for run in runs]

    return validation.error(config, train, predict)

"""Choosing the models of a regression."""

from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.models.series import SeriesModel
from rcx.search.tuning import series, validation
from rcx.search.tuning.search import Keys, Search


def choose(search: Search) -> Keys:
    assert isinstance(search.train, Series)
    direct: Keys = {"readout.include_inputs": True}
    families = [(direct, 0.0), (direct | {"reservoir.feedback_scaling": 0.3}, series.PENALTY)]
    return series.choose(
        search, validation.recent(search.config, search.train, 1), _error, families
    )


def _error(config: Config, train: Series) -> float:
    def predict(model: SeriesModel, held: Series) -> validation.Answers:
        rows = config.task.apply(model, "test", held, intervals=False)[0]
        return [(rows.truth, rows.prediction)]

    return validation.error(config, train, predict)

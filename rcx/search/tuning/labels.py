"""Choosing a model of each step's class: how long it remembers, and how far its units bend."""

from itertools import product

import numpy as np

from rcx import experiment
from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.search.tuning import validation
from rcx.search.tuning.search import Keys, Search

_SLOWEST, _INPUT_SCALES = (0.5, 0.05, 0.01, 0.002), (0.5, 1.5, 4.0)
_SEARCHED_UNITS, _MOST_UNITS, _SEARCHED_ROWS = 100, 400, 30_000


def choose(search: Search) -> Keys:
    train = search.train
    assert isinstance(train, Series)
    channels, rows = len(train.input_names) + len(train.known_names), train.steps
    shapes: list[Keys] = [
        {
            "reservoir.units": _SEARCHED_UNITS,
            "reservoir.leak_rate": 1.0,
            "reservoir.input_scaling": round(scale / channels**0.5, 3),
            "reservoir.bias_scaling": 1.0,
            "readout.include_inputs": True,
        }
        | ({"reservoir.slowest_leak_rate": leak} if search.is_free("reservoir.leak_rate") else {})
        for leak, scale in product(_SLOWEST, _INPUT_SCALES)
    ]
    data = validation.recent(search.config, train, 1, _SEARCHED_ROWS)
    best = _best(search, shapes, data)
    units = int(np.clip(rows // 20, _SEARCHED_UNITS, _MOST_UNITS))
    # Neighbouring steps are not independent samples, so the evidence would favour too low a ridge.
    ridges = [float(f"{rows * factor:.2g}") for factor in (1e-9, 1e-6, 1e-4, 1e-2)]
    larger = [best | {"reservoir.units": units, "readout.ridge": ridge} for ridge in ridges]
    return _best(search, larger, data)


def _best(search: Search, candidates: list[Keys], data: Series) -> Keys:
    candidates = search.distinct(candidates)
    errors = np.array(search.scores(candidates, _error, data), float)
    return candidates[int(np.nan_to_num(errors, nan=np.inf).argmin())]


def _error(config: Config, train: Series) -> float:
    """The squared error of the scores on the validation data: steadier than a count of mistakes."""
    trainer = experiment.trainer(config.model_copy(update={"ensemble": 1}))
    rows = trainer.validate(train, lambda *held: config.task.apply(held[0], "test", held[1])[0])
    known = rows.predictions.label >= 0
    truth = np.eye(len(train.classes))[rows.predictions.label[known]]
    return float(((rows.predictions.scores[known] - truth) ** 2).sum(axis=1).mean())

"""How a model of a series does on the validation data."""

from dataclasses import replace

import numpy as np

from rcx import experiment
from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.errors import ConfigError
from rcx.tasks.forecast import Forecast

_ROWS, _LEAST_ROWS = 10_000, 500  # that a search reads in all, and of one series among many
_ORIGINS, _STEPS = 60, 3000  # the most that a trial spends on free runs
_OPEN_HORIZON = 30  # stands in where a closed loop has none
_WINDOW = 4, 30  # the fewest and the most steps whose errors count as one


def recent(config: Config, train: Series) -> Series:
    """The last rows of the training data: enough to choose on, few enough to choose quickly."""
    held = config.split.validation
    total = max(_ROWS, 5 * held if isinstance(held, int) else 0, 20 * horizon(config))
    ids = list(dict.fromkeys(recording.id for recording in train.recordings))
    each = max(_LEAST_ROWS, total // len(ids))
    left, kept = dict.fromkeys(ids, each), []
    for recording in reversed(train.recordings):
        rows = min(len(recording), left[recording.id])
        if rows and total > 0:
            kept.append(recording.cut(len(recording) - rows, len(recording)))
            left[recording.id] -= rows
            total -= rows
    return replace(train, recordings=kept[::-1])


def horizon(config: Config) -> int:
    """How many steps a trial runs on its own predictions."""
    if not isinstance(config.task, Forecast):
        return 1
    return config.task.horizon or (_OPEN_HORIZON if "closed_loop" in config.phases else 1)


def windows(config: Config, train: Series) -> float:
    """About how many independent errors the validation data holds: 0 if there is none."""
    try:
        validation = config.split.hold_out(train, config.data.seed)[1]
    except ConfigError:
        return 0.0
    return sum(map(len, validation.recordings)) / np.clip(horizon(config), *_WINDOW)


def error(config: Config, train: Series) -> float:
    """The mean absolute error over each target's spread, of a model fitted without that data.

    A forecast starts from many origins, whose runs overlap. One that diverged scores NaN.
    """
    kept, validation = config.split.hold_out(train, config.data.seed)
    config = config.model_copy(update={"ensemble": 1})
    config = experiment.settled(config, replace(train, layout={}), kept)  # no future is forecast
    model, task = experiment.fit(config, kept), config.task
    if isinstance(task, Forecast):
        share = len(validation.recordings)
        runs = task.rehearse(
            model, validation, horizon(config), -(-_ORIGINS // share), _STEPS // share
        )
        pairs = [(run.truth, run.prediction) for run in runs]
    else:
        rows = task.apply(model, "test", validation, intervals=False)
        pairs = [(rows.truth, rows.prediction)]
    misses = [(np.abs(b - a) / model.usual.scale)[~np.isnan(a)] for a, b in pairs]
    return float(np.concatenate(misses).mean())

"""How a model of a series does on the validation data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rcx import experiment
from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.errors import ConfigError
from rcx.models.series import SeriesModel

_ROWS, _LEAST_ROWS = 10_000, 500  # that a search reads in all, and of one series among many
_WINDOW = 4, 30  # the fewest and the most steps whose errors count as one
Answers = list[tuple[np.ndarray, np.ndarray]]  # truths and their predictions


def recent(config: Config, train: Series, horizon: int, rows: int = _ROWS) -> Series:
    """The last rows of the training data: enough to choose on, few enough to choose quickly."""
    held = config.split.validation
    total = max(rows, 5 * held if isinstance(held, int) else 0, 20 * horizon)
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


def windows(config: Config, train: Series, horizon: int) -> float:
    """About how many independent errors the validation data holds: 0 if there is none."""
    try:
        validation = config.split.hold_out(train, config.data.seed)[1]
    except ConfigError:
        return 0.0
    return validation.steps / np.clip(horizon, *_WINDOW)


def error(
    config: Config, train: Series, predict: Callable[[SeriesModel, Series], Answers]
) -> float:
    """The mean absolute error over each target's spread, of one member fitted without the
    validation data. One that diverged scores NaN."""
    trainer = experiment.trainer(config.model_copy(update={"ensemble": 1}))
    done = trainer.validate(train, predict)
    scale = done.model.target_stats.scale
    misses = [(np.abs(b - a) / scale)[~np.isnan(a)] for a, b in done.predictions]
    return float(np.concatenate(misses).mean())

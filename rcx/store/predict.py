"""Applying a saved model, which learns nothing."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rcx._runtime import limits
from rcx.data.base import Series
from rcx.errors import ConfigError, DataError
from rcx.experiment import verdict
from rcx.record import FutureForecast, Predictions
from rcx.store.feed import Feed
from rcx.store.saved import Saved
from rcx.store.sequence_feed import SequenceFeed
from rcx.store.series_feed import SeriesFeed
from rcx.tasks.base import Task

log = logging.getLogger("rcx")


class Request(NamedTuple):
    path: Path | None
    ahead: bool  # forecast past the end, in place of predicting each row
    resume: bool | None
    states: bool
    features: bool


class Answer(NamedTuple):
    table: Predictions | FutureForecast
    phase: str
    metrics: dict[str, Any]  # with scores, where the file has the truth
    matrices: dict[str, np.ndarray]  # "state" and "feature", if asked for


def feed_for(saved: Saved, learning: bool, resume: bool | None) -> Feed[Any, Any]:
    feed = SeriesFeed if saved.config.task.data_type is Series else SequenceFeed
    return feed(saved, learning, resume)


def answer(saved: Saved, request: Request) -> Answer:
    task, horizon = saved.config.task, getattr(saved.config.task, "horizon", None)
    _check(task, horizon, request)
    feed, rows, matrices = feed_for(saved, False, request.resume), None, {}
    metrics: dict[str, Any] = {"phases": {}}
    if request.path is None:
        log.info("Continuing from the saved state.")
    else:
        data = feed.read(request.path, request.ahead and not (request.states or request.features))
        if isinstance(data, Series):
            metrics["continued"] = not feed.tally["afresh"]
        feed.report()
        steps = sum(map(len, data.recordings)) if isinstance(data, Series) else data.lengths.sum()
        for name, wanted in (("state", request.states), ("feature", request.features)):
            if wanted and not steps:
                raise DataError(f"{request.path} has no observed rows, so no {name}s to write")
            if wanted:
                size = 24.0 * steps * sum(member.network.width for member in saved.model.members)
                limits.require_memory(size, f"Keeping the {name}s", "export fewer rows")
                matrices[name] = feed.features(data, name == "state")
        rows = feed.apply(data)
        if rows is not None and rows.has_truth:
            metrics["phases"][feed.phase] = saved.score(feed.phase, rows, data)
    table: Predictions | FutureForecast | None = rows
    if request.ahead or (rows is None and horizon and not steps):
        table = feed.forecast()
        rows = table.rows
    if table is None:
        raise DataError(
            f"{request.path} has too few rows with a target to predict any: add some, or "
            "forecast past them with --horizon"
        )
    failure = task.failure(rows)
    metrics = verdict(failure and f"the prediction {failure}") | metrics
    return Answer(table, feed.phase, metrics, matrices)


def _check(task: Task[Any, Any, Any], horizon: int | None, request: Request) -> None:
    if request.path is None and not task.looks_ahead:
        raise ConfigError(f"a model that is trained to {task.kind} needs a FILE of new data")
    if request.path is None and (request.states or request.features or request.resume is False):
        raise ConfigError("--states, --features and --afresh need a FILE of new data")
    if request.ahead and not horizon:
        raise ConfigError("say how far to forecast with --horizon, or give a FILE of new data")

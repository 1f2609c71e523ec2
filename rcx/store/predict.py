"""Applying a saved model, which learns nothing."""

import logging
from collections.abc import Sequence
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

log = logging.getLogger("rcx")


class Answer(NamedTuple):
    table: dict[str, Predictions] | FutureForecast  # predictions by their phase
    metrics: dict[str, Any]  # with scores, where the file has the truth
    matrices: dict[str, np.ndarray]  # "state" and "feature", if asked for


def feed_for(saved: Saved, learning: bool, resume: bool | None) -> Feed[Any, Any]:
    feed = SeriesFeed if saved.config.task.data_type is Series else SequenceFeed
    return feed(saved, learning, resume)


def answer(
    saved: Saved, path: Path | None, ahead: bool, resume: bool | None, kept: Sequence[str]
) -> Answer:
    """Predict each row of a file; or if `ahead`, forecast past it or past the saved state.

    `kept` names the matrices that are wanted too: "state" and "feature".
    """
    task, horizon = saved.config.task, getattr(saved.config.task, "horizon", None)
    if path is None and not task.looks_ahead:
        raise ConfigError(f"a model that is trained to {task.kind} needs a FILE of new data")
    if path is None and (kept or resume is False):
        raise ConfigError("--states, --features and --afresh need a FILE of new data")
    if ahead and not horizon:
        raise ConfigError("say how far to forecast with --horizon, or give a FILE of new data")
    feed, rows, matrices = feed_for(saved, False, resume), None, {}
    metrics: dict[str, Any] = {"phases": {}}
    if path is None:
        log.info("Continuing from the saved state.")
    else:
        data = feed.read(path, ahead and not kept)
        if isinstance(data, Series):
            metrics["continued"] = not feed.tally["afresh"]
        feed.report()
        for name in kept:
            if not data.steps:
                raise DataError(f"{path} has no observed rows, so no {name}s to write")
            size = 24.0 * data.steps * sum(member.network.width for member in saved.model.members)
            limits.require_memory(size, f"Keeping the {name}s", "export fewer rows")
            matrices[name] = feed.features(data, name == "state")
        rows = feed.apply(data)
        if rows is not None and rows.has_truth:
            metrics["phases"][feed.phase] = saved.score(feed.phase, rows, data)
    table: Any = None if rows is None else {feed.phase: rows}
    if ahead or (rows is None and horizon and not data.steps):
        table = feed.forecast()
        rows = table.rows
    if table is None:
        raise DataError(
            f"{path} has too few rows with a target to predict any: add some, or "
            "forecast past them with --horizon"
        )
    failure = task.failure(rows)
    metrics = verdict(failure and f"the prediction {failure}") | metrics
    return Answer(table, metrics, matrices)

"""New data for a saved model: `predict` learns nothing from it, and `update` scores then learns."""

import logging
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rcx import experiment
from rcx._runtime import limits
from rcx.config import fields
from rcx.data.base import Data, Series, Source, checksum
from rcx.errors import ConfigError, DataError
from rcx.record import Predictions
from rcx.store import predictions, runs
from rcx.store.saved import Saved
from rcx.store.sequence_feed import SequenceFeed
from rcx.store.series_feed import SeriesFeed

log = logging.getLogger("rcx")

# A feed reads data as the training data was read, and holds the `model` as that data moves it on.
Feed = SeriesFeed | SequenceFeed


def feed_for(saved: Saved) -> Feed:
    return SeriesFeed(saved) if saved.config.task.data_type is Series else SequenceFeed(saved)


class Answer(NamedTuple):
    table: predictions.Rows
    metrics: dict[str, Any]  # with scores, where the file has the truth
    matrices: dict[str, np.ndarray]  # "state" and "feature", if asked for


def predict(saved: Saved, path: Path | None, ahead: bool, kept: Sequence[str]) -> Answer:
    """Predict each row of a file; or if `ahead`, forecast past it or past the saved state.

    `kept` names the matrices that are wanted too: "state" and "feature".
    """
    task, horizon = saved.config.task, saved.horizon
    if path is None and not task.looks_ahead:
        raise ConfigError(f"a model that is trained to {task.kind} needs a FILE of new data")
    if path is None and (kept or saved.resume is False):
        raise ConfigError("--states, --features and --afresh need a FILE of new data")
    if ahead and not horizon:
        raise ConfigError("say how far to forecast with --horizon, or give a FILE of new data")
    feed, rows, matrices = feed_for(saved), None, {}
    metrics: dict[str, Any] = {"phases": {}}
    if path is None:
        log.info("Continuing from the saved state.")
    else:
        data: Any = feed.read(path, ahead and not kept)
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
            metrics["phases"][saved.phase] = saved.score(rows, data)
        ahead |= bool(horizon and not data.steps)  # the file holds only the future
    future = feed.forecast() if ahead and isinstance(feed, SeriesFeed) else None
    if (rows := future.rows if future else rows) is None:
        raise DataError(
            f"{path} has too few rows with a target to predict any: add some, or "
            "forecast past them with --horizon"
        )
    task.announce(rows)
    failure = task.failure(rows)
    metrics = experiment.verdict(failure and f"the prediction {failure}") | metrics
    return Answer(future or {saved.phase: rows}, metrics, matrices)


def check_outputs(outputs: Iterable[Path | None], file: Path | None, source: Source) -> None:
    """Refuse to write over the new `file`, over a run or its data, or under a misleading name."""
    paths, data = [path.resolve() for path in outputs if path], [*fields.paths(source)]
    for path in paths:
        if (file and path == file.resolve()) or paths.count(path) > 1:
            raise ConfigError(f"{path} is named twice, and would be overwritten: name another file")
        if path in data:
            raise ConfigError(f"{path} is the run's data, and would be lost: name another file")
        if path.name in runs.FILES and (path.parent / "model.npz").exists():
            raise ConfigError(f"{path} belongs to the run: name another file")
        if path.is_dir():
            raise ConfigError(f"{path} is a folder: name a file, such as {path / 'out.csv'}")
        if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npz", ".json", ".yaml"):
            raise ConfigError(f"{path} would hold CSV: name it {path.with_suffix('.csv').name}")
        if not path.parent.is_dir():
            raise ConfigError(f"the folder {path.parent} does not exist: make it first")


def update(saved: Saved, path: Path) -> experiment.Result | None:
    """Learn a file's new rows; None if it has none."""
    feed, started = feed_for(saved), time.perf_counter()
    data: Any = feed.read(path)
    feed.report()
    task, before = saved.config.task, feed.model
    if (rows := feed.apply(data)) is None:
        return with_waiting_rows(feed)
    reviewed = task.review(before, data)
    task.announce(rows)
    result = learnt(feed, rows, data, started, checksum(data))
    result.metrics["phases"] |= reviewed
    return result


def with_waiting_rows(feed: Feed) -> experiment.Result | None:
    """The saved run again, if the new rows complete no bin, and must still be kept."""
    if not (isinstance(feed, SeriesFeed) and feed.has_more_waiting):
        return None
    log.info("No bin was completed, so the scores and any forecast are the earlier ones.")
    saved, run = feed.saved, runs.read(feed.saved.folder)
    metrics = run.metrics | {"update": {"of": saved.folder.name, "rows": 0, "origin": saved.origin}}
    shown = run.predictions, run.future, run.plot_data
    return experiment.Result(saved.config.to_dict(), metrics, *shown, "", fitted=feed.learnt())


def learnt(
    feed: Feed, rows: Predictions, data: Data, started: float, fingerprint: str = ""
) -> experiment.Result:
    """An update as a result like any run's. `rows` were predicted before they were learnt."""
    saved, model, future = feed.saved, feed.learnt(), None
    failure = saved.config.task.failure(rows)
    metrics = experiment.verdict(failure and f"online {failure}") | {
        "phases": {"online": saved.score(rows, data)},
        "model": model.describe(),
        "update": {"of": saved.folder.name, "rows": len(rows.id), "origin": saved.origin},
        "seconds": {"online": round(time.perf_counter() - started, 4)},
    }
    try:
        if saved.horizon and not failure and isinstance(feed, SeriesFeed):
            future = feed.forecast()
    except DataError as error:  # what was learnt is worth keeping without it
        log.info(f"There is no new forecast: {error}.")
    return experiment.Result(
        saved.config.to_dict(), metrics, {"online": rows}, future, {}, fingerprint, fitted=model
    )

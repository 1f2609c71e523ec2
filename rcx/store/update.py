"""What an update learnt, as a result like any run's."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rcx import experiment
from rcx.data.base import Series, checksum
from rcx.errors import DataError
from rcx.record import FutureForecast
from rcx.store import lineage
from rcx.store.predict import feed_for
from rcx.store.saved import Saved
from rcx.tasks.rows import concatenate, take

log = logging.getLogger("rcx")
KEPT = 10_000  # of a stream's predictions, the latest


class Update:
    """Scores, then learns, batches of data. With `most`, only so many predictions are kept."""

    def __init__(self, saved: Saved, resume: bool | None, most: int | None = None) -> None:
        self.saved, self.feed, self.most = saved, feed_for(saved, True, resume), most
        self.rows, self._origin = 0, lineage.origin(saved.folder)
        self._parts: list[Any] = []
        self._last: Any = None
        self._started = time.perf_counter()

    def learn(self, data: Any) -> Any:
        """The batch's predictions, each made before its truth was learnt; None if it has none."""
        rows = self.feed.apply(data)
        if rows is not None:
            self.rows, self._last = self.rows + len(rows.id), data
            self._parts.append(rows)
            if self.most and (len(self._parts) > 100 or len(rows.id) > 100):
                self._parts = [_latest(self._parts, self.most)]
        return rows

    def result(self) -> experiment.Result:
        model, config = self.feed.learnt(), self.saved.config
        rows = _latest(self._parts, self.most)
        if self.most and self.saved.config.task.data_type is Series:  # a stream's ids take turns
            rows = take(rows, np.argsort(rows.id, kind="stable"))
        if len(rows.id) < self.rows:
            log.info(f"The scores are those of the last {len(rows.id):,} of {self.rows:,} rows.")
        failure = config.task.failure(rows)
        metrics = {
            **experiment.verdict(failure and f"online {failure}"),
            "phases": {"online": self.saved.score("online", rows, self._last)},
            "model": model.describe(),
            "update": {"of": self.saved.folder.name, "rows": self.rows, "origin": self._origin},
            "seconds": {"online": round(time.perf_counter() - self._started, 4)},
        }
        fingerprint = "" if self.most else checksum(self._last)
        future = None if failure else self._future()
        return experiment.Result(
            config.to_dict(), metrics, {"online": rows}, future, {}, fingerprint, fitted=model
        )

    def _future(self) -> FutureForecast | None:
        if not getattr(self.saved.config.task, "horizon", None):
            return None
        try:
            return self.feed.forecast()
        except DataError as error:  # what was learnt is worth keeping without it
            log.info(f"There is no new forecast: {error}.")
            return None


def from_file(saved: Saved, path: Path, resume: bool | None) -> experiment.Result | None:
    """Learn a file's new rows; None if it has none."""
    update = Update(saved, resume)
    data = update.feed.read(path)
    update.feed.report()
    reviewed = saved.config.task.review(update.feed.model, data)
    if update.learn(data) is None:
        return None
    result = update.result()
    result.metrics["phases"] |= reviewed
    return result


def _latest(parts: Sequence[Any], most: int | None) -> Any:
    return take(concatenate(parts), slice(-(most or 0), None))

"""What an update learnt, as a result like any run's."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rcx import experiment
from rcx.data.base import Series, checksum
from rcx.errors import DataError
from rcx.record import Outlook
from rcx.reuse.classes import Sorter
from rcx.reuse.saved import Saved
from rcx.reuse.series import Follower

log = logging.getLogger("rcx")
KEPT = 10_000  # of a stream's predictions, the latest


class Update:
    """Scores, then learns, batches of data. With `most`, only so many predictions are kept."""

    def __init__(self, saved: Saved, feeder: Follower | Sorter, most: int | None = None) -> None:
        self.saved, self.feeder, self.most = saved, feeder, most
        self.rows = 0
        self._parts: list[Any] = []
        self._last: Any = None
        self._started = time.perf_counter()

    def learn(self, data: Any) -> Any:
        """The batch's predictions, each made before its truth was learnt; None if it has none."""
        rows = self.feeder.apply(data)
        if rows is not None:
            self.rows, self._last = self.rows + len(rows.id), data
            self._parts.append(rows)
            if self.most and (len(self._parts) > 100 or len(rows.id) > 100):
                self._parts = [_joined(self._parts, self.most)]
        return rows

    def result(self) -> experiment.Result:
        model, config = self.saved.model, self.saved.config
        rows = _joined(self._parts, self.most)
        if self.most and isinstance(self.feeder, Follower):  # a stream's ids take turns
            rows = _taken(rows, np.argsort(rows.id, kind="stable"))
        if len(rows.id) < self.rows:
            log.info(f"The scores are those of the last {len(rows.id):,} of {self.rows:,} rows.")
        model.layout = self.feeder.stored()
        for member in model.members:
            member.layout = model.layout
        # The seasonal baseline would need a season of rows from before these.
        data = replace(self._last, clock=None) if isinstance(self._last, Series) else self._last
        failure = config.task.failure(rows)
        metrics = {
            "format": experiment.FORMAT,
            **(
                {"status": "diverged", "message": f"online {failure}"}
                if failure
                else {"status": "ok"}
            ),
            "phases": {"online": config.task.score(model, "online", rows, [data])},
            "model": experiment.describe(model),
            "update": {"of": self.saved.folder.name, "rows": self.rows},
            "seconds": {"online": round(time.perf_counter() - self._started, 4)},
        }
        fingerprint = "" if self.most else checksum(self._last)
        outlook = None if failure else self._outlook()
        return experiment.Result(
            config.to_dict(), metrics, {"online": rows}, outlook, {}, model, fingerprint
        )

    def _outlook(self) -> Outlook | None:
        horizon = getattr(self.saved.config.task, "horizon", None)
        if not horizon or not isinstance(self.feeder, Follower):
            return None
        try:
            return self.feeder.forecast(horizon)
        except DataError as error:  # what was learnt is worth keeping without it
            log.info(f"There is no new forecast: {error}.")
            return None


def _joined(parts: Sequence[Any], most: int | None) -> Any:
    """The latest rows of some predictions."""
    columns = {
        name: np.concatenate([getattr(p, name) for p in parts]) for name in _arrays(parts[0])
    }
    return _taken(replace(parts[0], **columns), slice(-(most or 0), None))


def _taken(rows: Any, which: slice | np.ndarray) -> Any:
    return replace(rows, **{name: getattr(rows, name)[which] for name in _arrays(rows)})


def _arrays(rows: Any) -> list[str]:
    return [name for name, value in vars(rows).items() if isinstance(value, np.ndarray)]

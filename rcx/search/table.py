"""A sweep's trials: `trials.csv`, and the ranking that follows from it."""

import csv
import io
import json
import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any, Self

from pydantic import ValidationError

from rcx.search.plan import Plan, Point, loss, spread
from rcx.store import sheets
from rcx.store.files import read_json, reading, write_json, write_text
from rcx.store.folders import PLAN
from rcx.tasks.metrics import is_lower_bound

TRIALS = "trials.csv"
STATUSES = ("ok", "diverged", "error")
VALIDATION = "validation"  # stands where a test's phase does, in the name of a metric's column


def text(value: Any) -> str:
    """A setting as its cell: on one line, and exact."""
    plain = isinstance(value, str) and value.isprintable()
    return value if plain else json.dumps(value, ensure_ascii=False)


def describe(point: Point) -> str:
    """A point as it would be typed."""
    return " ".join(f"{key}={text(value)}" for key, value in point.items())


@dataclass(frozen=True, slots=True)
class Trial:
    """One row. Trials are numbered from 1, a point's seeds one after the other."""

    number: int
    point: Point  # a value for each of the plan's columns
    status: str
    score: float | None = None
    message: str = ""
    metrics: dict[str, float] = field(default_factory=dict)  # by column: PHASE.METRIC

    def row(self, metrics: list[str]) -> dict[str, Any]:
        """Its values by column, with those of `metrics`. NaN stands for a missing score."""
        score = math.nan if self.score is None else self.score
        own = {"status": self.status, "score": score, "message": self.message}
        scores = {name: self.metrics.get(name, math.nan) for name in metrics}
        return {"trial": self.number} | self.point | own | scores


@dataclass(frozen=True)
class PointScore:
    """One point's finished trials. `score` is their median, between the quartiles."""

    index: int
    values: dict[str, Any]
    trials: list[Trial]
    score: float | None
    low: float | None
    high: float | None

    @property
    def usable(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.score is not None]

    def is_lower_bound(self, metric: str, phase: str = VALIDATION) -> bool:
        bounds = [is_lower_bound(metric, trial.metrics, f"{phase}.") for trial in self.trials]
        return 2 * sum(bounds) >= len(bounds)


@dataclass
class TrialTable:
    """The trials of a plan that have ended, by number."""

    plan: Plan
    trials: dict[int, Trial] = field(default_factory=dict)
    metrics: set[str] = field(init=False)  # the columns that some trial has a metric in

    def __post_init__(self) -> None:
        self.metrics = {name for trial in self.trials.values() for name in trial.metrics}

    @property
    def test_column(self) -> str | None:
        """The column that holds the ranking's metric on the test data, if trials were tested."""
        column = f"{self.plan.phase}.{self.plan.metric}"
        return column if column in self.metrics else None

    def count(self, status: str) -> int:
        return sum(trial.status == status for trial in self.trials.values())

    def is_complete(self) -> bool:
        return len(self.trials) == self.plan.trials

    @cached_property
    def ranking(self) -> list[PointScore]:
        """The points, best first. A tie goes to fewer failed seeds, then to less error."""
        plan, trials = self.plan, defaultdict(list)
        for number in sorted(self.trials):
            trials[(number - 1) // plan.seeds].append(self.trials[number])

        def rank(point: PointScore) -> tuple[float, int, float, float]:
            best = min(loss(trial.score, plan.higher_is_better) for trial in point.trials)
            error = median(t.metrics.get(f"{VALIDATION}.nrmse", math.inf) for t in point.trials)
            failed, unranked = len(point.trials) - len(point.usable), point.score is None
            return loss(point.score, plan.higher_is_better), failed, best if unranked else 0, error

        return sorted((self._scored(*each) for each in trials.items()), key=rank)

    def tested(self) -> list[PointScore]:
        """The points with their scores on the test data, still in the validation's order."""
        column = self.test_column or ""
        return [
            self._scored(
                point.index, [replace(t, score=t.metrics.get(column)) for t in point.trials]
            )
            for point in self.ranking
        ]

    def _scored(self, index: int, trials: list[Trial]) -> PointScore:
        values = {key: trials[0].point[key] for key in self.plan.keys}
        scores = spread([trial.score for trial in trials], self.plan.higher_is_better)
        return PointScore(index, values, trials, *scores.values())

    def winner(self) -> PointScore | None:
        """The best point, if any trial is usable."""
        return next((point for point in self.ranking if point.usable), None)

    def summary(self) -> dict[str, Any]:
        """What a sweep's metrics.json holds under `sweep`."""
        plan, winner = self.plan, self.winner()
        best = winner and {"trial": winner.usable[0].number} | {
            name: getattr(winner, name) for name in ("values", "score", "low", "high")
        }
        counts = {"trials": len(self.trials)} | {status: self.count(status) for status in STATUSES}
        asked = {"metric": plan.metric, "phase": plan.phase, "keys": list(plan.keys)}
        return asked | {"seeds": plan.seeds} | counts | {"best": best}

    def rows(self) -> list[dict[str, Any]]:
        """The rows of `trials.csv` in order, as values."""
        metrics = self._metric_columns()
        return [self.trials[number].row(metrics) for number in sorted(self.trials)]

    def write(self, folder: Path) -> None:
        """Replace `sweep.json` and `trials.csv`."""
        header = sheets.header(_header(self.plan) + self._metric_columns())
        write_json(folder / PLAN, self.plan.model_dump(mode="json"))
        write_text(folder / TRIALS, header + "".join(map(_line, self.rows())))

    def append(self, trial: Trial, folder: Path | None, lost: bool = False) -> None:
        """Add a trial here and, with a folder, to `trials.csv`. If `lost`, its worker died."""
        wider = not trial.metrics.keys() <= self.metrics
        self.metrics |= trial.metrics.keys()
        self.trials[trial.number] = trial
        vars(self).pop("ranking", None)
        if lost:
            self.plan = self.plan.replace(retried=sorted({*self.plan.retried, trial.number}))
        if folder and (wider or lost):
            self.write(folder)
        elif folder:
            with (folder / TRIALS).open("ab") as file:
                file.write(
                    _line(trial.row(self._metric_columns())).encode(errors="backslashreplace")
                )

    def _metric_columns(self) -> list[str]:
        return sorted(self.metrics, key=lambda name: (not name.startswith(VALIDATION), name))

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The table of a stored sweep, finished or not."""
        with reading(folder / PLAN):
            try:
                plan = Plan.model_validate(read_json(folder / PLAN))
            except ValidationError as error:
                raise ValueError(f"{error.errors()[0]['loc'][0]} is wrong") from None
        with reading(folder / TRIALS):
            # A kill or a full disk may have cut the last row short.
            whole, _, _ = (folder / TRIALS).read_bytes().rpartition(b"\n")
            try:
                header, *rows = csv.reader(io.StringIO(whole.decode("utf-8-sig"), newline=None))
            except csv.Error as error:
                raise ValueError(error) from None
            if header[: len(fixed := _header(plan))] != fixed:
                raise ValueError(f"its first columns are not {', '.join(fixed)}")
            lists = {key: axis for key, axis in plan.keys.items() if isinstance(axis, list)}
            listed = {key: {text(value): value for value in axis} for key, axis in lists.items()}
            cells = (
                dict(zip(header, map(sheets.restored, row), strict=True)) for row in rows if row
            )
            trials = [_parsed(row, plan, listed) for row in cells]
        return cls(plan, {trial.number: trial for trial in trials})


def _header(plan: Plan) -> list[str]:
    return ["trial", *plan.columns, "status", "score", "message"]


def _line(row: dict[str, Any]) -> str:
    return ",".join("" if v is math.nan else sheets.cell(text(v)) for v in row.values()) + "\n"


def _parsed(row: dict[str, str], plan: Plan, listed: dict[str, dict[str, Any]]) -> Trial:
    """`listed` holds, for each key that is no range, its values by their cells."""
    number, status, score, message = map(row.pop, ("trial", "status", "score", "message"))
    point = {
        k: listed[k][row.pop(k)] if k in listed else json.loads(row.pop(k)) for k in plan.columns
    }
    if not (
        1 <= int(number) <= plan.trials and status in STATUSES and math.isfinite(float(score or 0))
    ):
        raise ValueError(f"the row of trial {number} is wrong")
    metrics = {name: float(cell) for name, cell in row.items() if cell}
    return Trial(int(number), point, status, float(score) if score else None, message, metrics)

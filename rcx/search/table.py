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
    cells: tuple[str, ...]  # a value for each of the plan's columns
    status: str
    score: float | None = None
    message: str = ""
    metrics: dict[str, float] = field(default_factory=dict)  # by column: PHASE.METRIC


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
        listed = {key: {text(value): value for value in plan.values(key)} for key in plan.keys}

        def value(key: str, cell: str) -> Any:
            return listed[key][cell] if isinstance(plan.keys[key], list) else json.loads(cell)

        def rank(point: PointScore) -> tuple[float, int, float, float]:
            best = min(loss(trial.score, plan.higher_is_better) for trial in point.trials)
            error = median(t.metrics.get(f"{VALIDATION}.nrmse", math.inf) for t in point.trials)
            failed, unranked = len(point.trials) - len(point.usable), point.score is None
            return loss(point.score, plan.higher_is_better), failed, best if unranked else 0, error

        points = (
            self._point(
                index, dict(zip(plan.keys, map(value, plan.keys, own[0].cells), strict=True)), own
            )
            for index, own in trials.items()
        )
        return sorted(points, key=rank)

    def tested(self) -> list[PointScore]:
        """The points with their scores on the test data, still in the validation's order."""
        column = self.test_column or ""
        return [
            self._point(
                p.index, p.values, [replace(t, score=t.metrics.get(column)) for t in p.trials]
            )
            for p in self.ranking
        ]

    def _point(self, index: int, values: Point, trials: list[Trial]) -> PointScore:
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
        """The rows of `trials.csv`, as values. NaN stands for a missing score."""
        rows = [
            {"trial": trial.number}
            | point.values
            | ({"seed": int(trial.cells[-1])} if self.plan.seeds > 1 else {})
            | {"status": trial.status, "score": math.nan if trial.score is None else trial.score}
            | {"message": trial.message}
            | {name: trial.metrics.get(name, math.nan) for name in self._metric_columns()}
            for point in self.ranking
            for trial in point.trials
        ]
        return sorted(rows, key=lambda row: row["trial"])

    def write(self, folder: Path) -> None:
        """Replace `sweep.json` and `trials.csv`, whose rows are then in order."""
        metrics = self._metric_columns()
        rows = (_line(self.trials[number], metrics) for number in sorted(self.trials))
        write_json(folder / PLAN, self.plan.model_dump(mode="json"))
        write_text(folder / TRIALS, sheets.header(_header(self.plan) + metrics) + "".join(rows))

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
                file.write(_line(trial, self._metric_columns()).encode(errors="backslashreplace"))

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
            fixed = _header(plan)
            if header[: len(fixed)] != fixed:
                raise ValueError(f"its first columns are not {', '.join(fixed)}")
            trials = [_parsed(row, plan, header[len(fixed) :]) for row in rows if row]
            table = cls(plan, {trial.number: trial for trial in trials})
            table.winner()  # fails on a value that the plan does not have
        return table


def _header(plan: Plan) -> list[str]:
    return ["trial", *plan.columns, "status", "score", "message"]


def _line(trial: Trial, metrics: list[str]) -> str:
    scores = (trial.score, *map(trial.metrics.get, metrics))
    score, *others = ("" if value is None else repr(value) for value in scores)
    cells = [str(trial.number), *trial.cells, trial.status, score, trial.message]
    return ",".join([*map(sheets.cell, cells), *others]) + "\n"


def _parsed(row: list[str], plan: Plan, metrics: list[str]) -> Trial:
    width = len(_header(plan))
    number, *cells, status, score, message = map(sheets.restored, row[:width])
    values = {name: float(cell) for name, cell in zip(metrics, row[width:], strict=False) if cell}
    trial = Trial(
        int(number), tuple(cells), status, float(score) if score else None, message, values
    )
    fits = len(row) == width + len(metrics) and 1 <= trial.number <= plan.trials
    if not (fits and status in STATUSES and math.isfinite(trial.score or 0)):
        raise ValueError(f"the row of trial {number} is wrong")
    return trial

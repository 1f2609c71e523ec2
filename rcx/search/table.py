"""A sweep's trials: `trials.csv`, and the ranking that follows from it."""

import csv
import io
import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rcx.search import ranking
from rcx.search.plan import Plan
from rcx.store import sheets
from rcx.store.files import read_json, reading, write_text
from rcx.store.folders import PLAN

TRIALS = "trials.csv"
STATUSES = ("ok", "diverged", "error")


def text(value: Any) -> str:
    """A setting as its cell: on one line, and exact."""
    plain = isinstance(value, str) and value.isprintable()
    return value if plain else json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True, slots=True)
class Trial:
    """One row. Trials are numbered from 1, a point's seeds one after the other."""

    number: int
    cells: tuple[str, ...]  # a value for each of the plan's columns
    status: str
    score: float | None = None
    message: str = ""

    def line(self) -> str:
        score = "" if self.score is None else repr(self.score)
        cells = [str(self.number), *self.cells, self.status, score, self.message]
        return ",".join(map(sheets.cell, cells)) + "\n"


@dataclass(frozen=True)
class Standing:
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


@dataclass
class TrialTable:
    """The trials of a plan that have ended, by number."""

    plan: Plan
    trials: dict[int, Trial] = field(default_factory=dict)

    def count(self, status: str) -> int:
        return sum(trial.status == status for trial in self.trials.values())

    def is_complete(self) -> bool:
        return len(self.trials) == self.plan.trials

    def ranking(self) -> list[Standing]:
        """The points, best first. A tie goes to the one with fewer failed seeds, then the first."""
        plan, points = self.plan, defaultdict(list)
        for number in sorted(self.trials):
            points[(number - 1) // plan.seeds].append(self.trials[number])
        listed = {
            key: {text(value): value for value in axis}
            for key, axis in plan.keys.items()
            if isinstance(axis, list)
        }

        def standing(index: int, trials: list[Trial]) -> Standing:
            cells = zip(plan.keys, trials[0].cells, strict=False)
            values = {k: listed[k][cell] if k in listed else json.loads(cell) for k, cell in cells}
            spread = ranking.spread(plan.metric, [trial.score for trial in trials])
            return Standing(index, values, trials, spread["median"], spread["low"], spread["high"])

        def rank(point: Standing) -> tuple[float, int, float]:
            best = min(ranking.loss(plan.metric, trial.score) for trial in point.trials)
            failed = len(point.trials) - len(point.usable)
            unranked = best if point.score is None else 0
            return ranking.loss(plan.metric, point.score), failed, unranked

        return sorted((standing(*point) for point in points.items()), key=rank)

    def winner(self) -> Standing | None:
        """The best point, if any trial is usable."""
        return next((point for point in self.ranking() if point.usable), None)

    def idle_keys(self) -> list[str]:
        """The swept keys that made no difference: trials that differ in nothing else all tie."""
        idle = []
        for index, key in enumerate(self.plan.columns):
            # Each value's score, among the trials whose other cells are the same.
            alike: dict[tuple[str, ...], dict[str, float | None]] = defaultdict(dict)
            for trial in self.trials.values():
                others = trial.cells[:index] + trial.cells[index + 1 :]
                alike[others][trial.cells[index]] = trial.score
            compared = [set(scores.values()) for scores in alike.values() if len(scores) > 1]
            if all(len(scores) == 1 for scores in compared) and any(s != {None} for s in compared):
                idle.append(key)
        return idle

    def summary(self) -> dict[str, Any]:
        """What a sweep's metrics.json holds under `sweep`."""
        plan, winner = self.plan, self.winner()
        best = winner and {"trial": winner.usable[0].number} | {
            name: getattr(winner, name) for name in ("values", "score", "low", "high")
        }
        counts = {"trials": len(self.trials)} | {status: self.count(status) for status in STATUSES}
        asked = {"metric": plan.metric, "phase": plan.phase, "keys": list(plan.keys)}
        return asked | {"seeds": plan.seeds} | counts | {"best": best}

    def write(self, folder: Path) -> None:
        """Replace `trials.csv`, in the order of the trials' numbers."""
        rows = (self.trials[number].line() for number in sorted(self.trials))
        write_text(folder / TRIALS, sheets.header(_header(self.plan)) + "".join(rows))

    def append(self, trial: Trial, folder: Path) -> None:
        """Add a trial here and to `trials.csv`."""
        with (folder / TRIALS).open("ab") as file:
            file.write(trial.line().encode(errors="backslashreplace"))
        self.trials[trial.number] = trial


def read(folder: Path) -> TrialTable:
    """The table of a sweep, finished or not."""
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
        if header != _header(plan):
            raise ValueError(f"its columns are not {', '.join(_header(plan))}")
        trials = [_trial(plan, row) for row in rows if row]
        table = TrialTable(plan, {trial.number: trial for trial in trials})
        table.ranking()  # fails on a value that the plan does not have
    return table


def _header(plan: Plan) -> list[str]:
    return ["trial", *plan.columns, "status", "score", "message"]


def _trial(plan: Plan, row: list[str]) -> Trial:
    number, *cells, status, score, message = map(sheets.restored, row)
    trial = Trial(int(number), tuple(cells), status, float(score) if score else None, message)
    fits = len(cells) == len(plan.columns) and 1 <= trial.number <= plan.trials
    if not (fits and status in STATUSES and math.isfinite(trial.score or 0)):
        raise ValueError(f"the row of trial {number} is wrong")
    return trial

"""A sweep as text: what it does, and a table of its points."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from rcx.report.tables import TextTable
from rcx.report.text import compact, metric_name, number, phase_name, setting, shorten
from rcx.search.plan import Plan
from rcx.search.table import PointScore, TrialTable
from rcx.tasks.metrics import MEMORY


def headline(plan: Plan) -> str:
    """What a sweep does, in a line."""
    seeds = f" ({plan.points:,} points x {plan.seeds} seeds)" if plan.seeds > 1 else ""
    return f"{plan.trials:,} trials{seeds}, ranked by {criterion(plan)}"


def criterion(plan: Plan, data: str = "validation") -> str:
    """What a score measures: `closed loop NRMSE on validation data`."""
    if plan.metric == MEMORY:
        return metric_name(MEMORY)
    phase = "" if plan.phase == "test" else f"{phase_name(plan.phase)} "
    return f"{phase}{metric_name(plan.metric)} on {data} data"


def key_names(keys: Iterable[str]) -> dict[str, str]:
    """Each dotted key without its block, where that leaves it clear; a kind by its block."""
    bare = {key: key.removesuffix(".kind").split(".", 1)[-1] for key in keys}
    names = [*bare.values(), "seed"]
    return {key: name if names.count(name) == 1 else key for key, name in bare.items()}


def value_name(value: Any) -> str:
    """A swept value, short: a file by its name and its folder's."""
    if isinstance(value, float):
        return compact(value)
    if isinstance(value, str) and PurePath(value).is_absolute():
        value = "/".join(PurePath(value).parts[-2:])
    return shorten(setting(value), 24)


def best_points(table: TrialTable) -> TextTable:
    """The ten best points so far."""
    return _points(table, table.ranking[:10], numbered=True)


def all_points(table: TrialTable) -> TextTable:
    """Every point, in the order in which they were tried: a study's table."""
    return _points(table, sorted(table.ranking, key=lambda point: point.index), numbered=False)


def _points(table: TrialTable, points: list[PointScore], numbered: bool) -> TextTable:
    """A row for each point: its values, then its scores in validation and, if tested, the test."""
    plan, repeated = table.plan, table.plan.seeds > 1
    scores = {"validation": {point.index: point for point in points}}
    if table.test_column:
        scores["test"] = {point.index: point for point in table.tested()}

    def cells(point: PointScore, data: str) -> list[str]:
        failure = next((trial.status for trial in point.trials if trial.status != "ok"), None)
        at_least = point.is_lower_bound(plan.metric, plan.phase if data == "test" else data)
        shown = number(point.score, plan.metric, at_least)
        median = failure if failure and point.score is None else shown
        return [median, *(number(end, plan.metric) for end in (point.low, point.high) if repeated)]

    def row(point: PointScore) -> list[str]:
        first, last = point.trials[0].number, point.trials[-1].number
        trials = [f"{first}-{last}" if repeated else str(first)] if numbered else []
        name = value_name if numbered else setting
        values = [compact(v) if isinstance(v, float) else name(v) for v in point.values.values()]
        return (
            trials + values + [c for data in scores for c in cells(scores[data][point.index], data)]
        )

    header = ["trials" if repeated else "trial"] if numbered else []
    crowded = numbered and repeated and table.test_column  # a terminal would break names anywhere
    header += [n.replace("_", "_\n") if crowded else n for n in key_names(plan.keys).values()]
    for data in scores:
        header.append(f"{data}\n{metric_name(plan.metric)}")
        # A terminal has no room for the longer names, which a CSV file needs to tell them apart.
        header += [f"{'' if numbered else data}\n{q}".strip() for q in ("Q1", "Q3") if repeated]
    counts = [f"{len(table.trials):,} of {plan.trials:,} trials"]
    for status, word in {"diverged": "diverged", "error": "failed"}.items():
        counts += [f"{table.count(status):,} {word}"] if table.count(status) else []
    spread = f". Medians and quartiles of {plan.seeds} seeds" if repeated else ""
    names = 1 if numbered else len(plan.keys)
    return TextTable(header, list(map(row, points)), names, ", ".join(counts) + spread)

"""A sweep at a glance: its best trials, and its figures. Matplotlib is loaded only for those."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from rcx.report.tables import TextTable
from rcx.report.text import compact, metric_name, number, phase_name, setting, shorten
from rcx.search.plan import Plan
from rcx.search.table import Standing, TrialTable, read

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def figures(folder: Path) -> dict[str, "Figure"]:
    """The figure of a sweep, finished or not; none before its first trial has ended."""
    from rcx.report.landscape import landscape

    table = read(folder)
    return {"sweep": landscape(table)} if table.trials else {}


def headline(plan: Plan) -> str:
    """What a sweep does, in a line."""
    seeds = f" ({plan.points:,} points x {plan.seeds} seeds)" if plan.seeds > 1 else ""
    return f"{plan.trials:,} trials{seeds}, ranked by {criterion(plan)}"


def criterion(plan: Plan) -> str:
    phase = "" if plan.phase == "test" else f"{phase_name(plan.phase)} "
    return f"{phase}{metric_name(plan.metric)} on validation data"


def key_names(keys: Iterable[str]) -> dict[str, str]:
    """Each dotted key without its block, where that leaves it clear."""
    bare = {key: key.partition(".")[2] or key for key in keys}
    names = [*bare.values(), "kind", "seed"]
    return {key: name if names.count(name) == 1 else key for key, name in bare.items()}


def value_name(value: Any) -> str:
    """A swept value, short: a file by its name and its folder's."""
    if isinstance(value, float):
        return compact(value)
    if isinstance(value, str) and PurePath(value).is_absolute():
        value = "/".join(PurePath(value).parts[-2:])
    return shorten(setting(value), 24)


def leaders(table: TrialTable, count: int = 10) -> TextTable:
    """The best points so far."""
    plan, points = table.plan, table.ranking()
    repeated = plan.seeds > 1

    def row(point: Standing) -> list[str]:
        first, last = point.trials[0], point.trials[-1]
        cells = [f"{first.number}-{last.number}" if repeated else str(first.number)]
        cells += map(value_name, point.values.values())
        failure = next((trial.status for trial in point.trials if trial.status != "ok"), None)
        cells.append(
            failure if failure and point.score is None else number(point.score, plan.metric)
        )
        return cells + [number(end, plan.metric) for end in (point.low, point.high) if repeated]

    header = ["trials" if repeated else "trial", *key_names(plan.keys).values()]
    header.append(f"{'median' if repeated else 'validation'}\n{metric_name(plan.metric)}")
    header += ["lower\nquartile", "upper\nquartile"] if repeated else []
    counts = [f"{len(table.trials):,} of {plan.trials:,} trials"]
    for status, word in {"diverged": "diverged", "error": "failed"}.items():
        counts += [f"{table.count(status):,} {word}"] if table.count(status) else []
    return TextTable(header, [row(point) for point in points[:count]], note=", ".join(counts))

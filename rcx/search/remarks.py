"""What to doubt about a finished sweep's winner."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rcx.config.schema import Config
from rcx.errors import ConfigError
from rcx.search.request import configure
from rcx.search.table import TrialTable, describe
from rcx.search.values import is_number


def remarks(table: TrialTable, base: Config, metrics: dict[str, Any]) -> Iterator[str]:
    """A sentence for each reason. `metrics` is the sweep's metrics.json."""
    bounded = sum(point.is_lower_bound(table.plan.metric) for point in table.ranking)
    if bounded > 1:
        yield (
            f"{bounded} points stayed valid to the end of their free runs, and are ranked by their "
            "error: to tell their valid times apart, raise `split.validation` and `horizon`."
        )
    for key in table.plan.columns:
        if bounded < 2 and _is_idle(table, key):
            yield f"{key} made no difference to the score: its winning value is arbitrary."
        elif key in table.plan.keys and (edge := _edge(table, base, key)):
            yield f"The best {key} is {edge} that was tried: widen the range to find the optimum."
    if metrics["status"] != "ok":
        yield f"The winner did not hold on the test data: {metrics['message']}"


def _is_idle(table: TrialTable, key: str) -> bool:
    """Whether trials that differ only in this key all tie."""
    # Each value's score, among the trials whose other values are the same.
    alike: dict[str, dict[str, float | None]] = defaultdict(dict)
    for trial in table.trials.values():
        alike[describe(trial.point | {key: None})][repr(trial.point[key])] = trial.score
    compared = [set(scores.values()) for scores in alike.values() if len(scores) > 1]
    return all(len(scores) == 1 for scores in compared) and any(s != {None} for s in compared)


def _edge(table: TrialTable, base: Config, key: str) -> str:
    """The end of a key's range at which the winner lies, if the key allows values beyond it."""
    points = table.ranking
    tried = sorted({point.values[key] for point in points if is_number(point.values[key])})
    # Of two values, either is an end. And easier data or a lucky seed is no better model.
    if len(tried) < 3 or key.startswith(("data.", "split.")) or key.endswith("seed"):
        return ""
    winner = points[0]
    best = [point.values[key] for point in points if point.score == winner.score]
    # A continuous search seldom draws the very end, so the outer twentieth counts.
    outer = 1 if isinstance(table.plan.keys[key], list) else math.ceil(len(tried) / 20)
    for side, name, ends in (-1, "lowest", tried[:outer]), (1, "highest", tried[::-1][:outer]):
        if all(value in ends for value in best):
            limit = (min if side < 0 else max)(filter(is_number, table.plan.values(key)))
            beyond = limit + side if type(limit) is int else math.nextafter(limit, side * math.inf)
            try:
                configure(base, winner.values | {key: beyond}, needed=key)
            except ConfigError:
                return ""
            return f"{'the' if outer == 1 else 'near the'} {name}"
    return ""

"""Which of two scores is better, and how scores over seeds are summed up."""

import math
from collections.abc import Sequence
from typing import Any

from rcx.component import suggest
from rcx.config.schema import Config
from rcx.errors import ConfigError

LARGER_IS_BETTER = ("accuracy", "macro_f1", "r2", "valid_time", "coverage")


def checked(metric: Any, config: Config) -> str:
    """The metric that ranks trials like `config`: the one asked for, or the task's usual one."""
    known = _metrics(config)
    if metric is not None and metric not in known:
        raise ConfigError(
            f"metric: the validation of this task's last phase has no {metric!r}."
            f"{suggest(str(metric), known)} It has {', '.join(known)}"
        )
    return metric or known[0]


def _metrics(config: Config) -> list[str]:
    task, phase = config.task, judged_phase(config)
    if task.kind == "classify":
        return ["accuracy", "macro_f1"]
    known = ["nrmse", "rmse", "mae", "r2"]
    if phase == "closed_loop" and getattr(task, "horizon", None):
        known.append("nrmse_at_horizon")
    if task.kind == "forecast" and "task.valid_threshold" not in task.idle_in([phase]):
        known.append("valid_time")
    return known


def judged_phase(config: Config) -> str:
    """The last phase; for a config that only trains, the first that its task would test."""
    return config.phases[-1] if len(config.phases) > 1 else config.task.default_phases[1]


def goal(metric: str) -> str:
    return f"{'higher' if metric in LARGER_IS_BETTER else 'lower'} is better"


def loss(metric: str, score: float | None) -> float:
    """A number that is smaller the better the score. A missing score is the worst."""
    if score is None:
        return math.inf
    return -score if metric in LARGER_IS_BETTER else score


def spread(metric: str, scores: Sequence[float | None]) -> dict[str, float | None]:
    """The `median` and the quartiles `low` and `high`.

    A missing score lies beyond all others on the bad side, so that failures cannot flatter the
    median. What depends on one is None.
    """
    worst = -math.inf if metric in LARGER_IS_BETTER else math.inf
    ordered = sorted(worst if score is None else score for score in scores)

    def quantile(share: float) -> float | None:
        place = share * (len(ordered) - 1)
        below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
        value = below + (place % 1) * (above - below)
        return value if math.isfinite(value) else None

    return {"median": quantile(0.5), "low": quantile(0.25), "high": quantile(0.75)}

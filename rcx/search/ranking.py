"""Which of two scores is better, and how scores over seeds are summed up."""

import math
from collections.abc import Sequence
from typing import Any

from rcx.component import suggest
from rcx.config.schema import Config
from rcx.errors import ConfigError
from rcx.tasks.metrics import MEMORY, about, of_points


def checked(metric: Any, config: Config) -> str:
    """The metric that ranks trials like `config`: the one asked for, or the task's usual one."""
    measures = of_points(config.task.metrics(config.task.judged_phase(config.phases)))
    known = [*(name for name in measures if about(name).ranks), MEMORY]
    if metric is not None and metric not in known:
        raise ConfigError(
            f"metric: the validation of this task's last phase has no {metric!r} to rank by."
            f"{suggest(str(metric), known)} It has {', '.join(known)}"
        )
    return metric or known[0]


def loss(score: float | None, higher_is_better: bool) -> float:
    """A number that is smaller the better the score. A missing score is the worst."""
    if score is None:
        return math.inf
    return -score if higher_is_better else score


def spread(scores: Sequence[float | None], higher_is_better: bool) -> dict[str, float | None]:
    """The `median` and the quartiles `low` and `high`.

    A missing score lies beyond all others on the bad side, so that failures cannot flatter the
    median. What depends on one is None.
    """
    worst = -math.inf if higher_is_better else math.inf
    ordered = sorted(worst if score is None else score for score in scores)

    def quantile(share: float) -> float | None:
        place = share * (len(ordered) - 1)
        below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
        value = below + (place % 1) * (above - below)
        return value if math.isfinite(value) else None

    return {"median": quantile(0.5), "low": quantile(0.25), "high": quantile(0.75)}

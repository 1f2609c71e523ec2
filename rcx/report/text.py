"""Numbers, names and settings as short text, for tables, figures and pages alike."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from rcx.component import lookup
from rcx.errors import ConfigError
from rcx.record import Record
from rcx.tasks.metrics import REGISTERED, about, is_lower_bound

ABSENT = "-"


class Number(str):
    """A number as it is shown. CSV takes its exact `value`."""

    value: float | None


def number(value: float | None, metric: str = "", at_least: bool = False) -> str:
    """Three significant digits or the whole part, whichever says more."""
    shown = Number("at least " * at_least + _rounded(value, metric))
    shown.value = None if value is None else float(value)
    return shown


def score(scores: Mapping[str, Any], metric: str) -> str:
    """One of a phase's metrics."""
    return number(scores.get(metric), metric, is_lower_bound(metric, scores))


def _rounded(value: float | None, metric: str) -> str:
    if value is None:
        return ABSENT
    if (decimals := about(metric).percent) is not None:
        return f"{value:.{decimals}%}"
    if metric == "r2" and abs(value) < 10:
        return f"{value:.4f}"
    if 99.95 <= abs(value) < 1e7 or (metric == "valid_time" and value == round(value)):
        return f"{value:,.0f}"
    if value and not 1e-3 <= abs(value) < 1e7:
        digits, exponent = f"{value:.2e}".split("e")
        return f"{digits}e{int(exponent)}"
    return f"{value:#.3g}" if value else "0"


def compact(value: float) -> str:
    """A setting or a tick, with no more digits than it has: 0.25, 1e-8."""
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.8g}")


def shorten(text: object, width: int = 40) -> str:
    """One line of at most `width` characters, with nothing that a terminal would obey.

    The middle gives way, because names often differ only at their ends.
    """
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(line) <= width:
        return line
    return f"{line[: width // 2]}…{line[len(line) - (width - 1) // 2 :]}"


def short_names(names: Sequence[str], width: int = 40) -> list[str]:
    """Names shortened; if some would then look alike, without the start that all share."""
    short = [shorten(name, width) for name in names]
    if len(set(short)) == len(set(names)):
        return short
    shared = len([*takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))])
    return [shorten(f"…{name[shared:]}", width) for name in names] if shared else short


def phase_name(phase: str) -> str:
    return phase.replace("_", " ")


def setting(value: Any) -> str:
    """A config value, much as it is typed."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(setting, value))}]"
    return shorten(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 500)


def metric_name(metric: str) -> str:
    return about(metric).label


def baselines(config: Mapping[str, Any]) -> dict[str, str]:
    """What the naive predictions of this config's task are, by their key in the metrics."""
    try:
        task: Any = lookup("task", config["task"]["kind"])
    except ConfigError:  # its plug-in is absent
        return {"baseline": "naive"}
    return {"baseline": "naive"} | task.baseline_names


def verdict(record: Record, phase: str) -> str:
    """A phase's main metric beside the baseline's: `NRMSE 0.017 (last value 1.2)`."""
    scores = record.metrics["phases"].get(phase, {})
    # Any free run of a chaotic system goes wrong in the end; what counts is when.
    chaotic = "lyapunov_per_step" in record.plot_data and scores.get("valid_time") is not None
    many = record.series_scores and scores.get("mase") is not None
    metric = "valid_time" if chaotic else "mase" if many else main_metric(scores)
    text = f"{metric_name(metric)} {score(scores, metric)}"
    text += " Lyapunov times" if chaotic else ""
    if record.predictions[phase].diverged.any():
        text = "diverged" if scores.get(metric) is None else f"diverged, {text}"
    naive = [
        f"{name} {number(scores[key].get(metric), metric)}"
        for key, name in baselines(record.config).items()
        if scores.get(key)
    ]
    return f"{text} ({', '.join(naive)})" if naive else text


def main_metric(scores: Mapping[str, Any]) -> str:
    return next((name for name in (*REGISTERED, *scores) if name in scores), "nrmse")

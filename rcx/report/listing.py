"""Stored runs side by side, from their settings and metrics alone."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from rcx.component import suggest
from rcx.config.text import flatten
from rcx.errors import ConfigError
from rcx.report import text
from rcx.report.stored import Stored
from rcx.report.sweep import key_names
from rcx.report.tables import OF_ONE, TextTable, shown_metrics
from rcx.report.text import main_metric, number, phase_name, setting, shorten
from rcx.search.plan import loss
from rcx.tasks.metrics import about

_RUNS_ACROSS = 5
_QUARTILES = {"low": "Q1", "high": "Q3"}


def ordered(entries: Sequence[Stored], key: str, reverse: bool = False) -> list[Stored]:
    """Sorted by a metric, best first, or by a setting, least first. Those without it come last."""
    values = [_values(entry) for entry in entries]
    known = sorted({name for each in values for name in each})
    if entries and key not in known:
        raise ConfigError(
            f"--sort: no run has {key!r}.{suggest(key, known)} "
            "Give date, name, status, score, a metric or a setting"
        )

    def rank(place: int) -> tuple[str, float, str]:
        value = values[place][key]
        metric = main_metric(entries[place].scores) if key == "score" else key.rpartition(".")[2]
        if not isinstance(value, int | float):
            return metric, math.inf, str(value)
        return metric, loss(value, about(metric).higher_is_better), ""

    present = [place for place, each in enumerate(values) if each.get(key) is not None]
    absent = [entry for entry, each in zip(entries, values, strict=True) if each.get(key) is None]
    places = sorted(present, key=rank)
    return [entries[place] for place in (places[::-1] if reverse else places)] + absent


def _values(entry: Stored) -> dict[str, Any]:
    """What a run can be sorted by: settings and metrics, under dotted and bare names."""
    settings = flatten(entry.config)
    # As in an override, a bare key means the top level's first, then the reservoir's.
    ranked = sorted(settings, key=lambda key: ("." not in key, key.startswith("reservoir.")))
    bare = {key.rpartition(".")[2]: settings[key] for key in ranked}
    own = {"date": entry.name[:19], "name": entry.name[20:], "status": entry.metrics["status"]}
    own["score"] = entry.scores.get(main_metric(entry.scores))
    return bare | settings | flatten(entry.phases) | flatten(entry.scores) | own


def _quartile(entry: Stored, phase: str, metric: str, end: str) -> str:
    """The `low` or `high` quartile as a cell, which is empty with one seed."""
    spread = entry.spread(phase).get(metric)
    return number(spread[end], metric) if spread else ""


def runs(entries: Sequence[Stored], key: str) -> TextTable:
    """A row for each run: its last phase's main metric, the baseline's, and the sort key."""
    extra = [] if key in ("date", "name", "status", "score", "nrmse", "accuracy") else [key]
    ends = _QUARTILES if any(entry.seeds > 1 for entry in entries) else {}
    rows = []
    for entry in entries:
        metric, status = main_metric(entry.scores), entry.metrics["status"]
        result = phase_name(entry.phase) if status == "ok" else status
        result += " (sweep)" if "sweep" in entry.metrics else ""
        score = number(entry.scores.get(metric), metric)
        quartiles = [_quartile(entry, entry.phase, metric, end) for end in ends]
        naive = number((entry.scores.get("baseline") or {}).get(metric), metric)
        added = [_cell(_values(entry).get(key), key) for key in extra]
        rows.append([shorten(entry.name, 80), result, score, *quartiles, naive, *added])
    names = dict.fromkeys(
        text.metric_name(main_metric(each.scores)) for each in entries if each.phase
    )
    note = f"The score is {' or '.join(names)}." if names else ""
    note += " With quartiles, it is the median over seeds." if ends else ""
    return TextTable(
        ["run", "last phase", "score", *ends.values(), "baseline", *extra], rows, 2, note
    )


def _cell(value: Any, key: str) -> str:
    if value is None or (isinstance(value, float) and len(repr(value)) > 8):
        return number(value, key.rpartition(".")[2])
    return setting(value)


def differences(entries: Sequence[Stored]) -> dict[str, list[Any]]:
    """The settings that differ, each with its value in every run."""
    flat = [flatten(entry.config) for entry in entries]
    keys = dict.fromkeys(key for each in flat for key in each)
    values = {key: [each.get(key) for each in flat] for key in keys}
    return {key: each for key, each in values.items() if any(v != each[0] for v in each)}


def within_spread(entries: Sequence[Stored]) -> list[int]:
    """The best run's number, then those of the runs whose quartiles overlap its own; or nothing.

    A run with one seed has its score for both quartiles.
    """
    phase, metric = _criterion(entries)
    ranges, rising = {}, about(metric).higher_is_better
    for place, entry in enumerate(entries, 1):
        if (score := entry.phases.get(phase, {}).get(metric)) is not None:
            spread = entry.spread(phase).get(metric, {"low": score, "high": score})
            low, high = sorted(loss(spread[end], rising) for end in _QUARTILES)
            ranges[place] = loss(score, rising), low, high
    best = min(ranges, key=ranges.__getitem__, default=0)
    seeded = {place for place in ranges if entries[place - 1].seeds > 1}
    close = [
        p for p in ranges if p != best and {p, best} & seeded and ranges[p][1] <= ranges[best][2]
    ]
    return [best, *close] if close else []


def _criterion(entries: Sequence[Stored]) -> tuple[str, str]:
    """The last test phase that all runs have, or else the first run's; and its main metric."""
    phases = entries[0].phases
    shared = [phase for phase in phases if all(phase in entry.phases for entry in entries)]
    phase = shared[-1] if shared[1:] else entries[0].phase
    return phase, main_metric(phases.get(phase, {}))


def comparison(entries: Sequence[Stored]) -> Iterator[TextTable]:
    """The runs, numbered; then their differing settings and their metrics, a column each."""
    numbers, changed = [f"#{place + 1}" for place in range(len(entries))], _setting_rows(entries)
    names = [[numbers[n], shorten(e.name, 200), e.metrics["status"]] for n, e in enumerate(entries)]
    note = "" if changed else "Their settings are the same."
    yield TextTable(["#", "run", "status"], names, 3, note)
    for title, rows in ("setting", changed), ("metric", list(_metric_rows(entries))):
        for first in range(0, len(entries) if rows else 0, _RUNS_ACROSS):
            part = slice(first, first + _RUNS_ACROSS)
            yield TextTable([title, *numbers[part]], [[row[0], *row[1:][part]] for row in rows])


def whole_comparison(entries: Sequence[Stored]) -> TextTable:
    """The same as one table, however wide."""
    names = [f"#{place} {entry.name}" for place, entry in enumerate(entries, 1)]
    rows = [*_setting_rows(entries), *_metric_rows(entries)]
    return TextTable(["run", *names], rows, note=seeds_note(entries))


def seeds_note(entries: Sequence[Stored]) -> str:
    """How to read a comparison of runs with seeds, and which differences say little."""
    if all(entry.seeds == 1 for entry in entries):
        return ""
    note = "Metrics are medians over seeds, between the quartiles Q1 and Q3."
    if close := within_spread(entries):
        phase, metric = _criterion(entries)
        others = ", ".join(f"#{place}" for place in close[1:])
        note += (
            f" In {phase_name(phase)} {text.metric_name(metric)}, the lead of #{close[0]} over "
            f"{others} is within the spread."
        )
    return note


def _setting_rows(entries: Sequence[Stored]) -> list[list[str]]:
    return [
        [key, *(text.ABSENT if value is None else setting(value) for value in values)]
        for key, values in differences(entries).items()
    ]


def _metric_rows(entries: Sequence[Stored]) -> Iterator[list[str]]:
    ends = _QUARTILES if any(entry.seeds > 1 for entry in entries) else {}
    first = () if any(map(_is_study, entries)) else OF_ONE
    if ends:
        yield ["seeds", *(str(entry.seeds) for entry in entries)]
    for phase in dict.fromkeys(phase for entry in entries for phase in entry.phases):
        scores = [entry.phases.get(phase, {}) for entry in entries]
        mains = {main_metric(each) for each in scores if each}
        for metric in shown_metrics(scores, first):
            if metric in mains or phase != "train":
                label = f"{phase_name(phase)} {text.metric_name(metric)}"
                if metric == "valid_time" and any(entry.lyapunov_per_step for entry in entries):
                    label += ", in steps"
                yield [label, *(text.score(each, metric) for each in scores)]
            if metric in mains and phase != "train":
                for end, name in ends.items():
                    yield [
                        f"  {name}",
                        *(_quartile(entry, phase, metric, end) for entry in entries),
                    ]
                naive = [(each.get("baseline") or {}).get(metric) for each in scores]
                yield ["  baseline", *(number(value, metric) for value in naive)]


def _is_study(entry: Stored) -> bool:
    """Whether its data is bundled or chaotic, and so judged by other metrics than a user's."""
    data = entry.config["data"]
    return "path" not in data or bool(data.get("lyapunov_exponent"))


def labels(entries: Sequence[Stored]) -> list[str]:
    """Each run's number, with what sets it apart if that is short, and else its name."""
    differing = differences(entries)
    names, found = key_names(differing), []
    for place in range(len(entries)):
        own = {names[key]: values[place] for key, values in differing.items()}
        found.append(" ".join(f"{key}={setting(v)}" for key, v in own.items() if v is not None))
    if not all(0 < len(label) <= 45 for label in found):
        found = [entry.name for entry in entries]
    return [f"#{place} {label}" for place, label in enumerate(found, 1)]

"""Stored runs side by side, from their settings and metrics alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rcx.component import suggest
from rcx.errors import ConfigError
from rcx.report import text
from rcx.report.sweep import key_names
from rcx.report.tables import TextTable, shown_metrics
from rcx.report.text import flatten, main_metric, number, phase_name, setting, shorten
from rcx.tasks.metrics import about

_RUNS_ACROSS = 5


@dataclass(frozen=True)
class Entry:
    """A stored run or sweep. `status` may also be `unfinished` or `damaged`, with no phases."""

    name: str
    config: Mapping[str, Any]
    metrics: Mapping[str, Any]

    @property
    def phase(self) -> str:
        """The phase that a run is judged by: its last."""
        return next(reversed(self.metrics["phases"]), "")

    @property
    def scores(self) -> Mapping[str, Any]:
        return self.metrics["phases"].get(self.phase, {})

    def values(self) -> dict[str, Any]:
        """What it can be sorted by: settings and metrics, under dotted and bare names."""
        settings = flatten(self.config)
        # As in an override, a bare key means the top level's first, then the reservoir's.
        ranked = sorted(settings, key=lambda key: ("." not in key, key.startswith("reservoir.")))
        bare = {key.rpartition(".")[2]: settings[key] for key in ranked}
        own = {"date": self.name[:19], "name": self.name[20:], "status": self.metrics["status"]}
        own["score"] = self.scores.get(main_metric(self.scores))
        return bare | settings | flatten(self.metrics["phases"]) | flatten(self.scores) | own


def ordered(entries: Sequence[Entry], key: str, reverse: bool = False) -> list[Entry]:
    """Sorted by a metric, best first, or by a setting, least first. Those without it come last."""
    values = [entry.values() for entry in entries]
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
            return metric, float("inf"), str(value)
        return metric, -value if about(metric).higher_is_better else value, ""

    present = [place for place, each in enumerate(values) if each.get(key) is not None]
    absent = [entry for entry, each in zip(entries, values, strict=True) if each.get(key) is None]
    places = sorted(present, key=rank)
    return [entries[place] for place in (places[::-1] if reverse else places)] + absent


def runs(entries: Sequence[Entry], key: str) -> TextTable:
    """A row for each run: its last phase's main metric, the baseline's, and the sort key."""
    extra = [] if key in ("date", "name", "status", "score", "nrmse", "accuracy") else [key]
    rows = []
    for entry in entries:
        metric, status = main_metric(entry.scores), entry.metrics["status"]
        result = phase_name(entry.phase) if status == "ok" else status
        result += " (sweep)" if "sweep" in entry.metrics else ""
        naive = entry.scores.get("baseline") or {}
        figures = [number(scores.get(metric), metric) for scores in (entry.scores, naive)]
        added = [_cell(entry.values().get(key), key) for key in extra]
        rows.append([shorten(entry.name, 80), result, *figures, *added])
    note = "The score is NRMSE, or accuracy in percent."
    return TextTable(
        ["run", "last phase", "score", "baseline", *extra], rows, text_columns=2, note=note
    )


def _cell(value: Any, key: str) -> str:
    if value is None or (isinstance(value, float) and len(repr(value)) > 8):
        return number(value, key.rpartition(".")[2])
    return setting(value)


def settings(config: Mapping[str, Any]) -> TextTable:
    """Every setting, under the dotted key that overrides it."""
    rows = [[key, setting(value)] for key, value in flatten(config).items() if value is not None]
    return TextTable(["setting", "value"], rows, text_columns=2)


def differences(entries: Sequence[Entry]) -> dict[str, list[Any]]:
    """The settings that differ, each with its value in every run."""
    flat = [flatten(entry.config) for entry in entries]
    keys = dict.fromkeys(key for each in flat for key in each)
    values = {key: [each.get(key) for each in flat] for key in keys}
    return {key: each for key, each in values.items() if any(v != each[0] for v in each)}


def comparison(entries: Sequence[Entry]) -> Iterator[TextTable]:
    """The runs, numbered; then their differing settings and their metrics, a column each."""
    numbers = [f"#{place}" for place in range(1, len(entries) + 1)]
    differing = differences(entries)
    yield TextTable(
        ["#", "run", "status"],
        [
            [label, shorten(entry.name, 200), entry.metrics["status"]]
            for label, entry in zip(numbers, entries, strict=True)
        ],
        text_columns=3,
        note="" if differing else "Their settings are the same.",
    )
    changed = [
        [key, *(text.ABSENT if value is None else setting(value) for value in values)]
        for key, values in differing.items()
    ]
    for title, rows in ("setting", changed), ("metric", list(_metric_rows(entries))):
        for first in range(0, len(entries) if rows else 0, _RUNS_ACROSS):
            part = slice(first, first + _RUNS_ACROSS)
            yield TextTable([title, *numbers[part]], [[row[0], *row[1:][part]] for row in rows])


def _metric_rows(entries: Sequence[Entry]) -> Iterator[list[str]]:
    for phase in dict.fromkeys(phase for entry in entries for phase in entry.metrics["phases"]):
        scores = [entry.metrics["phases"].get(phase, {}) for entry in entries]
        mains = {main_metric(each) for each in scores if each}
        for metric in shown_metrics(scores):
            if metric in mains or phase != "train":
                label = f"{phase_name(phase)} {text.metric_name(metric)}"
                yield [label, *(number(each.get(metric), metric) for each in scores)]
            naive = [(each.get("baseline") or {}).get(metric) for each in scores]
            if metric in mains and phase != "train":
                yield ["  baseline", *(number(value, metric) for value in naive)]


def labels(entries: Sequence[Entry]) -> list[str]:
    """Each run's number, with what sets it apart if that is short, and else its name."""
    differing = differences(entries)
    names, found = key_names(differing), []
    for place in range(len(entries)):
        own = {names[key]: values[place] for key, values in differing.items()}
        found.append(" ".join(f"{key}={setting(v)}" for key, v in own.items() if v is not None))
    if not all(0 < len(label) <= 45 for label in found):
        found = [entry.name for entry in entries]
    return [f"#{place} {label}" for place, label in enumerate(found, 1)]

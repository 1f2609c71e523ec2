"""A run's results as a table that reads well in 80 columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rcx.config.text import flatten
from rcx.record import Record
from rcx.report.text import baselines, metric_name, phase_name, score, setting, shorten
from rcx.tasks.metrics import REGISTERED, about

_COLUMNS, _RECALLS = 6, 10
_UNBROKEN = 46
# Shown first for a user's forecast; and for many series, whose NRMSE would speak of the largest.
OF_ONE = ("nrmse", "mase", "wape", "rmse", "mae", "coverage")
_OF_MANY = ("mase", "wape", "bias", "rmse", "mae", "coverage")
_SPREAD = ("median", "low", "high")


@dataclass(frozen=True)
class TextTable:
    """A table as plain text, for the terminal or a page. An indented row qualifies the last."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the columns after these hold numbers
    note: str = ""

    def __rich__(self) -> Any:
        from rich import box
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, title in enumerate(self.header):
            # `Text`, because a plain string would be read as markup.
            if column < self.text_columns:
                # Names and keys get copied, so other columns give way first.
                whole = not column and all(len(row[0]) <= _UNBROKEN for row in self.rows)
                table.add_column(Text(title), overflow="fold", no_wrap=whole)
            else:
                table.add_column(Text(title), justify="right", overflow="fold")
        for row in self.rows:
            table.add_row(*map(Text, row), style="dim" if row[0].startswith(" ") else None)
        if self.note:
            table.caption, table.caption_justify = Text(self.note, style="dim"), "left"
        return table


def shown_metrics(phases: Iterable[Mapping[str, Any]], first: Sequence[str] = ()) -> list[str]:
    """The metrics that some phase has. When columns run out, rcx's last give way to a plug-in's."""
    present = {k: v for scores in phases for k, v in scores.items() if isinstance(v, int | float)}
    names = [name for name in dict.fromkeys((*first, *REGISTERED, *present)) if name in present]
    added = [name for name in names if not about(name).is_built_in]
    own = [name for name in names if name not in added][: max(1, _COLUMNS - len(added))]
    return own + added or ["nrmse"]


def _recalls(phase: str, recalls: Mapping[str, float]) -> str:
    """The classes that are found least often come first."""
    lowest = sorted(recalls, key=recalls.__getitem__)[:_RECALLS]
    listed = ", ".join(f"{shorten(name, 20)!r} {recalls[name]:.0%}" for name in lowest)
    others = f"; {len(recalls) - _RECALLS} more in metrics.json" if len(recalls) > _RECALLS else ""
    return f"Recall in {phase_name(phase)}: {listed}{others}."


def results(record: Record) -> TextTable:
    """Each phase's metrics above its baselines'. With seeds, their medians and quartiles."""
    phases = record.metrics["phases"]
    seeds = record.metrics.get("seeds")
    parts = (part for scores in phases.values() for part in (scores, scores.get("baseline") or {}))
    first = _OF_MANY if record.series_scores else OF_ONE if record.future else ()
    metrics = shown_metrics(parts, () if "lyapunov_per_step" in record.plot_data else first)

    def row(label: str, scores: Mapping[str, Any]) -> list[str]:
        return [label, *(score(scores, m) if m in scores else "" for m in metrics)]

    rows = []
    for phase, scores in phases.items():
        spread = seeds["phases"].get(phase, {}) if seeds else {}
        median, *quartiles = ({m: each[key] for m, each in spread.items()} for key in _SPREAD)
        rows.append(row(phase_name(phase), scores | median))
        if seeds and phase != "train":
            rows += map(row, ("  lower quartile", "  upper quartile"), quartiles)
            rows.append(row("  saved model", scores))
        for key, name in baselines(record.config).items():
            if scores.get(key):
                rows.append(row(f"  {name}", scores[key]))
    notes = [f"A phase's row is the median of {seeds['count']} seeds."] if seeds else []
    notes += [
        _recalls(p, s["recall"]) for p, s in phases.items() if p != "train" and s.get("recall")
    ]
    if "valid_time" in metrics:
        unit = "Lyapunov times" if "lyapunov_per_step" in record.plot_data else "steps"
        notes.append(f"Valid time is in {unit}.")
    if seeds and seeds.get("diverged"):
        notes.append(f"{seeds['diverged']} of {seeds['count']} seeds diverged.")
    header = ["phase", *(metric_name(m).replace(" at ", " at\n") for m in metrics)]
    return TextTable(header, rows, note=" ".join(notes))


def settings(config: Mapping[str, Any]) -> TextTable:
    """Every setting, under the dotted key that overrides it."""
    rows = [[key, setting(value)] for key, value in flatten(config).items() if value is not None]
    return TextTable(["setting", "value"], rows, text_columns=2)

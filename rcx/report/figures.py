"""Which figures a run gets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rcx.errors import ConfigError
from rcx.record import (
    AlarmPredictions,
    ClassPredictions,
    NumberPredictions,
    Record,
    SeriesPredictions,
    StepPredictions,
)
from rcx.report import classes, dynamics, horizon, outcomes, series, style, traces


@style.styled()
def figures(record: Record) -> dict[str, Figure]:
    """A run's Matplotlib figures by name. A notebook shows each as it is."""
    match next(iter(record.predictions.values()), None):
        case AlarmPredictions():
            return {"alarms": outcomes.alarms(record)}
        case NumberPredictions():
            return {"predictions": outcomes.numbers(record)}
        case StepPredictions():
            return {"segments": outcomes.segments(record)} | dict(_of_classes(record))
    return dict([*_of_series(record), *_of_classes(record)])


def draw(record: Record, folder: Path, format: str = "png") -> list[Path]:
    """Write a run's figures into `folder`, as png, svg or pdf."""
    return style.save(figures(record), folder, format)


def _of_series(record: Record) -> Iterator[tuple[str, Figure]]:
    phases = traces.series_phases(record)
    if not phases:
        return
    if record.future is not None:
        yield "forecast", horizon.forecast(record, record.future)
        if len(record.series_scores.get("id", ())) > horizon.MOST_PANELS:
            yield "forecast_worst", horizon.forecast(record, record.future, worst=True)
    first, *others = series.views(record)
    yield "predictions", series.predictions(first)
    for number, view in enumerate(others, 2):
        yield f"predictions_{number}", series.predictions(view)
    if not first.whole:
        yield "overview", series.overview(first)
    free_run = phases.get("closed_loop")
    if free_run is not None:
        ahead = free_run.step - free_run.origin
        if np.count_nonzero(ahead == ahead.max()) > 1 and ahead.max() > ahead.min():
            yield "backtest", horizon.backtest(record, free_run)
    if "spatial" in record.plot_data:
        phase = "closed_loop" if "closed_loop" in first.tests else list(first.tests)[-1]
        yield "space_time", dynamics.space_time(first, phase)
    elif "lyapunov_per_step" in record.plot_data and free_run and len(free_run.step) > 50:
        yield "attractor", dynamics.attractor(free_run)


def _of_classes(record: Record) -> Iterator[tuple[str, Figure]]:
    phases = {
        phase: rows
        for phase, rows in record.predictions.items()
        if isinstance(rows, ClassPredictions) and len(rows.label)
    }
    tests = {phase: rows for phase, rows in phases.items() if phase != "train"} or phases
    if not tests:
        return
    phase = "test" if "test" in tests else next(iter(tests))
    rows = tests[phase]
    if not rows.diverged.any():  # else no class was chosen, and only the states can show why
        yield "confusion", classes.confusion(record, phase, rows)
        if type(rows) is ClassPredictions:
            yield "scores", classes.scores(record, phase, rows)
        if phase == "test" and len(record.plot_data.get("mistakes", ())):
            yield "mistakes", classes.mistakes(record, rows)
    if "states" in record.plot_data and phase != "train":
        yield "states", classes.states(record, rows)
    if "online" in tests:
        yield "learning", classes.learning(record, tests)


def excerpt(record: Record, phases: Sequence[str] = (), band: bool = True) -> Record:
    """The record with only some phases, or without its intervals."""
    if unknown := [phase for phase in phases if phase not in record.predictions]:
        raise ConfigError(
            f"--phase: the run has no phase {unknown[0]!r}. It has {', '.join(record.predictions)}"
        )

    def shown(rows: Any) -> Any:
        if band or not isinstance(rows, SeriesPredictions):
            return rows
        return replace(rows, low=np.nan * rows.low, high=np.nan * rows.high)

    kept = {p: shown(rows) for p, rows in record.predictions.items() if p in phases or not phases}
    future = record.future and replace(record.future, rows=shown(record.future.rows))
    plot_data = dict(record.plot_data)
    if list(kept) == ["train"] != list(record.predictions):
        plot_data.pop("drive", None)  # the test's inputs
    return replace(record, predictions=kept, future=future, plot_data=plot_data)

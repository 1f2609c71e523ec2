"""Several runs' predictions in one figure."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rcx.record import ClassPredictions, Record
from rcx.report import classes, lines, listing, series, style, traces
from rcx.report.stored import Stored
from rcx.report.text import baselines, phase_name, shorten
from rcx.store.runs import read

log = logging.getLogger("rcx")
MOST_RUNS = len(style.PALETTE)


def of_stored(entries: Sequence[Stored]) -> Figure | None:
    """The predictions of stored runs in one figure, if they are of the same data."""
    if len(entries) > MOST_RUNS:
        log.info("Only the first %d runs are overlaid.", MOST_RUNS)
    pairs = zip(listing.labels(entries), entries[:MOST_RUNS], strict=False)
    if not (figure := overlay({label: read(entry.folder) for label, entry in pairs})):
        log.info("Nothing is overlaid: that takes series or classes, tested on the same data.")
    return figure


@style.styled()
def overlay(records: Mapping[str, Record]) -> Figure | None:
    """Runs by name, each in its own colour. None unless all predict the same data."""
    tests = [record.predictions.get("test") for record in records.values()]
    labelled = [rows for rows in tests if isinstance(rows, ClassPredictions)]
    if len(labelled) == len(tests) and len({tuple(rows.classes) for rows in labelled}) == 1:
        return _classes(list(records), labelled)
    phases = [*traces.series_phases(next(iter(records.values()))).values()]
    id = phases[-1].id[0] if phases else ""
    if not all(traces.of_id(record, id) for record in records.values()):
        return None
    views = [series.View.of(record, id) for record in records.values()]
    base = max(views, key=lambda view: view.stop)
    if not all(_same_data(base, view) for view in views):
        return None
    return _series(dict(zip(records, views, strict=True)), base)


def _series(views: Mapping[str, series.View], base: series.View) -> Figure:
    """The first channel of the first series: for each phase, predictions above their errors."""
    phases = list(dict.fromkeys(phase for view in views.values() for phase in view.tests))
    figure, grid = style.canvas(
        [1.35, 0.85] * len(phases),
        top=0.35,
        bottom=0.65 + 0.2 * (len(views) // 2 + 1),
        gaps=(0.33, 0),
    )
    truth = base.shown(base.longest)
    for phase, (above, below) in zip(phases, grid.reshape(-1, 2), strict=True):
        runs = {
            (place, name): base.shown(view.tests[phase])
            for place, (name, view) in enumerate(views.items())
            if phase in view.tests
        }
        predicted = np.concatenate([rows.prediction[:, 0] for rows in runs.values()])
        lines.frame(above, truth.truth[:, 0], predicted)
        lines.truth(above, base.time, truth, 0)
        drawn = []
        for (place, name), rows in runs.items():
            # Each is thinner than the one beneath it, so that runs which agree all show.
            width = 3.4 - 1.8 * place / (len(views) - 1)
            color, label = style.PALETTE[place], shorten(name, 50)
            lines.prediction(above, base.time, rows, 0, color=color, label=label, linewidth=width)
            look: dict[str, Any] = {"color": color, "linewidth": 0.6 * width}
            drawn.append(lines.error(below, base.time, rows, base.scale, **look))
        label = baselines(base.record.config)["baseline"]
        drawn.append(lines.naive_error(below, base.time, rows, base.scale, label=label))
        lines.error_scale(below, np.concatenate(drawn))
        above.set_title(phase_name(phase).capitalize())
        lines.name_channel(above, truth, 0)
        below.set_ylabel("error / std")
    lines.share_time(grid, *base.time(truth)[[0, -1]])
    grid[-1, 0].set_xlabel(base.time.label + base.omissions())
    style.legend(figure, 2)
    return figure


def _same_data(base: series.View, other: series.View) -> bool:
    """Whether two runs saw the same truth where their tests overlap."""
    mine, theirs = base.shown(base.longest), base.shown(other.longest)
    _, here, there = np.intersect1d(mine.step, theirs.step, return_indices=True)
    return (
        len(here) > 0
        and list(mine.channels) == list(theirs.channels)
        and (mine.time is None) == (theirs.time is None)
        and np.allclose(mine.truth[here], theirs.truth[there], equal_nan=True)
    )


def _classes(names: Sequence[str], runs: Sequence[ClassPredictions]) -> Figure:
    """Each run's accuracy in each class."""
    labels = classes.class_names(runs[0])
    figure, grid = style.canvas(
        [float(np.clip(0.3 * len(labels), 1.2, 6))],
        left=0.5 + classes.room(labels),
        bottom=0.65 + 0.2 * -(-len(runs) // 2),
    )
    axes = grid[0, 0]
    for run, (name, rows) in enumerate(zip(names, runs, strict=True)):
        known = rows.label >= 0
        recall = 1 - traces.means(rows.mistaken[known], rows.label[known])
        places = np.arange(len(recall)) + 0.5 * ((run + 0.5) / len(runs) - 0.5)
        axes.plot(recall, places, "o", ms=4, color=style.PALETTE[run], label=shorten(name, 50))
    classes.name_ticks(axes.yaxis, labels)
    axes.grid(axis="y", color="#e4e4e4")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(title="Test: accuracy by class", ylim=(len(labels) - 0.5, -0.5))
    axes.set(xlabel="share classified rightly", ylabel="true class")
    style.legend(figure, 2)
    return figure

"""Figures of alarms, of the class of each step, and of a number for each sequence."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from rcx.record import AlarmPredictions, NumberPredictions, Record, StepPredictions, evenly
from rcx.report import classes, lines, style, traces
from rcx.report.text import phase_name, shorten
from rcx.tasks.rows import concatenate, take

_CHANNELS, _BINS, _SEGMENTS, _POINTS = 4, 1500, 30, 3000


def alarms(record: Record) -> Figure:
    """The series and the channels with the highest scores, above those scores."""
    phases = [rows for rows in record.predictions.values() if isinstance(rows, AlarmPredictions)]
    every = concatenate(phases)
    id = every.id[np.nan_to_num(every.score).max(axis=1).argmax()]
    rows = take(every, every.id == id)
    scores, threshold = np.nan_to_num(rows.score), record.config["task"]["threshold"]
    channels = np.sort(np.argsort(-scores.max(axis=0), kind="stable")[:_CHANNELS])
    heights = [2.2 / len(channels) ** 0.5] * len(channels) + [0.9]
    figure, grid = style.canvas(heights, top=0.65, bottom=0.8, gaps=(0.2, 0))
    parts = [f"Of series {shorten(id)}, the highest scoring."] * (len(np.unique(every.id)) > 1)
    parts += [f"The {_CHANNELS} highest scoring channels."] * (len(rows.channels) > _CHANNELS)
    count = np.count_nonzero(every.alarm.any(axis=1))
    style.heading(figure, f"Alarms: {count:,} in {len(every.id):,} rows", " ".join(parts))
    time = traces.Timeline.of(record, rows)
    for axes, channel in zip(grid[:-1, 0], channels, strict=True):
        truth, raised = rows.truth[:, channel], take(rows, rows.alarm[:, channel] > 0)
        shown = traces.extremes(truth, _BINS)
        look = {"color": style.INK, "linewidth": 0.6, "marker": "." * (len(shown) == 1)}
        axes.plot(time(take(rows, shown)), truth[shown], **look)
        if len(raised.id):
            marks = {"color": style.RED, "fillstyle": "none", "markeredgewidth": 1.3}
            axes.plot(time(raised), raised.truth[:, channel], "o", label="alarm", **marks)
        lines.frame(axes, truth)
        lines.name_channel(axes, rows, channel)
    below, worst = grid[-1, 0], scores.max(axis=1).clip(max=3 * threshold)
    shown = traces.extremes(worst, _BINS)
    below.plot(time(take(rows, shown)), worst[shown], color=style.BLUE, linewidth=0.6)
    below.axhline(threshold, label="threshold", **style.BASELINE)
    below.set(ylabel="score", ylim=(0, 3 * threshold), xlabel=time.label)
    lines.share_time(grid, *time(take(rows, np.array([0, -1]))))
    style.legend(figure)
    return figure


def segments(record: Record) -> Figure:
    """The start of the last phase, recording after recording: true classes above predicted ones."""
    phase, rows = [*record.predictions.items()][-1]
    assert isinstance(rows, StepPredictions)
    changes = np.flatnonzero(np.diff(rows.label))
    shown = take(rows, slice(changes[_SEGMENTS] + 1 if len(changes) > _SEGMENTS else None))
    count, names = len(shown.id), classes.class_names(rows)
    picked, inputs = evenly(4 * _BINS, count), record.plot_data.get("drive")
    heights = [1.2] * (inputs is not None) + [0.6, float(np.clip(0.17 * len(names), 0.7, 4))]
    left = max(0.85, 0.5 + classes.room(names))
    figure, grid = style.canvas(heights, left=left, right=0.95, top=0.5, gaps=(0.15, 0))
    style.heading(figure, classes.describe(record, phase))
    if inputs is not None:
        for values in inputs[:count].T:
            peaks = traces.extremes(values, _BINS)
            grid[0, 0].plot(peaks, values[peaks], linewidth=0.6)
        grid[0, 0].set_ylabel("inputs")
    bands, below = grid[-2:, 0]
    colors = to_rgba_array([*(style.PALETTE * len(names))[: len(names)], "white"])  # for -1
    look: dict[str, Any] = {"aspect": "auto", "interpolation_stage": "rgba"}
    both = np.stack([shown.label[picked], shown.prediction[picked]])
    bands.imshow(colors[both], extent=(-0.5, count - 0.5, 1.5, -0.5), **look)
    bands.axhline(0.5, color="white", linewidth=2)
    bands.set_yticks([0, 1], ["true", "predicted"])
    look |= {"extent": (-0.5, count - 0.5, len(names) - 0.5, -0.5), "vmin": 0, "vmax": 1}
    style.colorbar(below, below.imshow(shown.scores[picked].T, cmap="Greys", **look), "score")
    classes.name_ticks(below.yaxis, names)
    for tick, place in zip(below.get_yticklabels(), below.get_yticks(), strict=True):
        tick.set_color(tuple(colors[int(place)]))  # the key to the bands
    for start in np.flatnonzero(shown.id[1:] != shown.id[:-1])[:100]:
        bands.axvline(start + 0.5, color=style.INK, linewidth=0.7)
    below.set_xlabel("row" + f" (the first {count:,} of {len(rows.id):,})" * (count < len(rows.id)))
    lines.share_time(grid, -0.5, count - 0.5)
    return figure


def numbers(record: Record) -> Figure:
    """Each sequence's prediction against its true number."""
    figure, grid = style.canvas([4.0], width=5.2, top=0.5, bottom=0.8)
    axes, last = grid[0, 0], [*record.predictions][-1]
    for phase, rows in record.predictions.items():
        assert isinstance(rows, NumberPredictions)
        shown = take(rows, evenly(_POINTS, len(rows.id)))
        look: dict[str, Any] = {"color": style.PHASE_COLORS[phase], "label": phase_name(phase)}
        axes.plot(shown.truth, shown.prediction, ".", alpha=0.8 if phase == last else 0.25, **look)
    middle = np.mean(axes.get_xlim())
    axes.axline((middle, middle), slope=1, label="exact", **style.BASELINE)
    axes.set(xlabel="true", ylabel="predicted")
    style.heading(figure, classes.describe(record, last))
    style.legend(figure)
    return figure

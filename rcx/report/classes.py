"""Figures of a classification: what the reservoir saw, the scores, and what went wrong."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rcx.record import ClassPredictions, Record, evenly
from rcx.report import style
from rcx.report.text import baselines, phase_name, short_names, verdict

_MOST_NAMES = 30  # more classes than this are drawn, but only some are named
_MOST_SCORES = 100
_LETTER = 0.075  # inches


def describe(record: Record, phase: str) -> str:
    """A heading: the phase, and how it fares beside the baseline."""
    return f"{phase_name(phase).capitalize()}: {verdict(record, phase)}"


def class_names(rows: ClassPredictions) -> list[str]:
    return short_names(rows.classes, 18)


def room(names: Sequence[str]) -> float:
    """The inches that the longest name needs."""
    return _LETTER * max(sum(1 + style.wide(letter) for letter in name) for name in names)


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    every = -(-len(names) // _MOST_NAMES)
    axis.set_ticks(range(0, len(names), every), names[::every])


def states(record: Record, rows: ClassPredictions) -> Figure:
    """The inputs and the reservoir's states over a few test sequences."""
    inputs, units, ends = (record.plot_data[name] for name in ("inputs", "states", "borders"))
    figure, grid = style.canvas([1.15, 2.6], top=0.6, right=0.95, gaps=(0.15, 0))
    above, below = grid[:, 0]
    style.heading(figure, f"Test: inputs and states over {len(ends)} sequences")
    if inputs.shape[1] <= len(style.PALETTE):
        above.plot(inputs, linewidth=0.8)
        above.set_ylabel("input")
    else:
        cmap = "gray_r" if inputs.min() >= 0 else "viridis"
        style.colorbar(above, above.imshow(inputs.T, aspect="auto", cmap=cmap), "input")
        above.set_ylabel("channel")
        above.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    shown = np.nan_to_num(units[:, :100]).astype(float)  # they may have overflowed
    reach = np.abs(shown).max() or 1.0
    look = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if shown.min() < 0 else {}
    style.colorbar(below, below.imshow(shown.T, aspect="auto", **look), "state")
    below.set(xlabel="step", ylabel="unit")
    below.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    starts = np.r_[0, ends[:-1]]
    for axes in above, below:
        axes.set_xlim(-0.5, len(inputs) - 0.5)
        for start in starts[1:]:
            axes.axvline(start - 0.5, color=style.INK, linewidth=0.6)
    names = [*short_names(rows.classes, 9), ""]  # the label -1 is the last of these
    labels = rows.label[evenly(len(ends), len(rows.label))]
    above.set_xticks((starts + ends - 1) / 2, [names[label] for label in labels])
    above.tick_params(axis="x", length=0, labeltop=True, labelbottom=False)
    return figure


def scores(record: Record, phase: str, rows: ClassPredictions) -> Figure:
    """The output scores of some sequences, above their true labels."""
    count, names = len(rows.label), class_names(rows)
    picked = evenly(_MOST_SCORES, count)
    label, chosen = rows.label[picked], rows.prediction[picked]
    height = float(np.clip(0.17 * len(names), 0.8, 4.0))
    figure, grid = style.canvas(
        [height] * 2, left=0.5 + room(names), right=0.95, top=0.7, bottom=0.8, gaps=(0.36, 0)
    )
    above, below = grid[:, 0]
    style.heading(figure, describe(record, phase))
    look = {"aspect": "auto", "cmap": "Blues", "vmin": 0}
    style.colorbar(above, above.imshow(rows.scores[picked].T, **look), "score")
    below.imshow(np.arange(len(names))[:, None] == label, **look)
    wrong = np.flatnonzero(rows.mistaken[picked])
    for axes, title in (above, "Output scores"), (below, "True labels"):
        if len(wrong):
            marks = {"color": style.RED, "markersize": 4, "label": "a wrong choice"}
            axes.plot(wrong, chosen[wrong], "x", **marks)
        name_ticks(axes.yaxis, names)
        axes.set(title=title, ylabel="class")
    above.tick_params(labelbottom=False)
    sample = f" ({len(picked)} spread evenly over {count:,})" if len(picked) < count else ""
    below.set_xlabel(f"sequence{sample}")
    below.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(wrong):
        style.legend(figure)
    return figure


def confusion(record: Record, phase: str, rows: ClassPredictions) -> Figure:
    """How often each class was taken for each other: counts, shaded by the share of their row."""
    names, known = class_names(rows), rows.label >= 0
    size = len(names)
    pairs = rows.label[known].astype(int) * size + rows.prediction[known]
    counts = np.bincount(pairs, minlength=size * size).reshape(size, size)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side, margin = float(np.clip(0.42 * size, 3.2, 6.5)), room(names)
    upright = margin < side / min(size, _MOST_NAMES)
    left, bottom = 0.6 + margin, 0.55 if upright else 0.5 + margin
    width = left + side + 1.0
    figure, grid = style.canvas([side], width=width, left=left, right=1.0, top=0.5, bottom=bottom)
    axes = grid[0, 0]
    style.heading(figure, describe(record, phase))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    bar = style.colorbar(axes, image, "share of the true class")
    bar.ax.yaxis.set_major_formatter(PercentFormatter(1))
    if size <= 20:
        for row, column in zip(*counts.nonzero(), strict=True):
            color = "white" if shares[row, column] > 0.55 else style.INK
            axes.text(column, row, counts[row, column], c=color, ha="center", va="center", size=8)
    name_ticks(axes.xaxis, names)
    name_ticks(axes.yaxis, names)
    axes.tick_params(axis="x", labelrotation=0 if upright else 90)
    axes.set(xlabel="predicted class", ylabel="true class")
    return figure


def mistakes(record: Record, rows: ClassPredictions) -> Figure:
    """The sequences that were most confidently wrong, as images where they are images."""
    worst, images = record.plot_data["mistakes"], record.plot_data.get("mistake_images")
    columns = 4 if images is None else 8
    heights, gaps = [0.9] * -(-len(worst) // columns), (0.5, 0.15)
    figure, grid = style.canvas(
        heights, columns, left=0.15, right=0.15, top=0.9, bottom=0.15, gaps=gaps
    )
    wrong = np.count_nonzero(rows.mistaken)
    which = f"the worst {len(worst)} of {wrong:,}" if len(worst) < wrong else f"all {wrong}"
    style.heading(figure, f"Test: {which} mistakes in {len(rows.label):,} sequences")
    names = short_names(rows.classes, 20 if images is None else 6)
    for place, (axes, row) in enumerate(zip(style.first(grid, len(worst)), worst, strict=True)):
        if images is None:
            axes.plot(record.plot_data["mistake_values"][place, :, :12], linewidth=0.8)
        else:
            axes.imshow(images[place], cmap="gray_r")
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#cccccc")
        true, chosen = names[rows.label[row]], names[rows.prediction[row]]
        axes.set_title(f"{true} taken for\n{chosen} ({rows.scores[row].max():.2f})", size=7.5)
    return figure


def learning(record: Record, phases: dict[str, ClassPredictions]) -> Figure:
    """The mistakes so far, as sequences arrive: the frozen readout beside the learning one."""
    figure, grid = style.canvas([2.4], top=0.5, bottom=0.8)
    axes = grid[0, 0]
    style.heading(figure, describe(record, "online"))
    for phase, rows in phases.items():
        wrong = np.r_[0, np.cumsum(rows.mistaken)]
        label = f"{phase}, {'learning' if phase == 'online' else 'frozen'}"
        axes.plot(wrong, color=style.PHASE_COLORS[phase], label=label)
    axes.set(xlabel="sequences seen", ylabel="mistakes so far", xlim=(0, len(wrong) - 1))
    axes.set_ylim(0, max(1.0, axes.get_ylim()[1]))
    naive = (record.metrics["phases"]["online"].get("baseline") or {}).get("accuracy")
    if naive is not None:
        label = f"{baselines(record.config)['baseline']}, on average"
        axes.axline((0, 0), slope=1 - naive, label=label, **style.BASELINE)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.legend(figure)
    return figure

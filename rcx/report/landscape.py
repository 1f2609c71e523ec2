"""A sweep's scores against its keys: a curve for one key, a heat map for two, else a panel each.

With seeds, a number against a category is a line for each category, with error bars.
"""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from rcx.report import style
from rcx.report.sweep import criterion, key_names, value_name
from rcx.report.sweep_axes import TICKS, Dimension, Scale
from rcx.report.text import metric_name, number, shorten
from rcx.search.table import PointScore, TrialTable

LABELLED_CELLS = 12  # the most columns and rows of a heat map whose cells show their scores
MARKERS = "osDP<>"  # one for each colour of the palette, so that lines differ in grey print too


def figures(table: TrialTable) -> dict[str, Figure]:
    """A sweep's figures by name, finished or not; none before its first trial has ended."""
    drawn = {"sweep": landscape(table)} if table.trials else {}
    if table.test_column:
        drawn["sweep_test"] = landscape(table, table.test_column)
    return drawn


@style.styled()
def landscape(table: TrialTable, column: str | None = None) -> Figure:
    """The figure that suits the swept keys: of the validation's scores, or of a test's `column`."""
    plan, points = table.plan, table.tested() if column else table.ranking
    names = key_names(plan.keys)
    keys = [Dimension.of(key, names[key], axis) for key, axis in plan.keys.items()]
    medians = [point.score for point in points if point.score is not None]
    each = [trial.score for point in points for trial in point.trials if trial.score is not None]
    across, *others = sorted(keys, key=lambda key: key.is_category)
    lined = plan.seeds > 1 and len(keys) == 2 and others[0].is_category and not across.is_category
    lined = lined and len(others[0].listed or []) <= len(MARKERS)
    quartiles = [end for point in points for end in (point.low, point.high) if end is not None]
    shown = each if len(keys) == 1 else medians + quartiles if lined else medians
    scale = Scale.of(plan, shown, medians)
    slanted = any(
        not key.numeric and max(map(len, map(value_name, key.listed or []))) > 8 for key in keys
    )
    bottom = 1.2 if slanted else 0.85
    if lined:
        figure, grid = style.canvas([3.0], top=0.7, bottom=0.85)
        _lines(grid[0, 0], across, others[0], points, scale)
    elif len(keys) == 2:
        figure, grid = style.canvas(
            [3.6], left=1.6 if slanted else 0.9, right=1.1, top=0.7, bottom=bottom
        )
        _map(grid[0, 0], *keys, points=points, scale=scale)
    else:
        columns = 1 if len(keys) == 1 else 2 if len(keys) == 4 else 3
        heights = [3.0 if columns == 1 else 2.2] * math.ceil(len(keys) / columns)
        gaps = (bottom - 0.2, 0.2)
        figure, grid = style.canvas(heights, columns, top=0.7, bottom=bottom, gaps=gaps)
        for place, axes in enumerate(style.first(grid, len(keys))):
            _panel(axes, keys[place], points, scale, alone=columns == 1)
            keys[place].label(axes, "x", TICKS if columns == 1 else 12 // columns + 1)
            axes.tick_params(labelleft=place % columns == 0)
            axes.set_ylabel("" if place % columns else metric_name(plan.metric))
    _title(figure, table, names, points[0], "validation" if column is None else "test")
    for mark in figure.findobj(lambda artist: artist.get_label() == "best") if column else ():
        mark.set_label("best in validation")  # it need not be the best that is shown
    style.legend(figure)
    return figure


def _title(
    figure: Figure, table: TrialTable, names: dict[str, str], winner: PointScore, data: str
) -> None:
    plan = table.plan
    seeds = f", median of {plan.seeds} seeds" if plan.seeds > 1 else ""
    better = "higher" if plan.higher_is_better else "lower"
    title = f"{criterion(plan, data)}{seeds} ({better} is better)"
    best = "No trial is usable"
    if table.winner():
        values = ", ".join(f"{names[k]} {value_name(value)}" for k, value in winner.values.items())
        chosen = "Best" if data == "validation" else "Chosen on validation data"
        at_least = winner.is_lower_bound(plan.metric, data if data == "validation" else plan.phase)
        best = f"{chosen}: {number(winner.score, plan.metric, at_least)} at {values}"
    done = "" if table.is_complete() else f"{len(table.trials):,} of {plan.trials:,} trials. "
    style.heading(figure, title[0].upper() + title[1:], shorten(done + best, 125))


def _panel(axes: Axes, key: Dimension, points: list[PointScore], scale: Scale, alone: bool) -> None:
    """Scores against one key: with their seeds if it is alone, else over all the other keys."""
    x, score = key.places(points), _drawn([point.score for point in points], scale)
    order = np.argsort(x, kind="stable")
    joined = "-" if key.numeric and key.listed else ""
    if alone:
        repeated = any(len(point.trials) > 1 for point in points)
        if repeated:
            _seeds(axes, x, points, scale, band=bool(joined))
        size = 4.5 if len(x) <= 60 else 2.5
        label = "median" if repeated else "trial"
        axes.plot(x[order], score[order], f"o{joined}", ms=size, color=style.BLUE, label=label)
    else:
        axes.plot(x, score, "o", ms=3, mew=0, alpha=0.45, color=style.BLUE, label="point tried")
        if key.listed:
            places, first = np.unique(x, return_index=True)  # the points come best first
            look: dict[str, Any] = {"ms": 3, "color": style.INK, "lw": 0.9}
            axes.plot(places, score[first], f"o{joined}", label="best for the value", **look)
    # Alone, a key has room to mark a single seed's failure too.
    failed = np.array([p.score is None or (alone and p.usable != p.trials) for p in points])
    beyond = np.isnan(score) & [point.score is not None for point in points]
    _mark_edge(axes, x[failed], x[beyond], scale, style.RED)
    _star(axes, x[0], score[0], points[0])
    scale.apply(axes)


def _lines(
    axes: Axes, across: Dimension, category: Dimension, points: list[PointScore], scale: Scale
) -> None:
    """A line of medians for each category, with bars from the lower quartile to the upper."""
    x, score = across.places(points), _drawn([point.score for point in points], scale)
    low, high = _quartiles(points, scale)
    failed = np.array([point.usable != point.trials for point in points])
    beyond = np.isnan(score) & [point.score is not None for point in points]
    order = np.argsort(x, kind="stable")
    categories = category.indices(points)[order]
    for place, name in enumerate(map(value_name, category.listed or [])):
        rows, color = order[categories == place], style.PALETTE[place]
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        label = f" {name}" if name.startswith("_") else name
        axes.plot(
            x[rows], score[rows], f"{MARKERS[place]}-", color=color, ms=4, label=label, zorder=2.5
        )
        bars = np.abs([low[rows], high[rows]] - score[rows])
        axes.errorbar(x[rows], score[rows], bars, fmt="none", color=color, lw=0.9, capsize=2)
        _mark_edge(axes, x[rows][failed[rows]], x[rows][beyond[rows]], scale, color)
    _star(axes, x[0], score[0], points[0])
    scale.apply(axes)
    across.label(axes, "x")
    axes.set_ylabel(metric_name(scale.metric))


def _mark_edge(
    axes: Axes, failed: np.ndarray, beyond: np.ndarray, scale: Scale, color: str
) -> None:
    """Mark the places whose scores cannot be drawn, on the bad edge of the axes."""
    look: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "ms": 5}
    for x, marker, label in (
        (failed, "x", "diverged or failed"),
        (beyond, "^" if scale.falling else "v", "off the scale"),
    ):
        if len(x):
            axes.plot(x, [int(scale.falling)] * len(x), marker, color=color, label=label, **look)


def _quartiles(points: list[PointScore], scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    # A quartile that is missing lies among the failures, beyond the scale.
    low = np.array([scale.low if point.low is None else point.low for point in points])
    high = np.array([scale.high if point.high is None else point.high for point in points])
    low, high = np.clip([low, high], scale.low, scale.high)
    low[[not scale.holds(point.score) for point in points]] = np.nan
    return low, high


def _seeds(axes: Axes, x: np.ndarray, points: list[PointScore], scale: Scale, band: bool) -> None:
    counts = [len(point.trials) for point in points]
    each = _drawn([trial.score for point in points for trial in point.trials], scale)
    axes.plot(np.repeat(x, counts), each, "o", ms=2.5, mew=0, color=style.GREY, label="one seed")
    low, high = _quartiles(points, scale)
    look: dict[str, Any] = {"color": style.BLUE, "alpha": 0.2, "label": "middle half of the seeds"}
    order = np.argsort(x)
    if band:
        axes.fill_between(x[order], low[order], high[order], lw=0, **look)
    else:
        axes.vlines(x, low, high, lw=8 if len(x) <= 30 else 2, **look)


def _map(
    axes: Axes, across: Dimension, up: Dimension, *, points: list[PointScore], scale: Scale
) -> None:
    """Scores as colours, the best the brightest: cells for listed values, else a dot a point."""
    norm = (LogNorm if scale.log else Normalize)(scale.low, scale.high, clip=True)
    colors = ScalarMappable(norm, "viridis_r" if scale.falling else "viridis")
    score = np.array([point.score for point in points], float)
    failed = np.isnan(score)
    cells = bool(across.listed and up.listed)
    if across.listed and up.listed:
        x, y = across.indices(points), up.indices(points)
        image = np.full((len(up.listed), len(across.listed)), np.nan)
        image[y, x] = np.clip(score, scale.low, scale.high)
        axes.imshow(image, cmap=colors.cmap, norm=norm, origin="lower", aspect="auto")
        labelled = max(image.shape) <= LABELLED_CELLS
        for place in np.flatnonzero(~failed) if labelled else ():
            red, green, blue, _ = colors.to_rgba(image[y[place], x[place]])
            ink = "black" if 0.3 * red + 0.6 * green + 0.1 * blue > 0.45 else "white"
            text = number(score[place], scale.metric)
            axes.text(x[place], y[place], text, ha="center", va="center", size=7, color=ink)
        if points[0].usable:
            corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2 + [[x[0]], [y[0]]]
            axes.plot(*corners, color=style.RED, lw=2, clip_on=False, zorder=3, label="best")
    else:
        x, y = across.places(points), up.places(points)
        last = np.flatnonzero(~failed)[::-1]  # the best are drawn on top
        shades = colors.to_rgba(np.clip(score[last], scale.low, scale.high))
        axes.scatter(x[last], y[last], 42 if len(x) < 400 else 12, shades, lw=0.3, ec=style.INK)
        _star(axes, x[0], y[0], points[0])
    if failed.any():
        axes.plot(x[failed], y[failed], "x", ms=5, color=style.RED, label="diverged or failed")
    across.label(axes, "x", cells=cells)
    up.label(axes, "y", cells=cells)
    beyond = any(point.score is not None and not scale.holds(point.score) for point in points)
    name = metric_name(scale.metric) + (", worse scores cut off" if beyond else "")
    scale.label(style.colorbar(axes, colors, name).ax.yaxis)


def _drawn(scores: list[float | None], scale: Scale) -> np.ndarray:
    return np.array([score if scale.holds(score) else None for score in scores], float)


def _star(axes: Axes, x: float, y: float, point: PointScore) -> None:
    if point.score is not None:
        axes.plot(
            x, y, "*", ms=10, color=style.ORANGE, mec=style.INK, mew=0.6, label="best", zorder=2.5
        )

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
        drawn["sweep_test"] = landscape(table, tested=True)
    return drawn


@style.styled()
def landscape(table: TrialTable, tested: bool = False) -> Figure:
    """The figure that suits the swept keys: of the validation's scores, or of the test's."""
    plan, points = table.plan, table.tested() if tested else table.ranking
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
    best = "best in validation" if tested else "best"  # it need not be the best that is shown
    if len(keys) == 2 and not lined:
        left = 1.6 if slanted else 0.9
        figure, grid = style.canvas([3.6], left=left, right=1.1, top=0.7, bottom=bottom)
        _map(grid[0, 0], keys[0], keys[1], points, scale, best)
    else:
        keys, columns = ([across], 1) if len(keys) <= 2 else (keys, 2 if len(keys) == 4 else 3)
        heights = [3.0 if columns == 1 else 2.2] * math.ceil(len(keys) / columns)
        bottom = 0.85 if lined else bottom
        figure, grid = style.canvas(
            heights, columns, top=0.7, bottom=bottom, gaps=(bottom - 0.2, 0.2)
        )
        for place, (key, axes) in enumerate(zip(keys, style.first(grid, len(keys)), strict=True)):
            if columns == 1:
                _curves(axes, key, points, scale, others[0] if lined else None)
            else:
                _cloud(axes, key, points, scale)
            _star(axes, key.places(points)[0], scale.shown([points[0].score])[0], best)
            scale.apply(axes)
            key.label(axes, "x", TICKS if columns == 1 else 12 // columns + 1)
            axes.tick_params(labelleft=place % columns == 0)
            axes.set_ylabel("" if place % columns else metric_name(plan.metric))
    style.heading(figure, *_titles(table, points[0], "test" if tested else "validation"))
    style.legend(figure)
    return figure


def _titles(table: TrialTable, winner: PointScore, data: str) -> tuple[str, str]:
    plan, names = table.plan, key_names(table.plan.keys)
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
    return title[0].upper() + title[1:], shorten(done + best, 125)


def _curves(
    axes: Axes, across: Dimension, points: list[PointScore], scale: Scale, by: Dimension | None
) -> None:
    """Medians with bars between their quartiles: for each category of `by`, or with each seed."""
    repeated = any(len(point.trials) > 1 for point in points)
    groups = by.indices(points) if by else np.zeros(len(points), int)
    names = (
        map(value_name, by.listed or [])
        if by
        else ["median and quartiles" if repeated else "trial"]
    )
    x, score = across.places(points), scale.shown([point.score for point in points])
    # A quartile that is missing lies among the failures, beyond the scale.
    low = [scale.low if point.low is None else point.low for point in points]
    high = [scale.high if point.high is None else point.high for point in points]
    bars = np.abs(np.clip([low, high], scale.low, scale.high) - score)
    failed, order = np.array([p.usable != p.trials for p in points]), np.argsort(x, kind="stable")
    joined = "-" if by or (across.numeric and across.listed) else ""
    for place, name in enumerate(names):
        rows, color = order[groups[order] == place], style.PALETTE[place]
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        look: dict[str, Any] = {"label": " " * name.startswith("_") + name, "zorder": 2.5}
        size = 4 if len(rows) <= 60 else 2.5
        axes.plot(x[rows], score[rows], MARKERS[place] + joined, c=color, ms=size, **look)
        if repeated:
            axes.errorbar(
                x[rows], score[rows], bars[:, rows], fmt="none", c=color, lw=0.9, capsize=2
            )
        beyond = np.isnan(score[rows]) & [points[row].score is not None for row in rows]
        _mark_edge(axes, x[rows][failed[rows]], x[rows][beyond], scale, color if by else style.RED)
    if repeated and not by:
        each = scale.shown([trial.score for point in points for trial in point.trials])
        places = np.repeat(x, [len(point.trials) for point in points])
        axes.plot(places, each, "o", ms=2.5, mew=0, color=style.GREY, label="one seed")


def _cloud(axes: Axes, key: Dimension, points: list[PointScore], scale: Scale) -> None:
    """Scores against one key, whatever the others are."""
    x, score = key.places(points), scale.shown([point.score for point in points])
    axes.plot(x, score, "o", ms=3, mew=0, alpha=0.45, color=style.BLUE, label="point tried")
    if key.listed:
        places, first = np.unique(x, return_index=True)  # the points come best first
        look: dict[str, Any] = {"ms": 3, "color": style.INK, "lw": 0.9}
        axes.plot(places, score[first], "o" + "-" * key.numeric, label="best for the value", **look)
    failed = np.array([point.score is None for point in points])
    _mark_edge(axes, x[failed], x[np.isnan(score) & ~failed], scale, style.RED)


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


def _map(
    axes: Axes, across: Dimension, up: Dimension, points: list[PointScore], scale: Scale, best: str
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
            axes.plot(*corners, color=style.RED, lw=2, clip_on=False, zorder=3, label=best)
    else:
        x, y = across.places(points), up.places(points)
        last = np.flatnonzero(~failed)[::-1]  # the best are drawn on top
        shades = colors.to_rgba(np.clip(score[last], scale.low, scale.high))
        axes.scatter(x[last], y[last], 42 if len(x) < 400 else 12, shades, lw=0.3, ec=style.INK)
        _star(axes, x[0], np.nan if failed[0] else y[0], best)
    if failed.any():
        axes.plot(x[failed], y[failed], "x", ms=5, color=style.RED, label="diverged or failed")
    across.label(axes, "x", cells=cells)
    up.label(axes, "y", cells=cells)
    beyond = any(point.score is not None and not scale.holds(point.score) for point in points)
    name = metric_name(scale.metric) + (", worse scores cut off" if beyond else "")
    scale.label(style.colorbar(axes, colors, name).ax.yaxis)


def _star(axes: Axes, x: float, y: float, label: str) -> None:
    if not np.isnan(y):
        axes.plot(x, y, "*", ms=10, c=style.ORANGE, mec=style.INK, mew=0.6, label=label, zorder=2.6)

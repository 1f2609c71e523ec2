"""The strokes that figures of series are made of."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rcx.record import SeriesPredictions
from rcx.report import style, traces
from rcx.report.text import short_names
from rcx.report.traces import Timeline, broken, restarts, stretched
from rcx.tasks.rows import take


def frame(
    axes: Axes, truth: np.ndarray, others: np.ndarray | None = None, give: float = 0.3
) -> None:
    """Set the y limits by the truth. Other values may widen them by `give` of its range."""
    known = truth[np.isfinite(truth)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    span = high - low or abs(high) or 1.0
    if others is not None and len(near := others[np.isfinite(others)]):
        low = np.clip(near.min(), low - give * span, low)
        high = np.clip(near.max(), high, high + give * span)
    margin = 0.06 * (high - low or span)
    axes.set_ylim(low - margin, high + margin)
    axes.locator_params(axis="y", nbins=5)


def name_channel(axes: Axes, rows: SeriesPredictions, channel: int) -> None:
    """Label the y axis, with as much of the name as the panel's height holds."""
    letters = int(16 * axes.bbox.height / axes.figure.dpi)
    axes.set_ylabel(short_names(rows.channels, letters)[channel])


def line(axes: Axes, x: np.ndarray, values: np.ndarray, breaks: np.ndarray, **look: Any) -> None:
    """A line that lifts at `breaks`, on framed axes. A value with no neighbour is a dot."""
    x, y = stretched(x, breaks), broken(within_reach(values, axes.get_ylim()), breaks)
    known = np.pad(np.isfinite(y), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    if alone.any():
        look = {"marker": "o", "markersize": 2.5, "markevery": alone} | look
    axes.plot(x, y, **look)


def truth(axes: Axes, time: Timeline, rows: SeriesPredictions, channel: int, **look: Any) -> None:
    gaps = np.flatnonzero(np.diff(rows.step) != 1) + 1
    look = {"color": style.INK, "linewidth": 0.9, "label": "truth", "zorder": 2.1} | look
    line(axes, time(rows), rows.truth[:, channel], gaps, **look)


def prediction(
    axes: Axes, time: Timeline, rows: SeriesPredictions, channel: int, **look: Any
) -> None:
    """The predictions, broad beneath the truth so that both show where they agree."""
    x, breaks = time(rows), restarts(rows)
    line(axes, x, rows.prediction[:, channel], breaks, **({"linewidth": 1.9} | look))


def band(
    axes: Axes, time: Timeline, rows: SeriesPredictions, channel: int, color: str, level: float
) -> None:
    """The interval that should hold a share `level` of the truth, where there is one."""
    if not np.isfinite(rows.low[:, channel]).any():
        return
    x, breaks = time(rows), restarts(rows)
    edges = within_reach(np.array([rows.low[:, channel], rows.high[:, channel]]), axes.get_ylim())
    low, high = (broken(edge, breaks) for edge in edges)
    # The more of the panel a band fills, the less it says: its fill fades, and leaves its outline.
    filled = np.nanmean(np.ptp(np.clip(edges, *axes.get_ylim()), axis=0)) / np.ptp(axes.get_ylim())
    fill, outline = (np.interp(filled, (0.4, 0.8), ends) for ends in ((0.14, 0.035), (0.14, 0.3)))
    look: dict[str, Any] = {"facecolor": (color, fill), "edgecolor": (color, outline)}
    width, label = 0.5 if len(x) > 1 else 6, f"{100 * level:g}% interval"
    axes.fill_between(stretched(x, breaks), low, high, lw=width, label=label, **look)


def border(axes: Axes, x: Any, label: str) -> None:
    axes.axvline(x, color=style.INK, linewidth=0.7, linestyle=":", label=label, zorder=0.5)


def share_time(grid: np.ndarray, left: Any, right: Any) -> None:
    """Give every panel the same span, labelled only in the lowest row."""
    for axes in grid.flat:
        if left < right:
            axes.set_xlim(left, right)
        if not axes.figure.settings:  # for print, a layout engine places the labels
            axes.yaxis.set_label_coords(-0.62 * axes.figure.dpi / axes.bbox.width, 0.5)
    for axes in grid[:-1].flat:
        axes.tick_params(labelbottom=False)
        axes.xaxis.get_offset_text().set_visible(False)


def error(
    axes: Axes,
    time: Timeline,
    rows: SeriesPredictions,
    scale: np.ndarray,
    points: int = 100,
    **look: Any,
) -> np.ndarray:
    """Draw and return the RMS of the error over `scale`, in at most `points` equal stretches."""
    count = len(rows.step)
    if not count:
        return np.empty(0)
    stretch = np.arange(count) * min(points, count) // count
    errors = traces.errors(rows.truth, rows.prediction, scale, stretch)
    middles = traces.means(np.arange(count), stretch).astype(int)
    axes.plot(time(take(rows, middles)), errors, marker="." if count < 3 else "", **look)
    return errors


def naive_error(
    axes: Axes, time: Timeline, rows: SeriesPredictions, scale: np.ndarray, **look: Any
) -> np.ndarray:
    """Draw and return the baseline's error, in few stretches: it is there to show a level."""
    if rows.baseline is None:
        return np.empty(0)
    naive, points = replace(rows, prediction=rows.baseline), min(max(len(rows.step) // 12, 3), 12)
    return error(axes, time, naive, scale, points, **(style.BASELINE | look))


def error_scale(axes: Axes, errors: np.ndarray) -> None:
    """A logarithmic y axis that neither a diverged loop nor a lucky zero can stretch."""
    sizes = errors[errors > 0]
    low, high = (np.quantile(sizes, 0.01), sizes.max()) if len(sizes) else (0.1, 1.0)
    low, high = min(low, 1.0), min(high, 100.0)
    margin = max(1.3, (high / low) ** 0.06)
    axes.set_ylim(low / margin, high * margin)  # first, or errors that are all 0 raise a warning
    axes.set_yscale("log")
    style.log_ticks(axes.yaxis, 5)


def within_reach(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Values far off the axes are pulled in, because the renderer overflows on them."""
    low, high = limits
    return np.clip(values, low - 100 * (high - low), high + 100 * (high - low))

"""Figures of a dynamical system: the attractor that a free run traces, and fields over time."""

import numpy as np
from matplotlib.figure import Figure

from rcx.record import SeriesPredictions
from rcx.report import lines, style, traces
from rcx.report.series import View
from rcx.report.text import shorten
from rcx.tasks.rows import take

_MOST_POINTS = 10_000


def attractor(rows: SeriesPredictions) -> Figure:
    """The truth beside the closed loop in a plane. The shapes can agree long after the paths part.

    The plane is that of the first and the last channel, or of one channel and its own past.
    """
    rows = take(rows, slice(_MOST_POINTS))
    first, last = shorten(rows.channels[0]), shorten(rows.channels[-1])
    breaks = traces.restarts(rows)
    longest = int(np.diff(np.r_[0, breaks, len(rows.step)]).max())
    delay = min(_delay(rows.truth[:, 0]), longest // 4) if len(rows.channels) == 1 else 0

    def plane(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Gaps as long as the delay keep a point from joining two runs.
        gaps = breaks.repeat(max(delay, 1))
        x, y = traces.broken(values[:, 0], gaps), traces.broken(values[:, -1], gaps)
        return x[delay:], y[: len(y) - delay]

    figure, grid = style.canvas([3.0], 2, top=0.35, gaps=(0, 0.6))
    true_x, true_y = plane(rows.truth)
    # A map jumps across its attractor, and lines would hide it.
    jumps = np.nanmedian(np.abs(np.diff(true_x))) > 0.5 * np.nanstd(true_x)
    look = {"linestyle": "", "marker": ".", "markersize": 1.2} if jumps else {"linewidth": 0.35}
    free = f"Closed loop, restarted every {longest:,} steps" if len(breaks) else "Closed loop"
    panels = {"Truth": (rows.truth, style.INK), free: (rows.prediction, style.RED)}
    for axes, (title, (values, color)) in zip(grid[0], panels.items(), strict=True):
        lines.frame(axes, true_x)
        axes.set_xlim(axes.get_ylim())
        lines.frame(axes, true_y)
        x, y = map(lines.within_reach, plane(values), (axes.get_xlim(), axes.get_ylim()))
        axes.plot(x, y, color=color, **look)
        axes.set(title=title, xlabel=first)
    grid[0, 0].set_ylabel(f"{last}, {delay} steps earlier" if delay else last)
    return figure


def _delay(values: np.ndarray) -> int:
    """The first lag at which the series no longer resembles itself."""
    centred = np.nan_to_num(values - np.nanmean(values))
    lags = range(1, min(200, len(values) // 4))
    return next((lag for lag in lags if centred[lag:] @ centred[:-lag] <= 0), 1)


def space_time(view: View, phase: str) -> Figure:
    """A field along a line over time: the truth, the prediction and their difference."""
    rows = view.shown(view.tests[phase])
    figure, grid = style.canvas([1.25] * 3, top=0.35, right=0.95, gaps=(0.36, 0))
    x = view.time(rows) if rows.time is None else rows.step
    low, high = np.nanmin(rows.truth), np.nanmax(rows.truth)
    reach = (high - low) / 2 or 1.0
    fields = {
        "Truth": (rows.truth, low, high),
        view.describe(phase): (rows.prediction, low, high),
        "Difference": (rows.prediction - rows.truth, -reach, reach),
    }
    for axes, (title, (values, floor, ceiling)) in zip(grid[:, 0], fields.items(), strict=True):
        image = axes.imshow(
            np.clip(values, floor, ceiling).T,
            cmap="RdBu_r",
            vmin=floor,
            vmax=ceiling,
            aspect="auto",
            origin="lower",
            interpolation="bilinear",
            extent=(x[0], x[-1], 0, len(rows.channels)),
        )
        axes.set(title=title, ylabel="position", facecolor="#bbbbbb")
        axes.tick_params(labelbottom=axes is grid[-1, 0])
        style.colorbar(axes, image)
    grid[-1, 0].set_xlabel(view.time.label if rows.time is None else "step")
    return figure

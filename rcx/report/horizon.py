"""Forecasts many steps ahead: how the backtest fared, and what lies past the data's end."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rcx.record import FutureForecast, Record, SeriesPredictions
from rcx.report import lines, style, traces
from rcx.report.text import baselines, number, short_names, shorten, verdict
from rcx.tasks.metrics import covered
from rcx.tasks.rows import by_id, concatenate, run_starts, take

MOST_PANELS = 12


def backtest(record: Record, rows: SeriesPredictions) -> Figure:
    """The closed loop's error and coverage against the steps ahead, over all its origins."""
    ahead, scores = rows.step - rows.origin, record.metrics["phases"]["closed_loop"]
    steps, scale = np.unique(ahead), traces.spread(rows.truth)
    banded = np.isfinite(rows.low).any()
    figure, grid = style.canvas([2.1], 1 + int(banded), top=0.9, bottom=0.8)
    title = f"Closed loop from {len(run_starts(rows)):,} origins"
    style.heading(figure, title, verdict(record, "closed_loop"))
    dots = {"marker": "o", "markersize": 3} if len(steps) <= 40 else {}

    error, drawn = grid[0, 0], []
    looks = [
        (rows.prediction, {"color": style.RED, "label": "closed loop"}),
        (rows.baseline, style.BASELINE | {"label": baselines(record.config)["baseline"]}),
    ]
    for values, look in looks:
        if values is not None:
            drawn.append(traces.errors(rows.truth, values, scale, ahead)[steps])
            error.plot(steps, drawn[-1], **look, **dots)
    seasonal = (scores.get("seasonal_baseline") or {}).get("nrmse")
    if seasonal is not None:
        error.axhline(seasonal, color=style.GREY, linewidth=0.9, label="last season, all steps")
        drawn.append(np.array([seasonal]))
    error.set(title="Error", ylabel="NRMSE")
    sizes = np.concatenate(drawn)
    if len(sizes := sizes[sizes > 0]) and sizes.max() > 50 * sizes.min():
        lines.error_scale(error, sizes)
    else:
        error.set_ylim(bottom=0)

    if banded:
        inside = covered(rows)
        shares = traces.means(inside.ravel(), ahead.repeat(inside.shape[1]))[steps]
        coverage, aim = grid[0, 1], traces.level(record)
        coverage.plot(steps, shares, color=style.RED, **dots)
        coverage.axhline(
            aim, color=style.INK, linewidth=0.7, linestyle=":", label=f"{100 * aim:g}%"
        )
        share = number(scores.get("coverage"), "coverage")
        coverage.set(title=f"Truth inside the interval: {share}", ylim=(0, 1.04), ylabel="coverage")
        coverage.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in grid.flat:
        axes.set_xlabel("steps ahead")
        axes.locator_params("x", nbins=8, integer=True, min_n_ticks=1)
    style.legend(figure)
    return figure


def forecast(record: Record, future: FutureForecast, worst: bool = False) -> Figure:
    """The forecast after the latest data: a panel for each series and target.

    Of many, those with the largest forecasts, or the `worst` in the backtest.
    """
    spans, channels = by_id(future.rows), list(future.rows.channels)
    ranks = {
        (id, channel): size
        for id, span in spans.items()
        for channel, size in zip(channels, np.abs(future.rows.prediction[span]).sum(0), strict=True)
    }
    if worst:
        table = record.series_scores
        errors = zip(table["id"], table["channel"], np.nan_to_num(table["mase"]), strict=True)
        ranks = dict.fromkeys(ranks, 0) | {(id, c): e for id, c, e in errors if id in spans}
    shown = list(ranks)
    if len(shown) > MOST_PANELS:
        shown = sorted(shown, key=lambda series: -ranks[series])[:MOST_PANELS]
    count, names = len(shown), short_names([id for id, _ in shown])
    columns = 1 if count <= 3 else 2
    figure, grid = style.canvas(
        [2.6 if count == 1 else 1.35] * -(-count // columns),
        columns,
        width=8.0 if columns == 1 else 11.0,
        top=0.9 if future.id_name else 0.7,
        bottom=0.85,
        gaps=(0.7, 0.85),
    )
    title = "Forecast past the data's end"
    if count < len(ranks):
        title += (
            f": the {count} {'worst in the backtest' if worst else 'largest'} of {len(ranks):,}"
        )
    tested = "closed_loop" in record.predictions
    detail = f"In the closed-loop backtest: {verdict(record, 'closed_loop')}" if tested else ""
    style.heading(figure, title, detail)
    for panel, axes in enumerate(style.first(grid, count)):
        id, channel = shown[panel]
        _forecast_panel(axes, record, take(future.rows, spans[id]), channels.index(channel))
        if future.id_name is not None:
            error = f": MASE {number(ranks[id, channel])}" * worst
            axes.set_title(f"{shorten(future.id_name, 20)} {names[panel]}{error}")
        if panel >= count - columns:
            axes.set_xlabel(shorten(future.time_name))
    style.legend(figure)
    return figure


def _forecast_panel(axes: Axes, record: Record, future: SeriesPredictions, channel: int) -> None:
    time = traces.Timeline("", weeks=traces.Timeline.of(record, future).weeks)
    past = _latest(record, future)
    central = np.r_[past.truth[:, channel], future.prediction[:, channel]]
    lines.frame(axes, central, np.r_[future.low[:, channel], future.high[:, channel]], give=2.0)
    lines.name_channel(axes, future, channel)
    lines.truth(axes, time, past, channel, label="data")
    lines.prediction(axes, time, future, channel, color=style.RED, label="forecast")
    lines.band(axes, time, future, channel, style.RED, traces.level(record))
    if len(past.step):
        lines.border(axes, time(past)[-1], "the data ends")
    axes.margins(x=0.01)


def _latest(record: Record, future: SeriesPredictions) -> SeriesPredictions:
    """The observed rows that lead up to a forecast, from whichever phases hold them."""
    stop = int(future.step[0])
    start, stretches = stop - max(5 * len(future.step), 72), [take(future, slice(0))]
    for rows in sorted(traces.of_id(record, future.id[0]).values(), key=lambda rows: rows.step[0]):
        if len((rows := traces.between(rows, start, stop)).step):
            stretches.append(rows)
            start = int(rows.step[-1]) + 1
    return concatenate(stretches)

"""Predictions of a series over time: a panel per phase and channel, above their errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rcx.record import Record, SeriesPredictions
from rcx.report import lines, style, traces
from rcx.report.text import baselines, phase_name, short_names, verdict
from rcx.report.traces import Timeline
from rcx.tasks.rows import by_id, concatenate, take

MOST_CHANNELS = 8
MOST_IDS = 3
_MOST_STEPS = 20_000
_MOST_RUNS = 10
_LONG_RUN = 300


@dataclass(frozen=True)
class View:
    """One series of a record, and the stretch of it that fits across a page."""

    record: Record
    title: str
    train: SeriesPredictions | None  # only if it comes just before the test
    tests: dict[str, SeriesPredictions]  # by phase; `train` itself if nothing was tested
    time: Timeline
    scale: np.ndarray  # (channels,) the spread that errors are measured in
    start: int  # the first test step
    stop: int  # the step after the last one shown

    @classmethod
    def of(cls, record: Record, id: str, title: str = "") -> Self:
        mine = traces.of_id(record, id)
        tests = {phase: rows for phase, rows in mine.items() if phase != "train"} or mine
        longest = max(tests.values(), key=lambda rows: len(rows.step))
        start = min(int(rows.step[0]) for rows in tests.values())
        train = mine.get("train")
        if train is not None and not start - len(train.step) <= train.step[-1] < start:
            train = None
        scale = traces.spread(longest.truth)
        stop = start + traces.legible_steps(longest.truth)
        if "closed_loop" in tests:
            stop = _stop_for_free_run(tests["closed_loop"], scale, stop)
        end = int(longest.step[-1]) + 1
        stop = end if end - start < 1.3 * (stop - start) else stop
        return cls(record, title, train, tests, Timeline.of(record, longest), scale, start, stop)

    @property
    def longest(self) -> SeriesPredictions:
        return max(self.tests.values(), key=lambda rows: len(rows.step))

    @property
    def whole(self) -> bool:
        return self.stop > self.longest.step[-1]

    @property
    def channels(self) -> range:
        most = 1 if "spatial" in self.record.plot_data else MOST_CHANNELS  # `space_time` has all
        return range(min(len(self.longest.channels), most))

    def shown(self, rows: SeriesPredictions) -> SeriesPredictions:
        return traces.between(rows, self.start, self.stop)

    def context(self) -> SeriesPredictions | None:
        """The end of the training span: as much as fits. A regression kept no inputs for it."""
        if self.train is None or "drive" in self.record.plot_data:
            return None
        steps = self.stop - self.start
        steps = max(steps // 3, 90 - steps) if self.whole else steps // 6
        return traces.between(self.train, int(self.train.step[-1]) + 1 - steps, self.start)

    def omissions(self, channels: int = 1) -> str:
        """What a figure of so many channels leaves out, for its x label."""
        rows, notes = self.longest, []
        if not self.whole:
            notes.append(f"the first {self.stop - self.start:,} of {len(rows.step):,} steps")
        if channels < len(rows.channels):
            notes.append(f"{channels} of {len(rows.channels):,} channels")
        return f" ({'; '.join(notes)})" if notes else ""

    def describe(self, phase: str) -> str:
        """The phase, and how it fares beside the baseline."""
        readout = {"train": "fit", "online": "learning"}.get(phase, "frozen")
        if phase == "online" and self.record.config["task"].get("online_input") == "predicted":
            readout += " in a closed loop"
        rows = self.tests[phase]
        lost = rows.step[rows.diverged]
        outcome = f"diverged at step {lost[0]:,}" if len(lost) else verdict(self.record, phase)
        return f"{phase_name(phase).capitalize()}, {readout}: {outcome}"


def _stop_for_free_run(rows: SeriesPredictions, scale: np.ndarray, legible: int) -> int:
    """Where to stop so that the first free run is seen to fail; a long one is shown alone."""
    restarts = traces.restarts(rows)
    if len(restarts) > _MOST_RUNS:
        legible = min(legible, max(int(rows.step[restarts[_MOST_RUNS - 1]]), rows.step[0] + 100))
    first = take(rows, slice(np.r_[restarts, _MOST_STEPS].min()))
    wrong = traces.errors(first.truth, first.prediction, scale, np.arange(len(first.step))) > 0.3
    stop = max(legible, int(first.step[0] + 1.3 * wrong.argmax()))
    return min(stop, int(first.step[-1]) + 1) if len(first.step) >= _LONG_RUN else stop


def views(record: Record) -> list[View]:
    """The few series that were tested longest."""
    spans = by_id([*traces.series_phases(record).values()][-1])
    ids = sorted(spans, key=lambda id: spans[id].start - spans[id].stop)[:MOST_IDS]
    note = f": one of {len(spans):,} series tested; metrics are over all"
    return [
        View.of(record, id, name + note if len(spans) > 1 else "")
        for id, name in zip(ids, short_names(ids), strict=True)
    ]


def predictions(view: View) -> Figure:
    """Phases stand above one another for one channel, and side by side for several."""
    phases, channels = list(view.tests), view.channels
    stacked = len(channels) == 1
    drive = _drive(view)
    columns = 1 if stacked else len(phases)
    heights = [1.35] * len(phases) if stacked else [1.05] * len(channels)
    figure, grid = style.canvas(
        [*([0.9] if drive else []), *heights, 1.05],
        columns,
        width=max(8.0, 5.6 * columns),
        top=0.35 + 0.3 * bool(view.title) + 0.15 * (columns > 1),
        bottom=0.85,
        gaps=(0.36 if stacked else 0.3, 0.7),
    )
    if view.title:
        style.heading(figure, view.title)
    panels = grid[bool(drive) : -1].reshape(len(phases), 1) if stacked else grid[bool(drive) : -1].T
    for phase, group in zip(phases, panels, strict=True):
        # Side by side, a line has no room for the baselines too.
        group[0].set_title(view.describe(phase).replace(" (", "\n(" if columns > 1 else " ("))
        for channel, axes in zip(channels, group, strict=True):
            _panel(axes, view, phase, channel)
    for column, axes in enumerate(grid[-1]):
        _errors(axes, view, phases if stacked else [phases[column]], view.stop)
        axes.set_xlabel(view.time.label + view.omissions(len(channels)))
    test, context = view.shown(view.longest), view.context()
    for axes in grid[0] if drive else ():
        _inputs(axes, view.time(test), drive)
    lines.share_time(grid, view.time(test if context is None else context)[0], view.time(test)[-1])
    for axes in grid.flat if context is not None else ():
        lines.border(axes, view.time(test)[0], "test starts")
    limits = np.array([axes.get_ylim() for axes in grid[-1]])
    for axes in grid[:, 1:].flat:
        axes.set_ylabel("")
    for axes in grid[-1]:
        axes.set_ylim(limits.min(), limits.max())
        style.log_ticks(axes.yaxis, 5)
    style.legend(figure)
    return figure


def _panel(axes: Axes, view: View, phase: str, channel: int) -> None:
    rows, context, color = view.shown(view.tests[phase]), view.context(), style.PHASE_COLORS[phase]
    observed = view.shown(view.longest)
    observed = observed if context is None else concatenate([context, observed])
    predicted = np.r_[rows.prediction[:, channel], rows.low[:, channel], rows.high[:, channel]]
    lines.frame(axes, observed.truth[:, channel], predicted)
    lines.name_channel(axes, rows, channel)
    lines.truth(axes, view.time, observed, channel)
    if context is not None:
        lines.prediction(axes, view.time, context, channel, color=style.GREEN, label="training fit")
    lines.prediction(axes, view.time, rows, channel, color=color, label=phase_name(phase))
    lines.band(axes, view.time, rows, channel, color, traces.level(view.record))
    x = view.time(rows)
    if rows.baseline is not None:
        label = baselines(view.record.config)["baseline"]
        naive, breaks = rows.baseline[:, channel], traces.restarts(rows)
        lines.line(axes, x, naive, breaks, label=label, zorder=1.5, **style.BASELINE)
    lost = np.isnan(rows.prediction[:, channel])
    if lost.any():
        where = {"where": lost, "transform": axes.get_xaxis_transform()}
        axes.fill_between(x, 0, 1, color="#e4e4e4", zorder=0, label="diverged", **where)


def _errors(axes: Axes, view: View, phases: list[str], stop: int) -> None:
    drawn, time, naive = [], view.time, baselines(view.record.config)["baseline"]
    for phase in phases:
        rows, color = traces.between(view.tests[phase], view.start, stop), style.PHASE_COLORS[phase]
        drawn += [lines.error(axes, time, rows, view.scale, color=color, label=phase_name(phase))]
        drawn += [lines.naive_error(axes, time, rows, view.scale, color=color)]
    lines.error_scale(axes, np.concatenate(drawn))
    axes.set(ylabel="error / std", title=f"Error over time (dashed: {naive}, smoothed)")


def _drive(view: View) -> dict[str, np.ndarray]:
    """A regression's first inputs over the steps shown, by name."""
    plot_data, whole = view.record.plot_data, traces.series_phases(view.record).get("test")
    if "drive" not in plot_data or whole is None:
        return {}
    shown = view.shown(view.tests["test"])
    values = plot_data["drive"][by_id(whole)[shown.id[0]]][: len(shown.step)]
    return dict(zip(map(str, plot_data["drive_names"][:4]), values.T, strict=False))


def _inputs(axes: Axes, x: np.ndarray, drive: dict[str, np.ndarray]) -> None:
    several = len(drive) > 1
    colors = (style.GREEN, style.ORANGE, style.PURPLE, style.SKY)
    names = short_names(list(drive), 16)
    for color, name, values in zip(colors, names, drive.values(), strict=False):
        if several:
            values = (values - values.mean()) / traces.spread(values[:, None])
        axes.plot(x, values, color=color, linewidth=0.9, label=f"input {name}")
    axes.set_title("Inputs, standardised" if several else "Input")
    axes.set_ylabel("" if several else names[0])
    axes.locator_params(axis="y", nbins=3)


def overview(view: View) -> Figure:
    """The first channel from end to end, for data too long to draw step by step."""
    figure, grid = style.canvas([1.6, 1.3], top=0.35, bottom=0.85, gaps=(0.36, 0))
    above, below = grid[:, 0]
    test = view.longest
    parts = {"training data": (view.train, style.GREY), "test data": (test, style.INK)}
    for label, (rows, color) in parts.items():
        if rows is not None:
            peaks = take(rows, traces.extremes(rows.truth[:, 0], 700))
            above.plot(view.time(peaks), peaks.truth[:, 0], color=color, lw=0.5, label=label)
    first, last = view.time(view.shown(test))[[0, -1]]
    above.axvspan(first, last, color=style.ORANGE, alpha=0.35, zorder=3, label="drawn in detail")
    above.set_title("The whole series")
    lines.name_channel(above, test, 0)
    above.margins(x=0)
    _errors(below, view, list(view.tests), int(test.step[-1]) + 1)
    lines.share_time(grid, *above.get_xlim())
    below.set_xlabel(view.time.label)
    style.legend(figure)
    return figure

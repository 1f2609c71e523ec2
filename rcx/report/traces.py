"""Choosing and thinning the rows of a series, so that a million draw as fast as a thousand."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from rcx.record import NumberPredictions, Record, SeriesPredictions, channel_spread
from rcx.report.text import shorten
from rcx.tasks.rows import by_id, take

_WEEK = re.compile(r"[12]\d{3}([0-4]\d|5[0-3])")
_ZONE = re.compile(r"(Z|[+-]\d\d:\d\d)$")


def series_phases(record: Record) -> dict[str, SeriesPredictions]:
    """The phases that predicted any of a series."""
    return {
        phase: rows
        for phase, rows in record.predictions.items()
        if isinstance(rows, SeriesPredictions)
        and not isinstance(rows, NumberPredictions)
        and len(rows.step)
    }


def of_id(record: Record, id: str) -> dict[str, SeriesPredictions]:
    """One series' rows, in the phases that have any; since its last fresh start, if it had one."""
    found = {}
    for phase, rows in series_phases(record).items():
        if span := by_id(rows).get(id):
            # A stream counts its steps from 0 again after a long gap.
            start = np.flatnonzero(np.diff(rows.origin[span]) < 0).max(initial=-1) + 1
            found[phase] = take(rows, slice(span.start + start, span.stop))
    return found


def level(record: Record) -> float:
    """The share of true values that a record's intervals should hold."""
    return record.config["task"].get("level", 0.95)


def restarts(rows: SeriesPredictions) -> np.ndarray:
    """The rows that do not go on from the one before: after a gap, or from a fresh origin."""
    ahead = rows.step - rows.origin
    return np.flatnonzero((np.diff(rows.step) != 1) | (np.diff(ahead) < 0)) + 1


def between(rows: SeriesPredictions, start: int, stop: int) -> SeriesPredictions:
    """Of one id's rows, those from step `start` up to step `stop`."""
    return take(rows, slice(*np.searchsorted(rows.step, [start, stop])))


def spread(truth: np.ndarray) -> np.ndarray:
    """Each channel's standard deviation, gaps aside; 1 where there is none."""
    return np.nan_to_num(channel_spread(truth), nan=1.0)


def errors(
    truth: np.ndarray, prediction: np.ndarray, scale: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """For each group of rows, its RMSE over `scale`, averaged over the channels as `nrmse` is.

    A diverged prediction counts as a huge error: leaving it out would flatter the others.
    """
    huge, channels = 1e100, len(scale)
    sizes = np.fmin(np.abs(prediction - truth), huge * scale) / scale
    squares = np.where(np.isnan(truth), np.nan, sizes**2)
    cells = groups[:, None] * channels + np.arange(channels)
    each = np.sqrt(means(squares.ravel(), cells.ravel()))
    return means(each, np.arange(len(each)) // channels)


def means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean of the finite values in each group 0, 1, 2...; NaN where there is none."""
    known = np.isfinite(values)
    totals, counts = np.bincount(groups, np.where(known, values, 0)), np.bincount(groups, known)
    return totals / np.where(counts, counts, np.nan)


def extremes(values: np.ndarray, bins: int) -> np.ndarray:
    """The rows of each bin's lowest and highest value: a line through them keeps every peak."""
    size = -(-len(values) // bins)
    if size <= 2:
        return np.arange(len(values))
    blocks = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    gaps = np.isnan(blocks)
    lowest = np.where(gaps, np.inf, blocks).argmin(axis=1)
    highest = np.where(gaps, -np.inf, blocks).argmax(axis=1)
    return np.unique(np.c_[lowest, highest] + size * np.arange(len(blocks))[:, None])


def legible_steps(truth: np.ndarray) -> int:
    """How many steps of this series fit across a page before its swings run together."""
    head = truth[:6000, :16]
    moves = np.abs(np.diff(head, axis=0)) / spread(head)
    travel = np.cumsum(np.nan_to_num(moves).mean(axis=1))
    return max(300, int(np.searchsorted(travel, 90.0)) + 1)


@dataclass(frozen=True)
class Timeline:
    """Where rows stand on the x axis: at their dates, in Lyapunov times, or at their steps."""

    label: str
    border: int = 0  # the first test step
    lyapunov_per_step: float | None = None
    weeks: bool = False  # the times are like 202152, 202201

    @classmethod
    def of(cls, record: Record, test: SeriesPredictions) -> Self:
        if "lyapunov_per_step" in record.plot_data:
            exponent = float(record.plot_data["lyapunov_per_step"])
            return cls("Lyapunov times", int(test.step[0]), exponent)
        times = series_phases(record).get("train", test).time  # an update has no such phase
        if (
            times is not None
            and all(map(_WEEK.fullmatch, times))
            and len({t[:4] for t in times}) > 1
        ):
            return cls("year", weeks=True)
        if record.future is not None:
            return cls(shorten(record.future.time_name))
        return cls("step" if test.time is None else "time")

    def __call__(self, rows: SeriesPredictions) -> np.ndarray:
        if self.lyapunov_per_step:
            return (rows.step - self.border) * self.lyapunov_per_step
        if rows.time is None:
            return rows.step
        if self.weeks:
            return rows.time.astype(int) // 100 + (rows.time.astype(int) % 100 - 1) / 53
        try:
            return rows.time.astype(float)
        except ValueError:
            # The axis shows the clock on the wall where the data was taken.
            return np.array([_ZONE.sub("", text) for text in rows.time.tolist()], "datetime64[us]")


def broken(values: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """Values with a NaN before each break, where a line lifts its pen."""
    return np.insert(values.astype(float), breaks, np.nan)


def stretched(x: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """The x positions that go with `broken` values."""
    return np.insert(x, breaks, x[breaks])

"""What a run found, as plain values: the same whether just computed or read from its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

SERIES_SCORES = "series."  # starts the names of their columns in `Record.plot_data`


@dataclass(frozen=True)
class SeriesPredictions:
    """One phase's predictions of a series, a row per target sample, in the data's units."""

    channels: Sequence[str]
    id: np.ndarray  # (rows,) text; empty when there is one series
    origin: np.ndarray  # (rows,) the sample index of the last input observed
    step: np.ndarray  # (rows,) the target's sample index
    time: np.ndarray | None  # (rows,) text
    truth: np.ndarray  # (rows, channels); NaN where a gap was filled, or past the data's end
    prediction: np.ndarray  # (rows, channels); NaN once a closed loop has diverged
    low: np.ndarray  # (rows, channels) the interval; NaN where there is none
    high: np.ndarray
    baseline: np.ndarray | None = None  # (rows, channels) the naive prediction; not in the CSV
    warming: np.ndarray | None = None  # (rows,) true in a washout, which is never scored
    quantiles: np.ndarray | None = None  # (rows, channels, levels); in forecast.csv alone
    levels: tuple[float, ...] | None = None
    naive_errors: Mapping[str, np.ndarray] | None = None  # by id, what MASE divides by

    @property
    def diverged(self) -> np.ndarray:
        """Which rows have lost their prediction."""
        return np.isnan(self.prediction).any(axis=1)

    @property
    def has_truth(self) -> bool:
        return bool(np.isfinite(self.truth).any())

    @cached_property
    def squared_errors(self) -> np.ndarray:
        """Each channel's sum, over the rows whose truth is known."""
        return (np.where(np.isnan(self.truth), 0, self.prediction - self.truth) ** 2).sum(axis=0)

    @cached_property
    def known(self) -> np.ndarray:
        """Each channel's count of true values."""
        return (~np.isnan(self.truth)).sum(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """Each channel's standard deviation, or NaN where it is constant."""
        return channel_spread(self.truth)


@dataclass(frozen=True)
class ClassPredictions:
    """One phase's predictions of classes, a row per sequence."""

    classes: Sequence[str]
    id: np.ndarray  # (rows,) text
    label: np.ndarray  # (rows,) indices into `classes`; -1 where there is no label
    scores: np.ndarray  # (rows, classes): probabilities

    @property
    def prediction(self) -> np.ndarray:
        """The index of each row's best class; -1 where it diverged."""
        return np.where(self.diverged, -1, self.scores.argmax(axis=1))

    @property
    def diverged(self) -> np.ndarray:
        """Which rows have a score that is not finite."""
        return ~np.isfinite(self.scores).all(axis=1)

    @property
    def has_truth(self) -> bool:
        return bool((self.label >= 0).any())

    @property
    def mistaken(self) -> np.ndarray:
        """Which rows have a label that was not predicted."""
        return (self.label >= 0) & (self.prediction != self.label)


@dataclass(frozen=True, kw_only=True)
class AlarmPredictions(SeriesPredictions):
    """The value that was expected of each sample, and how anomalous the true one is."""

    score: np.ndarray  # (rows, channels): 1 at the edge of what is normal; NaN at a gap
    alarm: np.ndarray  # (rows, channels): 0 or 1


@dataclass(frozen=True)
class NumberPredictions(SeriesPredictions):
    """A number for each sequence: a row per id, in one channel."""

    @classmethod
    def of(cls, id: np.ndarray, *values: Any) -> Self:
        """From the truth, the prediction and its bounds, each (rows, 1)."""
        steps = np.zeros(len(id), int)
        return cls(["target"], id, steps, steps, None, *values)


@dataclass(frozen=True, kw_only=True)
class StepPredictions(ClassPredictions):
    """A class for each step of a series."""

    step: np.ndarray  # (rows,) the sample index
    time: np.ndarray | None  # (rows,) text


Predictions = SeriesPredictions | ClassPredictions


def channel_spread(truth: np.ndarray) -> np.ndarray:
    """Each channel's standard deviation, or NaN where it is constant."""
    known = ~np.isnan(truth)
    count = known.sum(axis=0).clip(1)
    mean = np.where(known, truth, 0).sum(axis=0) / count
    spread = np.sqrt((np.where(known, truth - mean, 0) ** 2).sum(axis=0) / count)
    return np.where(spread > 1e-13 * np.abs(mean), spread, np.nan)


def evenly(count: int, total: int) -> np.ndarray:
    """Up to `count` rows from all over a set, because many files hold one class after another."""
    return np.unique(np.linspace(0, total - 1, count).astype(int))


@dataclass(frozen=True)
class FutureForecast:
    """The forecast past the data's end."""

    rows: SeriesPredictions
    time_name: str  # "step" when the data has no time column, and `rows.time` is None
    id_name: str | None

    @property
    def columns(self) -> list[tuple[str, np.ndarray]]:
        """The named columns: the time, the id if any, then each target with its bounds."""
        rows = self.rows
        columns = [(self.time_name, rows.step if rows.time is None else rows.time)]
        if self.id_name is not None:
            columns.append((self.id_name, rows.id))
        for index, name in enumerate(rows.channels):
            for suffix, values in ("", rows.prediction), ("_low", rows.low), ("_high", rows.high):
                columns.append((name + suffix, values[:, index]))
            if rows.quantiles is not None and rows.levels is not None:
                names = (f"{name}_q{level}" for level in rows.levels)
                columns += zip(names, rows.quantiles[:, index].T, strict=True)
        return columns


@dataclass(frozen=True)
class Record:
    """Everything that tables and figures are made from.

    `metrics` is `metrics.json`: `format`, `status` ("ok" or "diverged", then with a `message`),
    `seconds`, `model` (the ridge and noise in effect, features, rows fitted) and `phases`. Each
    phase holds its metrics, and the same under `baseline` and, with a season, `seasonal_baseline`.

    `plot_data` holds what figures need beyond the predictions, where the data has it:

    | name | shape | holds |
    | --- | --- | --- |
    | `inputs`, `states` | (steps, channels), (steps, units) | ten `evenly` picked sequences |
    | `borders` | (sequences,) | the step after each of those ends |
    | `mistakes` | (at most 16,) | the `test` phase's most confidently wrong rows |
    | `mistake_values` | (mistakes, steps, channels) | those sequences, NaN past their ends |
    | `mistake_images` | (mistakes, height, width) | the same, where they are images |
    | `drive`, `drive_names` | (rows, inputs), (inputs,) | a regression's inputs in `test` |
    | `series.COLUMN` | (series,) | the backtest's scores by id and channel, as in series.csv |
    | `lyapunov_per_step`, `spatial` | () | as in `Series` |
    """

    config: dict[str, Any]  # as in config.yaml
    metrics: dict[str, Any]
    predictions: dict[str, Predictions]  # by phase
    future: FutureForecast | None = None
    plot_data: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def series_scores(self) -> dict[str, np.ndarray]:
        """The columns of series.csv, if a backtest had several series."""
        names = (name for name in self.plot_data if name.startswith(SERIES_SCORES))
        return {name.removeprefix(SERIES_SCORES): self.plot_data[name] for name in names}

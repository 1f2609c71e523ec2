"""What a run found, as plain values: the same whether just computed or read from its folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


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
    low: np.ndarray  # (rows, channels) the 95% interval; NaN where there is none
    high: np.ndarray
    baseline: np.ndarray | None = None  # (rows, channels) the naive prediction; not in the CSV


@dataclass(frozen=True)
class ClassPredictions:
    """One phase's predictions of classes, a row per sequence."""

    classes: Sequence[str]
    id: np.ndarray  # (rows,) text
    label: np.ndarray  # (rows,) indices into `classes`; -1 where there is no label
    scores: np.ndarray  # (rows, classes): probabilities

    @property
    def prediction(self) -> np.ndarray:
        return self.scores.argmax(axis=1)


Predictions = SeriesPredictions | ClassPredictions


@dataclass(frozen=True)
class Outlook:
    """The forecast past the data's end."""

    rows: SeriesPredictions
    time_name: str  # "step" when the data has no time column, and `rows.time` is None
    id_name: str | None


@dataclass(frozen=True)
class Record:
    """Everything that tables and figures are made from.

    `metrics` is `metrics.json`: `format`, `status` ("ok" or "diverged", then with a `message`),
    `seconds`, `model` (the ridge and noise in effect, features, rows fitted) and `phases`. Each
    phase holds its metrics, and the same under `baseline` and, with a season, `seasonal_baseline`.

    `exhibits` holds what figures need beyond the predictions, where the data has it:

    | name | shape | holds |
    | --- | --- | --- |
    | `inputs`, `states` | (steps, channels), (steps, units) | the first ten test sequences |
    | `borders` | (sequences,) | the step after each of those ends |
    | `mistakes` | (at most 16,) | the `test` phase's most confidently wrong rows |
    | `mistake_values` | (mistakes, steps, channels) | those sequences, NaN past their ends |
    | `mistake_images` | (mistakes, height, width) | the same, where they are images |
    | `drive`, `drive_names` | (rows, inputs), (inputs,) | a regression's inputs in `test` |
    | `lyapunov_per_step`, `spatial` | () | as in `Series` |
    """

    config: dict[str, Any]  # as in config.yaml
    metrics: dict[str, Any]
    predictions: dict[str, Predictions]  # by phase
    outlook: Outlook | None = None
    exhibits: dict[str, np.ndarray] = field(default_factory=dict)

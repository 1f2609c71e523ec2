"""Metrics: functions of a phase's predictions, each registered once. What is undefined is None."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rcx import plugins
from rcx.component import kinds
from rcx.record import ClassPredictions, Predictions, SeriesPredictions
from rcx.tasks.rows import run_starts, take

Measures = dict[str, Callable[[Any], Any]]  # by name, functions of the predictions alone
Scores = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])


class Metric(NamedTuple):
    label: str  # in tables and figures
    higher_is_better: bool = False
    percent: int | None = None  # it is shown as a percentage, with so many decimals
    of: type | None = None  # all predictions of this type get it; else only where a task asks
    intervals: bool = False  # it judges intervals, which baselines and trials lack
    ranks: bool = True  # false if neither the least nor the greatest is best
    measure: Callable[..., Any] | None = None

    @property
    def is_built_in(self) -> bool:
        return self.measure is not None and self.measure.__module__.startswith("rcx.")


REGISTERED: dict[str, Metric] = {}  # in the order of a table's columns
MEMORY = "memory_capacity"  # of the reservoir itself, so only a sweep measures it
REGISTERED[MEMORY] = Metric("memory capacity", higher_is_better=True)


def metric(
    label: str | None = None,
    *,
    higher_is_better: bool = False,
    percent: int | None = None,
    of: type | None = SeriesPredictions,
    intervals: bool = False,
    ranks: bool = True,
) -> Callable[[F], F]:
    """Register a function of the predictions under its own name. See `Metric` for the arguments."""

    def register(measure: F) -> F:
        name = measure.__name__
        shown = label or name.replace("_", " ")
        REGISTERED[name] = Metric(shown, higher_is_better, percent, of, intervals, ranks, measure)
        return measure

    return register


def about(name: str) -> Metric:
    """A stored run may hold the metric of a plug-in that is absent."""
    if name not in REGISTERED:
        kinds("task")  # imports those that register more, and the plug-ins
    return REGISTERED.get(name) or Metric(name.replace("_", " "))


def general(predictions: type) -> Measures:
    """The metrics that every prediction of a type gets, those of plug-ins included."""
    plugins.import_all()
    return {
        name: each.measure
        for name, each in REGISTERED.items()
        if each.measure and each.of and issubclass(predictions, each.of)
    }


def of_points(measures: Measures) -> Measures:
    """Those that need no intervals."""
    return {name: measure for name, measure in measures.items() if not about(name).intervals}


@np.errstate(all="ignore")
def measured(measures: Measures, rows: Predictions) -> Scores:
    values = {name: measure(rows) for name, measure in measures.items()}
    return {k: None if v is None or not np.isfinite(v) else float(v) for k, v in values.items()}


def _judged(rows: ClassPredictions) -> tuple[np.ndarray, np.ndarray]:
    """True and predicted classes where there is a label. Scores that diverged name no class."""
    judged = (rows.label >= 0) & ~rows.diverged.any()
    return rows.label[judged], rows.prediction[judged]


@metric(higher_is_better=True, percent=2, of=ClassPredictions)
def accuracy(rows: ClassPredictions) -> float | None:
    labels, predicted = _judged(rows)
    return float(np.mean(labels == predicted)) if len(labels) else None


@metric("macro F1", higher_is_better=True, of=ClassPredictions)
def macro_f1(rows: ClassPredictions) -> float | None:
    """Over the classes that are true or predicted at least once."""
    labels, predicted = _judged(rows)
    mentions = np.bincount(np.concatenate([labels, predicted]))
    hits = np.bincount(labels[labels == predicted], minlength=len(mentions))
    f1 = 2 * hits[mentions > 0] / mentions[mentions > 0]
    return float(f1.mean()) if len(labels) else None


def recalls(rows: ClassPredictions) -> dict[str, float]:
    """For each class that occurs, the share of its rows that were found."""
    labels, predicted = _judged(rows)
    return {
        str(rows.classes[k]): float(np.mean(predicted[labels == k] == k)) for k in np.unique(labels)
    }


@metric(higher_is_better=True, percent=2, of=ClassPredictions)
def balanced_accuracy(rows: ClassPredictions) -> float | None:
    """The mean of the classes' recalls."""
    found = list(recalls(rows).values())
    return float(np.mean(found)) if found else None


@metric("AUC", higher_is_better=True, of=ClassPredictions)
def auc(rows: ClassPredictions) -> float | None:
    """The chance that a row of a class outscores one of the others, as a mean over the classes."""
    labels, chances = _judged(rows)[0], []
    if len(present := np.unique(labels)) < 2:
        return None
    for k in present:
        scores = rows.scores[rows.label >= 0, k]
        own, others = scores[labels == k], np.sort(scores[labels != k])
        beaten = others.searchsorted(own, "left") + others.searchsorted(own, "right")  # a tie: half
        chances.append(beaten.mean() / 2 / len(others))
    return float(np.mean(chances))


def _relative(rows: SeriesPredictions) -> np.ndarray:
    """The mean squared error over the truth's variance, for each channel that varies."""
    return (rows.squared_errors / rows.known / rows.spread**2)[~np.isnan(rows.spread)]


@metric("NRMSE")
def nrmse(rows: SeriesPredictions) -> float:
    relative = _relative(rows)
    return np.sqrt(relative).sum() / len(relative)


@metric("RMSE")
def rmse(rows: SeriesPredictions) -> float:
    return np.sqrt(rows.squared_errors.sum() / rows.known.sum())


@metric("MAE")
def mae(rows: SeriesPredictions) -> float:
    errors = np.where(np.isnan(rows.truth), 0, rows.prediction - rows.truth)
    return np.abs(errors).sum() / rows.known.sum()


@metric("NRMSE at horizon", of=None)
def nrmse_at_horizon(rows: SeriesPredictions, horizon: int) -> float:
    return nrmse(take(rows, rows.step - rows.origin == horizon))


def _valid_steps(
    rows: SeriesPredictions, limit: float, orbit: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """Each run's steps before the RMS of its errors, over their spreads, passes a `limit`; and the
    runs' length. A last run that the data's end cut short could only count too few, so it is left
    out. An `orbit` (steps, channels) without the observations' noise stands in for the truth."""
    rows = rows if orbit is None else replace(rows, truth=orbit[rows.step])
    varying = ~np.isnan(rows.spread)
    if not varying.any():
        return np.array([np.nan]), 0
    error = np.where(np.isnan(rows.truth), 0, rows.prediction - rows.truth) / rows.spread
    failed = ~(np.sqrt((error[:, varying] ** 2).mean(axis=1)) <= limit)
    starts = run_starts(rows)
    lengths = np.diff(starts, append=len(failed))
    first = np.minimum.reduceat(np.where(failed, np.arange(len(failed)), len(failed)), starts)
    return np.minimum(first - starts, lengths)[lengths == lengths.max()], lengths.max()


@metric(higher_is_better=True, of=None)
def valid_time(
    rows: SeriesPredictions, limit: float, step: float = 1, orbit: np.ndarray | None = None
) -> float:
    return step * float(np.median(_valid_steps(rows, limit, orbit)[0]))


def covered(rows: SeriesPredictions) -> np.ndarray:
    """1 where the truth is inside its interval, else 0, or NaN where either is missing.

    A diverged prediction covers nothing: leaving it out would flatter the others.
    """
    judged = ~np.isnan(rows.truth) & (~np.isnan(rows.low) | np.isnan(rows.prediction))
    return np.where(judged, (rows.low <= rows.truth) & (rows.truth <= rows.high), np.nan)


@metric(higher_is_better=True, percent=1, intervals=True)
def coverage(rows: SeriesPredictions) -> float | None:
    """The share of true values inside their intervals, if there are intervals."""
    if np.isnan(rows.low).all():
        return None
    inside = covered(rows)
    return np.nansum(inside) / np.count_nonzero(~np.isnan(inside))


@metric("R2", higher_is_better=True)
def r2(rows: SeriesPredictions) -> float:
    relative = _relative(rows)
    return 1 - relative.sum() / len(relative)


@metric(higher_is_better=True, percent=0, of=None)
def still_valid(rows: SeriesPredictions, limit: float, orbit: np.ndarray | None = None) -> float:
    """The share of free runs that are valid to their end."""
    steps, length = _valid_steps(rows, limit, orbit)
    return float(np.mean(steps // length))


def is_lower_bound(name: str, scores: Mapping[str, Any], prefix: str = "") -> bool:
    """Whether a score only says how long the free runs were. `prefix` starts the scores' keys."""
    return name == "valid_time" and (scores.get(f"{prefix}still_valid") or 0) >= 0.5

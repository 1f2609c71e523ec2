"""Scores of predictions. What is undefined is None."""

from typing import Any

import numpy as np

from rcx.record import SeriesPredictions
from rcx.tasks.rows import run_starts

Metrics = dict[str, Any]


def _number(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def channel_spread(truth: np.ndarray) -> np.ndarray:
    """Each channel's standard deviation, or NaN where it is constant."""
    known = ~np.isnan(truth)
    count = known.sum(axis=0).clip(1)
    mean = np.where(known, truth, 0).sum(axis=0) / count
    spread = np.sqrt((np.where(known, truth - mean, 0) ** 2).sum(axis=0) / count)
    return np.where(spread > 1e-13 * np.abs(mean), spread, np.nan)


@np.errstate(all="ignore")
def errors(truth: np.ndarray, prediction: np.ndarray) -> Metrics:
    """rmse and mae over all values; nrmse and r2 averaged over the channels that vary."""
    known = ~np.isnan(truth)
    error = np.where(known, prediction - truth, 0)
    squares, spread = (error**2).sum(axis=0), channel_spread(truth)
    relative = (squares / known.sum(axis=0) / spread**2)[~np.isnan(spread)]
    return {
        "rmse": _number(np.sqrt(squares.sum() / known.sum())),
        "mae": _number(np.abs(error).sum() / known.sum()),
        "nrmse": _number(np.sqrt(relative).sum() / len(relative)),
        "r2": _number(1 - relative.sum() / len(relative)),
    }


def covered(rows: SeriesPredictions) -> np.ndarray:
    """1 where the truth is inside its interval, else 0, or NaN where either is missing.

    A diverged prediction covers nothing: leaving it out would flatter the others.
    """
    judged = ~np.isnan(rows.truth) & (~np.isnan(rows.low) | np.isnan(rows.prediction))
    return np.where(judged, (rows.low <= rows.truth) & (rows.truth <= rows.high), np.nan)


def coverage(rows: SeriesPredictions) -> float | None:
    """The share of true values inside their intervals, if there are intervals."""
    inside = covered(rows)
    judged = inside[~np.isnan(inside)]
    return float(judged.mean()) if len(judged) and not np.isnan(rows.low).all() else None


@np.errstate(all="ignore")
def valid_steps(rows: SeriesPredictions, prediction: np.ndarray, threshold: float) -> float | None:
    """The median count of steps before the RMS of the errors, over their spreads, passes a limit.

    A last run that the data's end cut short is left out, as it could only count too few.
    """
    spread = channel_spread(rows.truth)
    varying = ~np.isnan(spread)
    if not varying.any():
        return None
    error = (np.where(np.isnan(rows.truth), 0, prediction - rows.truth) / spread)[:, varying]
    failed = ~(np.sqrt((error**2).mean(axis=1)) <= threshold)
    starts = run_starts(rows)
    lengths = np.diff(starts, append=len(failed))
    first = np.minimum.reduceat(np.where(failed, np.arange(len(failed)), len(failed)), starts)
    return float(np.median(np.minimum(first - starts, lengths)[lengths == lengths.max()]))


def agreement(labels: np.ndarray, predicted: np.ndarray) -> Metrics:
    """accuracy, and macro_f1 over the classes that are true or predicted at least once."""
    labels, predicted = labels[labels >= 0], predicted[labels >= 0]
    if not len(labels):
        return {"accuracy": None, "macro_f1": None}
    mentions = np.bincount(np.concatenate([labels, predicted]))
    hits = np.bincount(labels[labels == predicted], minlength=len(mentions))
    f1 = 2 * hits[mentions > 0] / mentions[mentions > 0]
    return {"accuracy": float(hits.sum() / len(labels)), "macro_f1": float(f1.mean())}

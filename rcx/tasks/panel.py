"""Judging many series: the seasonal naive forecast, scores for any size, and a table by id."""

from collections.abc import Mapping, Sequence

import numpy as np

from rcx.data.base import Series
from rcx.record import SeriesPredictions
from rcx.tasks.metrics import covered, metric
from rcx.tasks.rows import by_id


def naive_errors(data: Series, season: int) -> dict[str, np.ndarray]:
    """By id, each target's mean absolute change over a season, or a step if it has no more rows."""
    changes: dict[str, list[np.ndarray]] = {}
    for recording in data.recordings:
        truth, lag = recording.truth, season if len(recording) > season else 1
        changes.setdefault(recording.id, []).append(np.abs(truth[lag:] - truth[:-lag]))
    joined = {id: np.concatenate(own) for id, own in changes.items()}
    return {id: _means(own, np.zeros(1, int))[0] for id, own in joined.items() if len(own)}


def last_season(
    rows: SeriesPredictions, data: Sequence[Series], season: int, ahead: np.ndarray | int
) -> np.ndarray:
    """The last value observed at the same point of the season, or else the naive prediction."""
    assert rows.baseline is not None
    source, seasonal = rows.step - season * -(-ahead // season), rows.baseline.copy()
    spans = by_id(rows)
    for recording in (recording for part in data for recording in part.recordings):
        span = spans.get(recording.id, slice(0))
        places = source[span] - recording.start
        held = (places >= 0) & (places < len(recording))
        seasonal[span][held] = recording.targets[places[held]]
    return seasonal


@np.errstate(invalid="ignore")
def _means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Of the known values from each start to the next."""
    known = ~np.isnan(values)
    return np.add.reduceat(np.where(known, values, 0), starts) / np.add.reduceat(known * 1, starts)


def _errors(rows: SeriesPredictions, prediction: np.ndarray | None = None) -> np.ndarray:
    """NaN where the truth is unknown, and infinite where a prediction diverged."""
    prediction = rows.prediction if prediction is None else prediction
    return np.where(np.isnan(prediction), np.inf, prediction) - rows.truth


def _by_series(rows: SeriesPredictions) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The ids, where each starts, and the (ids, channels) that MASE divides by, or NaN."""
    spans, unknown = by_id(rows), np.zeros(len(rows.channels))
    scales = np.array([(rows.naive_errors or {}).get(id, unknown) for id in spans])
    starts = np.array([span.start for span in spans.values()], int)
    return list(spans), starts, np.where(scales > 0, scales, np.nan)


@metric("MASE", of=None)
def mase(rows: SeriesPredictions) -> float | None:
    """Each series' MAE over that of its seasonal naive forecast in training, averaged."""
    if not len(rows.id):
        return None
    _, starts, scales = _by_series(rows)
    scaled = _means(np.abs(_errors(rows)), starts) / scales
    return np.nansum(scaled) / np.count_nonzero(~np.isnan(scaled))


@metric("WAPE", percent=1, of=None)
def wape(rows: SeriesPredictions) -> float:
    """The sum of the absolute errors, over that of the absolute truth."""
    return np.nansum(np.abs(_errors(rows))) / np.nansum(np.abs(rows.truth))


@metric(of=None, ranks=False)
def bias(rows: SeriesPredictions) -> float:
    """The mean of the prediction less the truth."""
    return np.nansum(_errors(rows)) / rows.known.sum()


@metric(of=None, intervals=True)
def pinball(rows: SeriesPredictions, level: float) -> float | None:
    """The mean quantile loss: of the quantiles asked for, or else of the interval's two ends."""
    levels, quantiles = np.array(rows.levels or ()), rows.quantiles
    if quantiles is None:
        levels, quantiles = 0.5 + np.array([-level, level]) / 2, np.dstack([rows.low, rows.high])
    misses = (rows.truth[..., None] - quantiles)[~np.isnan(rows.truth)]
    return np.maximum(levels * misses, (levels - 1) * misses).sum() / np.float64(misses.size)


@np.errstate(all="ignore")
def series_table(
    rows: SeriesPredictions, naive: Mapping[str, SeriesPredictions]
) -> dict[str, np.ndarray]:
    """By column, the scores of each id and channel, and the MASE of each `naive` forecast."""
    ids, starts, scales = _by_series(rows)
    errors = _errors(rows)
    absolute = _means(np.abs(errors), starts)
    scores = {
        "mean": _means(rows.truth, starts),
        "mase": absolute / scales,
        "wape": absolute / _means(np.abs(rows.truth), starts),
        "bias": _means(errors, starts),
        "mae": absolute,
        "coverage": _means(covered(rows), starts),
    }
    for name, own in naive.items():
        scores[f"{name}_mase"] = _means(np.abs(_errors(own)), starts) / scales
    names = {"id": np.repeat(ids, len(rows.channels)), "channel": np.tile(rows.channels, len(ids))}
    return names | {name: column.ravel() for name, column in scores.items()}

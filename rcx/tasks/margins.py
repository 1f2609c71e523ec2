"""The intervals of closed loops, which have none of their own, from the errors of earlier ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rcx.data.base import Recording, Series
from rcx.models.series import SeriesModel
from rcx.record import SeriesPredictions, evenly
from rcx.tasks.intervals import Z95, Levels
from rcx.tasks.rows import by_id, run_starts


class Backtest(NamedTuple):
    """Free runs along a recording, each after so many of its rows as its origin says."""

    recording: Recording
    origins: np.ndarray
    prediction: np.ndarray  # (origins, steps ahead, targets)

    @property
    def truth(self) -> np.ndarray:
        """Shaped as `prediction`, with NaN at gaps and past the recording's end."""
        steps = self.prediction.shape[1]
        padded = np.pad(self.recording.truth, ((0, steps), (0, 0)), constant_values=np.nan)
        return padded[self.origins[:, None] + np.arange(steps)]


class Errors(NamedTuple):
    """Forecasts' errors so far, each (steps ahead, targets)."""

    squares: np.ndarray  # summed by weight
    weight: np.ndarray  # forecasts that overlap share their weight

    @classmethod
    def of(cls, errors: np.ndarray, weight: float = 1.0) -> "Errors":
        """An entry per forecast in `errors` (forecasts, steps ahead, targets); NaN is unknown."""
        return cls(weight * np.nan_to_num(errors) ** 2, weight * ~np.isnan(errors))

    def total(self) -> "Errors":
        return Errors(self.squares.sum(axis=0), self.weight.sum(axis=0))

    def plus(self, other: "Errors") -> "Errors":
        return Errors(self.squares + other.squares, self.weight + other.weight)

    def running(self) -> "Errors":
        """The totals before each forecast, and after the last."""
        return Errors(*(np.cumsum(np.insert(part, 0, 0, axis=0), axis=0) for part in self))


def naive_backtests(train: Series, horizon: int, most: int) -> list[Backtest]:
    """The last value, repeated: its errors stand in where no data can be held out."""
    backtests = []
    for recording in train.recordings:
        origins = 1 + evenly(most, len(recording))
        naive = np.repeat(recording.targets[origins - 1, None], horizon, axis=1)
        backtests.append(Backtest(recording, origins, naive))
    return backtests


def errors_by_id(
    backtests: Sequence[Backtest], model: SeriesModel, horizon: int
) -> dict[str, Errors]:
    """The errors at each step ahead, after the model's power."""
    power = model.first.preprocessor.power
    errors: dict[str, Errors] = {}
    for backtest in backtests:
        recording, origins, truth = backtest.recording, backtest.origins, backtest.truth
        missed = power.apply(backtest.prediction) - power.apply(truth)
        # A run that diverged counts as far off, without making the margins infinite.
        far = 10 * power.apply(recording.targets).std(axis=0) + np.abs(np.nan_to_num(missed[:, :1]))
        missed = np.where(np.isnan(truth), np.nan, np.fmin(np.abs(missed), 10 * far))
        overlap = len(origins) * min(horizon, len(recording)) / len(recording)
        total = Errors.of(missed, 1 / max(1, overlap)).total()
        total = Errors(*(np.pad(part, ((0, horizon - len(part)), (0, 0))) for part in total))
        errors[recording.id] = total.plus(errors[recording.id]) if recording.id in errors else total
    return errors


def with_intervals(
    rows: SeriesPredictions, errors: dict[str, Errors], model: SeriesModel, levels: Levels
) -> tuple[SeriesPredictions, dict[str, Errors]]:
    """Give each free run the interval that the runs before it call for; total all their errors."""
    power, ceiling = model.first.preprocessor.power, _ceiling(model)
    missed = power.apply(rows.prediction) - power.apply(rows.truth)
    run = np.cumsum(np.isin(np.arange(len(missed)), run_starts(rows))) - 1
    ahead = rows.step - rows.origin - 1
    margins, totals = np.empty(missed.shape), {}
    for id, own in by_id(rows).items():
        order = run[own] - run[own.start]
        before = _of(errors, id)
        table = np.full((order[-1] + 1, *before.weight.shape), np.nan)
        table[order, ahead[own]] = missed[own]
        running = Errors.of(table).running().plus(before)
        margins[own] = _margins(running, ceiling)[order, ahead[own]]
        totals[id] = Errors(running.squares[-1], running.weight[-1])
    quantiles = _quantiles(model, rows.prediction, margins, levels)
    return replace(rows, **levels.columns(rows.prediction, quantiles)), totals


def with_margins(model: SeriesModel, errors: dict[str, Errors]) -> SeriesModel:
    """The model, whose forecasts will have the intervals that `errors` call for."""
    ceiling = _ceiling(model)
    checkpoints = {
        id: point._replace(margins=_margins(_of(errors, id), ceiling))
        for id, point in model.checkpoints.items()
    }
    return replace(model, checkpoints=checkpoints)


def quantiles(
    model: SeriesModel, prediction: np.ndarray, table: np.ndarray, levels: Levels
) -> np.ndarray:
    """About a forecast, from a checkpoint's `table` of margins, cut or continued to its length."""
    ahead = np.arange(1, len(prediction) + 1)
    known = table[ahead.clip(max=len(table)) - 1]
    margins = _grown(known, ahead[:, None] / len(table), _ceiling(model))
    return _quantiles(model, prediction, margins, levels)


def _quantiles(
    model: SeriesModel, prediction: np.ndarray, margins: np.ndarray, levels: Levels
) -> np.ndarray:
    """Of errors that are normal after the power, and within the `margins` 95% of the time."""
    power = model.first.preprocessor.power
    centre = power.apply(prediction)
    return np.dstack([power.undo(centre + margins * score / Z95) for score in levels.scores])


@np.errstate(all="ignore")
def _margins(errors: Errors, ceiling: np.ndarray) -> np.ndarray:
    """Half the interval's width at each step ahead: the RMS error times a quantile of Student's t.

    The width never shrinks with the step. Past the longest error known it is `_grown`.
    """
    steps = np.arange(1, errors.weight.shape[-2] + 1)[:, None]
    known = errors.weight > 0
    variance = np.maximum.accumulate(np.where(known, errors.squares / errors.weight, 0), axis=-2)
    longest = (steps * known).max(axis=-2, keepdims=True)
    freedom = 3 + 2 * errors.weight[..., :1, :]
    quantile = Z95 + 2.372 / freedom + 2.823 / freedom**2
    return _grown(quantile * np.sqrt(variance), steps / longest, ceiling)


def _grown(margins: np.ndarray, further: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Margins so many times `further` ahead: they grow as a random walk's do, up to `ceiling`."""
    return np.maximum(margins, np.minimum(margins * np.sqrt(further), ceiling))


def _ceiling(model: SeriesModel) -> np.ndarray:
    """The margin of a forecast that has lost a stationary series: both vary, each on its own."""
    stats, power = model.target_stats, model.first.preprocessor.power
    filters = (filter for member in model.members for filter in member.preprocessor.filters)
    if any(filter.trend != "none" for filter in filters):
        return np.array(np.inf)
    return power.apply(stats.mean + 2**0.5 * Z95 * stats.scale) - power.apply(stats.mean)


def _of(errors: dict[str, Errors], id: str) -> Errors:
    """An id's errors, or if it has none, those of all."""
    if id in errors and errors[id].weight.any():
        return errors[id]
    return Errors(*(np.mean(part, axis=0) for part in zip(*errors.values(), strict=True)))

"""A forecast's intervals, and the forecast past the data's end."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rcx.data.base import Recording, Series
from rcx.errors import DataError
from rcx.models.series import Checkpoint, SeriesModel
from rcx.preprocessing.boxcox import BoxCox
from rcx.record import FutureForecast, SeriesPredictions, evenly
from rcx.tasks import intervals
from rcx.tasks.intervals import Z95, Errors, Levels
from rcx.tasks.notes import listed
from rcx.tasks.rows import by_id, concatenate, run_starts, take

log = logging.getLogger("rcx")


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


def forecast(model: SeriesModel, data: Series, horizon: int, levels: Levels) -> FutureForecast:
    """The steps after the model's checkpoint of each id in `data`.

    Of an id's last recording, only its last time and the known inputs past its end are read.
    """
    require_known_inputs(data, horizon)
    ends, known, calendars = _ends(data.recordings), {}, []
    for id, recording in ends.items():
        steps, time = np.arange(horizon), None
        if data.clock is not None and recording.times is not None:
            steps, time = data.clock.ahead(recording.times[-1], horizon)
        needed = steps.max() + 1  # more than the horizon, where the clocks skip an hour
        given = recording.known[len(recording) :] if data.known_names else np.empty((1, 0))
        known[id] = given.take(np.arange(needed), 0, mode="clip")
        calendars.append((steps, time))
    parts = [
        replace(take(rows, steps), step=rows.step[0] + np.arange(horizon), time=time)
        for rows, (steps, time) in zip(_ahead(model, data, known, levels), calendars, strict=True)
    ]
    if cold := [id for id in ends if _is_cold(model.checkpoints[id])]:
        log.warning(
            "%s needs %d more rows to warm the reservoir up, so its forecast is its last value, "
            "with no interval.",
            ("Each of " * (len(cold) > 1) + listed([*map(repr, cold)]))
            if cold[0]
            else "The series",
            max(model.checkpoints[id].washout for id in cold),
        )
    return FutureForecast(
        concatenate(parts), data.clock.name if data.clock else "step", data.id_name
    )


def delivered(
    model: SeriesModel, data: Series, horizon: int, levels: Levels
) -> SeriesPredictions | None:
    """The model's forecast beside the truth, for the recordings that go on from its checkpoints."""
    due = [
        recording.cut(0, horizon)
        for recording in data.recordings
        if (point := model.checkpoints.get(recording.id))
        and (point.step == recording.start and point.states)
    ]
    parts = _ahead(model, data, {own.id: own.known[: len(own)] for own in due}, levels)
    for index, own in enumerate(due):
        last = np.tile(model.checkpoints[own.id].tail.targets[-1], (len(own), 1))
        parts[index] = replace(parts[index], truth=own.truth, baseline=last)
    return concatenate(parts) if parts else None


def _is_cold(point: Checkpoint) -> bool:
    return bool(point.washout or not point.states)


def _ahead(
    model: SeriesModel, data: Series, known: dict[str, np.ndarray], levels: Levels
) -> list[SeriesPredictions]:
    """From each id's checkpoint, with a step for each row of its `known` inputs."""
    warm = {id: rows for id, rows in known.items() if not _is_cold(model.checkpoints[id])}
    runs, parts = model.forecast(warm, levels.all), []
    for id, rows in known.items():
        point, steps = model.checkpoints[id], len(rows)
        if id in runs:
            values = runs[id][:, : len(data.target_names)]
            prediction, quantiles = values[..., 0], values[..., 1:]
        else:
            prediction = np.tile(point.tail.targets[-1], (steps, 1))
            quantiles = prediction[..., None] * np.nan * levels.scores
        if id in runs and point.margins is not None:
            margins = intervals.extended(point.margins, steps, _ceiling(model))
            quantiles = _quantiles(prediction, margins, model.first.preprocessor.power, levels)
        keys = np.full(steps, id), np.full(steps, point.step - 1), point.step + np.arange(steps)
        bounds = levels.columns(prediction, quantiles)
        parts.append(
            SeriesPredictions(
                data.target_names, *keys, None, prediction * np.nan, prediction, **bounds
            )
        )
    return parts


def require_known_inputs(data: Series, horizon: int) -> None:
    if not data.known_names:
        return
    columns = dict.fromkeys(name.partition("=")[0] for name in data.known_names)  # less categories
    for id, recording in _ends([*data.recordings, *data.test]).items():
        ahead = len(recording.known) - len(recording)
        if ahead < horizon:
            raise DataError(
                f"a horizon of {horizon} needs {', '.join(columns)} for as many future "
                f"rows{f' of {id!r}' if id else ''}, and the file has {ahead}: add the "
                f"{horizon - ahead} missing rows with an empty target, or lower `horizon`"
            )


def _ends(recordings: Sequence[Recording]) -> dict[str, Recording]:
    return {recording.id: recording for recording in recordings}


def with_margins(model: SeriesModel, errors: dict[str, Errors]) -> SeriesModel:
    """The model, whose forecasts will have the intervals that `errors` call for."""
    ceiling = _ceiling(model)
    checkpoints = {
        id: point._replace(margins=intervals.margins(_of(errors, id), ceiling))
        for id, point in model.checkpoints.items()
    }
    return replace(model, checkpoints=checkpoints)


def _quantiles(
    prediction: np.ndarray, margins: np.ndarray, power: BoxCox, levels: Levels
) -> np.ndarray:
    """Of errors that are normal after the power, and within the `margins` 95% of the time."""
    centre = power.apply(prediction)
    return np.dstack([power.undo(centre + margins * score / Z95) for score in levels.scores])


def _ceiling(model: SeriesModel) -> np.ndarray:
    """The margin of a forecast that has lost a stationary series: both vary, each on its own."""
    stats, power = model.target_stats, model.first.preprocessor.power
    if any(
        filter.trend != "none" for member in model.members for filter in member.preprocessor.filters
    ):
        return np.array(np.inf)
    return power.apply(stats.mean + 2**0.5 * Z95 * stats.scale) - power.apply(stats.mean)


def _of(errors: dict[str, Errors], id: str) -> Errors:
    """An id's errors, or if it has none, those of all."""
    if id in errors and errors[id].weight.any():
        return errors[id]
    return Errors(*(np.mean(part, axis=0) for part in zip(*errors.values(), strict=True)))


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
        margins[own] = intervals.margins(running, ceiling)[order, ahead[own]]
        totals[id] = Errors(running.squares[-1], running.weight[-1])
    quantiles = _quantiles(rows.prediction, margins, power, levels)
    return replace(rows, **levels.columns(rows.prediction, quantiles)), totals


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

"""A forecast's intervals, and the forecast past the data's end."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError, DataError
from rcx.record import FutureForecast, SeriesPredictions, evenly
from rcx.tasks import intervals, legs
from rcx.tasks.base import Conclusion, Trial
from rcx.tasks.forecast import Backtest, Forecast
from rcx.tasks.intervals import Errors
from rcx.tasks.rows import by_id, concatenate, run_starts

log = logging.getLogger("rcx")
_ORIGINS, _STEPS = 100, 20_000  # the most that are spent on one recording's calibration


def conclude(task: Forecast, trial: Trial, model: Any) -> Conclusion:
    """Calibrate the closed loop's intervals; for a table, refit on every row and forecast on."""
    data, predictions, future = trial.data, dict(trial.predictions), None
    plot_data = {"spatial": np.array(True)} if data.spatial else {}
    if data.lyapunov_per_step:
        plot_data["lyapunov_per_step"] = np.array(data.lyapunov_per_step)
    forecasts_on = bool(task.horizon and data.layout)
    if "closed_loop" not in predictions and not forecasts_on:
        return Conclusion(predictions, model, None, plot_data)

    horizon = task.horizon or max(map(len, trial.test.recordings))
    errors = _validation_errors(task, trial, horizon)
    if "closed_loop" in predictions:
        predictions["closed_loop"], later = _bounded(
            predictions["closed_loop"], errors, trial.trained
        )
        errors = errors | later if forecasts_on else errors  # else the model stands before them
    if forecasts_on:
        whole = _whole(trial)
        model = trial.fit(whole)
    ceiling = _ceiling(model)
    for member in model.members:
        for id, mark in member.bookmarks.items():
            member.bookmarks[id] = mark._replace(
                margins=intervals.margins(_of(errors, id), ceiling)
            )
    if forecasts_on:
        future = forecast(model, whole, horizon)
    return Conclusion(predictions, model, future, plot_data)


def forecast(model: Any, data: Series, horizon: int) -> FutureForecast:
    """The steps after each id's last recording in `data`, where the model's bookmarks stand.

    Of a recording, only its last time and the known inputs past its end are read.
    """
    require_known_inputs(data, horizon)
    count, power, parts = len(data.target_names), model.members[0].preprocessor.power, []
    for id, recording in _ends(data.recordings).items():
        known = recording.known[len(recording) :] if data.known_names else None
        runs = [_run_on(member, id, horizon, known)[:, :count] for member in model.members]
        prediction, mark = np.mean(runs, axis=0), model.members[0].bookmarks[id]
        margins: Any = np.nan
        if mark.washout:
            log.warning(
                "%s needs %d more rows to warm the reservoir up, so its forecast is its last "
                "value, with no interval.",
                repr(id) if id else "The series",
                mark.washout,
            )
        elif mark.margins is not None:
            margins = intervals.extended(mark.margins, horizon, _ceiling(model))
        time = None
        if data.clock is not None and recording.times is not None:
            time = data.clock.text(data.clock.following(recording.times[-1], horizon))
        rows = SeriesPredictions(
            data.target_names,
            np.full(horizon, id),
            np.full(horizon, mark.step - 1),
            mark.step + np.arange(horizon),
            time,
            prediction * np.nan,
            prediction,
            *_bounds(prediction, margins, power),
        )
        parts.append(rows)
    return FutureForecast(
        concatenate(parts), data.clock.name if data.clock else "step", data.id_name
    )


def _run_on(member: Any, id: str, horizon: int, known: np.ndarray | None) -> np.ndarray:
    """A free run from an id's bookmark; within its washout, its last value."""
    member, mark = member.fork(), member.bookmarks[id]
    if mark.washout:
        return np.tile(mark.state.last_known[-1], (horizon, 1))
    member.state = mark.state
    return member.generate(horizon, known)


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


def _whole(trial: Trial) -> Series:
    """Every row, with a test set that follows on joined to the training data."""
    data: Series = trial.data
    if not data.test:
        return data
    recordings = list(data.recordings)
    for later in trial.split.replace(train=None, test=None).divide(data, 0)[1].recordings:
        ends = [r.id == later.id and r.start + len(r) == later.start for r in recordings]
        if any(ends):
            recordings[ends.index(True)] = recordings[ends.index(True)].join(later)
        else:
            recordings.append(later)
    return replace(data, recordings=recordings, test=())


def _bounds(prediction: np.ndarray, margins: Any, power: Any) -> tuple[np.ndarray, np.ndarray]:
    centre = power.apply(prediction)
    return power.undo(centre - margins), power.undo(centre + margins)


def _ceiling(model: Any) -> np.ndarray:
    """The margin of a forecast that has lost a stationary series: both vary, each on its own."""
    usual, power = model.members[0].usual, model.members[0].preprocessor.power
    if any(
        filter.trend != "none" for member in model.members for filter in member.preprocessor.filters
    ):
        return np.array(np.inf)
    return power.apply(usual.mean + 2**0.5 * legs.Z95 * usual.scale) - power.apply(usual.mean)


def _of(errors: dict[str, Errors], id: str) -> Errors:
    """An id's errors, or if it has none, those of all."""
    if id in errors and errors[id].weight.any():
        return errors[id]
    return Errors(*(np.mean(part, axis=0) for part in zip(*errors.values(), strict=True)))


def _bounded(
    rows: SeriesPredictions, errors: dict[str, Errors], model: Any
) -> tuple[SeriesPredictions, dict[str, Errors]]:
    """Give each free run the interval that the runs before it call for; total all their errors."""
    power, ceiling = model.members[0].preprocessor.power, _ceiling(model)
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
    low, high = _bounds(rows.prediction, margins, power)
    return replace(rows, low=low, high=high), totals


def _validation_errors(task: Forecast, trial: Trial, horizon: int) -> dict[str, Errors]:
    """By id, the errors on the validation data of a model that was fitted without it.

    Where the data is too short for that, the naive forecast's errors in training stand in.
    """
    power = trial.trained.members[0].preprocessor.power
    try:
        kept, validation = trial.split.hold_out(trial.train, 0)
        found = list(task.rehearse(trial.fit(kept), validation, horizon, _ORIGINS, _STEPS))
    except ConfigError:
        found = []
    if not found:
        for recording in trial.train.recordings:
            origins = 1 + evenly(_ORIGINS, len(recording))
            naive = np.repeat(recording.targets[origins - 1, None], horizon, axis=1)
            found.append(Backtest(recording, origins, naive))
    errors: dict[str, Errors] = {}
    for rehearsal in found:
        recording, origins, truth = rehearsal.recording, rehearsal.origins, rehearsal.truth
        missed = power.apply(rehearsal.prediction) - power.apply(truth)
        # A run that diverged counts as far off, without making the margins infinite.
        far = 10 * power.apply(recording.targets).std(axis=0) + np.abs(np.nan_to_num(missed[:, :1]))
        missed = np.where(np.isnan(truth), np.nan, np.fmin(np.abs(missed), 10 * far))
        overlap = len(origins) * min(horizon, len(recording)) / len(recording)
        total = Errors.of(missed, 1 / max(1, overlap)).total()
        total = Errors(*(np.pad(part, ((0, horizon - len(part)), (0, 0))) for part in total))
        errors[recording.id] = total.plus(errors[recording.id]) if recording.id in errors else total
    return errors

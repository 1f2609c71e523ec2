"""The forecast past the data's end."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rcx.data.base import Recording, Series
from rcx.errors import DataError
from rcx.models.series import Checkpoint, SeriesModel
from rcx.record import FutureForecast, SeriesPredictions
from rcx.tasks import margins
from rcx.tasks.intervals import Levels
from rcx.tasks.notes import listed
from rcx.tasks.rows import concatenate, take

log = logging.getLogger("rcx")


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
            quantiles = margins.quantiles(model, prediction, point.margins, levels)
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

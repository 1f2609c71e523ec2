"""predictions.csv and forecast.csv."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rcx.record import ClassPredictions, Outlook, Predictions, SeriesPredictions
from rcx.store import sheets

VALUES = ("truth", "prediction", "low", "high")
SERIES = ("phase", "id", "origin", "step", "time", "channel", *VALUES)
CLASSES = ("phase", "id", "label", "prediction")


def write(path: Path, phases: Mapping[str, Predictions]) -> None:
    """Write each phase's rows: one per sample and channel, or one per sequence."""
    first = next(iter(phases.values()), None)
    names: tuple[str, ...] = SERIES
    if isinstance(first, ClassPredictions):
        names = (*CLASSES, *(f"score_{label}" for label in first.classes))
    sheets.write(path, names, (b for phase, rows in phases.items() for b in _blocks(phase, rows)))


def _blocks(phase: str, rows: Predictions) -> Iterator[list[np.ndarray]]:
    if isinstance(rows, ClassPredictions):
        names = np.array([*rows.classes, ""], object)  # the label -1 is the last of these
        phases = np.full(len(rows.id), phase, object)
        yield [phases, rows.id, names[rows.label], names[rows.prediction], *rows.scores.T]
        return
    channels = np.array(rows.channels, object)
    time = np.full(len(rows.step), "", object) if rows.time is None else rows.time
    size = max(1, sheets.CHUNK // len(channels))
    for start in range(0, len(rows.step), size):
        part = slice(start, start + size)
        count = len(rows.step[part])
        yield [
            np.full(count * len(channels), phase, object),
            *(each[part].repeat(len(channels)) for each in (rows.id, rows.origin, rows.step, time)),
            np.tile(channels, count),
            *(getattr(rows, name)[part].ravel() for name in VALUES),
        ]


def write_forecast(path: Path, outlook: Outlook) -> None:
    """Write the time, the id if any, then each target with its interval."""
    rows = outlook.rows
    names, columns = [outlook.time_name], [rows.step if rows.time is None else rows.time]
    if outlook.id_name is not None:
        names.append(outlook.id_name)
        columns.append(rows.id)
    for index, name in enumerate(rows.channels):
        names += [name, f"{name}_low", f"{name}_high"]
        columns += [rows.prediction[:, index], rows.low[:, index], rows.high[:, index]]
    sheets.write(path, names, [columns])


def read(path: Path) -> dict[str, Predictions]:
    """The predictions of each phase, as `write` was given them but for the baseline."""
    import pandas as pd

    names = pd.read_csv(path, nrows=0).columns
    series = tuple(names) == SERIES
    numbers = VALUES if series else names[len(CLASSES) :]
    types = dict.fromkeys(names, "category") | dict.fromkeys(numbers, "float64")
    table = pd.read_csv(
        path,
        dtype=types | ({"origin": "int64", "step": "int64"} if series else {}),
        keep_default_na=False,
        na_values={name: [""] for name in numbers},
        float_precision="round_trip",
        low_memory=False,
    )
    return {
        phase: _series(rows) if series else _classes(rows)
        for phase, rows in table.groupby("phase", sort=False, observed=True)
    }


def _text(column: Any) -> np.ndarray:
    names = np.array([sheets.restored(name) for name in column.cat.categories], str)
    return names[column.cat.codes.to_numpy()]


def _series(rows: Any) -> SeriesPredictions:
    channels = [sheets.restored(name) for name in rows["channel"].unique()]
    first = rows.iloc[:: len(channels)]
    time = _text(first["time"])
    return SeriesPredictions(
        channels=channels,
        id=_text(first["id"]),
        origin=first["origin"].to_numpy(),
        step=first["step"].to_numpy(),
        time=time if (time != "").any() else None,
        **{name: rows[name].to_numpy().reshape(-1, len(channels)) for name in VALUES},
    )


def _classes(rows: Any) -> ClassPredictions:
    scores = rows.iloc[:, len(CLASSES) :]
    classes = [name.removeprefix("score_") for name in scores.columns]
    index = {name: position for position, name in enumerate(classes)}
    labels = np.array([index.get(name, -1) for name in _text(rows["label"])])
    return ClassPredictions(classes, _text(rows["id"]), labels, scores.to_numpy())

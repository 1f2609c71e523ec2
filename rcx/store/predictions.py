"""predictions.csv and forecast.csv."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rcx.record import ClassPredictions, FutureForecast, Predictions, SeriesPredictions
from rcx.store import sheets

VALUES = ("truth", "prediction", "low", "high")
SERIES = ("phase", "id", "origin", "step", "time", "channel", *VALUES)
CLASSES = ("phase", "id", "label", "prediction")


def write(path: Path, phases: Mapping[str, Predictions]) -> None:
    """Write each phase's rows: one per sample and channel, or one per sequence."""
    parts = (block for phase, rows in phases.items() for block in blocks(phase, rows))
    sheets.write(path, names(next(iter(phases.values()))), parts)


def names(rows: Predictions) -> tuple[str, ...]:
    """The names of the columns."""
    if isinstance(rows, ClassPredictions):
        return (*CLASSES, *(f"score_{label}" for label in rows.classes))
    return SERIES


def blocks(phase: str, rows: Predictions) -> Iterator[list[np.ndarray]]:
    """A phase's columns, a few thousand rows at a time."""
    if isinstance(rows, ClassPredictions):
        labels = np.array([*rows.classes, ""], object)  # the label -1 is the last of these
        phases = np.full(len(rows.id), phase, object)
        yield [phases, rows.id, labels[rows.label], labels[rows.prediction], *rows.scores.T]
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


def write_forecast(path: Path, future: FutureForecast) -> None:
    """Write the steps past the data's end."""
    header, columns = zip(*future.columns, strict=True)
    sheets.write(path, header, [columns])


def read(path: Path) -> dict[str, Predictions]:
    """The predictions of each phase, as `write` was given them but for the baseline."""
    import pyarrow as pa
    from pyarrow import compute, csv

    # Stated types keep a label such as 007 or NA from being taken for a number or a gap.
    types = dict.fromkeys(("phase", "id", "time", "channel", "label"), pa.string())
    types |= dict.fromkeys(("origin", "step"), pa.int64())
    with path.open("rb") as file:
        series = file.readline().decode("utf-8-sig").strip() == ",".join(SERIES)
        file.seek(0)
        types |= dict.fromkeys(VALUES, pa.float64() if series else pa.string())
        table = csv.read_csv(
            file,
            parse_options=csv.ParseOptions(newlines_in_values=True),
            convert_options=csv.ConvertOptions(column_types=types),
        )
    phases = {
        phase: table.filter(compute.field("phase") == phase)
        for phase in table["phase"].unique().to_pylist()
    }
    return {phase: _series(rows) if series else _classes(rows) for phase, rows in phases.items()}


def _text(column: Any) -> np.ndarray:
    coded = column.combine_chunks().dictionary_encode()
    texts = np.array([*map(sheets.restored, coded.dictionary.to_numpy(zero_copy_only=False))], str)
    return texts[coded.indices.to_numpy()]


def _series(rows: Any) -> SeriesPredictions:
    channels = [sheets.restored(name) for name in rows["channel"].unique().to_pylist()]
    first = slice(None, None, len(channels))
    time = _text(rows["time"])[first]
    return SeriesPredictions(
        channels=channels,
        id=_text(rows["id"])[first],
        origin=rows["origin"].to_numpy()[first],
        step=rows["step"].to_numpy()[first],
        time=time if (time != "").any() else None,
        **{name: np.array(rows[name]).reshape(-1, len(channels)) for name in VALUES},
    )


def _classes(rows: Any) -> ClassPredictions:
    classes = [name.removeprefix("score_") for name in rows.column_names[len(CLASSES) :]]
    index = {name: position for position, name in enumerate(classes)}
    labels = np.array([index.get(name, -1) for name in _text(rows["label"])])
    scores = np.column_stack([each.cast("float64") for each in rows.columns[len(CLASSES) :]])
    return ClassPredictions(classes, _text(rows["id"]), labels, scores)

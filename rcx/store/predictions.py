"""predictions.csv, or predictions.parquet in its place, and forecast.csv."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rcx._runtime.atomic import replacing
from rcx.record import (
    AlarmPredictions,
    ClassPredictions,
    FutureForecast,
    NumberPredictions,
    Predictions,
    SeriesPredictions,
    StepPredictions,
)
from rcx.store import sheets
from rcx.store.files import inert
from rcx.tasks.rows import take

Rows = Mapping[str, Predictions] | FutureForecast  # predictions by their phase, or a forecast

# A wide run repeats its names and steps for each channel, which only a columnar file stores once.
WIDE, LARGE = 8, 250_000  # channels, and rows of the table
VALUES = ("truth", "prediction", "low", "high")
SERIES = ("phase", "id", "origin", "step", "time", "channel", *VALUES)
# The columns of each type of predictions, by which a file is known. Classes add their scores.
COLUMNS: dict[type, tuple[str, ...]] = {
    AlarmPredictions: (*SERIES, "score", "alarm"),
    SeriesPredictions: SERIES,
    NumberPredictions: ("phase", "id", *VALUES),
    ClassPredictions: ("phase", "id", "label", "prediction"),
    StepPredictions: ("phase", "id", "step", "time", "label", "prediction"),
}


def table(rows: Rows) -> tuple[Sequence[str], Iterable[Sequence[np.ndarray]]]:
    """The column names and the blocks of rows of predictions.csv, or of forecast.csv."""
    if isinstance(rows, FutureForecast):
        names, columns = zip(*rows.columns, strict=True)
        return names, [columns]
    first = next(iter(rows.values()))
    names = (*COLUMNS[type(first)], *(f"score_{label}" for label in getattr(first, "classes", ())))
    return names, (block for phase, own in rows.items() for block in _blocks(phase, own))


def text(rows: Rows) -> Iterator[str]:
    """The same as CSV: the header, then the lines."""
    return sheets.text(*table(rows))


def write(path: Path | None, rows: Rows) -> None:
    """With no path, to stdout."""
    if path is None:
        sys.stdout.writelines(map(inert, text(rows)))
    else:
        sheets.write(path, *table(rows))


def store(folder: Path, phases: Mapping[str, Predictions]) -> None:
    """Write a run's predictions into its folder, in the form that suits their size."""
    first = next(iter(phases.values()))
    channels = len(getattr(first, "channels", [""]))
    if channels < WIDE or channels * sum(len(rows.id) for rows in phases.values()) < LARGE:
        write(folder / "predictions.csv", phases)
        return
    import pyarrow as pa
    from pyarrow import parquet

    def column(values: np.ndarray) -> Any:
        if values.dtype.kind in "fiu":
            return pa.array(values)
        coded = pa.array(values.tolist(), pa.string()).dictionary_encode()
        return pa.array(map(sheets.protected, coded.dictionary.to_pylist())).take(coded.indices)

    names, blocks = table(phases)
    whole = pa.concat_tables(pa.table([*map(column, block)], names) for block in blocks)
    repeated = [name for name in names if name not in (*VALUES, "score")]
    with replacing(folder / "predictions.parquet") as draft:
        parquet.write_table(
            whole, draft, compression="zstd", use_dictionary=repeated, use_byte_stream_split=VALUES
        )


def stored(folder: Path) -> Path:
    """The file that `store` wrote."""
    return path if (path := folder / "predictions.parquet").exists() else path.with_suffix(".csv")


def _blocks(phase: str, rows: Predictions) -> Iterator[list[np.ndarray]]:
    """A phase's columns, a few thousand rows at a time."""
    channels = np.array(getattr(rows, "channels", [""]), object)
    labels = np.array([*getattr(rows, "classes", ()), ""], object)  # the label -1 is the last
    size = max(1, sheets.CHUNK // len(channels))
    for start in range(0, len(rows.id), size):
        part: Any = take(rows, slice(start, start + size)) if len(rows.id) > size else rows
        columns, count = [], len(part.id) * len(channels)
        for name in COLUMNS[type(rows)]:
            if name == "channel":
                columns.append(np.tile(channels, len(part.id)))
            elif name == "phase" or (values := getattr(part, name)) is None:
                columns.append(np.full(count, phase * (name == "phase"), object))
            elif values.ndim == 2:
                columns.append(values.ravel())
            else:
                named = name in ("label", "prediction")
                columns.append(labels[values] if named else values.repeat(len(channels)))
        yield [*columns, *(part.scores.T if isinstance(part, ClassPredictions) else ())]


def read(path: Path) -> dict[str, Predictions]:
    """The predictions of each phase, as `write` was given them but for the baseline."""
    from pyarrow import compute, csv, parquet

    with path.open("rb") as file:
        if path.suffix == ".parquet":
            whole = parquet.ParquetFile(file).read()
        else:
            # Stated types keep a label such as 007 or NA from being taken for a number or a gap.
            types = dict.fromkeys(("phase", "id", "time", "channel", "label"), "string")
            values = "string" if b",label," in file.readline() else "float64"
            types |= dict.fromkeys((*VALUES, "score"), values) | {"origin": "i8", "step": "i8"}
            file.seek(0)
            parsing = csv.ParseOptions(newlines_in_values=True)
            whole = csv.read_csv(file, None, parsing, csv.ConvertOptions(column_types=types))
    header = tuple(whole.column_names)
    if not (kinds := [kind for kind, names in COLUMNS.items() if header[: len(names)] == names]):
        raise ValueError("its columns are not those of predictions")
    phases = whole["phase"].unique().to_pylist()
    return {p: _from_columns(kinds[0], whole.filter(compute.field("phase") == p)) for p in phases}


def _from_columns(kind: Any, rows: Any) -> Predictions:
    """The inverse of `_blocks`."""
    names = COLUMNS[kind]
    channels = _array(rows["channel"].unique()).tolist() if "channel" in names else [""]
    found: dict[str, Any] = {name: _array(rows[name].combine_chunks()) for name in names[1:]}
    for name, values in found.items():
        each = name in (*VALUES, "score", "alarm")
        found[name] = values.reshape(-1, len(channels)) if each else values[:: len(channels)]
    if "time" in found and (found["time"] == "").all():
        found["time"] = None
    if kind is NumberPredictions:
        return NumberPredictions.of(*found.values())
    if found.pop("channel", None) is not None:
        return kind(channels, **found)
    classes = [name.removeprefix("score_") for name in rows.column_names[len(names) :]]
    index = {name: position for position, name in enumerate(classes)}
    found["label"] = np.array([index.get(name, -1) for name in found["label"]])
    found["scores"] = np.column_stack([each.cast("float64") for each in rows.columns[len(names) :]])
    del found["prediction"]  # it follows from the scores
    return kind(classes, **found)


def _array(column: Any) -> np.ndarray:
    if column.type != "string":
        return np.array(column)
    coded = column.dictionary_encode()
    texts = np.array([*map(sheets.restored, coded.dictionary.to_pylist())], str)
    return texts[coded.indices.to_numpy()]

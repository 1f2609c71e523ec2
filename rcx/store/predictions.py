"""predictions.csv, or predictions.parquet in its place, and forecast.csv."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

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


def write(path: Path, rows: Rows) -> None:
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
    from pyarrow import compute, parquet

    with path.open("rb") as file:
        whole = parquet.ParquetFile(file).read() if path.suffix == ".parquet" else _from_csv(file)
    kind = _kind(tuple(whole.column_names))
    classes = issubclass(kind, ClassPredictions)
    phases = {
        phase: whole.filter(compute.field("phase") == phase)
        for phase in whole["phase"].unique().to_pylist()
    }
    return {phase: (_classes if classes else _series)(kind, rows) for phase, rows in phases.items()}


def _kind(header: tuple[str, ...]) -> type:
    for kind, columns in COLUMNS.items():
        if header[: len(columns)] == columns:
            return kind
    raise ValueError("its columns are not those of predictions")


def _from_csv(file: BinaryIO) -> Any:
    import pyarrow as pa
    from pyarrow import csv

    kind = _kind(tuple(file.readline().decode("utf-8-sig").strip().split(",")))
    file.seek(0)
    # Stated types keep a label such as 007 or NA from being taken for a number or a gap.
    types = dict.fromkeys(("phase", "id", "time", "channel", "label"), pa.string())
    types |= dict.fromkeys(("origin", "step"), pa.int64())
    values = pa.string() if issubclass(kind, ClassPredictions) else pa.float64()
    types |= dict.fromkeys((*VALUES, "score"), values)
    return csv.read_csv(
        file,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=types),
    )


def _text(column: Any) -> np.ndarray:
    coded = column.combine_chunks().dictionary_encode()
    texts = np.array([*map(sheets.restored, coded.dictionary.to_numpy(zero_copy_only=False))], str)
    return texts[coded.indices.to_numpy()]


def _times(rows: Any, which: slice = slice(None)) -> np.ndarray | None:
    time = _text(rows["time"])[which]
    return time if (time != "").any() else None


def _series(kind: Any, rows: Any) -> Predictions:
    if kind is NumberPredictions:
        return NumberPredictions.of(_text(rows["id"]), *(np.c_[rows[name]] for name in VALUES))
    channels = [sheets.restored(name) for name in rows["channel"].unique().to_pylist()]
    first, values = slice(None, None, len(channels)), COLUMNS[kind][SERIES.index("truth") :]
    return kind(
        channels=channels,
        id=_text(rows["id"])[first],
        origin=rows["origin"].to_numpy()[first],
        step=rows["step"].to_numpy()[first],
        time=_times(rows, first),
        **{name: np.array(rows[name]).reshape(-1, len(channels)) for name in values},
    )


def _classes(kind: Any, rows: Any) -> Predictions:
    scored = slice(len(COLUMNS[kind]), None)
    classes = [name.removeprefix("score_") for name in rows.column_names[scored]]
    index = {name: position for position, name in enumerate(classes)}
    labels = np.array([index.get(name, -1) for name in _text(rows["label"])])
    scores = np.column_stack([each.cast("float64") for each in rows.columns[scored]])
    when = (
        {"step": rows["step"].to_numpy(), "time": _times(rows)} if "step" in COLUMNS[kind] else {}
    )
    return kind(classes, _text(rows["id"]), labels, scores, **when)

"""Predictions, states and features, written as a run's own files are."""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rcx._runtime.atomic import replacing
from rcx.record import FutureForecast, Predictions
from rcx.store import predictions, sheets
from rcx.store.files import inert


def write_table(path: Path | None, table: Mapping[str, Predictions] | FutureForecast) -> None:
    """In the form of predictions.csv, by phase, or of forecast.csv; with no path, to stdout."""
    if path is None:
        with tempfile.TemporaryDirectory() as folder:
            write_table(path := Path(folder, "table.csv"), table)
            with path.open(encoding="utf-8", newline="") as file:
                while text := file.read(2**20):
                    sys.stdout.write(inert(text))
    elif isinstance(table, FutureForecast):
        predictions.write_forecast(path, table)
    else:
        predictions.write(path, table)


def csv_lines(rows: Predictions, phase: str, header: bool) -> str:
    """Some rows of predictions.csv, for stdout."""
    text = sheets.header(predictions.names(rows)) if header else ""
    return inert(text + "".join(map(sheets.lines, predictions.blocks(phase, rows))))


def write_matrix(path: Path, matrix: np.ndarray, noun: str) -> None:
    """As .npy if the name says so, else as CSV."""
    if path.suffix.lower() == ".npy":
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, matrix)
    else:
        sheets.write(path, [f"{noun}_{i}" for i in range(matrix.shape[1])], [list(matrix.T)])

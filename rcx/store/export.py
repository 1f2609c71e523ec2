"""Predictions, states and features, written as a run's own files are."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rcx._runtime.atomic import replacing
from rcx.config import fields
from rcx.data.base import Source
from rcx.errors import ConfigError
from rcx.store import predictions, runs, sheets
from rcx.store.files import inert


def check_outputs(outputs: Iterable[Path | None], file: Path | None, source: Source) -> None:
    """Refuse to write over the new `file`, over a run or its data, or under a misleading name."""
    paths, data = [path.resolve() for path in outputs if path], [*fields.paths(source)]
    for path in paths:
        if (file and path == file.resolve()) or paths.count(path) > 1:
            raise ConfigError(f"{path} is named twice, and would be overwritten: name another file")
        if path in data:
            raise ConfigError(f"{path} is the run's data, and would be lost: name another file")
        if path.name in runs.FILES and (path.parent / "model.npz").exists():
            raise ConfigError(f"{path} belongs to the run: name another file")
        if path.is_dir():
            raise ConfigError(f"{path} is a folder: name a file, such as {path / 'out.csv'}")
        if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npz", ".json", ".yaml"):
            raise ConfigError(f"{path} would hold CSV: name it {path.with_suffix('.csv').name}")
        if not path.parent.is_dir():
            raise ConfigError(f"the folder {path.parent} does not exist: make it first")


def write_table(path: Path | None, rows: predictions.Rows) -> None:
    """Write as predictions.csv or forecast.csv is written; with no path, to stdout."""
    if path is None:
        sys.stdout.writelines(map(inert, sheets.text(*predictions.table(rows))))
    else:
        predictions.write(path, rows)


def write_matrix(path: Path, matrix: np.ndarray, noun: str) -> None:
    """Write a matrix as .npy if the name says so, else as CSV."""
    if path.suffix.lower() == ".npy":
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, matrix)
    else:
        sheets.write(path, [f"{noun}_{i}" for i in range(matrix.shape[1])], [list(matrix.T)])

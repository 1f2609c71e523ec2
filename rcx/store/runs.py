"""The files of one run folder."""

import platform
import subprocess
import sys
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rcx._runtime import npz
from rcx.config.text import Document, dump
from rcx.record import FutureForecast, Record, SeriesPredictions
from rcx.store import predictions, sheets
from rcx.store.files import FORMAT, read_json, reading, write_json, write_text

if TYPE_CHECKING:
    from rcx.experiment import Result

FILES = (
    *("config.yaml", "metrics.json", "run.json", "log.txt", "model.npz", "exhibits.npz"),
    *("predictions.csv", "predictions.parquet", "forecast.csv", "series.csv"),
)
LIBRARIES = ("rcx", "numpy", "scipy", "numba", "pandas", "torch")


def write(result: "Result", folder: Path, command: list[str], started: datetime) -> None:
    """Fill a folder with a run's files, all but the log and the figures."""
    from rcx.models import archive

    write_text(folder / "config.yaml", dump(result.config))
    predictions.store(folder, result.predictions)
    if result.future is not None:
        predictions.write(folder / "forecast.csv", result.future)
    if table := result.series_scores:
        sheets.write(folder / "series.csv", table, [list(table.values())])
    npz.write(folder / "exhibits.npz", _arrays(result))
    archive.save(result.fitted, folder / "model.npz")
    write_json(folder / "run.json", provenance(command, started, result.checksum))
    write_json(folder / "metrics.json", result.metrics)


def provenance(command: list[str], started: datetime, checksum: str) -> dict[str, Any]:
    """What run.json holds."""
    used = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    return {
        "format": FORMAT,
        "command": command,
        "started": started.astimezone().isoformat(timespec="seconds"),
        "finished": datetime.now().astimezone().isoformat(timespec="seconds"),
        "data_checksum": checksum,
        "git_commit": _git_commit(),
        "versions": {"python": platform.python_version()} | used,
        "platform": f"{platform.system()} {platform.machine()}",
    }


def _git_commit() -> str | None:
    """The commit of the working folder's repository, if there is one."""
    command = ["git", "rev-parse", "--verify", "HEAD"]
    try:
        return subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _arrays(record: Record) -> dict[str, Any]:
    """What figures need and the CSV files lack."""
    arrays: dict[str, Any] = dict(record.plot_data)
    for phase, rows in record.predictions.items():
        arrays[f"baseline.{phase}"] = getattr(rows, "baseline", None)
    if record.future is not None:
        rows = record.future.rows
        parts = {f.name: getattr(rows, f.name) for f in fields(rows)} | vars(record.future)
        arrays |= {f"outlook.{name}": value for name, value in parts.items() if name != "rows"}
    arrays = {name: np.asarray(value) for name, value in arrays.items() if value is not None}
    # An array of objects would be pickled.
    return {k: np.array(v.tolist(), str) if v.dtype.kind in "OT" else v for k, v in arrays.items()}


def read_config(folder: Path) -> dict[str, Any]:
    """A run's or a sweep's config.yaml, unchecked: its data and plug-ins may be gone."""
    with reading(path := folder / "config.yaml"):
        settings = Document(path.read_bytes(), path.name).value
        for name in ("data", "task"):  # tables and figures depend on these
            if "kind" not in _block(settings, name):
                raise ValueError(f"it lacks {name}.kind")
    return settings


def read_metrics(folder: Path) -> dict[str, Any]:
    """A run's or a finished sweep's metrics.json."""
    metrics = read_json(path := folder / "metrics.json")
    with reading(path):
        if "status" not in metrics:
            raise ValueError("it lacks a status")
        for phase in _block(metrics, "phases"):
            _block(metrics["phases"], phase)
    return metrics


def _block(parent: Any, name: str) -> dict[str, Any]:
    if not (isinstance(parent, dict) and isinstance(parent.get(name), dict)):
        raise ValueError(f"it lacks the block {name}")
    return parent[name]


def read_summary(folder: Path) -> Record:
    """A run without its predictions, which are slow to read."""
    metrics, config = read_metrics(folder), read_config(folder)
    with reading(path := folder / "exhibits.npz"):
        arrays = npz.read(path)
        future = _future(arrays) if "outlook.step" in arrays else None
    return Record(config, metrics, {}, future, arrays)


def read(folder: Path) -> Record:
    """A run, from its folder alone."""
    record = read_summary(folder)
    with reading(path := predictions.stored(folder)):
        phases, arrays = predictions.read(path), record.plot_data
        for name in [name for name in arrays if name.startswith("baseline.")]:
            phase, baseline = name.removeprefix("baseline."), arrays.pop(name)
            rows = phases.get(phase)
            if isinstance(rows, SeriesPredictions) and rows.truth.shape == baseline.shape:
                phases[phase] = replace(rows, baseline=baseline)
            elif len(baseline):
                raise ValueError(f"rows of {phase} are missing")
    return replace(record, predictions=phases)


def _future(arrays: dict[str, Any]) -> FutureForecast:
    rows = {f.name: arrays.pop(f"outlook.{f.name}", None) for f in fields(SeriesPredictions)}
    rows["channels"] = rows["channels"].tolist()
    rows["levels"] = None if rows["levels"] is None else tuple(rows["levels"].tolist())
    id_name = arrays.pop("outlook.id_name", None)
    return FutureForecast(
        SeriesPredictions(**rows),
        str(arrays.pop("outlook.time_name")),
        None if id_name is None else str(id_name),
    )

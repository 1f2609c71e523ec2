"""Untouched runs on dynamical systems: simulations of rigs, and short records of chaos."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import rcx

# The files' stem, the first rows that are not scored, whether their outputs are given, the unit.
RIGS = {
    "Wiener-Hammerstein, mV": ("wiener_hammerstein", 50, True, 1e3),
    "Bouc-Wen, m": ("boucwen", 100, True, 1),
    "Bouc-Wen from rest, m": ("boucwen", 100, False, 1),
    "EMPS, mm": ("emps", 20, True, 1e3),
    "cascaded tanks, V": ("tanks", 50, True, 1),
    "turbofan, cycles": ("turbofan", None, False, 1),
}


def report(folder, seeds=(0,), rows=""):
    """Print the table, or its rows whose names contain `rows`. `folder` is RCX_DATA."""
    measures = {
        f"Gilpin's systems at {points} points a period, sMAPE": partial(_chaos, folder, points)
        for points in (15, 100)
    } | {name: partial(_simulation, folder, *rig) for name, rig in RIGS.items()}
    print("\n| | rcx | range over seeds | linear model |\n| --- | ---: | ---: | ---: |")
    for name, measure in measures.items():
        if rows.lower() in name.lower():
            with TemporaryDirectory() as scratch:
                errors, linear = zip(*(measure(Path(scratch), seed) for seed in seeds), strict=True)
            spread = f"{min(errors):.3g} to {max(errors):.3g}" if len(errors) > 1 else ""
            baseline = f"{linear[0]:.3g}" if linear[0] else ""
            print(f"| {name} | {np.median(errors):.3g} | {spread} | {baseline} |", flush=True)


def _simulation(folder, stem, skipped, given, unit, scratch, seed):
    """The RMSE of a free simulation of the test file, and that of the linear baseline."""
    files = [folder / "systems" / f"{stem}_{part}.csv.gz" for part in ("train", "test")]
    tables = _tanks(folder) if stem == "tanks" else map(pd.read_csv, files)
    paths = [str(scratch / name) for name in ("train.csv", "test.csv")]
    for path, table in zip(paths, tables, strict=True):
        table.to_csv(path, index=False)
    roles = {"inputs": ["u"], "targets": ["y"]}
    if stem == "turbofan":
        roles = {"id": "unit", "time": "cycle", "inputs": ["s*"], "targets": ["RUL"]}
    data = {"kind": "table", "path": paths[0], "test_path": paths[1], **roles}
    task = {"kind": "regress", "washout": skipped, "initial_outputs": skipped if given else 0}
    test = rcx.run({"data": data, "task": task, "seed": seed}).metrics["phases"]["test"]
    return [unit * (scores["rmse"] or np.inf) for scores in (test, test["linear_baseline"])]


def _tanks(folder):
    both = pd.read_csv(folder / "series" / "cascaded-tanks-dataBenchmark.csv")
    return [pd.DataFrame({"u": both[f"u{part}"], "y": both[f"y{part}"]}) for part in ("Est", "Val")]


def _chaos(folder, points, scratch, seed):
    """The median over the systems. rcx sees a record's first five sixths, and forecasts on."""
    errors = []
    for values in np.load(folder / "chaos" / f"dysts_{points}.npz").values():
        seen, truth = np.split(values, [5 * len(values) // 6])
        np.save(scratch / "record.npy", seen)
        data = {"kind": "table", "path": str(scratch / "record.npy")}
        result = rcx.run({"data": data, "task": {"horizon": len(truth)}, "seed": seed})
        truth, forecast = truth[:-1], result.future.rows.prediction[:-1, 0]
        error = np.mean(200 * np.abs(truth - forecast) / (np.abs(truth) + np.abs(forecast)))
        errors.append(np.nan_to_num(error, nan=200))
    return np.median(errors), None

"""Store a tiny run of each further kind of model, with what it predicts and learns next:

`python tests/stored/record_kinds.py tests/stored/format_N/kinds`, once for each new format.
"""

import contextlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from record import rcx

TABLE = "kind: table, path: rows.csv"
SEQUENCES = "kind: sequences, path: waves.csv, id: id, channels: v"
TINY = "reservoir: {units: 3}"
# By name: the file that comes later, and the config.
KINDS = {
    "direct": (
        "rows_later.csv",
        f"""
        data: {{{TABLE}, targets: y}}
        task: {{horizon: 3, strategy: direct, trend: curved, seasons: [4], quantiles: [0.1]}}
        reservoir: {{units: 4}}
        """,
    ),
    "integrator": (
        "rows_later.csv",
        f"""
        data: {{{TABLE}, inputs: u, targets: y}}
        task: {{kind: regress, integrates: true, initial_outputs: 2}}
        reservoir: {{units: 4}}
        readout: {{lags: 2}}
        """,
    ),
    "cell": (
        "rows_later.csv",
        f"""
        data: {{{TABLE}, inputs: u, targets: y}}
        task: regress
        reservoir: {{kind: spiking, units: 6}}
        """,
    ),
    "local": (
        "rows_later.csv",
        f"""
        data: {{{TABLE}, targets: [u, v, w, y]}}
        phases: [train, open_loop]
        reservoir: {{kind: local, units: 3, window: 1, overlap: 1}}
        """,
    ),
    "detect": (
        "rows_later.csv",
        f"{{data: {{{TABLE}, targets: y}}, task: detect, reservoir: {{units: 4}}}}",
    ),
    "label": (
        "rows_later.csv",
        f"{{data: {{{TABLE}, inputs: u, targets: sign}}, task: label, reservoir: {{units: 4}}}}",
    ),
    "delay_lines": (
        "waves_later.csv",
        f"{{data: {{{SEQUENCES}, label: label}}, task: {{delay_lines: 1}}, {TINY}}}",
    ),
    "numbers": (
        "waves_later.csv",
        f"{{data: {{{SEQUENCES}, label: pace}}, task: regress, reservoir: {{units: 3}}}}",
    ),
}


def write_data():
    rng, steps = np.random.default_rng(0), np.arange(70)
    u, v, w = rng.normal(size=(3, len(steps))).round(2)
    y = (20 + 0.1 * steps + 3 * np.sin(np.pi * steps / 2) + u).round(2)
    days, sign = pd.date_range("2024-01-01", periods=len(steps)), np.where(u > 0, "up", "down")
    rows = pd.DataFrame({"day": days, "u": u, "v": v, "w": w, "y": y, "sign": sign})
    rows[:64].to_csv("rows.csv", index=False)
    rows[64:].to_csv("rows_later.csv", index=False)
    waves = [
        pd.DataFrame({"id": id, "label": label, "pace": pace + id / 100, "v": values.round(2)})
        for id, (label, pace) in enumerate(7 * [("slow", 0.3), ("quick", 1.5)])
        for values in [np.sin(pace * steps[:12] + id)]
    ]
    pd.concat(waves[:10]).to_csv("waves.csv", index=False)
    pd.concat(waves[10:]).to_csv("waves_later.csv", index=False)


def record():
    write_data()
    for name, (later, text) in KINDS.items():
        (config := Path(f"{name}.yaml")).write_text(text, encoding="utf-8")
        Path(rcx(f"run {config}")["run"]).rename(name)
        config.unlink()
        shutil.copy(later, Path(name, "later.csv"))
        rcx(f"predict {name} {later} -o {name}/predicted.csv")
        updated = Path(rcx(f"update {name} {later}")["run"])
        (updated / "predictions.csv").rename(Path(name, "updated.csv"))
        shutil.rmtree(updated)
    for path in [*Path().glob("*.csv"), Path("latest"), *Path().rglob(".*")]:
        path.unlink()
    for path in Path().rglob("*"):  # so that the folders name no machine
        if path.suffix in (".yaml", ".json", ".txt"):
            text = path.read_text(encoding="utf-8")
            path.write_text(text.replace(str(Path.cwd()), "/data"), encoding="utf-8")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    with contextlib.chdir(folder):
        record()

"""Store tiny runs in the current format: `python tests/stored/record.py tests/stored/format_N`.

Do this once for each new format. The folders of earlier formats never change.
"""

import contextlib
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from rcx.cli import main

CONFIGS = {
    "forecast": """
        data: {kind: table, path: days.csv, id: shop, targets: y, missing: carry}
        task: {horizon: 4, trend: damped, seasons: [7], power: 0.5, bounded: true}
        reservoir: {units: 5}
        ensemble: 2
    """,
    "regress": """
        data: {kind: table, path: days.csv, id: shop, inputs: u, targets: y, missing: skip}
        task: {kind: regress}
        reservoir: {kind: deep, units: 3, feedback_scaling: 0.1}
        readout: {kind: lms}
    """,
    "classify": """
        data: {kind: sequences, path: waves.csv, id: id, label: label}
        task: {pool: [mean, max], bidirectional: true}
        reservoir: {units: 4}
    """,
    "sweep": """
        data: {kind: table, path: days.csv, id: shop, targets: y, missing: skip}
        reservoir: {units: 5}
        phases: [train, open_loop]
    """,
}


def write_data():
    rng, steps = np.random.default_rng(0), np.arange(44)
    shops = []
    for shop in ("north", "south"):
        u = rng.normal(size=len(steps)).round(2)
        y = (20 + 0.1 * steps + 3 * np.sin(2 * np.pi * steps / 7) + u).round(2)
        y[20] = np.nan
        days = pd.date_range("2024-01-01", periods=len(steps))
        shops.append(pd.DataFrame({"day": days, "shop": shop, "u": u, "y": y}))
    pd.concat(shop[:40] for shop in shops).to_csv("days.csv", index=False)
    pd.concat(shop[40:] for shop in shops).to_csv("later.csv", index=False)
    waves = [
        pd.DataFrame({"id": id, "label": label, "v": np.sin(pace * steps[:8] + id).round(2)})
        for id, (label, pace) in enumerate(5 * [("slow", 0.3), ("quick", 1.5)])
    ]
    pd.concat(waves).to_csv("waves.csv", index=False)


def rcx(command):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([*command.split(), "--runs-dir", ".", "--no-plots", "--json", "--quiet"]) == 0
    return json.loads(out.getvalue())


def record():
    write_data()
    for name, text in CONFIGS.items():
        (config := Path(f"{name}.yaml")).write_text(text, encoding="utf-8")
        command = f"sweep {config} leak_rate=0.3,0.9" if name == "sweep" else f"run {config}"
        Path(rcx(command)["run"]).rename(name)
        config.unlink()
    rcx("predict regress later.csv -o regress.csv")
    Path(rcx("update forecast later.csv")["run"]).rename("update")
    Path("latest").unlink()
    hide_the_machine()


def hide_the_machine():
    for path in Path().rglob("*"):
        if path.suffix in (".yaml", ".json", ".txt"):
            text = path.read_text(encoding="utf-8")
            path.write_text(text.replace(str(Path.cwd()), "$FOLDER"), encoding="utf-8")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    with contextlib.chdir(folder):
        record()

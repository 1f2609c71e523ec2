"""Store a tiny sweep of each further task, of a cell, and a study with seeds:

`python tests/stored/record_sweeps.py tests/stored/format_N/sweeps`, once for each new format.
"""

import contextlib
import sys
from pathlib import Path

import numpy as np
from record import hide_the_machine, rcx
from record_kinds import KINDS, write_data

# By name: the kind of run that is swept, and the command's words.
SWEEPS = {
    "label": ("label", "leak_rate=0.3,0.9 --metric balanced_accuracy"),
    "detect": ("detect", "leak_rate=0.3,0.9 path=sensor.csv train=160"),
    "numbers": ("numbers", "leak_rate=0.3:0.9 --search random --trials 2 --metric mae"),
    "cell": ("cell", "synapse_leak=0.1,0.5 --metric memory_capacity"),
    "study": ("cell", "reservoir=esn,euler spectral_radius=0.3,0.9 ridge=0.1 --seeds 2 --test-all"),
}


def record():
    write_data()
    readings = np.random.default_rng(0).normal(np.sin(np.arange(180) / 2), 0.1)
    np.savetxt("sensor.csv", readings, "%.2f", header="y", comments="")  # enough to be judged
    for name, (kind, words) in SWEEPS.items():
        (config := Path(f"{name}.yaml")).write_text(KINDS[kind][1], encoding="utf-8")
        Path(rcx(f"sweep {config} {words}")["run"]).rename(name)
        config.unlink()
    for path in [*Path().glob("*_later.csv"), Path("latest")]:
        path.unlink()
    hide_the_machine()


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    with contextlib.chdir(folder):
        record()

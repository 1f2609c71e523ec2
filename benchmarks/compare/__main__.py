"""rcx with no tuning, beside the tools that users would pick instead."""

import argparse
import os
from pathlib import Path

from benchmarks.compare import anomalies, classes, competitions, forecasts, systems

PARTS = {
    "competitions": (competitions.report, "competitions"),
    "forecasts": (forecasts.report, "series"),
    "classes": (classes.report, "sequences"),
    "archive": (classes.archive, "archive"),
    "digits": (classes.digits, "digits"),
    "anomalies": (anomalies.report, "anomalies"),
    "systems": (lambda folder: systems.report(folder, range(asked.seeds), asked.rows), ""),
    "ablation": (competitions.ablate, "competitions"),
    "class_ablation": (lambda folder: classes.ablation(), ""),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
parser.add_argument("only", nargs="?", choices=PARTS, help="by default, all but the ablations")
parser.add_argument("--seeds", type=int, default=1, help="for systems: how many")
parser.add_argument("--rows", default="", help="for systems: those whose names contain this")
asked = parser.parse_args()
if "RCX_DATA" not in os.environ:
    parser.error("set RCX_DATA to the folder that holds the data sets")
for name in [asked.only] if asked.only else [name for name in PARTS if "ablation" not in name]:
    report, folder = PARTS[name]
    report(Path(os.environ["RCX_DATA"], folder))

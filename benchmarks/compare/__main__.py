"""rcx with no tuning, beside the tools that users would pick instead."""

import argparse
import os
from pathlib import Path

from benchmarks.compare import classes, forecasts

PARTS = {
    "forecasts": (forecasts.report, "series"),
    "classes": (classes.report, "sequences"),
    "ablation": (forecasts.ablate, "series"),
    "class_ablation": (lambda folder: classes.ablation(), ""),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
parser.add_argument("only", nargs="?", choices=PARTS, help="by default, forecasts and classes")
only = parser.parse_args().only
if "RCX_DATA" not in os.environ:
    parser.error("set RCX_DATA to the folder that holds series/ and sequences/")
for name in [only] if only else ["forecasts", "classes"]:
    report, folder = PARTS[name]
    report(Path(os.environ["RCX_DATA"], folder))

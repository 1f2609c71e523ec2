"""rcx with no tuning, beside the tools that users would pick instead."""

import argparse
import os
from pathlib import Path

from benchmarks.compare import anomalies, classes, forecasts

PARTS = {
    "forecasts": (forecasts.report, "series"),
    "classes": (classes.report, "sequences"),
    "archive": (classes.archive, "archive"),
    "digits": (classes.digits, "digits"),
    "anomalies": (anomalies.report, "anomalies"),
    "ablation": (forecasts.ablate, "series"),
    "class_ablation": (lambda folder: classes.ablation(), ""),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
parser.add_argument("only", nargs="?", choices=PARTS, help="by default, all but the ablations")
only = parser.parse_args().only
if "RCX_DATA" not in os.environ:
    parser.error("set RCX_DATA to the folder that holds the data sets")
for name in [only] if only else [name for name in PARTS if "ablation" not in name]:
    report, folder = PARTS[name]
    report(Path(os.environ["RCX_DATA"], folder))

"""Times reading a table beside pandas, and untouched runs on it, at several lengths."""

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from rcx.data.table import Table


def write(path, rows):
    """Times a minute apart, a daily cycle with a wandering level, and a second column."""
    rng = np.random.default_rng(0)
    cycle = np.sin(2 * np.pi * np.arange(rows) / 1440)
    load = cycle + 0.01 * rng.normal(size=rows).cumsum() + rng.normal(0, 0.1, rows)
    times = pd.date_range("2020-01-01", periods=rows, freq="min")
    table = pd.DataFrame({"time": times, "load": load.round(4), "other": rng.random(rows).round(4)})
    table.to_csv(path, index=False)


def command(folder, *words):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "rcx", *words], cwd=folder, capture_output=True, check=True
    )
    return time.perf_counter() - start


def row(folder, rows):
    path = Path(folder, "table.csv")
    write(path, rows)
    readers = (
        Table(path=path, targets=["load"]).load,
        lambda: pd.read_csv(path, parse_dates=["time"]),
    )
    ours, theirs = (np.median(timeit.repeat(read, number=1, repeat=5)) for read in readers)
    command(folder, "init", path, "--target", "load", "--horizon", "60", "-o", "a.yaml", "--force")
    whole = command(folder, "run", "a.yaml")
    return f"| {rows:,} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.1f} | {whole:.1f} |"


if __name__ == "__main__":
    print("| rows | rcx reads | pandas reads | ratio | whole run |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        row(scratch, 1000)  # compiles the kernels, if that is still to do
        for count in (1000, 50_000, 1_000_000):
            print(row(scratch, count), flush=True)

"""Untouched `detect` on the Numenta Anomaly Benchmark (Lavin and Ahmad 2015), standard profile."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import rcx

FALSE_ALARM = 0.11  # its cost; a window is worth up to 1 if found, and -1 if missed


def _credit(position):
    """Near 1 at a window's start (-1), 0 at its end (0), and -1 from three widths after it."""
    return -1.0 if position >= 3 else 2 / (1 + np.exp(5 * position)) - 1


def probation(rows):
    return min(int(0.15 * rows), 750)


def score(alarms, windows, rows):
    """The raw score of alarms at these rows, and the counts of windows, hits and false alarms.

    `windows` holds the first and last row of each. Only a window's earliest alarm counts.
    """
    alarms = [row for row in alarms if row >= probation(rows)]
    scored = [(first, last) for first, last in windows if last >= probation(rows)]
    total, hits, false = 0.0, 0, 0
    for first, last in scored:
        inside = [row for row in alarms if first <= row <= last]
        hits += bool(inside)
        total += (
            _credit((inside[0] - last - 1) / (last - first + 1)) / _credit(-1) if inside else -1
        )
    for row in alarms:
        if not any(first <= row <= last for first, last in windows):
            since = [(row - last) / (last - first) for first, last in windows if last < row]
            total += FALSE_ALARM * _credit(since[-1] if since else 3)
            false += 1
    return np.array([total, len(scored), hits, false])


def _alarms(values, seed):
    """The benchmark goes by rows, so the times are left out: some files repeat or skip them."""
    table = rcx.run({"task": "detect", "seed": seed}, table=values).frame()
    return table["step"][table["alarm"] > 0]


def tally(folder, alarms):
    """The standard score of `alarms(values)`: 0 for no alarms, and 100 for perfect ones."""
    totals = np.zeros(4)
    for name, spans in json.loads(Path(folder, "windows.json").read_text()).items():
        table = pd.read_csv(Path(folder, f"{name}.gz"), parse_dates=["timestamp"])
        inside = [np.flatnonzero(table["timestamp"].between(*span)) for span in spans]
        windows = [(rows[0], rows[-1]) for rows in inside]
        totals += score(alarms(table[["value"]]), windows, len(table))
    total, windows, hits, false = totals
    return 100 * (total + windows) / (2 * windows), int(windows), int(hits), int(false)


def report(folder):
    """Print the score over every file in `folder`, for each of three seeds."""
    print("| seed | standard score | anomalies found | false alarms |\n" + "| --- " * 4 + "|")
    for seed in range(3):
        standard, windows, hits, false = tally(folder, lambda values, s=seed: _alarms(values, s))
        print(f"| {seed} | {standard:.1f} | {hits} of {windows} | {false} |", flush=True)

"""Data and scoring that all contenders share. Nothing here imports rcx."""

import gzip
import itertools
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.cases import LEAK, RIDGE

LMS_RATE = 1e-3
COLUMN_TESTS = 1000


class Later(partial):
    """An error that is worked out after the clock has stopped."""


class Unsupported(Exception):
    """This contender has no way to do a case."""


def nrmse(prediction, truth):
    error = np.reshape(prediction, truth.shape) - truth
    return float(np.sqrt((error**2).mean()) / truth.std())


def images():
    """All 70,000 MNIST images as (image, column, pixel), and their labels."""
    raw = Path(os.environ["RCX_DATA"], "MNIST", "raw")

    def both(name, header):
        files = [
            gzip.decompress((raw / f"{part}-{name}-ubyte.gz").read_bytes())
            for part in ("train", "t10k")
        ]
        return np.concatenate([np.frombuffer(file, np.uint8, offset=header) for file in files])

    pixels = both("images-idx3", 16).reshape(-1, 28, 28).swapaxes(1, 2)
    return np.ascontiguousarray(pixels), both("labels-idx1", 8).astype(int)


def image_error(features, labels):
    """The share of mistakes that a ridge classifier makes on 1,000 or fewer unseen rows."""
    count = min(5000, len(labels) // 2)
    x = np.column_stack([np.ones(len(features[:6000])), features[:6000]])
    gram = x[:count].T @ x[:count] + 1e-3 * np.eye(x.shape[1])
    weights = np.linalg.solve(gram, x[:count].T @ np.eye(10)[labels[:count]])
    return float(((x[count:] @ weights).argmax(axis=1) != labels[count:6000]).mean())


def waves(case):
    """200 noisy sines, (sequence, step, 1), whose class is their frequency."""
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    angles = np.arange(case.steps) * (0.2 + 0.3 * labels[:, None]) + rng.uniform(0, 6, (200, 1))
    return rng.normal(np.sin(angles), 0.2)[:, :, None], labels


def sines_and_squares(case):
    """Periods of 12 steps, (2 * steps, 1), of either wave, and each step's class."""
    period, phase = np.divmod(np.arange(2 * case.steps), 12)
    square = np.random.default_rng(0).integers(2, size=len(period))[period]
    return np.where(square, 1 - 2 * (phase >= 6), np.sin(np.pi * phase / 6))[:, None], square


def grid(case):
    """A sweep's leak rates, ridges and seeds."""
    if case.note == "72 seeds":
        return [LEAK], [RIDGE], list(range(72))
    return [n / 10 for n in range(1, 10)], [10.0**n for n in range(-7, 1)], [0, 1, 2]


def process(module, *words):
    """Work that runs a module as a process of its own, and reads its error from the last line."""
    command = [sys.executable, "-m", f"benchmarks.speed.{module}", *words]
    return lambda: float(
        subprocess.run(command, capture_output=True, check=True).stdout.split()[-1]
    )


def sweep_by_trials(case, trial):
    """The best validation error of a fit per trial, spread over all cores, one thread each."""
    from joblib import Parallel, delayed

    rng, count = np.random.default_rng(0), case.steps + 200
    y = rng.normal(np.sin(np.linspace(0, 540 * np.pi, count)), 0.003)[: case.steps, None]
    jobs = (delayed(trial)(case, y, 8000, *point) for point in itertools.product(*grid(case)))
    return min(Parallel(n_jobs=-1)(jobs))

"""Small data sets in memory, and experiments on them."""

import numpy as np

from rcx import experiment
from rcx.config import load
from rcx.data.base import Recording, Sequences, Series

SOURCES = {"forecast": "sine", "regress": "narma", "classify": "mnist"}


def series(targets, inputs=None):
    names = [f"y{c}" for c in range(targets.shape[1])]
    others = [] if inputs is None else [f"u{c}" for c in range(inputs.shape[1])]
    return Series([Recording.of(targets, inputs)], names, others)


def waves(count=90, seed=0):
    """Sequences of 20 to 50 steps, whose class is their frequency."""
    rng = np.random.default_rng(seed)
    labels, lengths = np.arange(count) % 3, rng.integers(20, 51, count)
    angles = np.arange(50) * (0.2 + 0.5 * labels[:, None]) + rng.uniform(0, 6, (count, 1))
    values = np.stack([np.sin(angles), np.cos(angles)], axis=-1) + rng.normal(
        0, 0.1, (count, 50, 2)
    )
    values *= (np.arange(50) < lengths[:, None])[:, :, None]
    ids = np.arange(count).astype(str)
    return Sequences(values[:, None], lengths, labels, ["slow", "medium", "fast"], ids)


def configure(kind="forecast", **blocks):
    """A config for data in memory: its source only has to suit the task."""
    blocks = {
        "reservoir": {"units": 20},
        **blocks,
        "task": {"kind": kind, **blocks.get("task", {})},
    }
    return load({"data": {"kind": SOURCES[kind]}, **blocks})


def run(data, kind="forecast", **blocks):
    return experiment.run(configure(kind, **blocks), data)

"""Any accepted model key, changed, changes the output. The cases come from the fields."""

import contextlib
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest

from rcx import experiment
from rcx.component import kinds
from rcx.config import load
from rcx.config.fields import alternatives
from rcx.config.problems import Inapplicable
from rcx.data.base import Recording, Sequences, Series
from rcx.errors import ConfigError

random = np.random.default_rng(0)
drive = random.uniform(-1, 1, (200, 3))
wave = 3 + np.sin(np.arange(200)[:, None] / [3, 4, 5]) + 0.1 * drive
labels = (np.arange(60) % 10).clip(max=2)  # two of the classes are rare
values = random.normal(labels[:, None, None, None] / 4, 1, (60, 1, 12, 3))
DATA = {
    "forecast": ("lorenz", Series([Recording.of(wave)], list("xyz"))),
    "regress": (
        "narma",
        Series([Recording.of(wave.clip(0, 3.8), drive)], list("xyz"), list("uvw")),
    ),
    "classify": ("mnist", Sequences(values, np.full(60, 12), labels, "abc", labels.astype(str))),
}
SETTINGS = [
    ("forecast", "train,open_loop", None),
    ("forecast", "train,closed_loop", None),
    ("forecast", "train,online", None),
    ("regress", "train,test,online", None),
    ("classify", "train,test,online", None),
    *(("forecast", "train,online", {"reservoir": kind}) for kind in kinds("reservoir")),
    *(("forecast", "train,online", {"readout": kind}) for kind in kinds("readout")),
]
# Keys that act only beside others.
NEEDS = {"task.average": {"ensemble": 3}, "task.simulated": {"feedback_scaling": 0.3}}
NEEDS["task.refits"] = {"lags": 1, "ridge": 1.0}
NEEDS["task.saturates"] = {"units": 150, "ridge": 1e-6}  # overfitted, so that it overshoots


def candidates(annotation, value, weights):
    """Other values that a key might take: every word, and a few numbers."""
    for each in alternatives(annotation):
        if get_origin(each) is Literal:
            yield from (word for word in get_args(each) if word != "auto")
        elif get_origin(each) is tuple:
            for size in 25.0, 0.5:  # a period, or a quantile
                yield from ([item] for item in candidates(get_args(each)[0], size, weights))
        elif each is int:
            yield value + 1 if isinstance(value, int) else 2
        elif each is float:
            yield value / 2 if value and isinstance(value, float) else 0.1
        else:
            yield from {bool: [not value], Path: [weights], str: ["relu"]}.get(each, [])


def output(config, data):
    result = experiment.run(config, data)
    return [vars(rows) for rows in result.predictions.values()], result.metrics["phases"]


@pytest.mark.parametrize(("task", "phases", "swapped"), SETTINGS, ids=str)
def test_every_accepted_change_changes_the_output(task, phases, swapped, tmp_path):
    np.savez(weights := tmp_path / "weights.npz", W=0.5 * np.eye(24))
    source, data = DATA[task]
    if swapped == {"reservoir": "local"}:  # a field that is wider than a window
        data = Series([Recording.of(np.hstack([wave, wave[::-1]]))], list("uvwxyz"))
    base = load({"data": source, "task": task} | (swapped or {}), {"phases": phases})
    for smaller in {"units": 24}, {"window": 1, "overlap": 1}:
        with contextlib.suppress(Inapplicable):
            base = base.override(smaller)
    expected, tried, without_effect = output(base, data), set(), []
    keys = {
        f"{name}.{key}": (field.annotation, getattr(block, key))
        for name, block in base.blocks().items()
        if name in (swapped or ("task", "reservoir", "readout"))
        for key, field in type(block).model_fields.items()
    }
    for key, (annotation, value) in keys.items():
        own = base.override(NEEDS[key]) if key in NEEDS else base
        for other in candidates(annotation, value, weights):
            if other in (value, [value]):
                continue
            try:
                found = output(own.override({key: other}), data)
            except ConfigError:
                continue
            tried.add(key)
            with contextlib.suppress(AssertionError):
                np.testing.assert_equal(found, expected if own is base else output(own, data))
                without_effect.append(f"{key}={other}")
    assert without_effect == []
    assert set(keys) - tried <= set(base.idle_keys())

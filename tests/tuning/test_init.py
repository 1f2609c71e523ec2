"""What `rcx init` writes is untouched: it gets the model that a config of no settings gets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rcx
from rcx.cli import main


@pytest.mark.parametrize(
    ("words", "data", "task"),
    [
        ("--horizon 6", {}, {"horizon": 6}),
        ("--task regress --inputs u", {"inputs": "u"}, "regress"),
        ("--task detect", {}, "detect"),
    ],
)
def test_a_written_config_runs_as_an_empty_one(tmp_path, monkeypatch, words, data, task):
    monkeypatch.chdir(tmp_path)
    steps, (u, noise) = np.arange(120), np.random.default_rng(0).normal(size=(2, 120))
    y = 50 + 0.2 * steps + 5 * np.sin(2 * np.pi * steps / 12) + u + noise
    frame = pd.DataFrame({"month": pd.date_range("2010", periods=120, freq="MS"), "u": u, "y": y})
    frame.to_csv("a.csv", index=False)
    assert main(["init", "a.csv", "--target", "y", *words.split(), "-o", "a.yaml"]) == 0
    written = rcx.run("a.yaml")
    empty = rcx.run(
        {"data": {"kind": "table", "path": "a.csv", "targets": "y"} | data, "task": task}
    )
    assert written.config["task"] == empty.config["task"]
    assert_array_equal(written.frame()["prediction"], empty.frame()["prediction"])

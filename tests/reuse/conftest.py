import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rcx.cli import main


class Shell:
    """Runs commands in this process, in an empty folder."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, command, code=0):
        status = main([*shlex.split(command), "--no-plots"])
        self.out, self.err = self.capsys.readouterr()
        assert status == code, self.err
        return self

    def run(self, command):
        """The folder that a command makes."""
        return Path(json.loads(self(f"{command} --json").out)["run"])

    def train(self, frame, data="", task="", rest="", kind="forecast"):
        """A small model of a table, with nothing left to tune."""
        frame.to_csv("train.csv", index=False)
        source = "sequences" if kind == "classify" else "table"
        Path("c.yaml").write_text(
            f"data: {{kind: {source}, path: train.csv, {data}}}\ntask: {{kind: {kind}, {task}}}\n"
            "reservoir: {units: 30}\nreadout: {kind: bayesian, ridge: 1e-6}\n",
            encoding="utf-8",
        )
        return self.run(f"run c.yaml {rest}")


@pytest.fixture
def rcx(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


@pytest.fixture
def days():
    """200 days that end on 31 December, with y[t] = 0.5 y[t-1] + u[t]."""
    u, y = np.random.default_rng(0).normal(size=200), np.zeros(200)
    for t in range(1, 200):
        y[t] = 0.5 * y[t - 1] + u[t]
    return pd.DataFrame({"day": pd.date_range(end="2023-12-31", periods=200), "u": u, "y": y})


@pytest.fixture
def waves():
    """A long table of 30 sequences of 20 to 50 steps, in two classes."""
    rng, parts = np.random.default_rng(0), []
    for index in range(30):
        steps, label = np.arange(rng.integers(20, 51)), ["遅い", "$x$"][index % 2]
        x = np.sin(steps * [0.2, 1.5][index % 2] + rng.uniform(0, 6))
        parts.append(pd.DataFrame({"id": f"s{index}", "x": x, "label": label}))
    return pd.concat(parts, ignore_index=True)

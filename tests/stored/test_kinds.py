"""A stored run of each kind of model opens without its data, and answers as it did then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rcx import load
from rcx.cli import main
from rcx.models.schema import _KINDS

STORED = sorted(Path(__file__).parent.glob("format_*/kinds/*"))


def test_every_kind_of_model_is_stored():
    found = set()
    for path in Path(__file__).parent.glob("format_2/**/model.npz"):
        meta = json.loads(str(np.load(path)["meta"]))
        found |= {meta["kind"], *(member["kind"] for member in meta["members"])}
    assert found == set(_KINDS)


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parts[-3]}-{path.name}")
def test_it_draws_predicts_and_learns_on(stored, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(stored, "run")

    def rcx(command):
        status = main([*command.split(), "--runs-dir", ".", "--json"])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out)

    metrics = json.loads(Path("run/metrics.json").read_text(encoding="utf-8"))
    assert rcx("show run")["phases"] == metrics["phases"]
    assert load("run").width == metrics["model"]["features"]
    rcx("plot run")
    assert list(Path("run/plots").glob("*.png"))
    rcx("predict run run/later.csv -o out.csv")
    updated = Path(rcx("update run run/later.csv --no-plots")["run"], "predictions.csv")
    for found, expected in ("out.csv", "run/predicted.csv"), (updated, "run/updated.csv"):
        # Some features are float32, whose rounding differs between processors.
        assert_frame_equal(pd.read_csv(found), pd.read_csv(expected), rtol=1e-4, atol=1e-6)

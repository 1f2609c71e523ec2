"""Folders that earlier versions stored must open whole, and answer as they did then."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rcx import experiment, load
from rcx.cli import main
from rcx.models import archive

HERE = Path(__file__).parent
FORMATS = range(1, max(experiment.FORMAT, archive.FORMAT) + 1)
FOLDERS = ["forecast", "regress", "classify", "update", "sweep"]


@pytest.fixture(params=FORMATS)
def rcx(request, tmp_path, monkeypatch, capsys):
    """Runs a command in a copy of one format's folders, and returns its JSON."""
    folder = shutil.copytree(HERE / f"format_{request.param}", tmp_path / "stored")
    for path in [*folder.rglob("*.yaml"), *folder.rglob("*.json")]:
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace("$FOLDER", folder.as_posix()), encoding="utf-8")
    monkeypatch.chdir(folder)

    def rcx(command):
        drawn = [] if command.startswith("plot") else ["--no-plots"]
        status = main([*command.split(), "--runs-dir", ".", "--json", *drawn])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out)

    return rcx


def assert_same(found, stored):
    assert_frame_equal(pd.read_csv(found), pd.read_csv(stored), rtol=1e-7)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_is_shown_drawn_and_loaded_without_its_data(rcx, name):
    Path("days.csv").unlink()
    Path("waves.csv").unlink()
    stored = json.loads(Path(name, "metrics.json").read_text(encoding="utf-8"))
    assert rcx(f"show {name}")["phases"] == stored["phases"]
    rcx(f"plot {name}")
    assert list(Path(name, "plots").glob("*.png"))
    assert load(name).members[0].width == stored["model"]["features"]


def test_every_folder_is_listed(rcx):
    assert sorted(Path(run["run"]).name for run in rcx("ls")["runs"]) == sorted(FOLDERS)


@pytest.mark.parametrize("name", ["forecast", "update"])
def test_a_forecast_goes_on_from_the_stored_state(rcx, name):
    rcx(f"predict {name} -o out.csv")
    assert_same("out.csv", Path(name, "forecast.csv"))


def test_a_model_learns_on_as_it_did(rcx):
    again = Path(rcx("update forecast later.csv")["run"])
    for file in ("predictions.csv", "forecast.csv"):
        assert_same(again / file, Path("update", file))


def test_a_regression_predicts_as_it_did(rcx):
    rcx("predict regress later.csv -o out.csv")
    assert_same("out.csv", "regress.csv")


def test_a_classifier_scores_as_it_did(rcx):
    rcx("predict classify waves.csv -o out.csv")
    found, stored = (
        pd.read_csv(path, index_col="id").drop(columns="phase").sort_index()
        for path in ("out.csv", "classify/predictions.csv")
    )
    assert_frame_equal(found, stored, rtol=1e-7)


@pytest.mark.parametrize("name", ["forecast", "regress", "classify", "sweep/best"])
def test_a_stored_config_repeats_its_run(rcx, name):
    again = Path(rcx(f"run {name}/config.yaml")["run"])
    assert_same(again / "predictions.csv", Path(name, "predictions.csv"))


def test_an_interrupted_sweep_resumes(rcx):
    table = Path("sweep/trials.csv")
    shutil.copy(table, "whole.csv")
    table.write_bytes(b"".join(table.read_bytes().splitlines(keepends=True)[:-1]))
    Path("sweep/metrics.json").unlink()
    shutil.rmtree("sweep/best")
    rcx("sweep --resume sweep")
    assert_same(table, "whole.csv")

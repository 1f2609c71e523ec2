"""A stored sweep of each kind is listed, compared, drawn and resumed."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rcx.cli import main

NAMES = ["cell", "detect", "label", "numbers", "study"]


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("format_*/sweeps")), ids=lambda p: p.parts[-2]
)
def rcx(request, tmp_path, monkeypatch, capsys):
    """Runs a command in a copy of one format's sweeps, and returns what it prints."""
    folder = shutil.copytree(request.param, tmp_path / "stored")
    for path in [*folder.rglob("*.yaml"), *folder.rglob("*.json")]:
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace("$FOLDER", folder.as_posix()), encoding="utf-8")
    monkeypatch.chdir(folder)

    def rcx(command):
        status = main([*command.split(), "--runs-dir", "."])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out) if "--json" in command else out

    return rcx


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text(encoding="utf-8"))


def test_they_are_listed_and_compared_without_their_data(rcx):
    for path in Path().glob("*.csv"):
        path.unlink()
    listed = {run["run"]: run["sweep"] for run in rcx("ls --json")["runs"]}
    assert listed == {name: metrics(name)["sweep"] for name in NAMES}
    compared = rcx(f"compare {' '.join(NAMES)} --json --no-plots")
    assert [run["phases"] for run in compared["runs"]] == [metrics(n)["phases"] for n in NAMES]
    assert {"detect", "label", "regress"} == set(compared["differences"]["task.kind"])
    assert Path(rcx("compare cell study --json")["figure"]).is_file()


def test_a_study_gives_each_points_median_in_validation_and_in_the_test(rcx):
    Path("points.csv").write_text(rcx("show study --table csv"), encoding="utf-8")
    points, trials = pd.read_csv("points.csv"), pd.read_csv("study/trials.csv")
    medians = trials.groupby(trials.index // 2)[["score", "test.nrmse"]].median()
    assert points[["validation NRMSE", "test NRMSE"]].to_numpy() == pytest.approx(
        medians.to_numpy()
    )
    assert rcx("plot study --figure sweep_test --json")["files"] == [
        str(Path("study/plots/sweep_test.png"))
    ]


@pytest.mark.parametrize("name", NAMES)
def test_it_is_drawn_and_resumed(rcx, name):
    assert Path(rcx(f"plot {name} --figure sweep --json")["files"][0]).stat().st_size
    table, before = Path(name, "trials.csv"), metrics(name)
    whole = pd.read_csv(table)
    table.write_bytes(b"".join(table.read_bytes().splitlines(keepends=True)[:-1]))
    Path(name, "metrics.json").unlink()
    shutil.rmtree(Path(name, "best"))
    after = rcx(f"sweep --resume {name} --no-plots --json")
    # Some features are float32, whose rounding differs between processors.
    assert_frame_equal(pd.read_csv(table)[whole.columns], whole, rtol=1e-3)
    assert after["sweep"]["best"]["values"] == before["sweep"]["best"]["values"]

"""Alarms, step labels and numbers for sequences, from `init` to a live stream."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rcx.report.figures import figures
from rcx.store import runs

SMALL = "units=30 leak_rate=0.7 spectral_radius=0.9 input_scaling=0.5"


def stream(rcx, monkeypatch, folder, file):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(file).read_bytes())))
    return pd.read_csv(io.StringIO(rcx(f"update {folder} -").out))


def three_ways(rcx, monkeypatch, folder):
    """The answers for new.csv from `predict`, from `update` and from a stream."""
    predicted = pd.read_csv(io.StringIO(rcx(f"predict {folder} new.csv").out))
    updated = pd.read_csv(rcx.run(f"update {folder} new.csv") / "predictions.csv")
    return predicted, updated, stream(rcx, monkeypatch, folder, "new.csv")


@pytest.fixture
def sensor():
    y = np.random.default_rng(0).normal(np.sin(np.arange(1200) / 8), 0.05)
    y[[700, 1010, 1150]] += 0.7
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=1200, freq="h"), "y": y})


def test_alarms_are_the_same_in_one_run_and_in_later_rows(rcx, monkeypatch, sensor):
    sensor[:1000].to_csv("old.csv", index=False)
    sensor[1000:].to_csv("new.csv", index=False)
    sensor.to_csv("all.csv", index=False)
    folder = rcx("init old.csv --task detect").run("run old.yaml")
    whole = pd.read_csv(rcx.run("run old.yaml data.path=all.csv") / "predictions.csv")
    assert whole.step[whole.alarm == 1].tolist() == [700, 1010, 1150]
    for table in three_ways(rcx, monkeypatch, folder):
        assert_allclose(table[["step", "score", "alarm"]], whole[["step", "score", "alarm"]][1000:])
    assert ",1\n" not in rcx(f"predict {folder} new.csv threshold=9").out
    (figure,) = figures(runs.read(folder)).values()
    assert figure.axes[0].lines[1].get_ydata().tolist() == pytest.approx([sensor.y[700]])


def test_a_fresh_start_keeps_what_is_normal(rcx, sensor):
    sensor[:1000].to_csv("old.csv", index=False)
    sensor[1080:].to_csv("new.csv", index=False)
    folder = rcx("init old.csv --task detect").run("run old.yaml")
    table = pd.read_csv(io.StringIO(rcx(f"predict {folder} new.csv").out))
    assert table.step[table.alarm == 1].tolist() == [70]
    assert "Alarms: 1, at" in rcx.err


def test_uneven_times_leave_a_detector_its_rows(rcx, sensor):
    sensor.time += pd.to_timedelta(np.random.default_rng(0).integers(0, 59, 1200), "min")
    sensor.to_csv("old.csv", index=False)
    folder = rcx("init old.csv --task detect").run("run old.yaml")
    assert_allclose(pd.read_csv(folder / "predictions.csv").truth, sensor.y)


def test_steps_are_labelled_by_name_in_files_and_streams(rcx, monkeypatch):
    fast = np.arange(900) // 75 % 2
    table = pd.DataFrame({"u": np.sin(np.cumsum(0.2 + 1.5 * fast))})
    table["gait"] = np.where(fast, "=run", "walk")
    table[:700].to_csv("old.csv", index=False)
    table[700:].to_csv("new.csv", index=False)
    folder = rcx(f"init old.csv --task label {SMALL}").run("run old.yaml")
    for answers in three_ways(rcx, monkeypatch, folder):
        assert set(answers.label) == {"'=run", "walk"}
        assert (answers.label == answers.prediction).mean() > 0.9
    assert list(figures(runs.read(folder))) == ["segments", "confusion"]
    table[700:].assign(gait="hop").to_csv("new.csv", index=False)
    assert "line 2" in rcx(f"update {folder} new.csv", 2).err


def test_numbers_for_sequences_from_a_ts_file(rcx, monkeypatch):
    sizes = np.random.default_rng(0).uniform(1, 3, 80)
    lines = [",".join(map(str, size * np.sin(np.arange(20)))) + f":{size}\n" for size in sizes]
    for name, part in ("old.ts", lines[:60]), ("new.csv", lines[60:]):
        Path(name).write_text("@targetLabel true\n@data\n" + "".join(part))
    assert "`regress`" in rcx("init old.ts", 2).err
    folder = rcx(f"init old.ts --task regress {SMALL}").run("run old.yaml")
    for answers in three_ways(rcx, monkeypatch, folder):
        assert_allclose(answers.truth, sizes[60:])
        assert_allclose(answers.prediction, sizes[60:], atol=0.05)
    assert list(figures(runs.read(folder))) == ["predictions"]

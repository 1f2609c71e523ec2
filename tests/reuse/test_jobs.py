"""From a user's file to a result, through the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rcx as api
from rcx.config import load

UNTUNED = "units=20 leak_rate=0.5 spectral_radius=0.8 input_scaling=0.5 ridge=1.0"


def test_init_says_what_it_found_and_writes_a_config_that_runs(rcx, days):
    days.drop(index=50).rename(columns={"y": "Sales, net"}).to_csv("a.csv", index=False)
    said = rcx("init a.csv --target 'sales, net' --horizon 5 -o sub/a.yaml").out
    assert all(fact in said for fact in ("199", "'day', every day", "missing: carry", "'u'"))
    config = load("sub/a.yaml")
    assert (config.data.targets, config.data.missing) == (("Sales, net",), "carry")
    assert "path: ../a.csv" in Path("sub/a.yaml").read_text()
    assert "reservoir.units" in config.auto
    assert len(pd.read_csv(rcx.run(f"run sub/a.yaml {UNTUNED}") / "forecast.csv")) == 5


def test_init_overwrites_only_with_force_and_never_the_data(rcx, days):
    days.to_csv("a.csv", index=False)
    Path("a.yaml").write_text("mine")
    assert "--force" in rcx("init a.csv", 2).err
    assert "your data" in rcx("init a.csv -o a.csv --force", 2).err
    assert "Did you mean" in rcx("init a.csv --target yy --force", 2).err
    assert Path("a.yaml").read_text() == "mine"
    rcx("init a.csv --force")
    assert load("a.yaml").task.horizon == 14


def test_init_finds_ids_known_inputs_and_labels(rcx, days, waves):
    days.loc[190:, "y"] = np.nan
    pd.concat([days.assign(shop="A"), days.assign(shop="B")]).to_csv("a.csv", index=False)
    rcx("init a.csv --target y")
    config = load("a.yaml")
    assert (config.data.id, config.data.known_inputs, config.task.horizon) == ("shop", ("u",), 10)
    waves.to_csv("b.csv", index=False)
    rcx("init b.csv")
    assert (load("b.yaml").task.kind, load("b.yaml").data.label) == ("classify", "label")


@pytest.mark.parametrize(
    ("step", "first", "last"),
    [("D", "2024-01-01", "2024-01-31"), ("ME", "2024-01-31", "2026-07-31")],
)
def test_the_forecast_is_dated_in_the_files_units_and_starts_with_the_next_value(
    rcx, step, first, last
):
    y = 1e6 + 1000 * np.resize([3, 1, 4, 1.5, 5, 9, 2], 231)
    frame = pd.DataFrame({"=1+1": pd.date_range(end="2023-12-31", periods=200, freq=step)})
    run = rcx.train(frame.assign(売上=y[:200]), task="horizon: 31, washout: 40")
    forecast = pd.read_csv(run / "forecast.csv")
    assert list(forecast) == ["'=1+1", "売上", "売上_low", "売上_high"]
    assert forecast.iloc[[0, -1], 0].tolist() == [first, last]
    assert forecast["売上"][0] == pytest.approx(y[200], abs=1)


def test_the_forecast_follows_known_inputs_and_needs_enough_of_them(rcx, days):
    frame = days.assign(y=days.y.mask(days.index >= 190))
    keys = "targets: y, known_inputs: u"
    run = rcx.train(frame, keys, "horizon: 10", "include_inputs=true")
    assert np.allclose(pd.read_csv(run / "forecast.csv").y, days.y[190:], atol=1e-3)
    assert "14 missing" in rcx("run c.yaml horizon=24", 2).err
    assert "future" in rcx(f"predict {run}", 2).err
    days[190:][["day", "u"]].to_csv("plan.csv", index=False)
    rcx(f"predict {run} plan.csv -o out.csv")
    assert Path("out.csv").read_text() == (run / "forecast.csv").read_text()


def test_each_id_has_its_own_state_and_washout(rcx):
    sizes = {"a": 80, "b": 200, "c": 131}
    parts = [pd.DataFrame({"id": id, "y": np.sin(np.arange(n) / 3)}) for id, n in sizes.items()]
    run = rcx.train(pd.concat(parts), "id: id", "washout: 10", "split.train=1.0 phases=[train]")
    fitted = pd.read_csv(run / "predictions.csv").groupby("id").size().to_dict()
    assert fitted == {id: size - 11 for id, size in sizes.items()}


def test_filled_values_are_not_scored(rcx, days):
    days.loc[180, "y"] = np.nan
    rows = pd.read_csv(rcx.train(days, "targets: y, missing: carry") / "predictions.csv")
    assert "1 empty cell" in rcx.err
    assert set(rows[rows.truth.isna()].step) == {180}


@settings(max_examples=12)
@given(
    row=st.integers(161, 198),
    cell=st.sampled_from([("y", 1e3), ("y", np.nan), ("u", -50), ("u", np.nan), ("sky", "hail")]),
)
def test_no_cell_changes_an_earlier_prediction(rcx, days, row, cell):
    def predictions(frame):
        frame.to_csv("a.csv", index=False)
        data = {"kind": "table", "path": "a.csv", "targets": "y", "inputs": ["u", "sky"]}
        config = {"data": data | {"missing": "carry"}, "reservoir": {"units": 10}}
        phases = ["train", "open_loop", "closed_loop", "online"]
        return api.run(config, {"phases": phases, "horizon": 5}).predictions

    frame = days.assign(sky=np.resize(["sun", "rain", "sun"], 200))
    frame.loc[row - 1, ["y", "u"]] = np.nan
    before = predictions(frame)
    frame.loc[row, cell[0]] = cell[1]
    for phase, after in predictions(frame).items():
        earlier = after.step <= row
        for name in ("prediction", "low", "high"):
            old, new = (getattr(rows, name)[earlier] for rows in (before[phase], after))
            np.testing.assert_allclose(new, old, atol=1e-9, err_msg=phase)


def test_sine_drift_is_followed_only_by_the_online_readout():
    predictions = api.run("sine_drift").predictions
    late = {p: np.abs(r.prediction - r.truth)[-300:].mean() for p, r in predictions.items()}
    assert late["online"] < 0.05 < 0.5 < late["open_loop"]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("series/airline-passengers.csv", ""),
        ("series/international-airline-passengers.csv", ""),
        ("series/daily-min-temperatures.csv", ""),
        ("series/daily-minimum-temperatures-in-me.csv", "unreadable=missing"),
        ("series/monthly-sunspots.csv", ""),
        ("series/co2-weekly.csv", ""),
        ("series/co2-mm-mlo.csv", "names=a,b,c,d,e,f,g --target c"),
        ("series/ETTh1.csv", "--target OT"),
        ("series/pollution.csv", "--target pm2.5 --inputs cbwd,TEMP"),
        ("series/santafe-laser.txt", ""),
        ("series/gas-furnace.csv", "--task regress"),
        ("series/silverbox-SNLS80mV.csv", "--task regress"),
        (
            "series/cascaded-tanks-dataBenchmark.csv",
            "--inputs uEst --target yEst test_inputs=uVal test_targets=yVal",
        ),
        ("sequences/BasicMotions_TRAIN.ts", ""),
        ("sequences/ECG200_TRAIN.tsv", ""),
        ("sequences/GunPoint_TRAIN.ts", ""),
        ("sequences/ItalyPowerDemand_TRAIN.ts", ""),
        ("sequences/JapaneseVowels_TRAIN.ts", ""),
    ],
)
def test_published_files_go_through_init_and_run(rcx, real_data, name, keys):
    rcx(f"init '{real_data / name}' {keys} {UNTUNED} -o a.yaml")
    assert api.run("a.yaml").metrics["status"] == "ok"

"""From a user's file to a result, through the command line."""

import io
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


def test_a_dataframe_gives_what_its_file_gives(rcx, days):
    days = days.assign(sky=pd.Categorical(np.where(days.u > 0, "sun", "rain")))
    days.to_csv("a.csv", index=False)
    config = {"task": {"horizon": 3}, "reservoir": {"units": 20}}
    keys = {"targets": "y", "data.inputs": ["u", "sky"]}
    filed = api.run(config | {"data": {"kind": "table", "path": "a.csv"}}, keys)
    for frame in (
        days,
        days.set_index("day"),
        days.set_index(days.day.dt.to_period("D"))[["sky", "u", "y"]],
    ):
        assert api.run(config, keys, table=frame).metrics["phases"] == filed.metrics["phases"]
    # Row numbers that a filter left behind are no column.
    result = api.run(config, table=days.y[days.index != 7])
    assert tuple(result.model.layout["targets"]) == ("y",)
    elapsed = days.y.set_axis(pd.to_timedelta(np.arange(200), "s"))
    assert float(api.run(config, table=elapsed).future.rows.time[0]) == 200
    for wrong in (days.to_numpy(), days.assign(y=["a", *days.y[1:]]), days[:0]):
        with pytest.raises(api.RcxError, match=r"DataFrame|the array holds object"):
            api.run(config, table=wrong)


def test_several_targets_may_have_commas_in_their_names(rcx, days):
    days.assign(**{"a,b": days.u**2}).rename(columns={"y": "Sales, net"}).to_csv("a.csv")
    rcx("init a.csv --target 'Sales, net' --target u --target a,b")
    assert load("a.yaml").data.targets == ("Sales, net", "u", "a,b")


@pytest.mark.parametrize("save", ["to_csv a.csv", "to_excel a.xlsx", "to_parquet a.parquet"])
def test_init_knows_labelled_sequences_in_any_format(rcx, waves, save):
    method, name = save.split()
    for column, options in (("label", ""), ("Gait", "--target gait")):
        getattr(waves.rename(columns={"label": column}), method)(name, index=False)
        assert "to classify" in rcx(f"init {name} --force {options}").out
    assert "to forecast" in rcx(f"init {name} --force --target x").out


def test_counters_and_codes_in_a_table_of_sequences_are_not_channels(rcx, waves):
    waves = waves.sort_values("label", kind="stable", ignore_index=True)
    waves.assign(code=pd.factorize(waves.label)[0], n=waves.groupby("id").cumcount()).to_csv(
        "a.csv"
    )
    source = {"data": {"kind": "sequences", "path": "a.csv"}}
    assert load(source).data.load().layout["table"]["targets"] == ["x"]
    assert "left out 'column1', 'code', 'n'" in rcx("init a.csv").err
    assert load(source, {"channels": "x,code"}).data.load().values.shape[3] == 2
    steps = np.random.default_rng(0).normal(size=(20, 6))
    pd.DataFrame(steps).add_prefix("t").assign(label=["a"] * 10 + ["b"] * 10).to_csv("a.csv")
    assert np.allclose(load(source).data.load().values[:, 0, :, 0], steps)


def test_a_new_recording_whose_clock_starts_again_is_not_taken_for_an_old_one(rcx, days):
    rig = days[["u", "y"]].assign(time=np.arange(200) / 10)
    run = rcx.train(rig[:100], "targets: y, inputs: u", kind="regress")
    rig.to_csv("grown.csv", index=False)
    rig.assign(u=-rig.u, y=-rig.y).to_csv("other.csv", index=False)

    def learnt(command):
        return len(pd.read_csv(rcx.run(f"update {command}") / "predictions.csv"))

    assert learnt(f"{run} grown.csv") == 100
    assert "--afresh" in rcx(f"update {run} other.csv", 2).err
    assert learnt(f"{run} other.csv --continue") == 100
    assert learnt(f"{run} other.csv --afresh") == 200
    assert "nothing new" in rcx("update latest other.csv --afresh").err


def test_init_finds_numbered_ids_and_a_future_that_stands_first(rcx, days):
    days.loc[195:, "y"] = np.nan
    pd.concat([days.assign(shop=n) for n in (1, 2)])[::-1].to_csv("a.csv", index=False)
    rcx("init a.csv --target y")
    config = load("a.yaml")
    assert (config.data.id, config.data.known_inputs, config.task.horizon) == ("shop", ("u",), 5)
    assert "the last rows lack 'y'" in rcx("init a.csv --force").out


def test_two_columns_may_tell_series_apart(rcx, days, waves):
    table = pd.concat(days.assign(shop=s, item=i) for s in "ab" for i in (1, 2))
    old = table.day < "2023-12-30"
    table[old].to_csv("a.csv", index=False)
    table[~old].to_csv("new.csv", index=False, header=False)
    assert "in 4 series" in rcx(f"init a.csv --horizon 2 id=shop,item {UNTUNED}").out
    assert load("a.yaml").data.targets == ("u", "y")
    assert load("a.yaml", {"id": ["shop", "item"]}).data.id == "shop,item"
    rcx("run a.yaml")
    forecast = pd.read_csv(rcx.run("update latest new.csv") / "forecast.csv")
    assert list(forecast["shop,item"].unique()) == ["a / 1", "a / 2", "b / 1", "b / 2"]
    assert set(forecast.day) == {"2024-01-01", "2024-01-02"}
    number = waves.pop("id").str[1:].astype(int)
    waves.assign(person=number // 5, trial=number % 5).to_csv("w.csv", index=False)
    assert "30, and no test" in rcx("init w.csv --task classify id=person,trial").out


def test_test_data_that_was_trained_on_is_not_passed_over(rcx, days, waves):
    days[50:150].to_csv("a.csv", index=False)
    days[140:].to_csv("b.csv", index=False)
    assert "10 rows from here on are in" in rcx("init a.csv --test b.csv", 2).err
    days[140:].assign(y=-days.y).to_csv("b.csv", index=False)  # another recording of those days
    rcx("init a.csv --test b.csv")
    days[:50].to_csv("b.csv", index=False)
    assert "learns from its future" in rcx("init a.csv --test b.csv --force").err
    waves.to_csv("w.csv", index=False)
    assert "flattered by 30 sequences" in rcx("init w.csv --test w.csv").err


def test_predict_overwrites_neither_the_data_nor_a_run(rcx, days):
    run = rcx.train(days, "targets: y", "horizon: 2")
    for output in ("train.csv", run / "log.txt", run / "forecast.csv"):
        before = Path(output).read_bytes()
        rcx(f"predict {run} -o {output}", 2)
        assert Path(output).read_bytes() == before
    assert "is a folder" in rcx(f"predict {run} -o .", 2).err
    assert "out.csv" in rcx(f"predict {run} -o out.xlsx", 2).err


def test_a_stream_may_take_a_lone_bad_cell_as_missing(rcx, days, monkeypatch):
    run = rcx.train(days[["day", "y"]], task="horizon: 2")
    for keys, code in (("", 2), ("unreadable=missing missing=carry", 0)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"2024-01-01,ERR\n")))
        said = rcx(f"update {run} - {keys}", code).err
        assert ("data.unreadable=missing" if code else "taken as empty") in said


def test_a_forecast_from_a_file_that_repeats_the_last_rows_keeps_the_warm_state(rcx, days):
    days.loc[195:, "y"] = np.nan
    run = rcx.train(days, "targets: y, known_inputs: u", "horizon: 5")
    days[192:].to_csv("new.csv", index=False)
    assert "Left out 3 rows" in rcx(f"predict {run} new.csv --horizon 5 -o out.csv").err
    assert np.allclose(pd.read_csv("out.csv").y, pd.read_csv(run / "forecast.csv").y)
    assert "afresh" in rcx(f"predict {run} new.csv --horizon 5 --afresh").err
    assert "afresh" in rcx(f"predict {run} new.csv").err
    days[197:].to_csv("new.csv", index=False)
    assert "the saved state ends at" in rcx(f"predict {run} new.csv --horizon 2", 2).err


def test_a_series_without_new_rows_stays_in_the_forecast(rcx, days):
    table = pd.concat(days[["day", "y"]].assign(id=id) for id in "ab")
    run = rcx.train(table[table.day < "2023-12-30"], "id: id", "horizon: 2")
    table[:-2].to_csv("grown.csv", index=False)
    forecast = pd.read_csv(rcx.run(f"update {run} grown.csv") / "forecast.csv")
    assert forecast.groupby("id").day.first().to_dict() == {"a": "2024-01-01", "b": "2023-12-30"}
    table[(table.day > "2023-12-27") & (table.day < "2023-12-30")].to_csv("old.csv", index=False)
    rcx(f"predict {run} old.csv --horizon 2 -o out.csv")
    assert np.allclose(pd.read_csv("out.csv").y, pd.read_csv(run / "forecast.csv").y)


@pytest.mark.parametrize("usual", ["", "None"])
def test_an_event_is_not_carried_over_the_days_without_one(rcx, days, usual):
    event = (days.u > 1) | (days.index == 197)
    event[[195, 196, 198, 199]] = False
    table = days[["day"]].assign(y=10.0 * event, holiday=np.where(event, "feast", usual))
    table.loc[195:, "y"] = np.nan
    table.to_csv("a.csv", index=False)
    rcx("init a.csv --target y units=20 leak_rate=1 spectral_radius=0.1 input_scaling=0.5")
    assert load("a.yaml").data.missing == "error"
    forecast = pd.read_csv(rcx.run("run a.yaml") / "forecast.csv")
    assert np.allclose(forecast.y, [0, 0, 10, 0, 0], atol=0.5)

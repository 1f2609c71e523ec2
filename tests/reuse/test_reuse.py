"""`rcx predict` and `rcx update`."""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rcx import load
from rcx.store import live

MODELS = {
    "forecast": ("targets: y, inputs: u", "", "", "forecast"),
    "lead": ("targets: y, known_inputs: u", "lead: 3", "", "forecast"),
    "seasons": ("targets: y", "trend: damped, seasons: [7]", "", "forecast"),
    "ensemble": ("targets: y", "", "ensemble=2", "forecast"),
    "regress": ("targets: y, inputs: u", "", "", "regress"),
}
ALL_ROWS = "split.train=1.0 phases=[train]"


def trained(rcx, frame, model, rest=ALL_ROWS, more=""):
    data, task, keys, kind = MODELS[model]
    return rcx.train(frame, data + more, task, f"{keys} {rest}", kind)


def phase(run, name):
    rows = pd.read_csv(run / "predictions.csv")
    return rows[rows.phase == name].reset_index(drop=True)


def assert_same(rows, expected):
    columns = ["step", "truth", "prediction", "low", "high"]
    np.testing.assert_allclose(rows[columns], expected[columns], atol=1e-6)


@pytest.fixture
def stream(rcx, monkeypatch):
    def stream(run, text, code=0, keys=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return rcx(f"update {run} - {keys}", code).out

    return stream


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("dated", [True, False])
def test_120_rows_then_80_give_what_200_at_once_do(rcx, stream, monkeypatch, days, model, dated):
    days = days if dated else days.drop(columns="day")
    days.loc[[130, 170], "y"] = np.nan
    frozen, carry = "test" if model == "regress" else "open_loop", ", missing: carry"
    whole = trained(rcx, days, model, f"split.train=120 phases=[train,{frozen},online]", carry)
    run = Path(shutil.move(trained(rcx, days[:120], model, more=carry), "moved"))
    Path("train.csv").unlink()
    before = {path: path.read_bytes() for path in run.iterdir()}
    for name, rows in {"new": days[120:], "a": days[120:170], "b": days[170:]}.items():
        rows.iloc[:, ::-1].rename(columns=str.upper).to_csv(f"{name}.csv", index=False)

    assert "Continuing" in rcx(f"predict {run} new.csv -o out.csv {'--continue' * (not dated)}").err
    assert_same(pd.read_csv("out.csv"), phase(whole, frozen))
    first = rcx.run(f"update {run} a.csv")
    second = rcx.run(f"update {first} b.csv")
    assert_same(
        pd.concat([phase(first, "online"), phase(second, "online")]), phase(whole, "online")
    )
    monkeypatch.setattr(live, "CHUNK", 100)
    answers = stream(run, days[120:].to_csv(index=False, header=False))
    assert_same(pd.read_csv(io.StringIO(answers)), phase(whole, "online"))
    assert before == {path: path.read_bytes() for path in run.iterdir()}


def test_a_file_that_starts_elsewhere_starts_afresh(rcx, days):
    run = trained(rcx, days[:120], "forecast")
    days[:120].to_csv("new.csv", index=False)
    assert "afresh" in rcx(f"predict {run} new.csv -o out.csv").err
    assert_same(pd.read_csv("out.csv")[12:], phase(run, "train"))
    assert "time=false" in rcx(f"predict {run} new.csv --continue", 2).err


def test_without_a_file_the_forecast_goes_on_from_the_saved_state(rcx, days):
    both = pd.concat([days.assign(id="a"), days.assign(id="b", y=-days.y)])
    run = rcx.train(both, "targets: y, id: id", "horizon: 4")
    assert rcx(f"predict {run}").out == (run / "forecast.csv").read_text()
    assert len(pd.read_csv(io.StringIO(rcx(f"predict {run} horizon=9").out))) == 18


def test_a_forecast_past_a_new_file_is_dated_from_its_end(rcx, days):
    run = trained(rcx, days[:120], "ensemble")
    days[120:].to_csv("new.csv", index=False)
    rcx(f"predict {run} new.csv --horizon 2 -o out.csv")
    assert pd.read_csv("out.csv").day.tolist() == ["2024-01-01", "2024-01-02"]


def test_a_regression_needs_no_targets_and_exports_its_states_and_features(rcx, days):
    run = trained(rcx, days[:120], "regress", f"{ALL_ROWS} scale=none include_inputs=true")
    days[120:][["day", "u"]].to_csv("new.csv", index=False)
    rcx(f"predict {run} new.csv -o out.csv --states x.csv --features phi.npy")
    features, states = np.load("phi.npy"), pd.read_csv("x.csv")
    assert np.allclose(features, np.column_stack([np.ones(80), days.u[120:], states]))
    assert np.allclose(features @ load(run).weights.mean[:, 0], pd.read_csv("out.csv").prediction)


def test_a_generators_model_is_reused(rcx):
    run = rcx.run("run sine_drift")
    assert len(rcx(f"predict {run} --horizon 3").out.splitlines()) == 4
    Path("new.txt").write_text("0.5\n0.6\n")
    assert len(phase(rcx.run(f"update {run} new.txt"), "online")) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("new.csv units=5", "is trained"),
        ("new.csv -o new.csv", "overwritten"),
        ("other.csv", "no column 'u'"),
        ("absent.csv", "cannot be opened"),
        ("", "--horizon"),
    ],
)
def test_predict_refuses(rcx, days, words, message):
    run = trained(rcx, days, "forecast")
    days.to_csv("new.csv", index=False)
    days.drop(columns="u").to_csv("other.csv", index=False)
    assert message in rcx(f"predict {run} {words}", 2).err


@pytest.mark.parametrize("dated", [True, False])
def test_no_row_is_learnt_twice(rcx, days, dated):
    days = days if dated else days.drop(columns="day")
    run = trained(rcx, days[:150], "forecast", "split.train=120")
    days.to_csv("grown.csv", index=False)
    updated = rcx.run(f"update {run} grown.csv")
    assert "120 rows" in rcx.err
    assert phase(updated, "online").step.tolist() == list(range(120, 200))
    assert rcx.run(f"update {updated} grown.csv").samefile(updated)
    assert "nothing new" in rcx.err


def test_forgetting_can_be_set_for_an_update_and_its_figures_are_drawn(rcx, days):
    run = trained(rcx, days[:120], "forecast", "horizon=3")
    days[120:].to_csv("new.csv", index=False)
    updated = rcx.run(f"update {run} new.csv forgetting=0.9")
    assert load(updated).weights.forgetting == 0.9
    assert pd.read_csv(updated / "forecast.csv").day[0] == "2024-01-01"
    rcx(f"plot {updated}")
    assert list((updated / "plots").iterdir())


def test_a_strict_stream_skips_old_rows_and_saves_what_came_before_a_bad_one(rcx, stream, days):
    run = trained(rcx, days[:120], "forecast")
    lines = days[110:][["y", "day", "u"]].to_csv(index=False).splitlines()
    lines[20] = "oops" + lines[20]
    assert len(stream(run, "\n".join(lines), 2, "missing=error").splitlines()) == 1 + 9
    assert "line 21, column 'y'" in rcx.err
    assert load("runs/latest").frozen().checkpoints[""].step == 129


@pytest.mark.parametrize("key", ["", "local_seasons: false"])
def test_a_stream_of_local_hours_crosses_the_end_of_summer_time(
    rcx, stream, days, monkeypatch, key
):
    hours = pd.date_range(end="2024-10-27 04:00", periods=200, freq="h", tz="Europe/Berlin")
    days["day"] = hours.tz_localize(None)
    run = trained(rcx, days[:190], "forecast", more=f", timezone: Europe/Berlin, {key}")
    monkeypatch.setattr(live, "CHUNK", 20)
    answers = pd.read_csv(io.StringIO(stream(run, days[190:].to_csv(index=False))))
    kept = hours[190:] if key else hours[190:][~days.day[190:].duplicated()]
    assert pd.to_datetime(answers.time).tolist() == kept.tolist()


def test_a_stream_keeps_only_its_latest_predictions(rcx, stream, days, monkeypatch):
    monkeypatch.setattr(live, "KEPT", 25)
    run = trained(rcx, days[:120], "forecast")
    metrics = json.loads(stream(run, days[120:].to_csv(index=False), keys="--json"))
    assert metrics["update"]["rows"] == 80
    assert phase(Path(metrics["run"]), "online").step.tolist() == list(range(175, 200))


@pytest.mark.parametrize("keys", ["", "ensemble=2"])
def test_a_classifier_labels_new_sequences_alone_or_in_a_batch(rcx, waves, keys):
    run = rcx.train(waves, task="pool: max", rest=keys, kind="classify")
    waves.drop(columns="label").to_csv("all.csv", index=False)
    waves[waves.id == "s7"].to_csv("one.csv", index=False)
    rcx(f"predict {run} all.csv -o all_out.csv --features f.npy --states x.npy")
    rcx(f"predict {run} one.csv -o one_out.csv")
    rows, alone = pd.read_csv("all_out.csv"), pd.read_csv("one_out.csv")
    assert rows.prediction.tolist() == ["遅い", "$x$"] * 15
    assert np.allclose(rows.iloc[7, 4:].astype(float), alone.iloc[0, 4:].astype(float))
    assert (len(np.load("f.npy")), len(np.load("x.npy"))) == (30, len(waves))


def test_a_classifier_learns_only_new_sequences_from_a_file_or_a_stream(rcx, stream, waves):
    online = phase(rcx.train(waves, rest="phases=[train,online]", kind="classify"), "online")
    run = rcx.train(waves, kind="classify")
    updated = rcx.run(f"update {run} train.csv")
    streamed = pd.read_csv(io.StringIO(stream(run, waves.to_csv(index=False, header=False))))
    for rows in phase(updated, "online"), streamed:
        pd.testing.assert_frame_equal(rows, online, atol=1e-6)
    assert "nothing new" in rcx(f"update {updated} train.csv").err

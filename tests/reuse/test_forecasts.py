"""The default forecaster's saved model, as new rows come."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rcx as api
from rcx.cli import main

DAYS = pd.date_range("2020", periods=500)
WAVE = 80 + 10 * np.sin(2 * np.pi * np.arange(500) / 7)
NOISE = np.random.default_rng(0).normal(size=500)


def train(rcx, frame, data="", task=""):
    frame.to_csv("train.csv", index=False)
    source = f"data: {{kind: table, path: train.csv, {data}}}"
    Path("c.yaml").write_text(f"{source}\ntask: {{horizon: 7, strategy: direct, {task}}}\n")
    return rcx.run("run c.yaml")


def update(rcx, folder, frame):
    frame.to_csv("new.csv", index=False)
    return rcx.run(f"update {folder} new.csv")


def phases(folder):
    return json.loads((folder / "metrics.json").read_text())["phases"]


def test_init_then_run_discounts_a_bad_cell(rcx):
    y = np.where(np.arange(500) == 199, 9999, WAVE + NOISE)
    pd.DataFrame({"day": DAYS, "y": y})[:200].to_csv("sales.csv", index=False)
    assert main(["init", "sales.csv", "--horizon", "7"]) == 0
    rcx.capsys.readouterr()
    assert_allclose(
        pd.read_csv(rcx.run("run sales.yaml") / "forecast.csv").y, WAVE[200:207], atol=1
    )


def test_a_stream_is_back_to_normal_right_after_a_wild_reading(rcx, monkeypatch):
    frame = pd.DataFrame({"day": DAYS, "y": WAVE + NOISE})[:240]
    folder = train(rcx, frame[:200])
    frame.loc[215, "y"] = 9999
    lines = io.BytesIO(frame[200:].to_csv(index=False).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(lines))
    answers = pd.read_csv(io.StringIO(rcx(f"update {folder} -").out))[16:]
    assert (answers.prediction - answers.truth).abs().max() < 4
    assert (answers.high - answers.low).max() < 6


def test_intervals_follow_a_series_that_turns_noisy(rcx):
    frame = pd.DataFrame({"day": DAYS, "y": WAVE + NOISE * np.where(np.arange(500) < 200, 1, 8)})
    calm = train(rcx, frame[:200])
    for folder, margin in (calm, 2.2), (update(rcx, calm, frame[200:]), 16):
        forecast = pd.read_csv(folder / "forecast.csv")
        assert_allclose((forecast.y_high - forecast.y_low) / 2, margin, rtol=0.3)


def test_an_update_scores_the_forecast_that_was_delivered_and_names_an_outlier(rcx):
    frame = pd.DataFrame({"day": DAYS, "y": WAVE + NOISE.cumsum()})
    folder = train(rcx, frame[:200])
    frame.loc[209, "y"] = 9999
    scores = phases(update(rcx, folder, frame[200:210]))["closed_loop"]
    errors = pd.read_csv(folder / "forecast.csv").y - frame.y[200:207].to_numpy()
    assert scores["mae"] == pytest.approx(errors.abs().mean())
    assert scores["mase"] == pytest.approx(scores["mae"] / frame.y[:200].diff(7).abs().mean())
    assert "y at 2020-07-28 (9,999)" in " ".join(rcx.err.split())


def test_an_id_first_met_in_an_update_gets_its_own_scale(rcx):
    def shop(id, size):
        return pd.DataFrame({"day": DAYS, "id": id, "y": size * (WAVE + NOISE)})

    folder = train(rcx, pd.concat([shop("a", 1)[:200], shop("b", 10)[:200]]), "id: id")
    table = pd.read_csv(folder / "series.csv")
    assert list(table.id) == ["a", "b"]
    assert_allclose(table.mae[1], 10 * table.mae[0], rtol=1e-6)
    rows = pd.read_csv(update(rcx, folder, shop("new", 1e4)[200:]) / "predictions.csv")
    assert 0.88 < ((rows.low <= rows.truth) & (rows.truth <= rows.high)).mean() < 0.99


def test_learning_in_pieces_gives_what_learning_at_once_does(rcx):
    promo = np.arange(500) % 11 < 2
    frame = pd.DataFrame({"day": DAYS, "promo": promo * 1, "y": (WAVE + NOISE) * (1 + promo)})
    known = frame[:207].assign(y=frame.y[:200])
    folder = train(rcx, known, "targets: y, known_inputs: promo", "quantiles: [0.2]")
    assert "y_q0.2" in pd.read_csv(folder / "forecast.csv")
    whole, pieces, rows = update(rcx, folder, frame[200:240]), folder, []
    for start, stop in (200, 201), (201, 204), (204, 240):
        pieces = update(rcx, pieces, frame[start:stop])
        rows.append(pd.read_csv(pieces / "predictions.csv").prediction)
    assert_allclose(pd.concat(rows), pd.read_csv(whole / "predictions.csv").prediction, rtol=1e-9)
    first, second, before = (api.load(each).weights.mean for each in (whole, pieces, folder))
    assert_allclose(first, second, atol=1e-10)
    assert np.abs(first - before).max() > 1e-6


def test_the_loaded_model_has_every_method(rcx):
    y = (WAVE + NOISE)[:, None]
    folder = train(rcx, pd.DataFrame({"day": DAYS, "y": y[:, 0]})[:200])
    model = api.load(folder)
    assert_allclose(model.fork().generate(7)[:, 0], pd.read_csv(folder / "forecast.csv").y)
    assert_allclose(model.fork().generate(30), WAVE[200:230, None], atol=2)
    assert model.features(y[199:210]).shape == (11, len(model.weights.mean))
    mean, std = model.fork().predict(y[199:299], return_std=True)
    assert np.std((y[200:300] - mean) / std) == pytest.approx(1, abs=0.25)
    assert_allclose(model.fork().update(y[199:299], y[200:300]), mean, atol=1)
    assert_allclose(model.reset().predict(y[:100])[50:], WAVE[51:101, None], atol=2)
    assert_allclose(model.fit(y[:299], y[1:300]).generate(7), WAVE[300:307, None], atol=2)


def test_a_file_with_no_new_row_leaves_the_model_as_it_is(rcx):
    folder = train(rcx, frame := pd.DataFrame({"day": DAYS, "y": WAVE + NOISE}))
    assert update(rcx, folder, frame).resolve() == folder.resolve()
    assert "nothing new to learn" in rcx.err


def test_a_runs_last_bin_waits_for_the_rest_of_its_rows(rcx):
    times = pd.date_range("2020-01-01 00:30", periods=24 * 63, freq="h")
    orders = pd.DataFrame({"t": times, "y": 10 + np.resize(NOISE, len(times))})
    folder = train(rcx, orders[: 24 * 60 + 9], "resample: 1d, duplicates: sum")
    assert "kept back 9 last rows" in rcx.err
    ahead = pd.read_csv(folder / "forecast.csv")
    assert ahead.t[0] == "2020-03-02" and ahead.y.between(230, 250).all()
    learnt = pd.read_csv(update(rcx, folder, orders[24 * 60 + 9 :]) / "predictions.csv")
    assert_allclose(learnt.truth, orders.y.to_numpy().reshape(-1, 24).sum(axis=1)[60:62])


@pytest.fixture
def orders():
    """Two orders an hour, at the same time, for 63 days; and each day's sum."""
    times = pd.date_range("2020-01-01 00:30", periods=24 * 63, freq="h").repeat(2)
    amounts = 5 + np.random.default_rng(1).normal(size=len(times))
    return pd.DataFrame({"t": times, "y": amounts}), amounts.reshape(-1, 48).sum(axis=1)


def test_no_row_of_a_bin_is_lost_however_the_updates_cut_it(rcx, monkeypatch, orders):
    (frame, sums), day = orders, 48 * 60
    folder = train(rcx, frame[: day + 9], "resample: 1d, duplicates: sum")
    folder = update(rcx, folder, frame[day + 9 : day + 20])  # from the middle of a time
    lines = frame[day + 20 : day + 30].to_csv(index=False).encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(lines))))
    folder = rcx.run(f"update {folder} -")
    folder = update(rcx, folder, frame[day + 28 :])  # the last time's rows come again
    assert_allclose(pd.read_csv(folder / "predictions.csv").truth, sums[60:62])


def test_a_test_file_and_predict_see_only_whole_bins(rcx, orders):
    (frame, sums), cut = orders, 48 * 55 + 18
    frame[cut : 48 * 58 + 10].to_csv("test.csv", index=False)
    keys = "resample: 1d, duplicates: sum"
    tested = pd.read_csv(
        train(rcx, frame[:cut], f"{keys}, test_path: test.csv") / "predictions.csv"
    )
    assert_allclose(tested[tested.phase == "open_loop"].truth, sums[55:58])
    folder = train(rcx, frame[:cut], keys)
    assert_allclose(
        pd.read_csv(io.StringIO(rcx(f"predict {folder} test.csv").out)).truth, sums[55:58]
    )


def test_a_new_series_of_one_row_is_forecast_beside_one_that_learns(rcx):
    frame = pd.DataFrame({"day": DAYS, "shop": "old", "y": WAVE + NOISE})
    folder = train(rcx, frame[:400], "id: shop")
    new = pd.concat([frame[400:403], frame[402:403].assign(shop="new", y=12.5)])
    ahead = pd.read_csv(update(rcx, folder, new) / "forecast.csv")
    assert_allclose(ahead[ahead.shop == "new"].y, 12.5, rtol=0.1)


def test_the_states_of_several_targets_are_those_of_the_units_alone(rcx):
    frame = pd.DataFrame({"day": DAYS, "y": WAVE + NOISE, "z": WAVE[::-1] - NOISE})
    folder = train(rcx, frame[:400])
    frame[400:].to_csv("new.csv", index=False)
    rcx(f"predict {folder} new.csv --states s.npy -o p.csv")
    states = np.load("s.npy")
    assert states.shape == (100, 2 * api.load(folder).network.units) and np.abs(states).max() < 1


@pytest.mark.parametrize("value", [0.1, 7.5, 1234.0])
def test_a_constant_has_no_outlier_and_lies_within_its_intervals(rcx, value):
    folder = train(rcx, pd.DataFrame({"day": DAYS[:100], "y": value}))
    assert "Discounted" not in rcx.err
    assert (
        json.loads((folder / "metrics.json").read_text())["phases"]["closed_loop"]["coverage"] == 1
    )

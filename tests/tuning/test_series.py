"""Untouched runs on tables of every shape."""

import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx import config, experiment
from rcx.search import tuning

STEPS = np.arange(240)
NOISE = np.random.default_rng(0).normal(size=(4, 240))
SEASON = np.sin(2 * np.pi * STEPS / 12)
MONTHS = pd.date_range("2000-01-01", periods=240, freq="MS")


@pytest.fixture
def table(tmp_path):
    def write(columns, data=(), **blocks):
        pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
        source = {"kind": "table", "path": str(tmp_path / "table.csv"), **dict(data)}
        return {"data": source, "task": {"horizon": 12}} | blocks

    return write


def resolved(tree):
    settings = config.load(tree)
    return tuning.resolve(settings, settings.data.load())


def backtest(result):
    assert result.metrics["status"] == "ok"
    return result.metrics["phases"]["closed_loop"]


@pytest.mark.parametrize("blocks", [{}, {"reservoir": {"units": 30}}])
def test_a_ramp_plus_a_sine_goes_on_climbing(table, blocks):
    steps = np.arange(252)
    values = 0.1 * steps + np.sin(2 * np.pi * steps / 20)
    result = rcx.run(table({"y": values[:240]}, **blocks))
    assert_allclose(result.future.rows.prediction[:, 0], values[240:], atol=0.02)


@pytest.mark.parametrize("gap", [slice(228, 238), slice(185, 200), slice(50, 230, 5)])
def test_carried_values_do_not_flatten_a_season(table, gap):
    steps = np.arange(252)
    values = 0.1 * steps + 3 * np.sin(2 * np.pi * steps / 12)
    gapped = values[:240] + 0.05 * NOISE[0]
    gapped[gap] = np.nan
    result = rcx.run(table({"month": MONTHS, "y": gapped}, {"missing": "carry"}))
    assert_allclose(result.future.rows.prediction[:, 0], values[240:], atol=0.25)
    assert backtest(result)["mae"] < 0.1
    rows = result.predictions["open_loop"]
    assert_allclose(rows.baseline[:, 0], pd.Series(gapped).ffill()[rows.step - 1])


def test_a_growing_season_takes_the_logarithm_and_its_config_repeats_the_run(table, caplog):
    values = np.exp(0.015 * STEPS + 0.3 * SEASON + 0.02 * NOISE[0])
    with caplog.at_level(logging.INFO, "rcx"):
        result = rcx.run(table({"month": MONTHS, "y": values}))
    assert (result.config["task"]["power"], result.config["task"]["seasons"]) == (0, [12])
    assert "seasons [12]" in caplog.text
    assert backtest(result)["mae"] < 0.2 * backtest(result)["seasonal_baseline"]["mae"]

    saved = config.load(result.config)
    assert tuning.resolve(saved, saved.data.load()) is saved
    assert_array_equal(rcx.run(saved).future.rows.prediction, result.future.rows.prediction)


def test_test_values_change_no_choice_even_if_the_power_cannot_take_them(table):
    values = np.exp(0.015 * STEPS + 0.3 * SEASON + 0.02 * NOISE[0])
    before = resolved(table({"y": values}))
    values[192:] = NOISE[1, 192:]
    after = resolved(table({"y": values}))
    assert after.to_dict() == before.to_dict()
    assert after.task.power < 1
    assert np.isfinite(experiment.run(after).future.rows.prediction).all()


def test_stated_keys_stay(table):
    stated = {
        "task": {"horizon": 12, "trend": "level", "power": 1},
        "reservoir": {"units": 17, "leak_rate": "auto"},
        "readout": {"ridge": 0.123},
        "ensemble": 2,
    }
    members = experiment.members(resolved(table({"y": 5 + SEASON + 0.1 * NOISE[0]}, **stated)))
    kept = [(m.task.trend, m.task.power, m.reservoir.units, m.readout.ridge) for m in members]
    assert kept == [("level", 1, 17, 0.123)] * 2
    assert members[0].task.seasons == (12,)


def test_keys_stated_for_an_ensembles_members_stay(table):
    chosen = resolved(table({"y": SEASON + 0.1 * NOISE[0]}, ensemble=[{"units": 9}, {"units": 11}]))
    assert [member.reservoir.units for member in experiment.members(chosen)] == [9, 11]


def test_on_generated_data_only_auto_keys_change():
    tree = {"data": {"kind": "narma", "samples": 600}, "reservoir": {"units": 40}}
    plain = config.load(tree)
    assert tuning.resolve(plain, plain.data.load()) is plain
    chosen = resolved(config.load(tree, {"leak_rate": "auto", "activation": "auto"}))
    keys = {key: getattr(chosen.reservoir, key) for key in ("leak_rate", "activation")}
    assert chosen.to_dict() == plain.override(keys).to_dict()
    errors = [experiment.run(c).metrics["phases"]["test"]["nrmse"] for c in (chosen, plain)]
    assert errors[0] < errors[1]


def test_a_shift_and_a_scale_change_no_relative_error(table):
    x = SEASON + 0.3 * NOISE[0]
    errors = [backtest(rcx.run(table({"y": y})))["nrmse"] for y in (x, 1e-6 * x, 1e6 + x)]
    assert errors[0] == pytest.approx(errors[1], rel=1e-6)
    assert errors[0] == pytest.approx(errors[2], rel=0.02)  # positive values may take logarithms


def test_chaos_is_left_to_the_reservoir(table):
    values = [0.3]
    for _ in range(399):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    result = rcx.run(table({"y": values}, task={"horizon": 4}))
    assert result.config["task"]["trend"] == "none"
    assert backtest(result)["nrmse"] < 0.01


def test_a_forecast_follows_a_known_input(table):
    u, y = NOISE[0], np.zeros(240)
    for t in STEPS[1:]:
        y[t] = 0.5 * y[t - 1] + u[t]
    columns = {"u": u, "y": np.where(STEPS < 228, y, np.nan)}
    result = rcx.run(table(columns, {"targets": "y", "known_inputs": "u"}))
    assert_allclose(result.future.rows.prediction[:, 0], y[228:], atol=0.02)


def test_a_system_is_learnt(table):
    u = NOISE[0]
    columns = {"u": u, "y": np.tanh(np.convolve(u, [0.2, 0.4, 0.2])[:240])}
    result = rcx.run(table(columns, {"targets": "y", "inputs": "u"}, task={"kind": "regress"}))
    assert result.metrics["phases"]["test"]["nrmse"] < 0.15


CLIMB = 0.05 * STEPS + SEASON + 0.1 * NOISE[0]
GAPS = np.where(np.isin(STEPS, [50, 51, 120, 180]), np.nan, CLIMB)
SHOPS = {
    "month": np.tile(MONTHS[:80], 3),
    "shop": np.repeat(["a", "b", "c"], 80),
    "y": np.tile(5 + CLIMB[:80], 3) * np.repeat([1, 10, 100], 80) * (1 + 0.01 * NOISE[1]),
}
SHAPES = {
    "several targets": ({"a": CLIMB, "b": -3 * CLIMB, "flat": 0 * CLIMB}, {}, {}),
    "past inputs": ({"y": CLIMB, "x": NOISE[1]}, {"targets": "y", "inputs": "x"}, {}),
    "ids": (SHOPS, {"id": "shop"}, {}),
    "carried gaps": ({"month": MONTHS, "y": GAPS}, {"missing": "carry"}, {}),
    "skipped gaps": ({"month": MONTHS, "y": GAPS}, {"missing": "skip"}, {}),
    "no horizon": ({"y": CLIMB}, {}, {"task": {}}),
    "a lead": ({"y": CLIMB}, {}, {"task": {"lead": 3, "horizon": 6}}),
    "no validation": ({"y": CLIMB}, {}, {"split": {"validation": 0}}),
    "online": ({"y": CLIMB}, {}, {"phases": ["train", "closed_loop", "online"]}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_table_beats_the_naive_forecast(table, shape):
    columns, data, blocks = SHAPES[shape]
    scores = backtest(rcx.run(table(columns, data, **blocks)))
    assert scores["mae"] < 0.5 * scores["baseline"]["mae"]


@pytest.mark.parametrize("rows", [3, 8, 30])
@pytest.mark.parametrize("level", [0, -7.5])
def test_a_short_constant_series_stays_constant(table, rows, level):
    forecast = rcx.run(table({"y": np.full(rows, level)})).future.rows
    assert_allclose([forecast.prediction, forecast.low, forecast.high], level, atol=1e-6)


def test_intermittent_counts_are_never_forecast_below_zero(table):
    forecast = rcx.run(table({"y": (3 * NOISE[0]).round().clip(0) * (NOISE[1] > 0)})).future.rows
    assert forecast.low.min() == 0 < forecast.prediction.min() < 1 < forecast.high.min()


@pytest.mark.parametrize(("increments", "most"), [(False, 10), (True, 150)])
def test_bounds_keep_an_unstable_model_from_diverging(table, increments, most):
    task = {"horizon": 24, "trend": "none", "seasons": []}
    wild = {
        "reservoir": {"units": 170, "input_scaling": 0.01},
        "readout": {"ridge": 0, "increments": increments},
    }
    tree = table({"y": NOISE[0]}, task=task, **wild)
    assert rcx.run(tree).metrics["status"] == "diverged"
    assert backtest(rcx.run(tree, {"bounded": True}))["nrmse"] < most


def test_following_growth_far_past_the_training_range_is_not_diverging(table):
    result = rcx.run(table({"y": np.exp(0.1 * STEPS + 0.01 * NOISE[0])}))
    assert backtest(result)["nrmse"] < 0.05


def test_a_saved_model_forecasts_on_as_the_run_did(table, tmp_path):
    result = rcx.run(table({"month": MONTHS, "y": 3 + CLIMB}))
    result.model.save(tmp_path / "model.npz")
    again = rcx.load(tmp_path / "model.npz").generate(12)
    assert_allclose(again, result.future.rows.prediction, rtol=1e-12)


def test_intervals_widen_and_cover_a_random_walk(table):
    walk = np.random.default_rng(1).normal(size=2000).cumsum()
    result = rcx.run(table({"y": walk}, reservoir={"units": 20}, split={"train": 500}))
    assert 0.92 < backtest(result)["coverage"] < 0.98
    width = (result.future.rows.high - result.future.rows.low)[:, 0]
    assert_allclose(width, 2 * 1.96 * np.sqrt(np.arange(1, 13)), rtol=0.2)


def test_a_stationary_models_intervals_stop_growing():
    tree = {"data": {"kind": "sine", "samples": 3000, "periods": 90, "noise": 0.3}}
    result = rcx.run(tree, {"split.train": 150, "units": 30, "bounded": True})
    rows = result.predictions["closed_loop"]
    assert (rows.high - rows.prediction)[-1] == pytest.approx(2.77 * rows.truth.std(), rel=0.15)


def test_a_system_with_feedback_has_intervals_that_allow_for_its_own_errors(table):
    noise, y = np.random.default_rng(0).normal(size=(2, 10_000)), np.zeros(10_000)
    for t in range(1, len(y)):
        y[t] = 0.9 * y[t - 1] + noise[0, t] + 0.3 * noise[1, t]
    model = {"units": 20, "feedback_scaling": 0.1, "input_scaling": 0.1, "leak_rate": 1}
    columns, keys = {"u": noise[0], "y": y}, {"targets": "y", "inputs": "u"}
    result = rcx.run(table(columns, keys, task="regress", reservoir=model))
    assert 0.9 < result.metrics["phases"]["test"]["coverage"] < 0.99


@pytest.mark.parametrize(
    ("file", "horizon"), [("airline-passengers", 12), ("monthly-sunspots", 24)]
)
def test_real_series_beat_the_seasonal_naive_forecast(real_data, file, horizon):
    data = {"kind": "table", "path": str(real_data / "series" / f"{file}.csv")}
    scores = backtest(rcx.run({"data": data, "task": {"horizon": horizon}}))
    assert scores["mae"] < 0.8 * scores["seasonal_baseline"]["mae"]

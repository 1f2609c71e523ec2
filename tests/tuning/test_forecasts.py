"""Untouched forecasts of the tables that users really bring: each kind of trouble, generated."""

import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rcx
from rcx.models import online
from rcx.models.predictor import Pairs, Plan

WEEK = np.array([0.9, 0.85, 0.9, 0.95, 1.1, 1.3, 1.0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "rcx")
    return caplog


def table(y, spacing="D", **columns):
    return pd.DataFrame(
        {"time": pd.date_range("2018", periods=len(y), freq=spacing), "y": y} | columns
    )


def panel(series, spacing="D"):
    return pd.concat([table(y, spacing, id=f"s{i:02}") for i, y in enumerate(series)])


def run(frame, horizon, known=(), **keys):
    data = {"targets": "y", "known_inputs": list(known)} | ({"id": "id"} if "id" in frame else {})
    return rcx.run({"data": data, "task": {"horizon": horizon}}, keys, table=frame)


def backtest(result):
    return result.metrics["phases"]["closed_loop"]


def months(rng):
    """Six years, and the eight months after them without their noise."""
    steps = np.arange(80)
    clean = 200 + steps + 25 * np.sin(2 * np.pi * steps / 12)
    return clean[:72] + rng.normal(0, 3, 72), clean[72:]


def test_promotions_double_slow_and_fast_sellers_alike(rng):
    frames, expected = [], []
    for index, size in enumerate(np.geomspace(0.3, 800, 12)):
        days = 58 if index in (5, 10) else 328  # two have a month of history
        promo = np.append(rng.random(43) < 0.2, [0, 1, 0, 0]).repeat(7)[:328]
        price = (1 + index**2) * (1 - 0.2 * promo)
        rate = size * np.resize(WEEK, 328) * (1 + promo)
        y = np.where(np.arange(328) < 300, rng.poisson(rate), np.nan)
        frames.append(table(y, id=f"s{index:02}", promo=promo * 1, price=price)[-days:])
        expected.append(rate[300:].sum())
    forecast = run(pd.concat(frames), 28, ("promo", "price")).forecast
    totals = forecast.groupby("id").y.sum().to_numpy()
    assert (np.abs(totals - expected) <= np.maximum(0.3 * np.array(expected), 3)).all()
    days = forecast.y.to_numpy().reshape(12, 28)
    assert_allclose(days[:, 8:15].sum(axis=1) / days[:, 1:8].sum(axis=1), 2, rtol=0.2)
    assert (forecast.y_high > forecast.y).all()


def test_series_of_two_kinds_are_each_forecast_well_in_any_order(rng):
    swings = [30] * 9 + [0] * 3
    series = [
        100 + a * np.sin(2 * np.pi * np.arange(200) / 7) + rng.normal(0, 2, 200) for a in swings
    ]
    result, backwards = (run(panel(each), 7) for each in (series, series[::-1]))
    assert backtest(result)["mae"] < 1.8 < backtest(result)["seasonal_baseline"]["mae"]
    assert (result.series_scores["mae"] < 2.1).all()
    ours, theirs = (r.forecast.y.to_numpy().reshape(12, 7) for r in (result, backwards))
    assert_allclose(ours, theirs[::-1], rtol=1e-8)


def test_a_season_in_the_last_column_is_found_in_any_order(rng):
    columns = dict(zip("abc", rng.normal(size=(3, 300)), strict=True))
    columns["c"] += 10 * np.sin(2 * np.pi * np.arange(300) / 37) + np.arange(300) / 20
    tree = {"task": {"horizon": 24, "strategy": "direct"}}
    result, backwards = (
        rcx.run(tree, table=pd.DataFrame(columns)[list(o)]) for o in ("abc", "cba")
    )
    assert backtest(result)["mae"] < 0.95
    assert_allclose(result.forecast[list("abc")], backwards.forecast[list("abc")], atol=1e-8)


def test_each_size_of_series_has_its_own_interval(rng):
    wave = 2 * np.sin(2 * np.pi * np.arange(500) / 7)
    result = run(panel([size * (wave + rng.normal(0, 0.3, 500)) for size in (1, 100, 1e4)]), 7)
    assert_allclose(result.series_scores["coverage"], 0.94, atol=0.055)
    assert_allclose(result.series_scores["mase"], 0.72, atol=0.15)


@pytest.mark.parametrize(
    ("row", "value", "when"),
    [(20, 19_100, "2019-09-01"), (71, 40, "2023-12-01"), (2, 9999, "2018-03")],
)
def test_one_bad_cell_is_named_and_changes_little(rng, notes, row, value, when):
    y, clean = months(rng)
    y[row] = value
    forecast = run(table(y, "MS"), 8).forecast
    assert_allclose(forecast.y, clean, atol=7)
    assert (forecast.y_high - forecast.y_low).max() < 30
    assert f"y at {when}" in notes.text


def test_the_first_rows_of_clean_waves_are_not_named_as_outliers(rng, notes):
    waves = np.sin(np.arange(150) / 2 + rng.uniform(0, 7, (30, 1)))
    run(panel(waves + rng.normal(0, 0.02, waves.shape)), 6)
    assert "Discounted" not in notes.text


@pytest.mark.parametrize("channels", [1, 3, 9])
def test_series_that_are_read_together_get_what_each_gets_alone(rng, channels, monkeypatch):
    monkeypatch.setattr("rcx.models.direct.reader.BLOCK", 70)
    values = {f"y{c}": 20 + rng.normal(size=90).cumsum() for c in range(channels)}
    keys = {"task": {"horizon": 5, "strategy": "direct", "seasons": [4]}, "readout": {"ridge": 1}}
    member = rcx.run(keys, table=pd.DataFrame(values)).fitted.first
    inputs = [20 + rng.normal(size=(rows, channels)).cumsum(0) for rows in (40, 2, 0, 17, 90)]
    starts = [member.predict(member.start(), rows[::-1][:9])[1] for rows in inputs]
    plans = [Plan(np.arange(0, len(rows), 3), 2 + index) for index, rows in enumerate(inputs)]
    together = member.backtest_each(starts, inputs, plans, ())
    for start, rows, plan, (runs, end) in zip(starts, inputs, plans, together, strict=True):
        alone, own = member.backtest(start, rows, *plan)
        assert_allclose(runs[..., 0], alone, 1e-10)
        assert_allclose(np.hstack([end.x, end.memory]), np.hstack([own.x, own.memory]), 1e-10)


def test_many_series_learn_as_if_all_predicted_and_then_all_learnt_at_each_time(rng, monkeypatch):
    monkeypatch.setattr("rcx.models.direct.forecaster._LESSONS", 7)
    member = run(panel(50 + rng.normal(size=(3, 60)).cumsum(1)), 3, ridge=1).fitted.first
    series = [50 + rng.normal(size=(rows, 1)).cumsum(0) for rows in (30, 12, 21)]
    recordings = [Pairs(own[:-1], own[1:]) for own in series]
    times = [first + np.arange(len(own) - 1) for first, own in zip((0, 15, 4), series, strict=True)]
    fast, slow, starts = member.fork(), member.fork(), [member.start()] * 3
    found = fast.learn_each(starts, recordings, False, times)
    expected = online.learn(slow, starts, recordings, False, times)
    for (answer, _), (wanted, _) in zip(found, expected, strict=True):
        assert_allclose(answer, wanted, 1e-9)
    assert_allclose(fast.weights.mean, slow.weights.mean, 1e-7, 1e-10)
    assert np.abs(fast.weights.mean - member.weights.mean).max() > 1e-3


def test_a_bad_first_value_is_forgotten(rng):
    y, clean = months(rng)
    y[0] = 19_100
    assert_allclose(run(table(y, "MS"), 8).forecast.y, clean, atol=7)


def test_a_shift_that_lasts_is_followed_within_a_few_rows(rng, notes):
    y, clean = months(rng)
    y[-4:] += 100
    assert_allclose(run(table(y, "MS"), 8).forecast.y, clean + 100, atol=12)
    assert "Discounted" not in notes.text


def test_what_was_never_negative_stays_so(rng):
    result = run(
        table(500 - 10.0 * np.arange(48) + rng.normal(0, 5, 48), "MS"), 8, quantiles=[0.01]
    )
    assert result.forecast.y.iloc[0] > 5
    assert result.forecast.iloc[:, 1:].min().min() == 0 == result.forecast.y.iloc[-1]


def test_lumpy_counts_add_up_and_their_median_is_zero(rng, notes):
    y = rng.poisson(5, 730) * (rng.random(730) < 0.18)
    forecast = run(table(y), 28, quantiles=[0.5]).forecast
    assert forecast.y.sum() == pytest.approx(28 * 0.9, rel=0.15)
    assert (forecast["y_q0.5"] == 0).all()
    assert "worse than" not in notes.text


def test_a_holiday_that_sold_nothing_three_times_does_so_again(rng):
    holiday = np.arange(1460) % 365 == 358
    y = (100 * np.resize(WEEK, 1460) + rng.normal(0, 9, 1460)) * ~holiday
    y[-14:] = np.nan
    forecast = run(table(y, holiday=holiday * 1), 14, ["holiday"]).forecast.y
    assert forecast[holiday[-14:]].item() < 10
    assert_allclose(
        forecast[~holiday[-14:]], 100 * np.resize(WEEK, 1460)[-14:][~holiday[-14:]], rtol=0.1
    )


@pytest.mark.parametrize("keys", [{}, {"units": 30}], ids=["direct", "recursive"])
def test_an_input_that_never_varied_has_no_effect(rng, keys):
    y = np.append(200 * np.resize(WEEK, 100) + rng.normal(0, 3, 100), np.full(7, np.nan))
    moved, still = (
        run(table(y, price=np.where(np.isnan(y), later, 499)), 7, ["price"], **keys).forecast
        for later in (509, 499)
    )
    assert_allclose(moved.y, still.y)


def test_a_peak_that_came_once_is_expected_in_the_same_week(rng):
    peak = 1 + 0.7 * (np.arange(104) % 52 == 50) + 0.3 * (np.arange(104) % 52 == 49)
    sizes = rng.uniform(100, 2000, (12, 1))
    sales = sizes * peak[:91] * rng.normal(1, 0.03, (12, 91))
    forecast = run(panel(sales, "W"), 13).forecast.y.to_numpy().reshape(12, 13)
    assert_allclose((forecast / sizes).mean(axis=0), peak[91:], atol=0.2)


def test_a_collapse_keeps_the_week_and_the_intervals_in_range(rng):
    level = np.interp(np.arange(600), [0, 400, 405, 470, 540], [35e3, 35e3, 4e3, 4e3, 20e3])
    y = level * np.resize(WEEK, 600) * rng.normal(1, 0.06, 600)
    forecast = run(table(y), 28).forecast
    assert_allclose(forecast.y, 20e3 * np.resize(WEEK, 628)[600:], rtol=0.15)
    assert forecast.y_high.max() < y.max()


def test_a_smooth_day_of_many_steps_is_not_lost_to_the_week(rng):
    steps = np.arange(96 * 30)
    weather = np.convolve(rng.normal(size=len(steps) + 59), np.hanning(60) / 6, "valid")
    y = 20 + 15 * np.maximum(0, np.sin(2 * np.pi * steps / 96)) ** 1.5 + weather
    result = run(table(y, "15min"), 96, strategy="direct")
    assert result.config["task"]["seasons"][0] == 96
    assert backtest(result)["mae"] < backtest(result)["seasonal_baseline"]["mae"]


def test_a_load_follows_both_ends_of_the_temperature_and_never_runs_away(rng):
    hours = np.arange(24 * 60)
    heat = 18 + 6 * np.sin(2 * np.pi * hours / 24) + rng.normal(0, 5, 60).repeat(24)
    heat[-48:] += 15  # hotter than ever
    load = (4000 + 600 * np.sin(2 * np.pi * hours / 24 - 1)) * (1 + 0.02 * np.abs(heat - 18))
    y = np.where(hours < 24 * 59, load + rng.normal(0, 40, len(hours)), np.nan)
    result = run(table(y, "h", heat=heat), 24, ["heat"], strategy="direct")
    assert backtest(result)["rmse"] < 0.3 * backtest(result)["seasonal_baseline"]["rmse"]
    assert_allclose(result.forecast.y, load[-24:], rtol=0.1)


@pytest.mark.parametrize(
    "times", [np.arange(1900, 2000), np.arange(100) / 8, pd.date_range("2020", periods=100)]
)
def test_no_series_learns_from_anothers_future(rng, times):
    starts, walks = (0, 0, 30, 40), 100 + rng.normal(size=(4, 100)).cumsum(axis=1)

    def tested(walks):
        parts = [
            pd.DataFrame({"time": times, "id": f"s{index}", "y": walk})[
                start : start + 60 + 10 * index
            ]
            for index, (start, walk) in enumerate(zip(starts, walks, strict=True))
        ]
        keys = {"data.time": "time", "split.train": 0.5, "phases": "train,closed_loop,online"}
        predictions = run(pd.concat(parts), 3, **keys).predictions
        return [
            rows.prediction[rows.id == "s0"]
            for rows in map(predictions.get, ("closed_loop", "online"))
        ]

    before = tested(walks)
    walks[:, 59:] *= 3  # from the last row of the first series on
    assert len(before[0]) == 10
    np.testing.assert_array_equal(tested(walks), before)


def test_a_category_that_first_comes_in_the_test_span_changes_no_setting_or_earlier_row(rng):
    y = np.append(100 * np.resize(WEEK, 200) + rng.normal(0, 3, 200), [np.nan] * 7)
    kinds = rng.choice(["a", "b"], 207)
    later = np.where(np.arange(207) == 195, "c", kinds)
    one, other = (run(table(y, kind=each), 7, ["kind"]) for each in (kinds, later))
    assert one.config["task"] == other.config["task"]
    assert_allclose(*(r.predictions["closed_loop"].prediction[:35] for r in (one, other)))


def test_a_backtest_that_loses_to_a_baseline_says_so(rng, notes):
    y = 100 * np.resize(WEEK, 200) + rng.normal(0, 1, 200)
    run(table(y), 7, seasons=[], ridge=1e12, **{"split.train": 12})
    assert "worse than repeating the last season" in notes.text


@pytest.mark.parametrize("keys", [{}, {"units": 30}], ids=["direct", "recursive"])
def test_quantiles_and_the_level_hold_their_shares(rng, keys):
    y = 50 + rng.normal(0, 2, 900)
    result = run(table(y), 5, level=0.8, quantiles=[0.1, 0.5], **{"split.train": 400}, **keys)
    rows, forecast = result.predictions["closed_loop"], result.forecast
    assert list(forecast)[1:] == ["y", "y_low", "y_high", "y_q0.1", "y_q0.5"]
    assert_allclose(forecast["y_q0.1"], forecast.y_low)
    assert_allclose(
        (rows.truth[..., None] < rows.quantiles).mean(axis=(0, 1)), [0.1, 0.5], atol=0.05
    )
    for phase in "closed_loop", "open_loop":
        assert result.metrics["phases"][phase]["coverage"] == pytest.approx(0.8, abs=0.05)


def test_the_metrics_are_those_of_the_textbook(rng):
    series = [size * (10 + rng.normal(size=50).cumsum()) for size in (1, 50)]
    result = run(panel(series, "QS"), 4, quantiles=[0.9])
    rows, scores = result.predictions["closed_loop"], backtest(result)
    errors = (rows.prediction - rows.truth).reshape(2, 10)
    naive = [np.abs(y[4:40] - y[:36]).mean() for y in series]
    over = rows.truth[:, 0] - rows.quantiles[:, 0, 0]
    assert scores["mase"] == pytest.approx(np.mean(np.abs(errors).mean(axis=1) / naive))
    assert scores["wape"] == pytest.approx(np.abs(errors).sum() / np.abs(rows.truth).sum())
    assert scores["bias"] == pytest.approx(errors.mean())
    assert scores["pinball"] == pytest.approx(np.where(over > 0, 0.9 * over, -0.1 * over).mean())

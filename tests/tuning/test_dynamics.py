"""Untouched runs on dynamical systems: simulations, observers and short chaotic records."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rcx
from rcx import config
from rcx.search import tuning
from rcx.search.tuning import deterministic, forecasts


@pytest.fixture
def table(tmp_path):
    def write(train, test=None, **keys):
        data = {"kind": "table", **keys}
        for key, columns in (("path", train), ("test_path", test)):
            if columns is not None:
                data[key] = str(tmp_path / f"{key}.csv")
                pd.DataFrame(columns).to_csv(data[key], index=False)
        return data

    return write


def simulation(data, seed=0, **task):
    data = {"inputs": "u", "targets": "y"} | data
    return rcx.run({"data": data, "task": {"kind": "regress", **task}, "seed": seed})


def scores(result):
    assert result.metrics["status"] == "ok"
    return result.metrics["phases"]["test"]


def force(rows, seed):
    return lfilter([0.3], [1, -0.7], np.random.default_rng(seed).normal(size=rows))


def duffing(rows, seed):
    """A lightly damped, hardening spring, recorded once it is in motion."""
    u, y = force(rows + 100, seed), np.zeros(rows + 100)
    for t in range(2, len(u)):
        y[t] = 1.75 * y[t - 1] - 0.93 * y[t - 2] - 0.05 * y[t - 1] ** 3 + 0.3 * u[t - 1]
    return {"u": u[100:], "y": y[100:]}


def lorenz(rows, dt):
    source = config.load({"data": {"kind": "lorenz", "samples": rows, "dt": dt}}).data
    return source.load().recordings[0].targets


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_resonance_is_simulated_from_rest_far_better_than_by_the_linear_model(table, seed):
    result = simulation(table(duffing(3500, 0), duffing(600, 1)), seed)
    found = scores(result)
    assert found["nrmse"] < 0.05 < 0.2 < found["linear_baseline"]["nrmse"] < 0.9
    assert result.metrics["phases"]["train"]["coverage"] > 0.9
    seeds = [keys["seed"] for keys in result.config["ensemble"]]  # those that were validated
    assert [member.blueprint.seed for member in result.fitted.members] == seeds


def test_a_mass_with_friction_is_followed_from_its_initial_outputs(table):
    def carriage(rows, seed, start):
        u, speed = 3 * force(rows, seed), np.zeros(rows)
        for t in range(1, rows):
            speed[t] = 0.9 * speed[t - 1] + 0.1 * (u[t] - 0.3 * np.tanh(3 * speed[t - 1]))
        return {"u": u, "y": start + speed.cumsum()}

    result = simulation(table(carriage(3500, 0, 0), carriage(800, 1, 500)), initial_outputs=20)
    assert scores(result)["nrmse"] < 0.1


def test_a_linear_system_gets_a_model_that_holds_at_ten_times_the_amplitude(table):
    def linear(u):
        return {"u": u, "y": lfilter([0, 1], [1, -1.6, 0.8], u)}

    result = simulation(
        table(linear(force(400, 0)), linear(10 * force(200, 1))), initial_outputs=20
    )
    assert scores(result)["nrmse"] < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_an_observer_of_lorenz_is_precise_on_every_seed(table, seed):
    columns = dict(zip("uyz", lorenz(20_000, 0.02).T, strict=True))
    assert scores(simulation(table(columns, targets=["y", "z"]), seed))["nrmse"] < 1e-6


@pytest.mark.slow
def test_remaining_life_is_scored_on_machines_that_were_never_seen(table):
    rng, parts = np.random.default_rng(0), []
    for unit in range(40):
        left = np.arange(rng.integers(80, 160))[::-1]
        wear = np.exp(-left / 40) + rng.normal(0, 0.03, len(left))
        columns = {
            "unit": unit,
            "cycle": 1 + np.arange(len(left)),
            "u": wear,
            "y": left.clip(0, 80),
        }
        parts.append(pd.DataFrame(columns))
    result = simulation(table(pd.concat(parts), id="unit", time="cycle"))
    trained, tested = (set(result.predictions[phase].id) for phase in ("train", "test"))
    assert (len(trained), len(tested), trained & tested) == (32, 8, set())
    assert scores(result)["nrmse"] < 0.25


def test_a_short_chaotic_record_is_forecast_by_closed_loops(table):
    x = lorenz(470, 0.04)[:, 0]
    result = rcx.run({"data": table({"x": x[:450]}), "task": {"horizon": 20}})
    assert result.config["task"]["average"] == "median"
    assert np.abs(result.future.rows.prediction[:, 0] - x[450:]).max() < 0.1 * x.std()


NOISE = np.random.default_rng(0).normal(size=720)
DAY = np.tile(np.repeat([1, 8, 3, 9, 2, 0.5], 4), 30)
ORDINARY = {
    "a clean season": 100 + 30 * DAY + NOISE,
    "a season whose noise grows with it": DAY * np.exp(0.1 * NOISE),
    "smooth growth": np.exp(np.arange(200) / 80 + 1e-4 * NOISE[:200]),
    "a noisy cycle": lfilter([1], [1, -1.9, 0.98], NOISE),
    "rare counts": 1.0 * (NOISE > 1.5),
}


@pytest.mark.parametrize("name", [*ORDINARY, "ids far apart", "chaos"])
def test_only_chaos_is_taken_for_deterministic(table, name, monkeypatch):
    if name == "ids far apart":
        columns = {"id": np.repeat(["a", "b"], 360), "y": NOISE + np.repeat([0, 1e5], 360)}
        data = table(columns, id="id")
    else:
        data = table({"y": ORDINARY[name] if name in ORDINARY else lorenz(150, 0.1)[:, 0]})
    monkeypatch.setattr(forecasts, "choose", lambda search: deterministic.choose(search) or {})
    settings = config.load({"data": data, "task": {"horizon": 30}})
    assert (tuning.resolve(settings, settings.data.load()).ensemble != 1) == (name == "chaos")

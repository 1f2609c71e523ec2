"""A regression's true outputs: which ones a model may read, and where it goes on from."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rcx as package

ROLES = "targets: y, inputs: u"
ARX = "lags=3 input_scaling=0 ridge=1e-12"


@pytest.fixture
def cart():
    """A position, whose speed follows the force u."""
    u, speed = np.random.default_rng(0).normal(size=400), np.zeros(400)
    for t in range(1, 400):
        speed[t] = 0.9 * speed[t - 1] + u[t]
    return pd.DataFrame({"u": u, "y": 1000 + speed.cumsum()})


def answers(rcx, command, frame):
    frame.to_csv("new.csv", index=False)
    verb, run, *options = command.split()
    output = "-o out.csv" * (verb == "predict")
    said = json.loads(rcx(f"{verb} {run} new.csv {' '.join(options)} {output} --json").out)
    rows = pd.read_csv("out.csv" if output else Path(said["run"], "predictions.csv"))
    return rows.prediction.to_numpy(), [*said["phases"].values()]


@pytest.mark.parametrize("integrates", ["true", "false"])
def test_only_the_initial_outputs_are_read_and_they_are_not_scored(rcx, cart, integrates):
    task = f"initial_outputs: 10, integrates: {integrates}"
    run = rcx.train(cart[:200], ROLES, task, ARX, "regress")
    later = cart[250:].reset_index(drop=True)
    values, (scores,) = answers(rcx, f"predict {run}", later)
    assert_allclose(values[10:], later.y[10:], atol=1e-3)
    assert scores["rmse"] < 1e-3 < abs(values[0] - later.y[0])
    blank = later.assign(y=later.y.where(later.index < 10))
    assert_array_equal(answers(rcx, f"predict {run}", blank)[0], values)
    learnt, (scores,) = answers(rcx, f"update {run} --afresh", later)
    assert_allclose(learnt[10:], later.y[10:], atol=1e-3)
    assert scores["rmse"] < 1e-3
    later[["u"]].to_csv("inputs.csv", index=False)
    assert "first 10 true outputs" in rcx(f"predict {run} inputs.csv", 2).err


def test_initial_outputs_may_come_in_several_files(rcx, cart):
    run = rcx.train(cart[:200], ROLES, "initial_outputs: 10, integrates: true", ARX, "regress")
    cart[250:254].to_csv("first.csv", index=False)
    run = rcx.run(f"update {run} first.csv --afresh")
    values, _ = answers(rcx, f"predict {run} --continue", cart[254:])
    assert_allclose(values[6:], cart.y[260:], atol=1e-3)


def test_a_simulated_test_is_what_predict_gives_on_the_whole_file(rcx, days):
    frame = days[["u"]].assign(y=days.y.cumsum())
    run = rcx.train(frame, ROLES, "simulated: true", "feedback_scaling=0.3", "regress")
    tested = pd.read_csv(run / "predictions.csv").query("phase == 'test'").prediction
    assert_allclose(answers(rcx, f"predict {run}", frame[["u"]])[0][160:], tested, rtol=1e-6)


@pytest.mark.parametrize("command", ["predict {} --continue", "update {}"])
def test_new_rows_go_on_from_the_last_row_of_the_file(rcx, days, command):
    frame = days[["u", "y"]]
    run = rcx.train(frame[:150], ROLES, "", "leak_rate=0.3", "regress")
    whole = answers(rcx, f"predict {run}", frame)[0]
    assert_allclose(answers(rcx, command.format(run), frame[150:])[0][0], whole[150], rtol=1e-6)


def test_recordings_with_their_own_clocks_are_held_out_whole(rcx, days):
    frame = days[["u", "y"]].assign(unit=np.arange(200) // 40, cycle=np.arange(200) % 40)
    run = rcx.train(frame, f"{ROLES}, id: unit, time: cycle", kind="regress")
    ids = pd.read_csv(run / "predictions.csv").groupby("phase").id.agg(set)
    assert ids.to_dict() == {"train": {0, 1, 2, 3}, "test": {4}}


def test_an_input_that_never_varied_has_no_effect(rcx, days):
    frame = days[["u", "y"]].assign(price=499.0)
    run = rcx.train(frame, "targets: y, inputs: [u, price]", "", "include_inputs=true", "regress")
    same, moved = (answers(rcx, f"predict {run}", frame.assign(price=p))[0] for p in (499, 509))
    assert_array_equal(same, moved)


def test_a_tank_that_overflows_is_exact_once_the_model_saturates(rcx):
    u, y = np.random.default_rng(0).uniform(0, 2, 400), np.zeros(400)
    for t in range(1, 400):
        y[t] = min(10, 0.9 * y[t - 1] + u[t])
    frame, errors = pd.DataFrame({"u": u, "y": y}), {}
    for saturates in ("true", "false"):
        task = f"initial_outputs: 5, saturates: {saturates}"
        run = rcx.train(frame, ROLES, task, ARX, "regress")
        errors[saturates] = answers(rcx, f"predict {run}", frame)[1][0]["rmse"]
    assert errors["true"] < 1e-6 < 0.05 < errors["false"]


@pytest.mark.parametrize("reservoir", [package.ESN(units=5), package.NGRC(delays=1)])
def test_lags_add_the_last_inputs_and_outputs_to_the_features(days, reservoir):
    model = package.Model(reservoir, package.Ridge(lags=2)).fit(days.u, days.y)
    inputs = days.u.to_numpy()[:6]
    features, outputs = model.reset().features(inputs), model.predict(inputs)[:, 0]
    lagged = [inputs[2:], outputs[1:-1], inputs[1:-1], outputs[:-2]]
    assert_allclose(features[2:, -4:], np.transpose(lagged), atol=1e-9)


def test_the_median_of_the_members_is_stored_with_the_model(rcx, days):
    run = rcx.train(days[["y"]], "", "horizon: 5, average: median", "ensemble=3")
    model = package.load(run)
    each = [member.fork().generate(5)[:, 0] for member in model.members]
    forecast = pd.read_csv(Path(run, "forecast.csv")).y
    assert_allclose(forecast, np.median(each, axis=0))
    assert_allclose(model.generate(5)[:, 0], forecast)


def test_the_median_outvotes_a_member_that_diverged():
    from rcx.models.base import averaged

    answers = [np.array([1.0, 5]), np.array([np.nan, -np.inf]), np.array([2.0, 6])]
    assert_array_equal(averaged(answers, median=True), [2, 5])

"""Phases on series: their timing, and that nothing sees its future."""

from dataclasses import replace

import cases
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rcx import experiment
from rcx._runtime.cache import sharing
from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.models.archive import load
from rcx.record import ClassPredictions, SeriesPredictions
from rcx.tasks import metrics

PHASES = ["train", "open_loop", "closed_loop", "online"]
RNG = np.random.default_rng(0)
Y = np.sin(np.arange(200)[:, None] / [5, 8]) + RNG.normal(0, 0.05, (200, 2))


@pytest.mark.parametrize("lead", [1, 15])
@pytest.mark.parametrize("horizon", [None, 7, 20])
@pytest.mark.parametrize("online_input", ["observed", "predicted"])
def test_every_phase_equals_its_naive_twin(lead, horizon, online_input):
    task = {"lead": lead, "horizon": horizon, "online_input": online_input, "washout": 5}
    result = cases.run(
        cases.series(Y),
        task=task | {"scale": "none"},
        split={"train": 120},
        readout={"kind": "bayesian", "ridge": 0.5, "forgetting": 0.8},
        phases=PHASES,
    )
    for phase in PHASES[1:]:
        twin = naive.forecast(
            naive.Net(result.model.network),
            *(Y, 120, lead, 5, 0.5, phase, 0.8),
            horizon=horizon if phase == "closed_loop" else None,
            own=phase == "online" and online_input == "predicted",
        )
        rows = result.predictions[phase]
        assert_allclose(rows.prediction, twin, atol=1e-8)
        assert_array_equal(rows.step, np.arange(120, 200))
        assert_array_equal(rows.truth, Y[120:])
    assert_array_equal(result.predictions["open_loop"].baseline, Y[120 - lead : 200 - lead])
    closed = result.predictions["closed_loop"]
    assert_array_equal(closed.origin, 119 + np.arange(80) // (horizon or 80) * (horizon or 80))
    assert_array_equal(closed.baseline, Y[closed.origin])


@given(
    step=st.integers(150, 199),
    lead=st.sampled_from([1, 3]),
    horizon=st.sampled_from([None, 6]),
    online_input=st.sampled_from(["observed", "predicted"]),
    readout=st.sampled_from(["ridge", "lms"]),
    transformed=st.booleans(),
)
def test_changing_a_value_changes_no_earlier_prediction(
    step, lead, horizon, online_input, readout, transformed
):
    task = {"lead": lead, "horizon": horizon, "online_input": online_input}
    if transformed:
        task |= {"power": 0, "trend": "curved", "seasons": [4], "lead": 1}
    blocks = {"task": task, "split": {"train": 150}, "readout": {"kind": readout}, "phases": PHASES}
    changed = Y + 3
    changed[step] += 2
    before, after = (
        cases.run(cases.series(y[:, :1], inputs=y[:, 1:]), **blocks).predictions
        for y in (Y + 3, changed)
    )
    for phase, rows in before.items():
        earlier = rows.step < step + task["lead"] if phase != "closed_loop" else rows.origin < step
        for column in ("prediction", "low", "high"):
            assert_array_equal(
                getattr(rows, column)[earlier], getattr(after[phase], column)[earlier]
            )


def test_a_free_run_ignores_the_test_values_and_the_other_phases():
    blanked = np.vstack([Y[:160], 0 * Y[160:]])
    alone = cases.run(cases.series(Y), phases=["train", "closed_loop"]).predictions
    among = cases.run(cases.series(blanked), phases=["train", "online", "closed_loop"]).predictions
    assert_array_equal(alone["closed_loop"].prediction, among["closed_loop"].prediction)


def test_validation_reads_no_test_value_and_equals_a_run_on_the_training_span():
    config = cases.configure(split={"train": 160, "validation": 40})
    score = experiment.validate(config, cases.series(np.vstack([Y[:160], np.nan * Y[160:]])))
    alone = cases.run(cases.series(Y[:160]), split={"train": 120}).metrics["phases"]["closed_loop"]
    assert score["nrmse"] == pytest.approx(alone["nrmse"], rel=1e-9)


def test_shared_work_gives_the_same_scores():
    configs = [cases.configure(readout={"ridge": ridge}) for ridge in (1e-9, 1e-3, "auto", 0)]
    configs += [config.override({"phases": ["train", "online"]}) for config in configs]
    apart = [experiment.validate(config, cases.series(Y))["rmse"] for config in configs]
    with sharing():
        shared = [experiment.validate(config, cases.series(Y))["rmse"] for config in configs]
    assert shared == pytest.approx(apart, rel=1e-7)


@pytest.mark.parametrize("lead", [1, 3])
def test_a_period_of_seven_is_continued_exactly(lead):
    y = np.tile([3.0, 1, 4, 1.5, 5, 9, 2], 40)[:, None]
    rows = cases.run(cases.series(y), task={"lead": lead}, reservoir={}).predictions["closed_loop"]
    assert_allclose(rows.prediction[:7], rows.truth[:7], atol=1e-4)


def test_units_and_constant_columns_do_not_matter():
    def error(y):
        return cases.run(cases.series(y)).metrics["phases"]["open_loop"]["nrmse"]

    assert error(1e6 + 1000 * Y) == pytest.approx(error(Y), rel=1e-6)
    assert error(np.hstack([Y, np.full((200, 1), 0.1)])) < 0.2
    assert error(np.full((200, 1), 0.1)) is None


def test_metrics_on_known_values():
    def scored(truth, prediction):
        truth, prediction = np.array(truth)[:, None], np.array(prediction)[:, None]
        steps, none = np.arange(len(truth)), truth * np.nan
        rows = SeriesPredictions(["y"], steps, steps, steps, None, truth, prediction, none, none)
        return metrics.measured(metrics.general(SeriesPredictions), rows)

    expected = {"rmse": 1, "mae": 1, "r2": -0.5, "nrmse": 1.5**0.5, "coverage": None}
    scores = scored([1.0, 2, 3], [2.0, 3, 4])
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scored([1.0, np.nan], [3.0, 9])["rmse"] == 2
    rows = ClassPredictions("ab", np.arange(4), np.array([0, 0, 1, 1]), np.eye(2)[[0, 1, 1, 1]])
    assert metrics.accuracy(rows) == 0.75
    assert metrics.macro_f1(rows) == pytest.approx((2 / 3 + 4 / 5) / 2)


def test_valid_time_counts_the_steps_before_the_threshold_in_lyapunov_times():
    data = replace(cases.series(Y), lyapunov_per_step=0.5)
    result = cases.run(data, task={"valid_threshold": 0.15})
    rows = result.predictions["closed_loop"]
    error = np.sqrt((((rows.prediction - rows.truth) / rows.truth.std(axis=0)) ** 2).mean(axis=1))
    expected = 0.5 * np.flatnonzero(error > 0.15)[0]
    assert result.metrics["phases"]["closed_loop"]["valid_time"] == expected


def test_a_diverging_loop_is_reported_with_its_step():
    growing = 1.03 ** np.arange(400)[:, None]
    result = cases.run(
        cases.series(growing), split={"train": 100}, reservoir={"kind": "ngrc", "degree": 1}
    )
    rows = result.predictions["closed_loop"]
    step = np.flatnonzero(growing - growing[:100].mean() > 100 * growing[:100].std())[0]
    assert result.metrics["status"] == "diverged"
    assert f"step {step}" in result.metrics["message"]
    assert_array_equal(np.isnan(rows.prediction[:, 0]), rows.step >= step)
    assert result.metrics["phases"]["closed_loop"]["rmse"] is None


def several(lengths, dated=False):
    recordings = []
    for index, length in enumerate(lengths):
        times = np.datetime64("2020-01-01") + np.arange(200 - length, 200) if dated else None
        y = Y[-length:, :1] + 0.1 * index
        recordings.append(replace(Recording.of(y), id=f"id{index}", times=times))
    return Series(recordings, ["y"])


def test_each_id_has_its_own_state_and_washout():
    data = several([80, 200, 131])
    result = cases.run(data, task={"washout": 10, "scale": "none"}, readout={"ridge": 0.1})
    spans = [recording.targets[: int(0.8 * len(recording))] for recording in data.recordings]
    features = np.vstack([naive.Net(result.model.network).run(y[:-1])[10:] for y in spans])
    assert result.metrics["model"]["fitted"] == len(features) == 64 + 160 + 104 - 3 * 11
    expected = naive.ridge(features, np.vstack([y[11:] for y in spans]), 0.1)
    assert_allclose(result.model.weights.mean, expected, atol=1e-9)


@pytest.mark.parametrize("online_input", ["observed", "predicted"])
def test_one_series_never_tells_another_of_its_present_or_future(online_input):
    data = several([80, 200, 131], dated=True)
    changed = data.recordings[0].targets.copy()
    changed[-20:] += 1
    other = replace(
        data, recordings=[replace(data.recordings[0], targets=changed), *data.recordings[1:]]
    )
    blocks = {"task": {"online_input": online_input}, "phases": PHASES}
    before, after = (cases.run(d, **blocks).predictions["online"] for d in (data, other))
    assert [np.count_nonzero(before.id == id) for id in ("id0", "id1", "id2")] == [40] * 3
    assert_array_equal(*(rows.prediction.reshape(3, 40)[:, :21] for rows in (before, after)))
    assert (before.prediction != after.prediction).reshape(3, 40)[:, 21].all()


def test_a_series_too_short_to_warm_up_is_forecast_by_its_last_value(caplog):
    data = replace(several([200, 3]), layout={"targets": ["y"]})
    rows = cases.run(data, task={"horizon": 4, "washout": 10}).future.rows
    assert_array_equal(rows.prediction[4:], np.full((4, 1), data.recordings[1].targets[-1]))
    assert_array_equal(np.isnan(rows.low[:, 0]), rows.id == "id1")
    assert "'id1' needs 8 more rows" in caplog.text


def test_filled_values_are_neither_learnt_nor_scored():
    filled = np.isin(np.arange(200), [50, 180])[:, None]
    data = Series([replace(Recording.of(Y[:, :1]), filled=filled)], ["y"])
    result = cases.run(data, task={"washout": 0}, phases=PHASES)
    assert result.metrics["model"]["fitted"] == 158
    assert result.model.weights.tally[0] == 158 + 39
    assert np.isnan(result.predictions["online"].truth[20, 0])


@pytest.mark.parametrize("task", [{"lead": 4}, {"trend": "linear", "seasons": [3], "power": 0.5}])
def test_online_learning_goes_on_alike_after_saving(task, tmp_path):
    blocks = {"task": task, "split": {"train": 100}, "phases": ["train", "online"], "ensemble": 2}
    whole = cases.run(cases.series(Y + 3), **blocks).predictions["online"]
    cases.run(cases.series(Y[:150] + 3), **blocks).model.save(tmp_path / "model.npz")
    rest = Series([Recording.of(Y + 3).cut(150, 200)], ["y0", "y1"])
    rows, _ = cases.configure(**blocks).task.apply(load(tmp_path / "model.npz"), "online", rest)
    assert_allclose(rows.prediction, whole.prediction[50:], atol=1e-10)


def test_an_ensemble_is_the_mean_of_its_members():
    config = cases.configure(ensemble=3)
    together, *apart = (
        experiment.run(each, cases.series(Y)).predictions["closed_loop"].prediction
        for each in (config, *experiment.members(config))
    )
    assert_allclose(together, np.mean(apart, axis=0), atol=1e-12)
    assert not np.allclose(apart[0], apart[1])


def test_feedback_is_taught_in_training_and_runs_free_in_the_test():
    u = RNG.normal(size=(200, 1))
    result = cases.run(
        cases.series(Y[:, :1], inputs=u),
        "regress",
        task={"washout": 0, "scale": "none"},
        reservoir={"units": 20, "feedback_scaling": 0.5},
        readout={"ridge": 0.1},
    )
    net = naive.Net(result.model.network)
    features = net.run(np.hstack([u[:160], np.vstack([[0], Y[:159, :1]])]))
    weights, outputs = naive.ridge(features, Y[:160, :1], 0.1), [Y[159, :1]]
    for t in range(160, 200):
        outputs.append(net.step(np.append(u[t], outputs[-1])) @ weights)
    assert_allclose(result.predictions["test"].prediction, outputs[1:], atol=1e-9)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"split": {"train": 500}}, "500.*200"),
        ({"split": {"train": 1.0}}, "no samples to test"),
        ({"split": {"train": 0}}, "none of the 200 usable rows"),
        ({"split": {"train": 150, "test": 100}}, "more than the 200"),
        ({"task": {"washout": 170}}, "170.*159"),
    ],
)
def test_impossible_splits_are_refused(blocks, message):
    with pytest.raises(ConfigError, match=message):
        cases.run(cases.series(Y), **blocks)


def test_a_diverged_prediction_covers_nothing():
    truth, prediction = np.array([[0, 0, np.nan, 0], [0, 0, 0, np.nan]])[:, :, None]
    steps = np.arange(4)
    rows = SeriesPredictions(
        ["y"], np.full(4, ""), steps, steps, None, truth, prediction, prediction - 1, prediction + 1
    )
    assert metrics.coverage(rows) == 2 / 3
    assert metrics.coverage(replace(rows, low=truth * np.nan, high=truth * np.nan)) is None

"""`detect` raises an alarm at what is abnormal, from the past alone, and at little else."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import rcx
from rcx.preprocessing import running

RUN = {"task": "detect"}


def wave(rows, seed=0, noise=0.05):
    return np.sin(np.arange(rows) / 8) + np.random.default_rng(seed).normal(0, noise, rows)


def run(values, **keys):
    return rcx.run(RUN, keys, table=pd.DataFrame(np.c_[values]).add_prefix("v"))


def alarms(values, **keys):
    rows = run(values, **keys).predictions["online"]
    return rows.step[rows.alarm.any(axis=1)].tolist()


@pytest.fixture(scope="module")
def detector():
    return run(wave(600)).model


def spike(y):
    y[0] += 0.6  # well inside the wave's range


def flat(y):
    y[:60] = y[0]


def noisy(y):
    y[:60] += np.random.default_rng(1).normal(0, 0.25, 60)


def faster(y):
    y[:100] = y[:200:2]


def missing_peak(y):
    y[:50] = np.minimum(y[:50], 0.05 * np.random.default_rng(1).normal(size=50))


@pytest.mark.parametrize("change", [spike, flat, noisy, faster, missing_peak])
def test_an_anomaly_raises_an_alarm_each_time_that_it_comes(change):
    y, starts = wave(4000), [1005, 2010, 3016]
    for start in starts:
        change(y[start:])
    found = np.array(alarms(y))
    near = [(start <= found) & (found < start + 110) for start in starts]
    assert all(each.any() for each in near)
    assert np.any(near, axis=0).all()


@pytest.mark.parametrize("jump", [1, 1000])
def test_a_lasting_change_raises_one_alarm_and_becomes_normal(jump):
    y = wave(3200)
    y[1500:] += jump
    y[2800] += 0.6
    assert alarms(y) == [1500, 2800]


@pytest.mark.parametrize("row", [0, 20, 300, 700])
def test_one_wild_cell_hides_nothing_after_it(row):
    y = wave(1300)
    y[row], y[1100] = 1e9, y[1100] + 0.6
    assert alarms(y) == [row] * (row > 1300 / 7) + [1100]


@pytest.mark.parametrize(("memory", "channels"), [(0, 1), (0.9, 1), (0, 4)])
def test_stationary_noise_raises_under_one_alarm_in_5000_rows(memory, channels):
    noise = np.random.default_rng(0).normal(size=(25_500, channels))
    assert len(alarms(lfilter([1], [1, -memory], noise, axis=0))) < 5


def test_the_threshold_moves_the_alarms_and_not_the_scores():
    y = wave(2000)
    y[1000], y[1600] = y[1000] + 0.5, y[1600] + 3
    usual, calm = (run(y, threshold=each).predictions["online"] for each in (1, 4))
    assert_array_equal(usual.score, calm.score)
    assert [rows.step[rows.alarm[:, 0] > 0].tolist() for rows in (usual, calm)] == [
        [1000, 1600],
        [1600],
    ]


def test_any_change_in_a_constant_is_an_anomaly():
    assert alarms(np.where(np.arange(900) == 700, 5.001, 5.0)) == [700]


def test_the_alarm_names_the_channel_and_an_input_explains_a_jump():
    rng = np.random.default_rng(0)
    valve = (np.arange(2000) // 90 % 2).astype(float)
    table = pd.DataFrame({"valve": valve, "flow": rng.normal(valve, 0.03), "hum": wave(2000)})
    table.loc[1400, "flow"] = 1 - valve[1400]  # a usual value, but not with the valve as it is
    rows = rcx.run(RUN, {"data.inputs": "valve", "split.train": 800}, table=table).predictions[
        "online"
    ]
    assert [(rows.step[r], rows.channels[c]) for r, c in np.argwhere(rows.alarm)] == [
        (1400, "flow")
    ]


@pytest.mark.parametrize("missing", ["carry", "skip"])
def test_a_gap_is_no_anomaly_and_what_is_normal_outlasts_it(missing):
    y = wave(1500)
    y[900:925], y[1000] = np.nan, y[1000] + 0.6
    assert alarms(y, missing=missing) == [1000]


def test_each_series_is_judged_as_if_alone():
    small, large = wave(900), 1e4 * wave(900, seed=1)
    table = pd.DataFrame({"id": np.repeat(["a", "b"], 900), "y": np.r_[small, large]})
    rows = rcx.run(RUN, {"data.id": "id"}, table=table).predictions["online"]
    assert_allclose(rows.score[rows.id == "b"], run(large).predictions["online"].score)


@given(scale=st.sampled_from([1e-6, 1, 1e9]), offset=st.floats(-1e3, 1e3))
def test_scores_do_not_depend_on_the_unit(detector, scale, offset):
    y = wave(300)
    plain, moved = (detector.fork().update(v, id="new")[0] for v in (y, scale * (y + offset)))
    assert_allclose(moved, plain, atol=1e-6)


values = st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=1, max_size=80)


@given(past=values, future=values, other=values)
def test_a_row_is_judged_by_its_past_alone_however_the_rows_are_batched(
    detector, past, future, other
):
    whole, rival = (detector.fork().update(np.c_[past + later]) for later in (future, other))
    one_by_one = detector.fork()
    single = np.concatenate([one_by_one.update(value) for value in past + future], axis=1)
    assert_array_equal(np.array(whole)[:, : len(past)], np.array(rival)[:, : len(past)])
    assert_allclose(single, whole, rtol=1e-6)


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=60))
def test_the_running_moments_are_those_of_plain_numpy(later):
    y = np.r_[wave(16), later]
    found, moments = np.empty((3, len(y), 1)), running.blank(1)
    running.standardise(moments, y[:, None], found)
    ranked, streak = np.sort(y[:16]), 0
    level, scale = ranked[7], (ranked[13] - ranked[2]) / 2
    for t in range(16, len(y)):
        z, rate = np.clip((y[t] - level) / scale, -5, 5), 1 / (t + 1)
        assert_allclose(found[:, t, 0], [level, scale, z], atol=1e-9)
        streak = streak + 1 if abs(z) == 5 else 0
        level = y[t] if streak >= 16 else level + rate * scale * z
        scale *= np.sqrt(1 - rate + rate * z**2)


def test_a_saved_detector_goes_on_as_it_would_have(detector, tmp_path):
    detector.save(tmp_path / "model.npz")
    later = wave(800)[600:]
    assert_array_equal(
        rcx.load(tmp_path / "model.npz").update(later), detector.fork().update(later)
    )


@pytest.mark.parametrize(
    ("keys", "said"), [({"ensemble": 2}, "averaged"), ({"readout": "lms"}, "uncertainty")]
)
def test_what_cannot_detect_is_refused(keys, said):
    with pytest.raises(rcx.RcxError, match=said):
        run(wave(200), **keys)


def test_the_benchmark_scores_by_its_published_rule():
    score = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/compare/anomalies.py"))[
        "score"
    ]
    windows = [(400, 499)]
    assert_allclose(score([], windows, 1000), [-1, 1, 0, 0])
    assert_allclose(score([149, 400, 450], windows, 1000), [1, 1, 1, 0])  # the first is too early
    assert_allclose(
        score([150, 450, 999], windows, 1000), [0.84828 / 0.98661 - 0.22, 1, 1, 2], 1e-4
    )


def test_a_short_file_can_be_swept():
    noise = pd.DataFrame({"y": np.random.default_rng(0).normal(size=400)})
    result = rcx.sweep({"task": "detect"}, {"leak_rate": [0.3, 0.9]}, table=noise)
    assert result.trials["validation.nrmse"].between(0.7, 1.5).all()

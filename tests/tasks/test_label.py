"""`label` gives each step a class, from the inputs so far."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx.config import load

SMALL = {"task": "label", "data": {"targets": "doing", "inputs": "u"}, "reservoir": {"units": 40}}


def activities(recordings=5, rows=600, seed=0):
    """Stretches of three rhythms, alike in mean and nearly in size."""
    rng = np.random.default_rng(seed)
    doing = rng.integers(3, size=recordings * rows // 100).repeat(100)
    u = np.sin(np.cumsum(np.array([0.2, 0.7, 1.8])[doing])) + rng.normal(0, 0.1, len(doing))
    names = np.array(["rest", "walk", "run"])[doing]
    return pd.DataFrame({"id": np.arange(len(u)) // rows, "u": u, "doing": names})


def run(table, **keys):
    return rcx.run(SMALL, {"data.id": "id"} | keys, table=table)


def test_the_bundled_config_tells_sines_from_squares():
    scores = rcx.run("sine_square").metrics["phases"]["test"]
    assert scores["accuracy"] >= 0.99
    assert scores["baseline"]["accuracy"] < 0.6


def test_the_generator_labels_whole_periods_of_each_wave():
    data = load({"data": {"kind": "sine_square", "samples": 80, "period": 4}}).data.load()
    (recording,) = data.recordings
    waves = np.array([[0, 1, 0, -1], [1, 1, -1, -1]])[recording.targets[::4, 0].astype(int)]
    assert_allclose(recording.inputs.reshape(-1, 4), waves, atol=1e-12)
    assert np.unique(recording.targets).tolist() == [0, 1]


def test_untouched_it_holds_whole_recordings_out_and_labels_all_their_steps():
    config = {"task": "label", "data": SMALL["data"] | {"id": "id"}}
    result = rcx.run(config, table=activities())
    train, test = result.predictions.values()
    assert (set(train.id), set(test.id), len(test.id)) == (set("0123"), {"4"}, 600)
    assert list(test.classes) == ["rest", "run", "walk"]
    assert result.metrics["phases"]["test"]["accuracy"] > 0.93


@given(row=st.integers(0, 99), value=st.floats(-9, 9), phase=st.sampled_from(["test", "online"]))
def test_a_step_is_labelled_without_later_inputs_or_its_own_label(row, value, phase):
    table = activities(5, 100)
    changed = table.copy()
    changed.loc[401 + row :, "u"], changed.loc[400 + row :, "doing"] = value, "jump"
    before, after = (run(t, phases=["train", phase]).predictions[phase] for t in (table, changed))
    shared = [list(after.classes).index(name) for name in before.classes]
    assert_allclose(after.scores[: row + 1, shared], before.scores[: row + 1], atol=1e-6)


def test_one_wild_cell_costs_no_accuracy():
    table = activities()
    clean = run(table).metrics["phases"]["test"]["accuracy"]
    table.loc[700, "u"] = 1e6
    assert run(table).metrics["phases"]["test"]["accuracy"] > clean - 0.02 > 0.8


def test_steps_without_a_label_are_predicted_but_not_scored():
    table = activities()
    table.loc[table.index % 10 == 5, "doing"] = None
    result = run(table, missing="carry")
    rows = result.predictions["test"]
    assert_array_equal(np.flatnonzero(rows.label < 0), np.arange(5, 600, 10))
    assert (rows.prediction >= 0).all()
    assert result.metrics["model"]["fitted"] == 4 * 540


def test_numbers_are_classes_in_their_order_however_they_are_written():
    table = activities().replace({"rest": "10", "walk": "2.0", "run": "2"})
    assert list(run(table).predictions["test"].classes) == ["2", "10"]


@pytest.mark.parametrize(
    ("doing", "said"), [("rest", "fewer than two classes"), (np.arange(3000) / 7, "3,000 classes")]
)
def test_a_column_that_holds_no_classes_is_refused(doing, said):
    with pytest.raises(rcx.RcxError, match=said):
        run(activities().assign(doing=doing))

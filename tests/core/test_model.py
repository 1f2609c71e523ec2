"""The model as Python callers use it."""

import json
import pickle
from typing import ClassVar

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx import component
from rcx.errors import ConfigError, DataError
from rcx.learning.descent import Descent
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs
from rcx.models.reservoir import ReservoirModel

Y = np.sin(np.arange(401) / 6)[:, None]


def blank(**keys):
    return rcx.Model(rcx.ESN(units=40, **keys), rcx.Ridge(ridge=1e-8))


def trained():
    return blank().fit(Y[:299], Y[1:300], washout=50)


def test_generate_starts_past_the_end_of_the_targets_or_on_the_last_prediction():
    model = trained()
    assert_allclose(model.fork().generate(20), Y[300:320], atol=1e-3)
    model.predict(Y[299:350])
    assert_allclose(model.generate(20), Y[351:371], atol=1e-3)


def test_generate_can_learn_as_it_goes():
    model = rcx.Model(rcx.ESN(units=20), rcx.RLS(ridge=0.1)).fit(Y[:99], Y[1:100])
    expected = naive.forecast(naive.Net(model.network), Y[:140], 100, 1, 0, 0.1, "online", own=True)
    assert_allclose(model.generate(40, targets=Y[100:140]), expected, atol=1e-9)


def test_a_pattern_generator_runs_on_its_feedback_alone():
    model = blank(feedback_scaling=1).fit(np.empty((300, 0)), Y[:300], washout=50)
    assert_allclose(model.generate(20), Y[300:320], atol=1e-3)


@pytest.mark.parametrize("columns", [1, 12])
def test_the_washout_is_left_out_of_the_fit(columns):
    pairs = np.tile(Y[:300], columns), Y[1:301]
    assert blank().fit(*pairs, washout=50).fitted == 250
    assert blank().fit([pairs[0]] * 2, [pairs[1]] * 2, washout=50).fitted == 500
    with pytest.raises(ConfigError, match=r"300.*300"):
        blank().fit(*pairs, washout=300)


def test_reset_clears_the_state_alone_and_fit_starts_afresh():
    model = trained()
    first = model.reset().predict(Y[:20])
    assert not np.allclose(model.predict(Y[:20]), first)
    assert_array_equal(model.reset().predict(Y[:20]), first)
    model.update(Y[:50], -Y[:50])
    assert_array_equal(model.fit(Y[:299], Y[1:300], washout=50).reset().predict(Y[:20]), first)


def test_frames_lists_and_flat_arrays_are_taken_and_left_unchanged():
    expected, frame = trained().predict(Y[:9]), pd.DataFrame(Y, columns=["y"])
    model = blank().fit(frame[:299], frame["y"][1:300], washout=50)
    for inputs in (frame[:9], Y[:9, 0], Y[:9].tolist()):
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(inputs), expected)
    assert_array_equal(frame, Y)


def test_lms_equals_its_rule():
    model = rcx.Model(rcx.ESN(units=10), rcx.LMS(learning_rate=0.3))
    predictions, w = model.update(Y[:50], Y[1:51]), np.zeros(11)
    for t, phi in enumerate(naive.Net(model.network).run(Y[:50])):
        assert predictions[t, 0] == pytest.approx(w @ phi)
        w += 0.3 * (Y[t + 1, 0] - w @ phi) * phi / (phi @ phi)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: blank().predict(Y), "call fit"),
        (lambda: blank().fit(Y, Y[1:]), "401 inputs and 400 targets"),
        (lambda: blank().fit(Y, np.where(Y > 0.5, np.nan, Y)), r"targets\[4, 0\] is nan"),
        (lambda: trained().update([np.inf], [0]), r"inputs\[0, 0\] is inf"),
        (lambda: trained().predict(np.ones((5, 2))), r"\(time, 1\)"),
        (lambda: trained().predict(["a"]), "must be numbers"),
        (lambda: trained().reset().generate(3), "state is empty"),
        (lambda: blank().fit(np.hstack([Y, Y]), Y).generate(3), "`known`"),
        (lambda: blank(activation="identity", spectral_radius=50).fit(Y, Y), "overflowed"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(rcx.RcxError, match=message):
        misuse()


def test_a_damaged_or_newer_model_is_explained(tmp_path):
    path = tmp_path / "model.npz"
    trained().save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for length in (0, 100, len(whole) - 30):
        path.write_bytes(whole[:length])
        with pytest.raises(DataError, match="not a whole"):
            rcx.load(path)
    for name in ("W", "mean", "factor", "states/0/x/values", "leak"):
        np.savez(path, **arrays | {name: arrays[name][:-1]})
        with pytest.raises(DataError, match="not a whole rcx model"):
            rcx.load(path)
    np.savez(path, **arrays | {"meta": json.dumps({"format": 99})})
    with pytest.raises(DataError, match="upgrade rcx"):
        rcx.load(path)


def test_a_fit_that_fails_leaves_the_model_as_it_was():
    model = trained()
    with pytest.raises(ConfigError, match="washout"):
        model.fit(np.ones((9, 3)), np.ones((9, 2)), washout=9)
    assert_array_equal(model.generate(5), trained().generate(5))


def test_a_model_that_a_run_has_scaled_is_refitted_only_on_the_same_channels():
    model = rcx.run("sine_online", {"scale": "standard", "units": 20}).model
    with pytest.raises(DataError, match=r"\(time, 1\)"):
        model.fit(np.hstack([Y, Y]), Y)
    assert model.fit(Y[:-1], Y[1:]).fitted == 400


def test_a_fork_of_a_blank_model_learns_alone():
    model = blank()
    assert hasattr(model.fork().fit(Y[:-1], Y[1:]), "weights") and not hasattr(model, "weights")


def test_a_teacher_needs_a_row_for_each_input():
    model = blank(feedback_scaling=0.1).fit(Y[:-1], Y[1:])
    with pytest.raises(DataError, match="5 rows, not 2"):
        model.predict(Y[:5], teacher=Y[:2])


def test_what_a_model_without_inputs_cannot_do_is_refused():
    with pytest.raises(ConfigError, match="by update"):
        blank(feedback_scaling=0.1).fit(Y[:, :0], Y).generate(3, targets=Y[:3])
    with pytest.raises(ConfigError, match="there are none"):
        rcx.Model(rcx.NGRC(), rcx.Ridge()).fit(Y[:, :0], Y)


def test_an_ensemble_needs_members():
    with pytest.raises(ConfigError, match="needs members"):
        rcx.Ensemble([])


@pytest.mark.parametrize(("samples", "units"), [(10, 20), (40, 60), (40, 300)])
def test_updates_without_a_ridge_keep_to_the_solution_of_least_norm(samples, units):
    inputs, targets = np.hsplit(np.random.default_rng(0).normal(size=(samples + 8, 3)), [2])
    model = rcx.Model(rcx.ESN(units=units), rcx.Ridge(ridge=0))
    model.fit(inputs[:samples], targets[:samples])
    phi = model.fork().reset().features(inputs)
    exact = [phi[t] @ np.linalg.pinv(phi[:t]) @ targets[:t] for t in range(samples, len(phi))]
    assert_allclose(model.update(inputs[samples:], targets[samples:]), exact, atol=1e-6)


def test_one_sample_does_not_choose_the_ridge():
    fitted, started = (rcx.Model(rcx.ESN(units=20), rcx.Ridge()) for _ in range(2))
    fitted.fit(Y[1:2], Y[2:3])
    started.update(Y[1:2], Y[2:3])
    assert_allclose(fitted.update(Y[2:40], Y[3:41]), started.update(Y[2:40], Y[3:41]), atol=1e-9)


def test_a_frames_columns_are_found_by_the_names_that_were_learnt(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 4)), columns=list("abyz"))
    blank().fit(frame[["a", "b"]], frame[["y", "z"]]).save(tmp_path / "model.npz")
    model, shuffled = rcx.load(tmp_path / "model.npz"), frame[list("zbya")]
    expected = model.fork().update(frame.values[:, :2], frame.values[:, 2:])
    assert_array_equal(model.fork().update(shuffled, shuffled), expected)
    strangers = frame[["a", "b"]].add_prefix("new_")
    assert_array_equal(model.fork().predict(shuffled), model.fork().predict(strangers))
    with pytest.raises(DataError, match="lack the column 'a'"):
        model.predict(frame[["b", "y"]])


def test_a_runs_model_knows_its_columns_names():
    frame = pd.DataFrame({"u": np.cos(Y[:, 0]), "y": Y[:, 0]})
    tree = {"data": {"targets": "y", "inputs": "u"}, "reservoir": {"units": 10}}
    model = rcx.run(tree, {"task.kind": "forecast"}, table=frame).model
    assert_array_equal(model.fork().predict(frame), model.predict(frame.values[:, ::-1]))


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: blank().fit(Y.T, Y.T), "transpose"),
        (lambda: blank().fit(Y, Y, washout=1.5), "washout is 1.5"),
        (lambda: blank().fit(Y, Y, washout=-1), "washout is -1"),
        (lambda: blank().fit(1j * Y, Y), "complex"),
        (lambda: trained().generate(2.0), "steps is 2.0"),
        (lambda: trained().save("no such folder/model.npz"), "make the folder"),
        (lambda: rcx.Model(rcx.ESN(), rcx.Ridge(), seed=None), "seed is None"),
    ],
)
def test_a_slip_is_named(slip, message):
    with pytest.raises((ConfigError, DataError), match=message):
        slip()


def test_a_readout_with_its_own_kind_of_weights_is_saved_and_loaded(tmp_path, monkeypatch):
    monkeypatch.setitem(component._registered, "readout", dict(component.kinds("readout")))

    class Halved(Descent):
        @property
        def mean(self):
            return super().mean / 2

    class Timid(rcx.LMS):
        kind: ClassVar[str] = "timid"

        def start(self, features, outputs):
            return Halved(**super().start(features, outputs).pack())

    model = rcx.Model(rcx.ESN(units=10), Timid()).fit(Y[:-1], Y[1:])
    model.save(tmp_path / "model.npz")
    assert_array_equal(rcx.load(tmp_path / "model.npz").predict(Y), model.predict(Y))


def test_targets_that_are_all_gaps_are_not_blamed_on_the_washout():
    with pytest.raises(ConfigError, match="has a gap"):
        ReservoirModel.fit(Blueprint(rcx.ESN(units=5), rcx.Ridge()), [Pairs(Y, np.nan * Y, 10)])


@pytest.mark.parametrize("readout", [rcx.RLS(forgetting=0.7), rcx.RLS(increments=True)])
def test_one_sample_a_call_is_learnt_as_in_one_call(readout):
    u, y = np.random.default_rng(0).normal(size=(2, 60, 2))
    whole, single = (rcx.Model(rcx.ESN(units=13), readout) for _ in range(2))
    expected, forms = whole.update(u, y), [np.atleast_2d, np.asarray, np.asarray, list]
    for t in range(60):
        if t % 7 == 6:  # copies leave the original alone, and go on as it would
            single.fork().update(u[0], y[0])
            single = pickle.loads(pickle.dumps(single)) if t % 2 else single
        form = forms[t % 4]
        assert_allclose(single.update(form(u[t]), form(y[t])), expected[t : t + 1], atol=1e-9)
    for bad in np.nan, np.inf:
        with pytest.raises(rcx.RcxError, match=r"targets\[0, 1\]"):
            single.update(u[0], np.array([0, bad]))
    with pytest.raises(rcx.RcxError, match="must be shaped"):
        single.update(u[:1, :1], y[:1])
    assert_allclose(single.generate(3), whole.generate(3), atol=1e-9)
    assert_allclose(single.fit(u, y).update(u[0], y[0]), whole.fit(u, y).update(u[:2], y[:2])[:1])

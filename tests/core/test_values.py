"""Fitted models are values, which the facades wrap."""

import cases
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rcx
from rcx import experiment
from rcx.config import load
from rcx.search import tuning
from rcx.tasks.regress import Regress

Y = np.sin(np.arange(200) / 3)[:, None] + np.random.default_rng(0).normal(0, 0.1, (200, 2))


@pytest.mark.parametrize("phase", ["open_loop", "closed_loop", "online"])
def test_a_phase_leaves_the_model_that_it_starts_from_as_it_was(phase):
    config = cases.configure(task={"trend": "level"}, ensemble=2)
    train, test = experiment.divide(config, cases.series(Y))
    model = experiment.fit(config, train)
    (first, moved), (again, _) = (config.task.apply(model, phase, test) for _ in range(2))
    assert_array_equal(first.prediction, again.prediction)
    assert (model.checkpoints[""].step, moved.checkpoints[""].step) == (160, 200)


def test_a_frozen_model_does_not_follow_its_facade():
    model = rcx.Model(rcx.ESN(units=8), rcx.Bayesian(ridge=1)).fit(Y[:99], Y[1:100])
    frozen, expected = model.frozen(), model.fork().generate(5)
    model.update(Y[99:-1], Y[100:])
    assert_array_equal(rcx.Model.of(frozen).generate(5), expected)


def test_features_need_no_fit():
    blank, fitted = (rcx.Model(rcx.ESN(units=8), rcx.Ridge(include_inputs=True)) for _ in range(2))
    assert_array_equal(blank.features(Y), fitted.fit(Y, Y).reset().features(Y))
    with pytest.raises(rcx.RcxError, match="call fit"):
        blank.predict(Y)
    assert blank.fit(Y[:, :1], Y).network.channels == 1


def test_a_loaded_ensemble_shows_its_first_members_weights(tmp_path):
    cases.run(cases.series(Y), ensemble=3).model.save(tmp_path / "model.npz")
    model, stored = rcx.load(tmp_path / "model.npz"), np.load(tmp_path / "model.npz")
    assert len(model.members) == 3
    assert_array_equal(model.network.W_in, stored["W_in"])
    assert_array_equal(model.weights.mean, stored["mean"])


def test_a_subclass_of_a_task_suits_its_data_and_keeps_its_tuning(monkeypatch):
    from rcx.component import _registered

    monkeypatch.setitem(_registered, "task", dict(_registered["task"]))

    class Mine(Regress):
        kind = "mine"

    blocks = {"data": {"kind": "narma", "samples": 300}, "reservoir": {"leak_rate": "auto"}}
    configs = [load(blocks | {"task": kind}, {"units": 10}) for kind in ("regress", "mine")]
    usual, mine = (tuning.resolve(config, config.data.load()) for config in configs)
    assert isinstance(mine.task, Mine)
    assert "leak_rate" in mine.reservoir.model_fields_set
    assert mine.reservoir == usual.reservoir

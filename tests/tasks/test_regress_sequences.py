"""`regress` on `sequences` gives each one a number."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rcx
from rcx.config import load

SMALL = {"reservoir.units": 30, "task.pool": ["mean", "max"]}


def decays(count, seed=0):
    """Noisy ringings, (sequences, steps), and how fast each dies away, in thousandths."""
    rng, t = np.random.default_rng(seed), np.arange(40)
    rate, phase = rng.uniform(20, 150, (count, 1)), rng.uniform(0, 6, (count, 1))
    return rng.normal(np.exp(-rate * t / 1000) * np.sin(t + phase), 0.02), rate[:, 0]


def config(folder, targets=None):
    values, rates = decays(300)
    np.savez(folder / "rings.npz", X=values, y=rates if targets is None else targets(rates))
    return {"data": {"kind": "sequences", "path": folder / "rings.npz"}, "task": "regress"}


def test_untouched_it_predicts_the_number_within_honest_intervals(tmp_path):
    scores = rcx.run(config(tmp_path)).metrics["phases"]["test"]
    assert scores["nrmse"] < 0.2 < 0.9 < scores["baseline"]["nrmse"]
    assert 0.85 < scores["coverage"] <= 1


def test_the_test_targets_change_no_prediction(tmp_path):
    keys = SMALL | {"split.train": 200}
    first = rcx.run(config(tmp_path), keys).predictions["test"]
    spoilt = config(tmp_path, lambda rates: np.where(np.arange(300) < 200, rates, 1e6))
    second = rcx.run(spoilt, keys).predictions["test"]
    assert_allclose([first.prediction, first.high], [second.prediction, second.high])


def test_a_saved_model_predicts_as_it_did_and_learns_on(tmp_path):
    result = rcx.run(config(tmp_path), SMALL | {"split.train": 200})
    result.model.save(tmp_path / "model.npz")
    model, (values, rates) = rcx.load(tmp_path / "model.npz"), decays(300)
    before = model.predict(values[200:])
    assert_allclose(before, result.predictions["test"].prediction[:, 0])
    model.update(values[200:], rates[200:] + 90)
    assert 25 < np.mean(model.predict(values[200:]) - before) < 90  # a third of the rows, or more


def test_the_kind_is_regress_on_either_type_of_data(tmp_path):
    settings = load(config(tmp_path)).to_dict()
    assert settings["task"]["kind"] == "regress"
    assert load(settings).task.pool == "mean"


def test_a_target_that_is_no_number_is_named(tmp_path):
    with pytest.raises(rcx.RcxError, match="'fast' is not a number"):
        rcx.run(config(tmp_path, lambda rates: np.where(rates > 99, "fast", "1")))

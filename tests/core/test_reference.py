"""The two founding experiments: their stored values, and their results."""

from pathlib import Path

import numpy as np
import pytest

import rcx
import rcx.config
from rcx.data.base import Sequences
from rcx.experiment import run

REFERENCE = Path(__file__).parents[1] / "reference"


def close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("how", ["fit", "update"])
def test_the_bayesian_sine(how):
    path = REFERENCE / "sine_bayesian.npz"
    stored = np.load(path)
    reservoir = rcx.ESN(weights=path, leak="inside", leak_rate=0.5)
    model = rcx.Model(reservoir, rcx.Bayesian(ridge=0.3, noise_std=0.2))
    getattr(model, how)(stored["inputs"], stored["targets"])
    close(model.reset().features(stored["inputs"])[:, 1:], stored["states"], 1e-12)
    close(model.weights.mean, stored["mean"], 1e-8)
    close(model.weights.covariance[0], stored["covariance"], 1e-8)
    predictions, spreads = model.predict(stored["inputs"], return_std=True)
    close(predictions, stored["predictions"], 1e-8)
    phi = np.hstack([np.ones((250, 1)), stored["states"]])
    close(spreads[:, 0] ** 2, 0.04 + ((phi @ stored["covariance"]) * phi).sum(axis=1), 1e-8)


def test_mnist_by_columns():
    path = REFERENCE / "mnist_columns.npz"
    stored = np.load(path)
    columns = stored["images"].swapaxes(1, 2)[:, None]
    digits, ids = list("0123456789"), np.arange(12).astype(str)
    data = Sequences(columns, np.full(12, 28), stored["labels"].astype(int), digits, ids, 255.0)
    config = rcx.config.load(
        {
            "data": {"kind": "mnist"},
            "split": {"train": 12},
            "task": {"kind": "classify", "pool": "vote", "reset": False, "scale": "none"},
            "reservoir": {"weights": str(path), "leak_rate": 0.8, "activation": "sigmoid"},
            "readout": {"ridge": 0.01, "include_inputs": True},
            "phases": ["train"],
        }
    )
    result = run(config, data)
    close(result.model.features(data)[:, 29:], stored["states"], 1e-12)
    close(result.model.weights.mean, stored["mean"], 1e-8)
    per_image = stored["predictions"].reshape(12, 28, 10).mean(axis=1)
    close(result.predictions["train"].scores, per_image, 1e-8)


def medians(name, **overrides):
    runs = [rcx.run(name, {"seed": seed, **overrides}).metrics["phases"] for seed in range(10)]
    return {phase: np.median([run[phase]["nrmse"] for run in runs]) for phase in runs[0]}


def test_online_learning_holds_the_sine_that_a_frozen_readout_loses():
    errors = medians("sine_online")
    assert errors["online"] <= 0.025
    assert errors["closed_loop"] >= 10 * errors["online"]


def test_a_small_ridge_holds_it_frozen_too():
    assert medians("sine_offline", ridge=1e-6)["closed_loop"] < 0.05


def test_the_sine_an_eighth_of_a_period_ahead():
    assert medians("sine_ahead")["online"] <= 0.05

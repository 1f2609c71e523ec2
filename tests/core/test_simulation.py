"""Refitting a readout to its simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.signal import lfilter

from rcx import config, experiment
from rcx.data.base import Recording, Series
from rcx.models import simulation

ARX = {"units": 1, "input_scaling": 0.0, "bias_scaling": 0.0, "lags": 2, "ridge": 1e-6}


def resonance(rows, seed, noise=0.2):
    """Noise on its outputs biases a fit of single steps towards too much damping."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(rows, 1))
    clean = lfilter([0.2, 0.1], [1, -1.6, 0.85], u, axis=0)
    return u, clean + rng.normal(0, noise, clean.shape), clean


def fitted(recordings, refits, **keys):
    settings = config.load({"data": "narma"}, ARX | {"washout": 100, "refits": refits} | keys)
    names = list("yz"[: recordings[0].targets.shape[1]])
    return experiment.fit(settings, Series(recordings, names, ["u"])).first


def simulated(model, u):
    return model.predict(model.start(), u)[0][0][100:]


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_refits_reach_the_least_output_error_that_an_optimiser_finds():
    u, y, _ = resonance(3000, 0)

    def misses(p):
        return (lfilter(p[:2], [1, *p[2:4]], u, axis=0) + p[4] - y)[100:, 0]

    least = rmse(least_squares(misses, [0.2, 0.1, -1.6, 0.85, 0]).fun, 0)
    plain, refitted = (simulated(fitted([Recording.of(y, u)], times), u) for times in (0, 8))
    assert rmse(plain, y[100:]) > 1.5 * least
    assert rmse(refitted, y[100:]) == pytest.approx(least, rel=1e-3)


def test_several_recordings_and_outputs_with_gaps_are_refitted_together():
    recordings = []
    for seed, rows in enumerate((1500, 90, 2500)):  # one is all washout
        u, y, clean = resonance(rows, seed)
        other = np.random.default_rng(10 + seed).normal(clean, 0.2)
        both, gaps = np.hstack([y, other]) * [1, 50], np.zeros((rows, 2), bool)
        gaps[150::400] = True
        plain = Recording.of(both, u)
        recordings.append(Recording(both, u, plain.known, filled=gaps, id=str(seed)))
    u, _, clean = resonance(1000, 9)
    runs = (simulated(fitted(recordings, times), u) / [1, 50] for times in (0, 8))
    plain, refitted = (rmse(run, clean[100:]) for run in runs)
    assert refitted < plain / 2


@pytest.mark.parametrize("seed", range(4))
def test_a_refit_never_raises_the_error_of_the_training_simulation(seed):
    u, y, _ = resonance(600, seed, noise=0.05)
    keys = {"units": 40, "feedback_scaling": 3.0, "seed": seed, "ridge": 1e-4}
    errors = []
    for times in range(4):
        model = fitted([Recording.of(y**3, u)], times, **keys)
        start = model.predict(model.start(), u[:100], teacher=y[:100] ** 3)[1]
        errors.append(rmse(model.predict(start, u[100:])[0][0], y[100:] ** 3))
    assert errors == sorted(errors, reverse=True)


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 20))
def test_the_filter_is_scipys(seed, steps, features):
    rng = np.random.default_rng(seed)
    loop, values = rng.normal(0, 0.05, simulation.ORDER), rng.normal(size=(steps, features))
    rows = np.vstack([np.zeros((simulation.ORDER, features)), values])
    simulation._filter(rows, loop, 0.5)
    expected = lfilter([0.5], np.append(1, -loop), values, axis=0)
    np.testing.assert_allclose(rows[simulation.ORDER :], expected, atol=1e-12)

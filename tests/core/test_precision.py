"""The solver keeps its digits on every route, in a batch and online."""

import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rcx
from rcx.errors import ConfigError
from rcx.learning import posterior
from rcx.learning.posterior import Posterior
from rcx.learning.problem import LeastSquaresProblem


@pytest.fixture(autouse=True, scope="module")
def blocks_from_200_features():
    """So that both online routes are tested at sizes that are quick."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(posterior, "_FEWEST_FEATURES", 200)
        yield


def signal(steps, noise=0.05):
    t = np.arange(steps + 1)[:, None]
    y = np.sin(t / 6) * np.cos(t / 23) + np.random.default_rng(0).normal(0, noise, t.shape)
    return y[:-1], y[1:]


@pytest.mark.parametrize("ridge", [1e2, 1e-2, 1e-4, 1e-6, 1e-8, 1e-10, 1e-12])
@pytest.mark.parametrize(
    ("steps", "units", "noise"), [(2500, 220, 0.05), (2500, 220, 0), (90, 120, 0.05)]
)
@pytest.mark.parametrize("readout", [rcx.Ridge, rcx.Bayesian])
def test_predictions_agree_with_least_squares(ridge, steps, units, noise, readout):
    inputs, targets = signal(steps + 60, noise)
    model = rcx.Model(rcx.ESN(units=units), readout(ridge=ridge)).fit(
        inputs[:steps], targets[:steps]
    )
    features = model.fork().reset().features(inputs)
    tolerance = 1e-8 * targets.std()
    expected = features[steps:] @ naive.ridge(features[:steps], targets[:steps], ridge)
    assert_allclose(model.fork().predict(inputs[steps:]), expected, rtol=0, atol=tolerance)
    online = model.update(inputs[steps:], targets[steps:])
    expected = features[-1] @ naive.ridge(features[:-1], targets[:-1], ridge)
    assert_allclose(online[-1], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("ridge", [1e2, 1e-6, 1e-12])
@pytest.mark.parametrize("units", [40, 220])
def test_online_learning_from_the_prior_agrees_too(ridge, units):
    inputs, targets = signal(700)
    model = rcx.Model(rcx.ESN(units=units), rcx.RLS(ridge=ridge))
    online = model.update(inputs, targets)
    features = model.reset().features(inputs)
    for t in (5, 100, 300, 699):
        expected = features[t] @ naive.ridge(features[:t], targets[:t], ridge)
        assert_allclose(online[t], expected, rtol=0, atol=1e-8 * targets.std())


def test_smaller_ridges_keep_improving_a_noiseless_fit():
    inputs, targets = np.sin(np.arange(1500) / 6), np.sin(np.arange(1, 1501) / 6)[:, None]

    def error(ridge):
        model = rcx.Model(rcx.ESN(units=150), rcx.Ridge(ridge=ridge))
        model.fit(inputs[:1300], targets[:1300], washout=800)
        return np.abs(model.predict(inputs[1300:]) - targets[1300:]).max()

    assert error(1e-24) < error(1e-16) / 10 < error(1e-8) / 100


def summary(features, targets):
    return LeastSquaresProblem(lambda: [(features, targets)], *features.shape, targets.shape[1])


@pytest.mark.parametrize("count", [8, 50])
def test_ridge_zero_gives_the_solution_of_least_norm(count):
    rng = np.random.default_rng(0)
    features, targets = np.tile(rng.normal(size=(count, 6)), 2), rng.normal(size=(count, 2))
    weights = rcx.Ridge(ridge=0).fit(summary(features, targets))
    assert_allclose(weights.mean, np.linalg.pinv(features) @ targets, atol=1e-10)


@given(
    size=st.sampled_from([3, 8, 30, 210]),
    before=st.sampled_from([1, 20, 260]),
    forgetting=st.sampled_from([1, 0.99, 0.7]),
    gaps=st.booleans(),
    seed=st.integers(0, 99),
)
def test_updates_equal_the_naive_twin(size, before, forgetting, gaps, seed):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(size=(before + 45, size)), rng.normal(size=(before + 45, 2))
    readout = rcx.Bayesian(ridge=2, noise_std=0.5, forgetting=forgetting)
    weights = readout.fit(summary(features[:before], targets[:before]))
    twin = naive.Regression(features[:before], targets[:before], 2, forgetting)
    assert weights.leverage(features[-1:])[0] == pytest.approx(twin.leverage(features[-1]))
    targets[before + 7 :: 11, 0] *= np.nan if gaps else 1
    predictions, spreads = weights.update(features[before:], targets[before:])
    for t, (phi, y) in enumerate(zip(features[before:], targets[before:], strict=True)):
        if t % 11 in (0, 7):
            assert_allclose(predictions[t], twin.predict(phi), atol=1e-8)
            assert_allclose(spreads[t], 0.5 * np.sqrt(1 + twin.leverage(phi)), rtol=1e-6)
        if not np.isnan(y).any():
            twin.learn(phi, y)


def test_the_noise_estimate_is_the_same_in_blocks_one_by_one_and_in_a_batch():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(300, 205)), rng.normal(size=(300, 1))
    blocks, single = Posterior.prior(205, 1, 3.0), Posterior.prior(205, 1, 3.0)
    spreads = [single.update(features[[t]], targets[[t]])[1] for t in range(300)]
    assert_allclose(blocks.update(features, targets)[1], np.vstack(spreads), rtol=1e-9)
    assert_allclose(rcx.Bayesian(ridge=3).fit(summary(features, targets)).noise, blocks.noise)


@pytest.mark.parametrize("count", [150, 2000])
def test_the_evidence_recovers_the_ridge_and_noise_that_made_the_data(count):
    rng = np.random.default_rng(0)
    features = np.hstack([np.ones((count, 1)), rng.normal(size=(count, 199))])
    targets = features @ rng.normal(0, 0.1, (200, 10)) + rng.normal(0, 0.5, (count, 10))
    weights = rcx.Bayesian().fit(summary(features, targets))
    assert 25 / 1.8 < weights.ridge < 25 * 1.8
    assert weights.noise.mean() == pytest.approx(0.5, rel=0.2)


def test_classes_take_the_ridge_with_the_least_leave_one_out_error():
    rng = np.random.default_rng(0)
    labels = np.arange(20) % 2
    features, targets = rng.normal(size=(20, 40)) + 0.5 * labels[:, None], np.eye(2)[labels]

    def error(ridge):
        others = [np.arange(20) != i for i in range(20)]
        fits = [features[~o] @ naive.ridge(features[o], targets[o], ridge) for o in others]
        return ((np.vstack(fits) - targets) ** 2).sum()

    chosen = rcx.Ridge().fit(summary(features, targets), classes=True).ridge
    assert error(chosen) <= min(error(chosen * 10**step) for step in (-2, -0.25, 0.25, 2))


def test_the_default_ridge_has_no_spike_where_units_equal_samples():
    inputs, targets = signal(400, noise=0.2)
    for units in (90, 99, 100, 110):
        for seed in range(3):
            model = rcx.Model(rcx.ESN(units=units), rcx.Ridge(), seed).fit(
                inputs[:100], targets[:100]
            )
            assert (model.predict(inputs[100:]) - targets[100:]).std() < 0.33


def test_a_million_updates_agree_with_the_batch_fit():
    inputs, targets = signal(1_000_000)
    online, batch = (rcx.Model(rcx.ESN(units=20), rcx.RLS(ridge=1e-8)) for _ in range(2))
    assert np.isfinite(online.update(inputs, targets)).all()
    batch.fit(inputs, targets)
    assert_allclose(online.predict(inputs[:99]), batch.predict(inputs[:99]), rtol=0, atol=1e-9)


def test_a_long_constant_input_does_no_harm_under_forgetting():
    model = rcx.Model(rcx.ESN(units=30), rcx.RLS(ridge=1e-3, forgetting=0.98))
    model.update(np.ones(50_000), np.ones(50_000))
    wave = np.sin(np.arange(601) / 5)
    predictions, spreads = model.update(wave[:-1], wave[1:], return_std=True)
    assert np.isfinite(model.weights.mean).all()
    assert (spreads[1:] > 0).all()
    assert np.abs(predictions[-100:, 0] - wave[-100:]).max() < 1e-3


def test_memory_does_not_grow_with_the_steps_beyond_the_data():
    def peak(steps):
        inputs, targets = signal(steps)
        tracemalloc.start()
        rcx.Model(rcx.ESN(units=100), rcx.Ridge(ridge=1e-3)).fit(inputs, targets).predict(inputs)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1000)
    assert peak(200_000) - peak(20_000) < 6 * 8 * 180_000


def test_a_model_too_large_for_memory_is_refused_with_the_estimate():
    with pytest.raises(ConfigError, match=r"about [\d,.]+ GB"):
        rcx.Model(rcx.ESN(units=190_000, density=1), rcx.Ridge()).fit(*signal(10))

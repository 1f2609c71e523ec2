import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import rcx
from rcx.sklearn import ReservoirClassifier, ReservoirRegressor, ReservoirTransformer

SMALL = rcx.ESN(units=30)
ROW_ORDER = {
    "check_methods_sample_order_invariance": "shuffled rows are another series",
    "check_methods_subset_invariance": "a row's answer depends on the rows before it",
}


def echo(steps=400):
    """Targets that need the inputs' past."""
    X = np.random.default_rng(0).uniform(-1, 1, (steps, 2))
    return X, np.roll(X[:, 0], 2) + 0.5 * X[:, 1]


def waves(count=60):
    rng = np.random.default_rng(0)
    labels = np.resize(["slow", "fast", "still"], count)
    pace = {"slow": 0.3, "fast": 1.2, "still": 0.0}
    steps = [np.arange(rng.integers(20, 30))[:, None] for _ in labels]
    X = [np.sin(pace[y] * t + rng.uniform(0, 6, 2)) for y, t in zip(labels, steps, strict=True)]
    return X, labels


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    ("estimator", "excused"),
    [
        (ReservoirRegressor(), ROW_ORDER),
        (ReservoirTransformer(), ROW_ORDER),
        (ReservoirClassifier(), {}),
    ],
    ids=["regressor", "transformer", "classifier"],
)
def test_scikit_learns_own_checks(estimator, excused):
    results = check_estimator(estimator, expected_failed_checks=excused, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(excused)
    assert sum(r["status"] == "passed" for r in results) > 35


def test_the_regressor_is_the_model_and_predicting_changes_nothing():
    X, y = echo()
    y -= y[20]  # the regressor measures from the first target that it learns
    model = rcx.Model(SMALL, rcx.Ridge(), seed=3).fit(X[:300], y[:300], washout=20)
    regressor = ReservoirRegressor(SMALL, washout=20, random_state=3).fit(X[:300], y[:300])
    mean, spread = model.predict(X[300:], return_std=True)
    np.testing.assert_allclose(regressor.predict(X[300:]), mean[:, 0], atol=1e-12)
    np.testing.assert_allclose(regressor.predict(X[300:], True), [mean[:, 0], spread[:, 0]])


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_the_targets_level_changes_nothing_else(learn):
    X, y = echo()
    near, far = (
        getattr(ReservoirRegressor(SMALL, washout=20), learn)(X, y + level) for level in (0, 1e4)
    )
    np.testing.assert_allclose(far.predict(X) - 1e4, near.predict(X), atol=1e-6)
    np.testing.assert_allclose(far.model_.fork().predict(X)[:, 0], far.predict(X))


@given(st.lists(st.integers(1, 99), unique=True, max_size=4), st.integers(0, 40))
def test_regressing_in_pieces_equals_one_fit(cuts, washout):
    X, y = echo(120)
    whole = ReservoirRegressor(SMALL, rcx.Ridge(ridge=1e-3), washout=washout)
    pieces = clone(whole)
    for rows in np.split(np.arange(100), sorted(cuts)):
        pieces.partial_fit(X[rows], y[rows])
    whole.fit(X[:100], y[:100])
    np.testing.assert_allclose(pieces.predict(X[100:]), whole.predict(X[100:]), atol=1e-9)


def test_a_pickled_regressor_goes_on_learning():
    X, y = echo(4000)  # large enough for the solver to put off the exact factor
    regressor = ReservoirRegressor(readout=rcx.Ridge(ridge=1e-6)).fit(X[:3900], y[:3900])
    twin = pickle.loads(pickle.dumps(regressor))
    answers = [each.partial_fit(X[3900:], y[3900:]).predict(X[:5]) for each in (regressor, twin)]
    np.testing.assert_allclose(*answers, atol=1e-9)


def test_a_grid_search_reaches_a_components_keys():
    X, y = echo()
    pipeline = make_pipeline(StandardScaler(), ReservoirRegressor(SMALL, washout=10))
    grid = {
        "reservoirregressor__reservoir__spectral_radius": [0.0, 0.6],
        "reservoirregressor__reservoir__leak_rate": [1.0],
        "reservoirregressor__readout__ridge": [1e-4, 1e4],
    }
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2)).fit(1000 + 50 * X, y)
    best = search.best_estimator_[-1]
    assert best.reservoir == SMALL.replace(spectral_radius=0.6, leak_rate=1.0)
    assert best.readout.ridge == 1e-4
    assert search.best_score_ > 0.8


def test_nested_keys_apply_to_a_component_set_with_them():
    regressor = ReservoirRegressor().set_params(reservoir__delays=3, reservoir=rcx.NGRC())
    assert regressor.get_params()["reservoir__delays"] == 3
    with pytest.raises(ValueError, match="units"):
        regressor.set_params(reservoir__units=10)
    with pytest.raises(ValueError, match="readout"):
        ReservoirTransformer().set_params(readout__ridge=1.0)


def test_the_transformer_follows_the_update_equation():
    X, _ = echo(20)
    transformer = ReservoirTransformer(SMALL).fit(X)
    network, x, states = transformer.model_.network, np.zeros(30), []
    for u in X:
        x = 0.5 * x + 0.5 * np.tanh(network.W @ x + network.W_in @ u + network.bias)
        states.append(x)
    np.testing.assert_allclose(transformer.transform(X), states, atol=1e-12)
    streamed = ReservoirTransformer(SMALL).partial_fit(X[:5]).partial_fit(X[5:12])
    np.testing.assert_allclose(streamed.transform(X[12:]), states[12:], atol=1e-12)


def test_the_transformer_takes_and_gives_frames_in_a_pipeline():
    X, y = echo()
    frame = pd.DataFrame(X, columns=["a", "b"], index=pd.date_range("2020", periods=len(X)))
    transformer = ReservoirTransformer(rcx.NGRC(delays=3, degree=1)).set_output(transform="pandas")
    pipeline = make_pipeline(transformer, Ridge(1e-6)).fit(frame[:300], y[:300])
    assert pipeline.score(frame[300:], y[300:]) > 0.95
    assert transformer.transform(frame).index.equals(frame.index)
    with pytest.raises(ValueError, match="feature names"):
        pipeline.predict(frame[["b", "a"]])


def test_a_grid_search_over_sequences_of_unequal_length():
    X, y = waves()
    grid = {"pool": ["mean", ("mean", "max"), "vote"]}
    search = GridSearchCV(ReservoirClassifier(SMALL), grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.9
    assert not hasattr(ReservoirClassifier(pool="vote"), "predict_proba")


def test_the_three_shapes_of_sequences_agree():
    X, y = waves()
    cube = np.array([sequence[:20, :1] for sequence in X])
    shapes = cube, list(cube), cube[:, :, 0]
    first, *rest = (ReservoirClassifier(SMALL).fit(X, y).predict_proba(X) for X in shapes)
    np.testing.assert_array_equal(rest, [first, first])


def test_flat_sequences_of_unequal_length_are_one_channel():
    X, y = waves()
    columns, flat = [sequence[:, :1] for sequence in X], [sequence[:, 0] for sequence in X]
    shapes = columns, flat, pd.Series(flat)
    first, *rest = (ReservoirClassifier(SMALL).fit(X, y).predict_proba(X[:1]) for X in shapes)
    np.testing.assert_array_equal(rest, [first, first])


def test_the_classifier_learns_a_class_that_comes_late():
    X, y = waves(90)
    early, late = np.flatnonzero(y[:60] != "fast"), np.flatnonzero(y[:60] == "fast")
    classifier = ReservoirClassifier(SMALL, pool=("mean", "max"))
    with pytest.raises(ValueError, match="classes"):
        classifier.partial_fit(X, y)
    classifier.partial_fit([X[i] for i in early], y[early], classes=y)
    assert "fast" not in classifier.predict(X[60:])
    assert classifier.partial_fit([X[i] for i in late], y[late]).score(X[60:], y[60:]) > 0.9
    with pytest.raises(ValueError, match="among fast, slow, still"):
        classifier.partial_fit(X[:1], ["other"])


def test_the_plain_classifier_fits_arrays_and_labels(tmp_path):
    X, y = waves()
    model = rcx.Classifier(SMALL, rcx.Ridge(), pool="max").fit(X, y)
    model.save(tmp_path / "model.npz")
    wanted = ReservoirClassifier(SMALL, pool="max").fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(rcx.load(tmp_path / "model.npz").predict(X), wanted)
    with pytest.raises(rcx.RcxError, match="label"):
        model.fit(X)
    for keys in ({"pool": "median"}, {"pool": ("vote", "max")}, {"pool": ()}, {"segments": 0}):
        with pytest.raises(rcx.RcxError, match=next(iter(keys))):
            rcx.Classifier(SMALL, rcx.Ridge(), **keys)


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "rcx.sklearn")
    with pytest.raises(rcx.RcxError, match=r'^rcx.sklearn needs .* pip install "\.\[sklearn\]"$'):
        importlib.import_module("rcx.sklearn")

"""Classifying sequences."""

import cases
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import rcx
from rcx.errors import ConfigError, DataError
from rcx.learning import dual
from rcx.tasks.split import Split

DATA = cases.waves()


def unpadded(data):
    return [values[0, :length] for values, length in zip(data.values, data.lengths, strict=True)]


@given(
    pool=st.lists(st.sampled_from(["mean", "max", "last", "positive"]), min_size=1, unique=True),
    segments=st.sampled_from([2, 3, 25]),
    bidirectional=st.booleans(),
    reset=st.booleans(),
    washout=st.sampled_from([0, 4, 30]),
)
def test_pooled_features_equal_the_naive_twin(**task):
    data = DATA.take(slice(8))
    model = cases.run(data, "classify", task=task | {"scale": "none"}).model
    nets, expected = [naive.Net(model.network) for _ in range(1 + task["bidirectional"])], []
    for sequence in unpadded(data):
        expected.append([1])
        for net, reading in zip(nets, (sequence, sequence[::-1]), strict=False):
            net.x = net.x * (not task["reset"])
            states = net.run(reading)[min(task["washout"], len(reading) - 1) :, 1:]
            expected[-1].extend(naive.pooled(states, task["pool"], task["segments"]))
    assert_allclose(model.features(data), expected, atol=1e-12)


@pytest.mark.parametrize("pool", ["mean", "last", "vote"])
def test_scores_are_the_same_alone_in_a_batch_and_after_saving(pool, tmp_path):
    model = cases.run(DATA, "classify", task={"pool": pool}).model
    model.save(tmp_path / "model.npz")
    loaded = rcx.load(tmp_path / "model.npz")
    alone = np.vstack([loaded.predict([sequence]) for sequence in unpadded(DATA)])
    assert_allclose(alone, model.predict(DATA), atol=1e-8)


@pytest.mark.parametrize("pool", ["mean", "vote"])
def test_online_predicts_each_sequence_before_it_learns_it(pool):
    model = cases.run(DATA, "classify", task={"pool": pool}, readout={"ridge": 0.1}).model
    new, stepwise, expected = cases.waves(12, seed=1), model.fork(), []
    for sequence, label in zip(unpadded(new), new.labels, strict=True):
        expected.append(stepwise.predict([sequence]))
        stepwise.update([sequence], [new.classes[label]])
    assert not np.allclose(np.vstack(expected), model.predict(new), atol=1e-6)
    assert_allclose(model.update(new), np.vstack(expected), atol=1e-9)


def test_probabilities_are_as_sure_as_the_model_is_right():
    data = cases.waves(600)
    data.labels[::4] = np.random.default_rng(0).integers(3, size=150)
    result = cases.run(data, "classify", split={"train": 0.5})
    scores = result.predictions["test"].scores
    assert_allclose(scores.sum(axis=1), 1)
    accuracy = result.metrics["phases"]["test"]["accuracy"]
    assert scores.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_the_number_of_threads_changes_only_rounding():
    data, scores = cases.waves(700), []
    for count in (1, 2):
        with threadpool_limits(count):
            scores.append(cases.run(data, "classify").predictions["test"].scores)
    assert_allclose(*scores, atol=1e-7)


def test_changes_are_read_as_a_second_view():
    both, plain = (
        cases.run(DATA, "classify", task={"scale": "none", "changes": changes}).model
        for changes in (True, False)
    )
    changes = [np.diff(sequence, axis=0, prepend=sequence[:1]) for sequence in unpadded(DATA)]
    expected = np.hstack([plain.features(DATA), plain.features(changes)[:, 1:]])
    assert_allclose(both.features(DATA), expected, atol=1e-12)


@pytest.mark.parametrize("ridge", [1e-9, 0.1])
def test_with_more_features_than_sequences_the_dual_equals_the_naive_twin(ridge):
    blocks = {"task": {"segments": 8}, "readout": {"ridge": ridge}, "split": {"train": 30}}
    model = cases.run(DATA, "classify", **blocks).model
    features, targets = model.features(DATA), np.eye(3)[DATA.labels]
    fits = [
        naive.ridge(np.delete(features[:30], i, 0), np.delete(targets[:30], i, 0), ridge)
        for i in (0, 7)
    ]
    assert_allclose(
        model.frozen().first.left_out(DATA, targets)[1][[0, 7]],
        [features[0] @ fits[0], features[7] @ fits[1]],
        atol=1e-7,
    )
    targets[33] = np.nan
    weights, predictions = dual.extended(model.weights, features[30:40], targets[30:40])
    twin = naive.Regression(features[:30], targets[:30], ridge)
    for phi, y, prediction in zip(features[30:40], targets[30:40], predictions, strict=True):
        assert_allclose(prediction, twin.predict(phi), atol=1e-7)
        if not np.isnan(y).any():
            twin.learn(phi, y)
    assert_allclose(weights.predict(features[40:]), twin.predict(features[40:]), atol=1e-7)


def test_open_settings_are_chosen_without_the_test_set_and_stated_ones_are_kept(tmp_path):
    def resolved(test_labels, **overrides):
        values = DATA.values[:, 0, :20]
        np.savez(tmp_path / "train.npz", X=values[:45], y=DATA.labels[:45])
        np.savez(tmp_path / "test.npz", X=values[45:], y=test_labels)
        data = {
            "kind": "sequences",
            "path": tmp_path / "train.npz",
            "test_path": tmp_path / "test.npz",
        }
        return rcx.run({"data": data}, {"units": 30, **overrides})

    honest, shuffled = resolved(DATA.labels[45:]), resolved(DATA.labels[44:-1])
    assert honest.config == shuffled.config
    assert honest.metrics["phases"]["test"]["accuracy"] > 0.9
    assert honest.model.network.units == 30
    voting = resolved(DATA.labels[45:], pool="vote")
    assert voting.model.pooling.votes
    assert rcx.run(honest.config).metrics["phases"] == honest.metrics["phases"]


def test_a_split_is_stratified_seeded_and_disjoint():
    train, test = Split().divide(DATA, seed=0)
    assert_array_equal(np.bincount(test.labels), [6, 6, 6])
    assert sorted([*train.ids, *test.ids]) == sorted(DATA.ids)
    assert_array_equal(test.ids, Split().divide(DATA, seed=0)[1].ids)
    assert set(test.ids) != set(Split().divide(DATA, seed=1)[1].ids)
    assert_array_equal(Split(train=10).divide(DATA, seed=0)[0].ids, DATA.ids[:10])


def test_a_fit_that_fails_leaves_the_classifier_as_it_was():
    sequences = np.random.default_rng(0).normal(size=(9, 5, 2))
    model = rcx.Classifier(rcx.ESN(units=10, input_band=2), rcx.Ridge())
    before = model.fit(sequences, np.arange(9) % 3).predict(sequences)
    with pytest.raises(ConfigError, match="input_band"):
        model.fit(sequences[:, :, :1], np.arange(9) % 2)
    assert_array_equal(model.predict(sequences), before)


def test_an_update_without_labels_is_refused():
    model = rcx.Classifier(rcx.ESN(units=10), rcx.Ridge()).fit(DATA)
    with pytest.raises(DataError, match="one label per sequence"):
        model.update(unpadded(DATA))


def test_a_split_that_asks_for_more_sequences_than_there_are_is_refused():
    with pytest.raises(ConfigError, match="ask for more"):
        Split(train=len(DATA) - 5, test=6).divide(DATA, 0)


def test_scores_that_are_not_finite_have_no_accuracy():
    reservoir = {"units": 20, "activation": "identity", "spectral_radius": 1e6}
    readout = {"kind": "lms", "normalized": False}
    result = cases.run(DATA, "classify", reservoir=reservoir, readout=readout)
    scores = result.metrics["phases"]["test"]
    assert (result.metrics["status"], scores["accuracy"]) == ("diverged", None)
    assert scores["baseline"]["accuracy"] > 0


def test_numeric_labels_stay_numbers(tmp_path):
    sequences, labels = np.arange(6.0).reshape(6, 1, 1), [2, 2, 2, 10, 10, 10]
    rcx.Classifier(rcx.ESN(units=10), rcx.Ridge()).fit(sequences, labels).save(tmp_path / "m.npz")
    model = rcx.load(tmp_path / "m.npz")
    assert [model.classes[i] for i in model.update(sequences, labels).argmax(axis=1)] == labels

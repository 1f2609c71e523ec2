"""The bank of delay lines, and the untouched classifier that is built on it."""

import logging
from dataclasses import replace

import cases
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as peer

import rcx
from rcx.errors import ConfigError, DataError
from rcx.models.delay_lines import DelayLines
from rcx.preprocessing.scaler import Scaler
from rcx.record import ClassPredictions
from rcx.tasks import metrics

DATA = cases.waves(45)


def naive_line(signal, units, u, washout):
    """One line's statistics of one sequence `u` (steps, channels), step by step."""
    mix, lag, rectified, window, spacing, padded = signal
    s = u @ mix
    s = s - s[np.maximum(np.arange(len(s)) - lag, 0)] if lag else s
    s = np.sqrt(abs(s)) if rectified else s
    s = [np.mean([s[max(t - k, 0)] for k in range(window)]) for t in range(len(s))]
    margin = 0 if padded or len(s) - washout <= 8 * spacing else 4 * spacing
    steps = range(washout + margin, len(s) - margin)
    at = dict(enumerate(s))
    taps = np.array([[at.get(t + spacing * k, 0) for k in range(-4, 5)] for t in steps])
    z = taps @ units.weights
    wins = np.array([z[:, i] > z[:, i + 1 : i + 8].max(axis=1) for i in range(64)]).T
    correlations = np.corrcoef(taps, units.weights[:, 64:].T)[: len(taps), len(taps) :]
    r, amplitudes = 0, []
    for t in steps:
        r = (units.poles[0] + 1j * units.poles[1]) * r + s[t]
        amplitudes.append(abs(r))
    return (
        (z[:, :64] > units.thresholds).mean(axis=0),
        np.sqrt((abs(z[:, :64]) * wins).mean(axis=0)),
        np.sqrt((1 - correlations.max(axis=0)).clip(0)),
        np.sqrt(np.mean(amplitudes, axis=0)),
    )


@pytest.mark.parametrize("washout", [0, 5])
def test_the_banks_statistics_equal_the_naive_twin(washout):
    bank, new = DelayLines.draw(20, DATA, Scaler.identity(2), 0), cases.waves(3, seed=1)
    found = bank.statistics(new, np.full(3, washout))
    for row, length in enumerate(new.lengths):
        lines = [naive_line(*line, new.values[row, 0, :length], washout) for line in bank.lines]
        for kind, expected in zip(found, zip(*lines, strict=True), strict=True):
            assert_allclose(kind[row], np.concatenate(expected), atol=1e-3)


@pytest.mark.parametrize("steps", [1, 2, 9])
def test_short_and_constant_sequences_are_told_apart(steps):
    labels = np.arange(12) % 2
    values = np.broadcast_to(labels[:, None, None], (12, steps, 1))
    model = rcx.Classifier(rcx.ESN(units=5), rcx.Ridge(), delay_lines=5).fit(values, labels)
    assert model.predict(values).argmax(axis=1).tolist() == labels.tolist()


@pytest.mark.parametrize("count", [45, 240], ids=["fewer sequences than features", "more"])
def test_a_saved_model_learns_on_from_its_sequences_alone(count, tmp_path):
    data = cases.waves(count)
    data = replace(data, values=data.values[:, :, :20], lengths=np.full(count, 20))
    model = rcx.Classifier(rcx.ESN(units=10), rcx.Ridge(), delay_lines=1).fit(data)
    loaded = model.fork()
    for seed in (1, 2):
        new = cases.waves(6, seed)
        new.labels[0] = -1
        loaded.save(tmp_path / "model.npz")
        assert not {"rows", "factor"} & set(np.load(tmp_path / "model.npz"))
        loaded = rcx.load(tmp_path / "model.npz")
        assert_allclose(loaded.update(new), model.update(new), atol=1e-6)
    assert_allclose(loaded.predict(DATA), model.predict(DATA), atol=1e-6)


def test_what_has_faded_is_saved_as_it_stands(tmp_path):
    model = rcx.Classifier(rcx.ESN(units=10), rcx.RLS(forgetting=0.9), delay_lines=1).fit(DATA)
    model.update(cases.waves(6, 1))
    model.save(tmp_path / "model.npz")
    new = cases.waves(6, 2)
    assert_allclose(rcx.load(tmp_path / "model.npz").update(new), model.update(new), atol=1e-6)


def test_a_file_whose_lines_would_be_read_out_of_bounds_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    rcx.Classifier(rcx.ESN(units=5), rcx.Ridge(), delay_lines=1).fit(DATA).save(path)
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"members/0/bank/lines/mix": np.ones((1, 3))})
    with pytest.raises(DataError, match="not a whole rcx model"):
        rcx.load(path)


def test_delay_lines_cannot_vote():
    with pytest.raises(ConfigError, match="cannot `vote`"):
        cases.configure("classify", task={"pool": "vote", "delay_lines": 2})


def untouched(tmp_path, values, labels, count, overrides=None):
    parts = {"X_train": values[:count], "y_train": labels[:count]}
    np.savez(tmp_path / "x.npz", **parts, X_test=values[count:], y_test=labels[count:])
    return rcx.run({"data": {"kind": "sequences", "path": tmp_path / "x.npz"}}, overrides or {})


def faults(count, rng):
    """One in twenty has a faint second tone."""
    labels = rng.random(count) < 0.05
    slow, quick = (np.sin(np.arange(60) * w + rng.uniform(0, 7, (count, 1))) for w in (0.3, 1.1))
    values = slow + 0.75 * labels[:, None] * quick + rng.normal(size=(count, 60))
    return values, np.where(labels, "fault", "ok")


def test_a_rare_class_is_found_and_a_model_that_ignores_it_says_so(tmp_path, caplog):
    values, labels = faults(700, np.random.default_rng(0))
    with caplog.at_level(logging.WARNING, "rcx"):
        scores = untouched(tmp_path, values, labels, 400).metrics["phases"]["test"]
        assert scores["balanced_accuracy"] > 0.65
        assert scores["accuracy"] > scores["baseline"]["accuracy"]
        assert "only ever answers" not in caplog.text
        weak = {"units": 2, "delay_lines": 0, "balance": False, "pool": "last"}
        blind = untouched(tmp_path, values, labels, 400, weak).metrics["phases"]["test"]
    assert blind["recall"] == {"fault": 0, "ok": 1}
    assert "only ever answers 'ok', the commonest class" in caplog.text


@pytest.mark.parametrize("overrides", [{}, {"delay_lines": 0}], ids=["untouched", "no bank"])
def test_one_wild_cell_costs_the_other_sequences_nothing(overrides, tmp_path):
    values = DATA.values[:, 0, :20].copy()
    values[0, 5, 0] = values[44, 3, 1] = 1e6
    rows = untouched(tmp_path, values, DATA.labels, 24, overrides).predictions["test"]
    assert not rows.mistaken[:-1].any()
    assert not rows.diverged.any()


@pytest.mark.slow
def test_two_thousand_short_sequences_make_a_small_model(tmp_path):
    values, labels = faults(2010, np.random.default_rng(0))
    untouched(tmp_path, values, labels, 2000).model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < 5e6


@pytest.mark.parametrize("classes", [2, 4])
def test_balanced_accuracy_and_auc_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=200)
    scores = rng.integers(1, 4, (200, classes)) + np.eye(classes)[labels]  # with many ties
    scores /= scores.sum(axis=1, keepdims=True)
    rows = ClassPredictions("abcd"[:classes], labels.astype(str), labels, scores)
    area = peer.roc_auc_score(labels, scores[:, 1] if classes == 2 else scores, multi_class="ovr")
    assert metrics.auc(rows) == pytest.approx(area)
    expected = peer.balanced_accuracy_score(labels, rows.prediction)
    assert metrics.balanced_accuracy(rows) == pytest.approx(expected)

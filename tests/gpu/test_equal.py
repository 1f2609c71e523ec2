"""A GPU gives the host's results."""

import pickle
from dataclasses import replace

import cases
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx import experiment
from rcx._runtime import cache, linalg
from rcx._runtime.device import host, is_tensor
from rcx.learning.problem import LeastSquaresProblem
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs
from rcx.models.reservoir import ReservoirModel
from rcx.models.series import SeriesModel
from rcx.network import pieces, stepping
from rcx.preprocessing.scaler import Scaler


def close(actual, expected, tolerance=1e-10):
    assert type(actual) is np.ndarray
    assert_allclose(actual, expected, rtol=0, atol=tolerance)


def short_waves(count=15):
    data = cases.waves(count)
    return replace(data, values=data.values[:, :, :4], lengths=data.lengths // 12)


def series(steps=400):
    inputs = np.random.default_rng(0).normal(size=(steps, 2))
    return inputs, np.sin(inputs + np.roll(inputs, 1, axis=0))


@pytest.fixture
def summarised(monkeypatch):
    """Whether each block that was summarised was a tensor."""
    seen = []
    for name in ("add_gram", "beside", "svd"):

        def watched(first, *others, operation=getattr(linalg, name)):  # noqa: B008
            seen.append(is_tensor(first))
            return operation(first, *others)

        monkeypatch.setattr(linalg, name, watched)
    return seen


@pytest.mark.parametrize(
    ("count", "features", "readout", "classes"),
    [
        (300, 12, rcx.Ridge(ridge=1e-3), False),  # Cholesky
        (300, 12, rcx.Ridge(ridge=1e-12), False),  # QR
        (300, 12, rcx.Ridge(ridge=0), False),
        (300, 12, rcx.Bayesian(), False),
        (300, 12, rcx.Ridge(), True),
        (20, 40, rcx.Ridge(ridge=0.1), False),  # the dual
        (20, 40, rcx.Ridge(ridge=0), False),
        (20, 40, rcx.Bayesian(), False),
        (20, 40, rcx.Ridge(), True),
        (300, 12, rcx.LMS(), False),
    ],
)
def test_every_route_to_a_readout(gpu, count, features, readout, classes):
    rng = np.random.default_rng(0)
    phi = np.c_[np.ones(count), rng.normal(size=(count, features - 1))]
    y = phi @ rng.normal(size=(features, 2)) + rng.normal(size=(count, 2))
    parts = np.array_split(np.arange(count), count // 7)
    shape = count, features, 2
    expected = readout.fit(LeastSquaresProblem(lambda: [(phi, y)], *shape), classes)
    there = LeastSquaresProblem(
        lambda: [(gpu.put(phi[p]), y[p]) for p in parts], *shape, device=gpu
    )
    weights = readout.fit(there, classes)
    assert not any(map(is_tensor, vars(weights).values()))
    close(weights.mean, expected.mean)
    close(weights.tally, expected.tally, 1e-9)
    close(weights.spread(gpu.put(phi[:5])), expected.spread(phi[:5]))
    if count > features or readout.ridge:  # else rounding alone decides the unseen directions
        new = rng.normal(size=(5, features)), y[:5]
        close(weights.update(*new)[0], expected.update(*new)[0])


@pytest.mark.parametrize(("ridge", "noise"), [(1e-7, 0.01), (1e-20, 0)], ids=["Gram", "QR"])
def test_ill_conditioned_fits_are_corrected_by_another_pass(gpu, monkeypatch, ridge, noise):
    rng, passes = np.random.default_rng(0), []
    phi = np.c_[np.ones(12_000), rng.normal(size=(12_000, 99))]
    if noise:
        phi[:, 50:] = phi[:, :50] + 1e-6 * phi[:, 50:]
    y = phi[:, :2] + noise * rng.normal(size=(12_000, 2))

    def blocks():
        passes.append(1)
        return [(gpu.put(phi), y)]

    expected = rcx.Ridge(ridge=ridge).fit(LeastSquaresProblem(lambda: [(phi, y)], 12_000, 100, 2))
    weights = rcx.Ridge(ridge=ridge).fit(LeastSquaresProblem(blocks, 12_000, 100, 2, device=gpu))
    assert len(passes) > 1
    close(weights.predict(gpu.put(phi)), expected.predict(phi))
    close(weights.update(phi[:9], y[:9])[0], expected.update(phi[:9], y[:9])[0])


@pytest.mark.parametrize(
    "task",
    [
        {"pool": ["mean", "max", "last", "positive"], "segments": 2, "washout": 1},
        {"bidirectional": True, "changes": True},
        {"pool": "vote", "washout": 1},
        {"pool": "vote", "reset": False},
        {"pool": "max", "reset": False, "bidirectional": True},
    ],
)
def test_classifiers(gpu, summarised, task):
    data, readout = short_waves(), {"ridge": 0.1, "include_inputs": True}
    blocks = {"task": task, "readout": readout, "reservoir": {"units": 8, "density": 0.25}}
    model = experiment.fit(cases.configure("classify", device="cuda", **blocks), data)
    assert summarised and all(summarised)
    model = model.calibrated(data)
    expected = experiment.fit(cases.configure("classify", **blocks), data).calibrated(data)
    close(model.predict(data), expected.predict(data))
    close(model.learn(data)[0], expected.learn(data)[0])


def test_float32_bytes_give_the_same_classes_in_blocks_of_any_size(gpu, monkeypatch):
    data = short_waves(48)
    pixels = (data.values * 90 + 128).astype(np.uint8)
    data = replace(data, values=pixels, divisor=255.0)
    blocks = {"task": {"precision": "float32"}, "readout": {"ridge": 0.01}}
    monkeypatch.setattr(gpu, "free_memory", lambda: 400_000)
    result = cases.run(data, "classify", device="cuda", **blocks)
    assert result.model.pooling.block(result.model.network, 21, (1, 4, 2), gpu) == 32
    for phase, rows in cases.run(data, "classify", **blocks).predictions.items():
        assert_array_equal(result.predictions[phase].prediction, rows.prediction)
        close(result.predictions[phase].scores, rows.scores, 1e-3)


@pytest.mark.parametrize(("leak_rate", "proved"), [(1, 192), (0.05, 0)])
def test_pieces_are_used_only_where_they_agree(gpu, monkeypatch, leak_rate, proved):
    monkeypatch.setattr(pieces, "_LENGTH", 24)
    reservoir = rcx.ESN(
        units=20, density=0.1, spectral_radius=0.05, leak_rate=leak_rate, squared=True
    )
    network, drive = reservoir.build(2, 2, 0), series(200)[0]
    counts, fill = [], pieces.fill
    monkeypatch.setattr(pieces, "fill", lambda *all: counts.append(fill(*all)) or counts[-1])
    x, expected_x = np.full((2, 20), 0.5)
    features = stepping.features(network, x, drive, 2, device=gpu)
    assert counts == [proved]
    close(host(features), stepping.features(network, expected_x, drive, 2), 1e-13)
    close(x, expected_x, 1e-13)


@pytest.mark.parametrize("keys", [{}, {"noise": 0.01}, {"feedback_scaling": 0.1}])
def test_series_with_gaps(gpu, summarised, keys):
    inputs, targets = series(2000)
    targets[700:720] = np.nan
    reservoir, models = rcx.ESN(units=600 if "noise" in keys else 30, **keys), []
    for device in ("cuda", "cpu"):
        pairs = [Pairs(inputs, targets, 10), Pairs(inputs[:99], targets[:99], 10)]
        member, ends = ReservoirModel.fit(
            Blueprint(reservoir, rcx.Ridge(ridge=1), 0, device), pairs
        )
        models.append(rcx.Model.of(SeriesModel((member,), Scaler.identity(0), (ends[-1],))))
        assert set(summarised) == {device == "cuda"}
        summarised.clear()
    for ask in (
        lambda model: model.predict(inputs[:50]),
        lambda model: np.array(model.predict(inputs[:50], return_std=True)),
        lambda model: model.update(inputs[:50], targets[:50]),
        lambda model: model.generate(20),
    ):
        close(*map(ask, models))


def test_a_whole_forecast_with_an_ensemble(gpu):
    data = cases.series(np.sin(np.arange(500)[:, None] / 5) + 0.1 * series(500)[0][:, :1])
    phases = ["train", "open_loop", "closed_loop", "online"]
    blocks = {"phases": phases, "ensemble": 2, "task": {"horizon": 5}, "readout": {"ridge": 0.01}}
    result = cases.run(data, device="cuda", **blocks)
    for phase, rows in cases.run(data, **blocks).predictions.items():
        close(result.predictions[phase].prediction, rows.prediction)


def test_readouts_share_one_summary_on_each_device(gpu, summarised):
    inputs, targets = series()
    with cache.sharing():
        for device in ("cuda", "cpu"):
            for ridge in (1, 2, 3):
                model = rcx.Model(rcx.ESN(units=20), rcx.Ridge(ridge=ridge), device=device)
                model.fit(inputs, targets)
    assert summarised == [True, False]


def test_a_saved_model_loads_on_either_device(gpu, tmp_path):
    inputs, targets = series()
    for fitted, loaded in (("cuda", "cpu"), ("cpu", "cuda")):
        model = rcx.Model(rcx.ESN(units=20), rcx.Ridge(), device=fitted).fit(inputs, targets)
        model.save(tmp_path / "model.npz")
        twin = rcx.load(tmp_path / "model.npz", device=loaded)
        assert twin.device == loaded
        expected = pickle.loads(pickle.dumps(model)).predict(inputs, return_std=True)
        close(np.array(twin.predict(inputs, return_std=True)), expected)

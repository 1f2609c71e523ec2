"""What every reservoir and readout must do. A new kind is picked up from the registry."""

import cases
import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx.component import kinds
from rcx.network import stepping
from rcx.network.batch import Batch
from rcx.network.topologies import TOPOLOGIES

RESERVOIRS = kinds("reservoir")
# One for each kind of model: the other tasks step a network as one of these does.
TASKS = {kind: kinds("task")[kind] for kind in ("forecast", "regress", "classify")}
ESN, Deep, Parallel, NGRC = (RESERVOIRS[kind] for kind in ("esn", "deep", "parallel", "ngrc"))


def small(kind, **keys):
    return kind(**({"units": 24} if "units" in kind.model_fields else {}) | keys)


VARIANTS = {
    **{name: small(kind) for name, kind in RESERVOIRS.items()},
    **{name: small(ESN, topology=name) for name in TOPOLOGIES},
    **{name: small(ESN, activation=name, leak="inside") for name in naive.FUNCTIONS},
    "dense": small(ESN, density=1),
    "leak_range": small(ESN, slowest_leak_rate=0.05),
    "banded": small(ESN, input_band=1),
    "squared": small(ESN, squared=True),
    "feedback": small(ESN, feedback_scaling=0.1),
    "noise": small(ESN, noise=0.01, input_noise=0.01),
    "plasticity": small(ESN, plasticity=0.2),
    "mixed_layers": Deep(layers=[{"units": 9, "activation": "relu"}, {"units": 30, "density": 1}]),
    "mixed_parallel": Parallel(units=12, layers=[{"squared": True}, {"leak": "inside"}]),
    "cubic": NGRC(delays=3, stride=2, degree=3),
}
each_reservoir = pytest.mark.parametrize("reservoir", VARIANTS.values(), ids=VARIANTS)
each_readout = pytest.mark.parametrize("readout", kinds("readout").values(), ids=kinds("readout"))

TIME = np.arange(301)[:, None]
SERIES = 0.5 * np.sin(TIME / [3, 7]) + np.random.default_rng(0).normal(0, 0.02, (301, 2))
INPUTS, TARGETS = SERIES[:-1], SERIES[1:]


def trained(reservoir, readout=None, seed=0):
    model = rcx.Model(reservoir, readout or rcx.Ridge(ridge=0.1), seed)
    return model.fit(INPUTS[:200], TARGETS[:200], washout=10)


@each_reservoir
def test_states_equal_the_naive_twins_alone_and_in_a_batch(reservoir):
    network = trained(reservoir).network
    drives = np.random.default_rng(1).normal(size=(3, 20, 2 + network.feedback))
    expected = np.array([naive.Net(network).run(drive) for drive in drives])
    alone = stepping.features(network, network.rest(), drives[0], 0)
    assert_allclose(alone, expected[0], atol=1e-12)
    for dtype, tolerance in ((np.float64, 1e-12), (np.float32, 1e-4)):
        batch = Batch(network, 3, dtype)
        for t in range(20):
            batch.step(drives[:, t].T)
            assert_allclose(batch.features(0).T, expected[:, t, 1:], atol=tolerance)


def assert_chunks_equal_the_whole(model):
    whole, chunked = model.fork(), model.fork()
    spans = [slice(200, 201), slice(201, 201), slice(201, 260), slice(260, 300)]
    pieces = [chunked.predict(INPUTS[span]) for span in spans]
    assert_allclose(np.vstack(pieces), whole.predict(INPUTS[200:]), atol=1e-10)
    pieces = [chunked.update(INPUTS[span], TARGETS[span]) for span in spans]
    assert_allclose(np.vstack(pieces), whole.update(INPUTS[200:], TARGETS[200:]), atol=1e-10)
    pieces = [chunked.generate(steps) for steps in (1, 0, 5)]
    assert_allclose(np.vstack(pieces), whole.generate(6), atol=1e-9)


def assert_loaded_goes_on_alike(model, path):
    model.update(INPUTS[200:220], TARGETS[200:220])
    model.save(path)
    loaded = rcx.load(path)
    for act in (
        lambda m: m.generate(3),
        lambda m: m.update(INPUTS[220:], TARGETS[220:]),
        lambda m: m.predict(INPUTS[:9], return_std=True),
    ):
        assert_allclose(act(loaded), act(model), atol=1e-12)


@each_reservoir
def test_a_reservoir_in_chunks_saved_and_seeded(reservoir, tmp_path):
    assert_chunks_equal_the_whole(trained(reservoir))
    assert_loaded_goes_on_alike(trained(reservoir), tmp_path / "model.npz")
    first, again, other = (trained(reservoir, seed=s).predict(INPUTS[200:]) for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert np.array_equal(first, other) != reservoir.is_random
    assert np.abs(first - TARGETS[200:]).mean() < 0.5 * np.abs(TARGETS).mean()


@each_readout
@pytest.mark.parametrize("keys", [{}, {"include_inputs": True, "increments": True}])
def test_a_readout_in_chunks_saved_and_blind_to_its_target(readout, keys, tmp_path):
    model = trained(small(ESN), readout(**keys))
    assert_chunks_equal_the_whole(model)
    assert_loaded_goes_on_alike(model.fork(), tmp_path / "model.npz")
    changed = TARGETS[200:].copy()
    changed[50:] += 5
    honest, other = (model.fork().update(INPUTS[200:], y) for y in (TARGETS[200:], changed))
    assert_array_equal(honest[:51], other[:51])
    assert np.abs(honest[51] - other[51]).min() > 1e-3
    assert np.abs(honest - TARGETS[200:]).mean() < 0.5 * np.abs(TARGETS).mean()


@pytest.mark.parametrize("kind", RESERVOIRS.values(), ids=RESERVOIRS)
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_reservoir_beats_the_baseline_in_every_task_and_phase(kind, task):
    if kind.kind == "identity":
        pytest.skip("it learns only from states that something else has made")
    data = {
        "forecast": cases.series(SERIES),
        "regress": cases.series(SERIES[:-1] ** 2, inputs=SERIES[1:]),
        "classify": cases.waves(),
    }[task.kind]
    reservoir = small(kind).model_dump(exclude_unset=True)
    result = cases.run(data, task.kind, phases=list(task.phases), reservoir=reservoir)
    for scores in result.metrics["phases"].values():
        if task.kind == "classify":
            assert scores["accuracy"] > 0.9 > scores["baseline"]["accuracy"]
        else:
            assert scores["rmse"] < scores["baseline"]["rmse"]

"""Users' own cells and activations, and what the built-in cells claim."""

import math
import pickle
from decimal import Decimal

import naive
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx import component
from rcx.errors import ConfigError
from rcx.network import activations, stepping
from rcx.network.batch import Batch
from rcx.network.compose import stacked
from rcx.network.kernels import cells

DRIVE = np.random.default_rng(0).normal(size=(30, 2))


def squash(z):
    return z / (1 + abs(z))


class Tiring(rcx.Cell):
    """Reads a real key, an integer, a constant of each unit, a helper and all that it may."""

    kind = "tiring"
    gain: float = 0.7
    power: int = 2

    def update(self, x, z, fast, coupled, slow, previous):
        drive = self.gain * z - slow + 0.1 * previous + coupled
        return squash(drive), x**self.power, slow + self.rate * (fast - slow)

    def constants(self, units, seed):
        return {"rate": np.linspace(0.1, 0.5, units)}

    def coupling(self, units, seed):
        return 0.3 * np.eye(units)[::-1]


class SlowTiring(Tiring):
    kind = "slow"

    def update(self, x, z, fast, coupled, slow, previous):
        return Tiring.update(self, x, z + float(Decimal(0)), fast, coupled, slow, previous)


def tiring(cell, network):
    x, fast, slow = np.zeros((3, cell.units))
    for u in DRIVE:
        old, drive = x.copy(), cell.gain * (network.W @ x + network.W_in @ u + network.bias) - slow
        for i in range(cell.units):
            x[i] = squash(drive[i] + 0.1 * x[i - 1] + 0.3 * old[-1 - i])
        fast, slow = old**cell.power, slow + np.linspace(0.1, 0.5, cell.units) * (fast - slow)
    return np.concatenate([x, fast, slow])


def last_state(network):
    state = network.rest()
    for part in np.split(DRIVE, 3):
        stepping.features(network, state, part, 0)
    return state


def last_in_a_batch(network):
    batch = Batch(network, 3)
    for u in DRIVE:
        batch.step(u[:, None] * [0, 1, 2])
    return batch.x[:, 1]


@pytest.mark.parametrize("kind", [Tiring, SlowTiring])
def test_a_cell_steps_as_written_and_only_a_slow_one_has_a_note(kind, caplog):
    cell = kind(units=13, gain=0.6, power=3)
    network = pickle.loads(pickle.dumps(cell.build(2, 1, 0)))
    expected = tiring(cell, network)
    assert_allclose(last_state(network), expected, atol=1e-14)
    assert_allclose(last_in_a_batch(network), expected[:13], atol=1e-14)
    assert ("Numba cannot compile slow" in caplog.text) == (kind is SlowTiring)
    assert "compile tiring" not in caplog.text


def test_a_sweep_over_real_keys_compiles_once():
    states = [last_state(Tiring(units=13, power=3).build(2, 1, 0))]
    compiled = cells._fast.cache_info().misses
    cell = Tiring(units=9, gain=0.2, power=3)
    states.append(last_state(network := cell.build(2, 1, 1)))
    assert cells._fast.cache_info().misses == compiled
    assert_allclose(states[1], tiring(cell, network), atol=1e-14)


def test_cells_stack_on_other_layers():
    network = rcx.ESN(units=7).build(2, 1, 0)
    for kind in naive.CELLS:
        layer = component.lookup("reservoir", kind)(units=8, squared=False)
        network = stacked(network, layer.build(network.layers[-1].units, 1, 0))
    expected = naive.Net(network).run(DRIVE)[-1, 1:]
    assert_allclose(last_state(network)[: network.units], expected, atol=1e-12)
    assert_allclose(last_in_a_batch(network), expected, atol=1e-12)


class Forgetful(rcx.Cell):
    kind = "faulty"

    def update(self, x, z, v):
        return z


class Mistyped(rcx.Cell):
    kind = "faulty"

    def update(self, x, z):
        return self.gian * z


class Uncoupled(rcx.Cell):
    kind = "faulty"

    def update(self, x, z, coupled):
        return coupled


class Misshapen(Tiring):
    def constants(self, units, seed):
        return {"rate": np.ones(3)}


class Selfless(rcx.Cell):
    kind = "faulty"

    @staticmethod
    def update(x, z):
        return z


for own in "tiring", "slow", "faulty":  # other tests go through every registered kind
    del component._registered["reservoir"][own]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Forgetful, "must return the new x, v"),
        (Mistyped, r"test_cells.py, line \d+: AttributeError.*gian"),
        (Uncoupled, "give `coupling`"),
        (Misshapen, r"rate has the shape \(3,\)"),
        (Selfless, "must define the method `update"),
    ],
)
def test_a_faulty_cell_is_explained(kind, message):
    with pytest.raises(ConfigError, match=message):
        rcx.Model(kind(units=5), rcx.Ridge()).fit(DRIVE, DRIVE)


def test_a_new_update_needs_a_kind_of_its_own():
    with pytest.raises(ConfigError, match="name of its own"):

        class Nameless(Tiring):
            def update(self, x, z):
                return z


def test_a_registered_activation_serves_any_layer_and_its_model_needs_it(monkeypatch, tmp_path):
    def wave(z):
        return math.sin(z)

    monkeypatch.setattr(activations, "ACTIVATIONS", dict(activations.ACTIVATIONS))
    monkeypatch.setitem(naive.FUNCTIONS, "wave", np.sin)
    rcx.activation(wave)
    layers = [{"activation": "wave", "slowest_leak_rate": 0.1}, {"plasticity": 0.2}]
    reservoir = rcx.Deep(units=6, layers=[*layers, {"activation": wave, "leak": "inside"}])
    model = rcx.Model(
        reservoir.replace(layers=[*layers, layers[0] | {"leak": "inside"}]), rcx.Ridge()
    )
    model.fit(DRIVE, DRIVE).save(tmp_path / "model.npz")
    for network in rcx.load(tmp_path / "model.npz").network, reservoir.build(2, 1, 0):
        assert_allclose(last_state(network), naive.Net(network).run(DRIVE)[-1, 1:], atol=1e-12)
    del activations.ACTIVATIONS["wave"]
    with pytest.raises(rcx.RcxError, match=r"'wave' is unknown.*--plugin"):
        rcx.load(tmp_path / "model.npz")


def test_a_users_compiled_activation_is_never_stored(monkeypatch, tmp_path):
    monkeypatch.setattr(activations, "ACTIVATIONS", dict(activations.ACTIVATIONS))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    rcx.activation(numba.njit(squash))
    network = rcx.ESN(units=3, leak_rate=1, activation="squash").build(2, 1, 0)
    first = stepping.features(network, network.rest(), DRIVE, 0)[0, 1:]
    assert_allclose(first, squash(network.W_in @ DRIVE[0] + network.bias))
    assert not list(tmp_path.glob("kernels/cell_*"))


def test_plasticity_leaves_other_activations_alone():
    reservoir = rcx.Parallel(units=4, plasticity=0.2, layers=[{"activation": "relu"}, {}])
    adapted = rcx.Model(reservoir, rcx.Ridge()).fit(DRIVE, DRIVE).network
    assert_array_equal(adapted.bias == reservoir.build(2, 2, 0).bias, [True] * 4 + [False] * 4)


def test_a_built_in_activation_cannot_be_replaced():
    with pytest.raises(ConfigError, match="built in"):
        rcx.activation(math.tanh)
    with pytest.raises(ValueError, match=r"@rcx\.activation"):
        rcx.ESN(activation=np.sin)


@pytest.mark.parametrize("units", [1, 2, 300])
def test_eulers_matrix_is_antisymmetric_at_its_radius(units):
    W = component.lookup("reservoir", "euler")(units=units).build(1, 1, 0).dense_W()
    assert_array_equal(W, -W.T)
    assert np.abs(np.linalg.eigvals(W)).max() == pytest.approx(0.9 * (units > 1))


def test_es2n_remembers_far_more_than_a_leaky_network():
    from rcx.diagnose import memory_curve

    keys = {"units": 40, "input_scaling": 0.1, "bias_scaling": 0}
    es2n = component.lookup("reservoir", "es2n")(proximity=0.05, **keys)
    rotation = es2n.coupling(41, 0).toarray()
    assert_allclose(rotation @ rotation.T, np.eye(41), atol=1e-14)
    assert memory_curve(es2n).sum() > 38 > 1.3 * memory_curve(rcx.ESN(**keys)).sum()


def test_a_spiking_unit_fires_at_the_rate_of_its_current():
    keys = {"spectral_radius": 0, "bias_scaling": 0, "membrane_leak": 1e-9, "synapse_leak": 1e-3}
    network = component.lookup("reservoir", "spiking")(units=8, **keys).build(1, 1, 0)
    rates = stepping.features(network, network.rest(), np.full((2000, 1), 2.0), 0)[-1, 1:]
    assert_allclose(rates, np.clip(0.3 + 2 * network.W_in[:, 0], 0, 1), atol=2e-3)
    assert np.isnan(stepping.features(network, network.rest(), np.full((1, 1), np.nan), 0)[0, 1])


@pytest.mark.parametrize("channels", [3, 70])
def test_identity_offers_the_inputs_themselves(channels):
    u = np.random.default_rng(0).normal(size=(200, channels))
    model = rcx.Model(component.lookup("reservoir", "identity")(), rcx.Ridge(ridge=1e-12))
    model.fit(u, 3 + u[:, 1:2])
    assert_array_equal(model.features(u), np.column_stack([np.ones(200), u]))
    assert_allclose(model.weights.mean[:4, 0], [3, 0, 1, 0], atol=1e-9)

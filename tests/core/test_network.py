"""Drawing networks, and the fast ways of stepping them."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array, csr_array

import rcx
from rcx import config
from rcx._runtime import relay, threads
from rcx.errors import ConfigError, DataError
from rcx.network import pieces, stepping
from rcx.network.batch import Batch
from rcx.network.network import Layer, Network
from rcx.network.radius import spectral_radius
from rcx.network.topologies import TOPOLOGIES
from rcx.network.wiring import wire
from rcx.reservoirs.layered import Deep
from rcx.reservoirs.ngrc import NGRC


def radius(network):
    return np.abs(np.linalg.eigvals(network.dense_W())).max()


def states(network, drive):
    return stepping.features(network, np.zeros(network.units), drive, 0)[:, 1:]


@given(
    units=st.integers(1, 70),
    channels=st.integers(1, 9),
    topology=st.sampled_from(list(TOPOLOGIES)),
    density=st.sampled_from([None, 0.02, 0.3, 1]),
    activation=st.sampled_from(list(naive.FUNCTIONS)),
    leak=st.sampled_from(["outside", "inside"]),
    layers=st.integers(1, 3),
)
def test_any_network_steps_as_its_naive_twin(channels, **keys):
    network = Deep(**keys).build(channels, 1, seed=0)
    drive = np.random.default_rng(0).normal(size=(12, channels))
    expected, batch = naive.Net(network).run(drive)[:, 1:], Batch(network, 5)
    assert_allclose(states(network, drive), expected, atol=1e-12)
    for u in drive:
        batch.step(u[:, None])
    assert_allclose(batch.x[:, 3], expected[-1], atol=1e-12)


def test_tanh_is_exact_to_rounding_over_its_whole_range():
    keys = {"spectral_radius": 0, "bias_scaling": 0, "input_scaling": 1, "leak_rate": 1}
    network = rcx.ESN(units=16, input_distribution="sign", **keys).build(1, 1, 0)
    z = np.append(np.geomspace(1e-300, 1e300, 999), np.linspace(0, 25, 9999))[:, None]
    assert_allclose(states(network, z), np.tanh(z * network.W_in.T), rtol=1e-15)
    assert np.isnan(states(network, np.array([[np.nan]]))).all()


@pytest.mark.parametrize("topology", sorted(set(TOPOLOGIES) - {"delay_line"}))
@pytest.mark.parametrize(("units", "density"), [(100, None), (301, None), (250, 0.008), (200, 1)])
def test_the_spectral_radius_is_the_one_asked_for(topology, units, density):
    reservoir = rcx.ESN(units=units, topology=topology, density=density, spectral_radius=1.25)
    for seed in range(2):
        assert radius(reservoir.build(1, 1, seed)) == pytest.approx(1.25, rel=1e-6)


@pytest.mark.parametrize("topology", ["diagonals", "random", "small_world"])
@pytest.mark.parametrize("units", [1, 2, 5])
def test_tiny_thin_reservoirs_reach_their_radius(topology, units):
    reservoir = rcx.ESN(units=units, density=0.02, topology=topology)
    assert_allclose([radius(reservoir.build(1, 1, seed)) for seed in range(50)], 0.9, rtol=1e-6)
    assert not reservoir.replace(spectral_radius=0).build(1, 1, 0).dense_W().any()


def test_the_radius_of_a_matrix_with_every_eigenvalue_on_the_rim():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 200)))[0]
    assert spectral_radius(2 * rotation) == pytest.approx(2)
    assert spectral_radius(csr_array(np.eye(200, k=1))) == 0


@pytest.mark.parametrize(("spectral_radius", "proved"), [(0.9, 2304), (4, 0)])
def test_pieces_are_used_only_where_their_seams_agree(spectral_radius, proved):
    reservoir = rcx.ESN(units=200, density=1, leak_rate=0.3, spectral_radius=spectral_radius)
    network, drive = reservoir.build(1, 1, 0), np.random.default_rng(0).normal(size=(2400, 1))
    assert pieces.fill(network, np.zeros(200), drive, 0, np.empty((2400, 201))) == proved
    x = np.zeros(200)
    plain = np.vstack([stepping.features(network, x, part, 1) for part in np.split(drive, 8)])
    assert_allclose(stepping.features(network, 0 * x, drive, 1), plain, rtol=0, atol=1e-12)


@pytest.mark.parametrize("helper", ["working", "absent"])
def test_a_second_thread_changes_no_digit_of_a_dense_run(helper, monkeypatch):
    network = rcx.ESN(units=371, density=1, spectral_radius=3).build(1, 1, 0)  # chaotic
    drive, readout = np.random.default_rng(0).normal(size=(2000, 1)), np.ones((1, 372))
    monkeypatch.setattr(threads, "count", lambda: 1)
    alone = stepping.outputs(network, network.rest(), drive, 0, readout)
    monkeypatch.setattr(threads, "count", lambda: 2)
    assert relay.repays(wire(network).dense, len(drive))
    if helper == "absent":
        monkeypatch.setattr(relay, "_serve", lambda *arguments: None)
    for _ in range(2):  # the first may end while the helper still compiles
        assert_array_equal(stepping.outputs(network, network.rest(), drive, 0, readout), alone)


def test_ngrc_offers_the_delayed_inputs_and_their_products():
    u = np.random.default_rng(0).normal(size=(9, 3))
    features = states(NGRC(delays=2, stride=2).build(3, 3, 0), u)[-1]
    linear = np.append(u[-1], u[-3])
    assert_allclose(features, np.append(linear, np.outer(linear, linear)[np.triu_indices(6)]))


def test_a_deep_layer_reads_only_the_one_below():
    network = Deep(units=10, layers=3).build(2, 1, 0)
    linked = network.dense_W().reshape(3, 10, 3, 10).any(axis=(1, 3))
    assert_array_equal(linked, [[1, 0, 0], [1, 1, 0], [0, 1, 1]])
    assert not network.W_in[10:].any()


def test_each_unit_reads_one_band_of_channels():
    for row in rcx.ESN(units=50, input_band=7).build(28, 1, 0).W_in:
        assert np.ptp(np.flatnonzero(row)) == 6


@pytest.mark.parametrize(("activation", "measure"), [("tanh", np.std), ("sigmoid", np.mean)])
def test_intrinsic_plasticity_moves_the_outputs_to_their_aim(activation, measure):
    u = np.random.default_rng(0).uniform(-1, 1, (2000, 1))

    def found(aim):
        reservoir = rcx.ESN(units=40, leak_rate=1, activation=activation, plasticity=aim)
        return measure(rcx.Model(reservoir, rcx.Ridge()).fit(u, u).features(u)[:, 1:])

    assert abs(found(0.2) - 0.2) < 0.05 < abs(found(0) - 0.2)


@pytest.mark.parametrize("units", [30, 2100])
def test_a_saved_model_serves_as_weights(units, tmp_path):
    u = np.random.default_rng(0).normal(size=(20, 2))
    first = rcx.Model(rcx.ESN(units=units), rcx.Ridge(ridge=1), seed=3).fit(u, u)
    first.save(tmp_path / "model.npz")
    second = rcx.Model(rcx.ESN(weights=tmp_path / "model.npz"), rcx.Ridge(ridge=1)).fit(u, u)
    assert_array_equal(second.predict(u), first.predict(u))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"w": np.eye(3)}, "none of W"),
        ({"W": np.ones((3, 4))}, r"\(3, 4\)"),
        ({"W": np.eye(3), "W_in": np.ones((3, 5))}, r"need \(3, 2\)"),
        ({"bias": np.array([np.nan])}, "finite"),
        ({"W": np.array([None])}, "plain arrays"),
    ],
)
def test_unusable_weights_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "w.npz", **arrays)
    with pytest.raises(DataError, match=message):
        rcx.ESN(weights=tmp_path / "w.npz").build(2, 1, 0)


def test_a_given_bias_may_be_a_column_however_many_channels_there_are(tmp_path):
    np.savez(tmp_path / "weights.npz", bias=np.arange(4.0)[:, None])
    network = rcx.ESN(weights=tmp_path / "weights.npz").build(3, 0, 0)
    assert_array_equal(network.bias, np.arange(4))


def test_a_shared_key_that_one_layer_uses_is_not_idle():
    reservoir = Deep(topology="ring", density=0.5, layers=[{}, {"topology": "random"}])
    assert reservoir.model_dump()["density"] == 0.5
    assert "density" in reservoir.replace(layers=[{}, {"units": 5}]).idle_keys()


@pytest.mark.parametrize(
    "changes",
    [
        {"W": np.eye(4)},
        {"W": csr_array((5, 6))},
        {"W_in": np.ones(5)},
        {"W_fb": np.empty((0, 0))},
        {"bias": np.zeros((5, 1))},
        {"leak": 0.5},
        {"layers": ()},
        {"layers": (Layer(5), Layer(0))},
        {"layers": (Layer(5, "tahn"),)},
        {"products": np.array([[0, 5]])},
    ],
    ids=str,
)
def test_a_malformed_network_is_refused_as_it_is_made(changes):
    with pytest.raises(ConfigError, match=f"{next(iter(changes))}|Did you mean tanh"):
        replace(rcx.ESN(units=5).build(2, 1, 0), **changes)


def test_a_network_takes_lists_integers_and_any_layout():
    W, drive = np.eye(3, k=1, dtype=int), np.ones((4, 2))
    network = Network(
        coo_array(W), np.ones((2, 3)).T, [[]] * 3, [0, 1, 0], np.ones(6)[::2], (Layer(3),)
    )
    assert_allclose(states(network, drive), naive.Net(network).run(drive)[:, 1:])


CONNECTOME = np.random.default_rng(0).poisson(0.3, (90, 90))


@pytest.mark.parametrize("form", [np.array, coo_array, lambda W: {"W": W, "bias": np.ones(90)}])
def test_a_given_matrix_is_rescaled_only_by_a_stated_radius(form, tmp_path):
    kept = rcx.ESN(weights=form(CONNECTOME))
    assert_array_equal(kept.build(1, 1, 0).dense_W(), CONNECTOME)
    assert "spectral_radius" not in kept.model_dump()
    assert kept.model_dump_json() != rcx.ESN(weights=form(CONNECTOME.T)).model_dump_json()
    u = np.sin(np.arange(50.0))
    model = rcx.Model(kept.replace(spectral_radius=0.9), rcx.Ridge()).fit(u, u)
    assert radius(model.network) == pytest.approx(0.9)
    model.save(tmp_path / "model.npz")
    loaded = rcx.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(u), model.predict(u))
    with pytest.raises(ConfigError, match="arrays in Python"):
        loaded.reservoir.build(1, 1, 0)


def test_a_radius_that_was_stated_for_drawn_weights_leaves_given_ones_alone(tmp_path):
    np.savez(path := tmp_path / "w.npz", W=CONNECTOME)
    drawn = config.load({"data": "sine", "reservoir": {"spectral_radius": 0.5}})

    def radii(settings):
        stored = config.load(settings.to_dict())
        return {round(radius(c.reservoir.build(1, 1, 0)), 6) for c in (settings, stored)}

    own = {round(np.abs(np.linalg.eigvals(CONNECTOME)).max(), 6)}
    assert radii(drawn.override({"weights": path})) == own
    rescaled = drawn.override({"weights": path, "spectral_radius": 0.9})
    assert radii(rescaled) == radii(rescaled.override({"weights": str(path)})) == {0.9}
    for layers in [{"weights": path}, {}], [{"weights": path}] * 2:
        assert radii(drawn.override({"reservoir.kind": "parallel", "layers": layers})) == own
    assert radii(rescaled.override({"reservoir.kind": "parallel"})) == {0.9}


def test_a_matrix_with_no_cycle_cannot_be_rescaled():
    order = np.random.default_rng(0).permutation(90)
    with pytest.raises(ConfigError, match="radius 0"):
        rcx.ESN(weights=np.triu(CONNECTOME, 1)[order][:, order], spectral_radius=1).build(1, 1, 0)


@pytest.mark.parametrize("kind", [rcx.ESN, Deep])
def test_each_channel_may_have_its_own_input_scaling(kind):
    whole, scaled = (kind(units=9, input_scaling=s).build(3, 1, 0) for s in (1, [0, 1, 2]))
    assert_array_equal(scaled.W_in, whole.W_in * [0, 1, 2])
    with pytest.raises(ConfigError, match="2 numbers for 3 input channels"):
        kind(input_scaling=[1, 2]).build(3, 1, 0)

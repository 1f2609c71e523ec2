"""Capacities against what theory says of them, from reservoirs and from saved states."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.legendre import Legendre

import rcx
from rcx.cli import main
from rcx.diagnose import measure, memory_curve
from rcx.errors import DataError
from rcx.network.capacity import of_network

RING = {"topology": "ring", "activation": "identity", "leak_rate": 1, "bias_scaling": 0}


def past(u, delay):
    return np.roll(u, delay)


@pytest.mark.parametrize("radius", [0.9, 0.99])
def test_a_linear_ring_has_rodan_and_tinos_memory(radius):
    curve = memory_curve(rcx.ESN(units=100, spectral_radius=radius, **RING))
    assert curve.sum() == pytest.approx(99 + radius**200, abs=0.02)


def test_an_odd_networks_capacity_is_its_rank_all_at_odd_degrees():
    reservoir = rcx.ESN(units=50, spectral_radius=0.4, input_scaling=0.1, bias_scaling=0)
    found = of_network(reservoir.build(1, 0, 0), degree=5)
    assert found.rank == 50 and found.by_degree.sum() == pytest.approx(50, rel=0.03)
    assert found.by_degree[1::2].max() < 0.05


def test_each_polynomial_counts_once_at_its_degree_and_noise_not_at_all():
    rng = np.random.default_rng(0)
    u, noise = rng.uniform(-1, 1, 20_000), rng.normal(size=(20_000, 30))
    half = past(u, 3) + 3**-0.5 * noise[:, 0]
    states = np.c_[half, 2 * half, u * past(u, 4), Legendre.basis(3)(past(u, 2)), noise[:, 1:]]
    found = measure(u, states, degree=4)
    np.testing.assert_allclose(found.by_degree, [0.5, 1, 1, 0], atol=0.02)
    assert found.rank == 32 and np.flatnonzero(found.memory).tolist() == [2]


@pytest.mark.parametrize("draw", ["normal", "binary"])
def test_the_polynomials_suit_the_inputs_distribution(draw):
    u = np.random.default_rng(0).normal(size=20_000)
    u = u if draw == "normal" else 5.0 + (u > 0)
    found = measure(u, np.c_[u, past(u, 1), u * past(u, 1), u**2], degree=3)
    expected = [2, 2 if draw == "normal" else 1, 0]
    np.testing.assert_allclose(found.by_degree, expected, atol=0.03)


@pytest.mark.parametrize(
    ("u", "words"), [(np.sin(np.arange(3000) / 9), "its own past"), (np.arange(30), "too few")]
)
def test_an_input_that_cannot_show_memory_is_refused(u, words):
    with pytest.raises(DataError, match=words):
        measure(u, np.c_[u])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return command


def test_a_devices_saved_states_give_its_memory(command):
    rng, x, states = np.random.default_rng(0), np.zeros(100), []
    weights, u = rng.normal(size=100), rng.uniform(0, 5, 4000)
    for value in u:
        states.append(x := 0.95 * np.roll(x, 1) + weights * value)
    pd.DataFrame(states).add_prefix("v").assign(u=u).to_parquet("device.parquet")
    Path("device.yaml").write_text(
        "data: {kind: table, path: device.parquet, inputs: ['v*'], targets: u}\n"
        "task: regress\nreservoir: identity\nreadout: {kind: ridge, ridge: 1e-6}"
    )
    found = command("inspect device.yaml")
    assert 99 <= found["memory_capacity"] <= 100 and found["kernel_rank"] == 100
    assert found["advice"] == []


def test_a_sweep_ranks_by_the_capacity_that_inspect_gives_over_seeds(command):
    config = "sine_online reservoir.kind=es2n --no-plots --seeds 2"
    best = command(f"sweep {config} units=5,15 --metric memory_capacity --jobs 1")["sweep"]["best"]
    found = command(f"inspect {config} units=15")["seeds"]["memory_capacity"]
    assert best["values"] == {"reservoir.units": 15}
    assert best["score"] == pytest.approx(found["median"]) and len(set(found["values"])) == 2

"""A closed loop's climate, against systems whose own is known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx import config
from rcx.cli import main
from rcx.component import lookup
from rcx.errors import ConfigError
from rcx.models import lyapunov
from rcx.models.climate import statistics


def orbit(kind, **keys):
    return lookup("data", kind)(**keys).load().recordings[0].targets


def fitted(reservoir, y, ridge=1e-12, **keys):
    return rcx.Model(reservoir, rcx.Ridge(ridge=ridge, **keys)).fit(y[:-1], y[1:], washout=100)


def test_a_linear_maps_exponents_are_its_eigenvalues_logs():
    rates = np.array([0, 0, 0, 0, -0.05, -0.1, -0.3, -2])
    basis = np.random.default_rng(0).normal(size=(8, 8))

    def advance(state, steps):
        after = basis @ (np.exp(steps * rates) * np.linalg.solve(basis, state))
        return np.zeros((steps, 1)), after

    found = lyapunov.spectrum(advance, np.ones(8), lambda count: 4000, range(3, 9))
    assert_allclose(found.exponents, rates[:5], atol=1e-3)
    assert lyapunov.kaplan_yorke(np.array([0.5, 0.1, -0.2, -0.8])) == pytest.approx(3.5)
    assert lyapunov.kaplan_yorke(np.array([0.5, -0.1])) is None


@pytest.mark.parametrize("size", [1, 1e-9])
def test_henons_map_gives_its_exponents_in_any_unit(size):
    keys = {"data.kind": "henon", "delays": 1, "ridge": 1e-14, "phases": ["train"]}
    y = size * orbit("henon", samples=400)
    data = {"kind": "table", "path": "-", "time": False, "targets": ["x", "y"]}
    settings = config.load("lorenz_ngrc", keys).to_dict() | {"data": data, "split": {}}
    del settings["task"]["washout"]
    model = rcx.run(settings, table=pd.DataFrame(y, columns=[*"xy"])).model
    found = rcx.climate(model, y, steps=6000)
    assert found.exponents[0] == pytest.approx(0.419, abs=0.02)
    assert found.exponents.sum() == pytest.approx(np.log(0.3), abs=1e-3)
    assert found.dimension == pytest.approx(1.26, abs=0.02)


def test_a_cell_learns_lorenzs_climate_and_the_model_does_not_move():
    y = (orbit("lorenz", samples=4000, dt=0.02) - [0, 0, 24]) / 8
    cell = rcx.ES2N(units=80, proximity=0.8, spectral_radius=0.2, bias_scaling=2, squared=True)
    model = fitted(cell, y, include_inputs=True, increments=True)
    before, found = model.fork().generate(5), rcx.climate(model, y, dt=0.02, steps=60_000)
    assert_array_equal(model.generate(5), before)
    assert_allclose(found.exponents[:2], [0.906, 0], atol=0.02)
    assert found.dimension == pytest.approx(2.06, abs=0.02)
    assert_allclose(found.model.density, found.truth.density, atol=0.4 * found.truth.density.max())


def test_a_limit_cycle_has_dimension_one_and_a_runaway_no_climate():
    y = np.sin(np.arange(600) / 5)
    assert rcx.climate(fitted(rcx.ESN(units=30), y, 1e-6), steps=5000).dimension == 1
    with pytest.raises(ConfigError, match="diverges"):
        rcx.climate(fitted(rcx.Identity(), 1.1 ** np.arange(150.0)))


def test_the_statistics_of_a_sine():
    y = 3 * np.sin(2 * np.pi * 0.7 * 0.1 * np.arange(8000) + 1)[:, None]
    found = statistics(y, y, 0.1)
    assert found.frequencies[found.power.argmax()] == pytest.approx(0.7, abs=0.005)
    assert_allclose(found.maxima[0], 3, rtol=1e-3)  # the samples' own are up to 2% lower
    assert (found.density * np.diff(found.edges, axis=0)).sum() == pytest.approx(1)


def test_a_file_with_a_stated_exponent_is_treated_as_a_bundled_system(
    tmp_path, monkeypatch, capsys
):
    def command(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    rows = np.column_stack([0.025 * np.arange(2400), orbit("lorenz", samples=2400, dt=0.025)])
    np.savetxt("own.csv", rows, delimiter=",", header="t,x,y,z", comments="")
    settings = config.load("lorenz_ngrc").to_dict()
    settings["data"] = {"kind": "table", "path": "own.csv", "time": "t", "targets": [*"xyz"]}
    Path("own.yaml").write_text(json.dumps(settings))
    bundled = command("run lorenz_ngrc samples=2400 --no-plots")["phases"]["closed_loop"]
    own = command("run own.yaml lyapunov_exponent=0.9056")["phases"]["closed_loop"]
    assert own["valid_time"] == pytest.approx(bundled["valid_time"])
    assert Path("runs/latest/plots/attractor.png").exists()
    found = command("inspect runs/latest")["climate"]
    assert_allclose(found["lyapunov_exponents"][:2], [0.906, 0], atol=0.02)
    assert found["kaplan_yorke_dimension"] == pytest.approx(2.06, abs=0.02)
    assert Path(found["figure"]).exists()
    assert "climate" not in command("inspect runs/latest delays=3 --no-plots")

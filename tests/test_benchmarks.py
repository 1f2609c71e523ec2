"""Quick versions of the published benchmarks: one seed, and fewer units where that is slow.

The bounds of the reduced runs lie a little below what they reach; `make reproduce` runs the whole.
"""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rcx import config

reproduce = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "reproduce.py"))
)
BENCHMARKS = {b.config: b for b in reproduce.BENCHMARKS}


def score(name, overrides):
    return BENCHMARKS[name].score(name, overrides)


@pytest.mark.parametrize("name", ["lorenz_ngrc", "mackey_glass", "narma10", "frequency_generator"])
def test_small_benchmarks_meet_their_targets(name):
    assert BENCHMARKS[name].meets(score(name, {}))


def test_lorenz_with_half_the_units():
    assert score("lorenz", {"units": 500, "input_scaling": 0.35}) > 28


def test_kuramoto_sivashinsky_with_fewer_units_and_steps():
    smaller = {"units": 500, "input_noise": 3e-5, "samples": 18_000, "split.train": 12_000}
    assert score("kuramoto_sivashinsky", smaller) > 4.5


def test_depth_adds_memory():
    deep = score("deep_memory", {"units": 30})
    assert deep > 1.1 * score("deep_memory", {"layers": 1, "units": 300}) > 30


@pytest.mark.parametrize(
    ("name", "smaller", "bound"),
    [
        ("mnist_columns", {"units": 300}, 0.75),
        ("mnist", {"units": 150, "split.train": 5000}, 0.965),
        ("mnist_large", {"units": 125, "split.train": 5000}, 0.965),
    ],
)
def test_mnist_with_fewer_units_and_images(real_data, name, smaller, bound):
    assert score(name, smaller | {"root": real_data, "split.test": 2000}) > bound


@pytest.mark.parametrize("name", ["mnist_columns", "mnist", "mnist_large"])
def test_mnist_configs_learn_drawn_shapes(tmp_path, name):
    """Without the real files: ten patterns of blocks, under noise."""
    rng, folder = np.random.default_rng(0), tmp_path / "MNIST" / "raw"
    folder.mkdir(parents=True)
    shapes = np.kron(rng.random((10, 7, 7)) < 0.3, np.ones((4, 4)))
    for part, count in ("train", 200), ("t10k", 50):
        labels = np.arange(count) % 10
        images = 200 * shapes[labels] + 55 * rng.random((count, 28, 28))
        for kind, array in ("images-idx3", images), ("labels-idx1", labels):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
            (folder / f"{part}-{kind}-ubyte").write_bytes(header + array.astype("u1").tobytes())
    assert score(name, {"root": tmp_path, "units": 100, "split.train": 200}) > 0.9


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("lorenz", {"dt": 0.01, "train": 20_000, "valid_threshold": 0.3, "origins": 10}),
        ("lorenz_ngrc", {"dt": 0.025, "train": 400, "delays": 2, "degree": 2}),
        ("mackey_glass", {"tau": 17, "dt": 1, "train": 3000, "horizon": 84, "origins": 100}),
        ("narma10", {"order": 10, "train": 5000, "samples": 7000, "units": 400}),
        ("frequency_generator", {"low": 1 / 16, "high": 1 / 4, "units": 200}),
        ("kuramoto_sivashinsky", {"length": 22, "points": 64, "dt": 0.25, "origins": 20}),
    ],
)
def test_configs_keep_to_their_protocols(name, protocol):
    settings = config.load(name).to_dict()
    keys = settings["data"] | settings["split"] | settings["task"] | settings["reservoir"]
    if "horizon" in keys:
        keys["origins"] = (keys["samples"] - keys["train"]) / keys["horizon"]
    assert {key: keys[key] for key in protocol} == protocol


@pytest.mark.parametrize("error", [0, 0.03])
def test_the_frequency_measure_finds_the_worst_segment_whatever_the_phase(error):
    asked = np.repeat([1 / 16, 0.25, 0.1], [50, 60, 20])
    made = np.sin(1 + 2 * np.pi * np.cumsum(asked * np.repeat([1 + error, 1, 2], [50, 60, 20])))
    assert reproduce.worst_frequency_error(asked, made) == pytest.approx(error, abs=1e-3)


def test_the_table_has_a_row_per_benchmark_and_marks_a_miss(capsys):
    assert reproduce.main(["lorenz_ngrc"]) == 0
    assert capsys.readouterr().out.splitlines()[2].startswith("| `lorenz_ngrc` | valid time")
    assert not reproduce.report(BENCHMARKS["lorenz_ngrc"]._replace(at_least=100))
    assert "(MISSED)" in capsys.readouterr().out

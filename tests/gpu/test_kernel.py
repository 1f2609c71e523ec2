"""The Triton step."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rcx
from rcx._runtime.device import host
from rcx.component import lookup
from rcx.network.batch import Batch
from rcx.network.compose import side_by_side, stacked
from rcx.reservoirs.ngrc import NGRC


def esn(channels=2, **keys):
    return rcx.ESN(**{"units": 37, "density": 0.1} | keys).build(channels, 1, 0)


NETWORKS = {
    "tanh": lambda: esn(slowest_leak_rate=0.1, input_scaling=3),
    "sigmoid, inside": lambda: esn(activation="sigmoid", leak="inside"),
    "relu, squared": lambda: esn(activation="relu", squared=True, topology="small_world"),
    "dense": lambda: esn(density=1, feedback_scaling=0.3),
    "stacked": lambda: stacked(esn(units=9), esn(9, units=7, activation="relu")),
    "stacked, dense": lambda: stacked(esn(units=20, density=1), esn(20, units=20, density=1)),
    "side by side": lambda: side_by_side([esn(units=5), esn(units=6, topology="delay_line")]),
    "ngrc": lambda: NGRC(delays=3).build(2, 1, 0),
}


def stepped(network, drives, dtype, gpu):
    """The features [u, x, products] after all of `drives` (lanes, steps, channels)."""
    batch = Batch(network, len(drives), dtype, gpu)
    for drive in gpu.put(drives.transpose(1, 2, 0)):
        batch.step(drive)
    return host(batch.features(network.channels)).T


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
@pytest.mark.parametrize("name", NETWORKS)
def test_steps_equal_the_naive_twin(gpu, name, dtype, tolerance):
    network = NETWORKS[name]()
    lanes = 19 if name == "tanh" else 1 if name == "dense" else 3
    drives = np.random.default_rng(0).normal(size=(lanes, 3, network.channels + network.feedback))
    expected = [[*drive[-1, :2], *naive.Net(network).run(drive)[-1, 1:]] for drive in drives]
    features = stepped(network, drives, dtype, gpu)
    assert features.dtype == dtype
    assert_allclose(features, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_tanh_keeps_its_digits_at_every_size(gpu, dtype):
    keys = {"leak_rate": 1, "bias_scaling": 0, "input_scaling": 1, "input_distribution": "sign"}
    network = esn(1, units=1, **keys)
    sizes = np.r_[np.geomspace(1e-20, 1e4, 30), np.linspace(0.1, 0.3, 30)].astype(dtype)
    inputs = np.r_[sizes, -sizes, np.inf, np.nan]
    states = stepped(network, inputs[:, None, None], dtype, gpu)[:, 1]
    assert_allclose(states, np.tanh(network.W_in[0] * inputs), rtol=16 * np.finfo(dtype).eps)


@pytest.mark.skipif(not (find_spec("torch") and find_spec("triton")), reason="needs Triton")
def test_the_kernel_compiles_for_an_h100(tmp_path):
    settings = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("ahead_of_time.py")
    subprocess.run([sys.executable, script], env=settings, check=True)


def test_a_cell_says_that_it_has_no_kernel_and_steps_on_the_host(gpu, caplog):
    network = lookup("reservoir", "spiking")(units=9, squared=True).build(2, 1, 0)
    drives = np.random.default_rng(0).normal(size=(3, 4, 2))
    expected = [[*drive[-1], *naive.Net(network).run(drive)[-1, 1:]] for drive in drives]
    assert_allclose(stepped(network, drives, np.float64, gpu), expected, rtol=0, atol=1e-13)
    assert "spiking has no GPU kernel" in caplog.text

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rcx.config import load
from rcx.diagnose import diagnose, examine, memory_curve
from rcx.report import diagnosis, style
from rcx.reservoirs.esn import ESN
from rcx.reservoirs.layered import Deep
from rcx.reservoirs.ngrc import NGRC

pytestmark = pytest.mark.filterwarnings("error")
DRIVE = np.random.default_rng(0).normal(size=(600, 1))
LINEAR = {"activation": "identity", "bias_scaling": 0}


def examined(reservoir):
    return examine(reservoir.build(1, 0, 0), DRIVE)


def test_a_delay_line_recalls_exactly_its_length():
    assert np.allclose(memory_curve(NGRC(delays=8, degree=1), delays=12), [1] * 7 + [0] * 5)


def test_one_leaky_unit_has_the_known_memory_curve():
    unit = ESN(units=1, leak_rate=0.3, spectral_radius=0, **LINEAR)
    expected = (1 - 0.7**2) * 0.7 ** (2 * np.arange(1, 5))
    assert np.allclose(memory_curve(unit, delays=4), expected, atol=0.04)


@settings(max_examples=8)
@given(st.integers(1, 20), st.floats(0.1, 1.5), st.integers(0, 99))
def test_capacity_never_exceeds_the_units(units, radius, seed):
    curve = memory_curve(ESN(units=units, spectral_radius=radius), seed, delays=300)
    assert 0 <= curve.sum() <= units
    assert curve.max() <= 1 + 1e-9


def test_two_states_of_a_rotation_converge_at_its_radius():
    found = examined(
        ESN(units=20, topology="orthogonal", spectral_radius=0.8, leak_rate=1, **LINEAR)
    )
    assert np.allclose(np.abs(found.eigenvalues), 0.8)
    assert np.allclose(found.distance[:40], 0.8 ** np.arange(40))
    assert found.settling == 31  # 0.8^31 < 0.001 < 0.8^30
    assert found.saturation is None


def test_saturation_is_seen_through_a_slow_leak():
    reservoir = ESN(units=30, leak_rate=0.05, input_scaling=3, spectral_radius=0)
    network = reservoir.build(1, 0, 0)
    outputs = np.tanh(DRIVE[61:] @ network.W_in.T + network.bias)
    assert examined(reservoir).saturation == pytest.approx(np.mean(np.abs(outputs) > 0.95))


@pytest.mark.parametrize(
    ("reservoir", "words"),
    [
        (ESN(units=30), "Nothing is amiss"),
        (Deep(units=15, layers=2), "Nothing is amiss"),
        (NGRC(), "Nothing is amiss"),
        (ESN(units=60, spectral_radius=5, leak_rate=1), "still differ"),
        (ESN(units=30, leak_rate=0.01), "fades, but"),
        (ESN(units=30, input_scaling=20), "saturated"),
        (ESN(units=30, input_scaling=0.001, bias_scaling=0), "linear range"),
        (ESN(units=30, input_scaling=0, bias_scaling=0), "never move"),
        (ESN(units=30, spectral_radius=0, leak_rate=1), "Next to nothing"),
        (ESN(units=30, spectral_radius=9, **LINEAR), "without bound"),
    ],
)
def test_advice_names_what_is_amiss(reservoir, words):
    found = examined(reservoir)
    assert words in " ".join(diagnosis.advice(found))
    assert (
        style.render(diagnosis.figure(found, [found.capacities]), "svg").count(b"Memory: capacity")
        == 1
    )


@pytest.mark.parametrize(
    ("kind", "key"), [("esn", "leak_rate"), ("euler", "diffusion"), ("es2n", "proximity")]
)
def test_advice_names_only_keys_that_the_model_has(kind, key):
    config = load("sine_online", {"reservoir.kind": kind, "units": 20, f"reservoir.{key}": 0.002})
    named = re.findall(
        r"`(\w+)", " ".join(diagnosis.advice(diagnose(config, config.data.load())[0]))
    )
    assert key in named
    assert all(map(config.dotted, named))

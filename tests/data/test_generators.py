from decimal import Decimal, localcontext
from operator import mul
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

from rcx import config
from rcx.component import kinds, lookup
from rcx.errors import ConfigError

KINDS = [
    "frequency_generator",
    "henon",
    "kuramoto_sivashinsky",
    "lorenz",
    "lorenz96",
    "mackey_glass",
    "narma",
    "rossler",
    "superimposed_sines",
]
TIGHT = {"method": "DOP853", "rtol": 1e-12, "atol": 1e-12}


def load(kind, **keys):
    return lookup("data", kind)(**keys).load()


def values(kind, **keys):
    return load(kind, **keys).recordings[0].targets


def lorenz(_, point, sigma=10, rho=28, beta=8 / 3):
    x, y, z = point
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


def rossler(_, point, a=0.2, b=0.2, c=5.7):
    x, y, z = point
    return np.array([-y - z, x + a * y, b + z * (x - c)])


def lorenz96(_, x, forcing=8):
    return (np.roll(x, -1, 0) - np.roll(x, 2, 0)) * np.roll(x, 1, 0) - x + forcing


def kuramoto_sivashinsky(_, u, length=22):
    k = 2 * np.pi * np.fft.rfftfreq(len(u), length / len(u))
    return np.fft.irfft((k**2 - k**4) * np.fft.rfft(u) - 0.5j * k * np.fft.rfft(u * u))


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_draws_the_data_and_more_samples_extend_it(kind):
    data = load(kind, samples=300)
    first = data.recordings[0].targets
    assert first.shape == (300, len(data.target_names))
    assert data.recordings[0].inputs.shape == (300, len(data.input_names))
    np.testing.assert_allclose(values(kind, samples=400)[:300], first, atol=1e-14, rtol=0)
    assert np.abs(values(kind, samples=300, seed=1) - first).max() > 0.1


def test_the_manual_lists_every_bundled_source():
    page = (Path(__file__).parents[2] / "docs" / "generators.md").read_text(encoding="utf-8")
    own = [kind for kind, source in kinds("data").items() if source.__module__.startswith("rcx.")]
    assert {kind for kind in own if f"`{kind}`" not in page} == {"table", "sequences"}


def test_a_drifting_sine_changes_its_period_size_and_mean_at_once():
    before, after = np.split(values("sine_drift", samples=400)[:, 0], 2)
    np.testing.assert_allclose(before, np.sin(2 * np.pi * np.arange(1, 201) / 50), atol=1e-9)
    wave = np.sin(2 * np.pi * np.arange(1, 201) / 20)
    np.testing.assert_allclose(after, 1.5 * wave + 0.5, atol=1e-9)


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"narma", "frequency_generator"}))
def test_noise_is_added_to_the_observations_and_leaves_the_orbit_alone(kind):
    added = values(kind, samples=1000, noise=0.01) - values(kind, samples=1000)
    assert added.std() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(
    ("slope", "dt", "keys", "tolerance"),
    [
        (lorenz, 0.01, {}, 1e-7),
        (lorenz, 0.0255, {"sigma": 16, "rho": 45.92, "beta": 4}, 1e-5),
        (lorenz96, 0.05, {}, 1e-5),
        (lorenz96, 0.03, {"forcing": 5}, 1e-6),
        (rossler, 0.1, {}, 1e-7),
        (rossler, 0.25, {"a": 0.1, "b": 0.15, "c": 14}, 1e-5),
        (kuramoto_sivashinsky, 0.25, {}, 1e-5),
        (kuramoto_sivashinsky, 0.1, {"length": 30}, 1e-4),
    ],
)
def test_flows_agree_with_an_adaptive_solver(slope, dt, keys, tolerance):
    orbit = values(slope.__name__, samples=11, dt=dt, **keys)
    times = dt * np.arange(11)
    exact = solve_ivp(
        slope, times[[0, -1]], orbit[0], t_eval=times, args=tuple(keys.values()), **TIGHT
    )
    assert np.abs(orbit - exact.y.T).max() < tolerance


def test_the_lorenz_benchmarks_data_is_the_equations_to_rounding():
    """Against a Taylor series in 40 digits. A coarser integrator is itself what gets forecast."""
    orbit = config.load("lorenz", {"samples": 11}).data.load().recordings[0].targets
    with localcontext(prec=40):
        point, h, beta = [*map(Decimal, orbit[0])], Decimal("0.01"), Decimal(8) / 3
        for _ in range(10):
            x, y, z = terms = [[value] for value in point]
            for n in range(25):
                xy, xz = (sum(map(mul, x, other[::-1])) for other in (y, z))
                slopes = 10 * (y[n] - x[n]), 28 * x[n] - xz - y[n], xy - beta * z[n]
                for series, slope in zip(terms, slopes, strict=True):
                    series.append(h * slope / (n + 1))
            point = [*map(sum, terms)]
    assert np.abs(orbit[10] - np.array(point, float)).max() < 3e-14


def test_chosen_channels_are_those_of_the_whole_system():
    keys = {"samples": 50, "noise": 0.1}
    whole, seen = values("lorenz", **keys), load("lorenz", inputs=["z"], **keys)
    assert (seen.target_names, seen.input_names) == (["x", "y"], ["z"])
    np.testing.assert_array_equal(seen.recordings[0].inputs, whole[:, 2:])
    np.testing.assert_array_equal(values("lorenz", targets=["z", "x"], **keys), whole[:, [2, 0]])
    np.testing.assert_array_equal(seen.orbit, values("lorenz", samples=50)[:, :2])
    assert load("lorenz96", samples=2, targets=["x?0"]).target_names == ["x10", "x20", "x30"]
    for wrong in {"targets": ["w"]}, {"inputs": ["*"]}, {"inputs": ["x"], "targets": ["x"]}:
        with pytest.raises(ConfigError, match=r"data\.(targets|inputs)"):
            load("lorenz", **wrong, **keys)


def test_points_choose_where_the_field_is_observed():
    fine = load("kuramoto_sivashinsky", samples=50)
    assert fine.spatial
    coarse = values("kuramoto_sivashinsky", samples=50, points=8)
    np.testing.assert_allclose(coarse, fine.recordings[0].targets[:, ::8], atol=1e-13)


@pytest.mark.parametrize("keys", [{}, {"tau": 30.03, "beta": 0.25, "gamma": 0.12, "n": 9.65}])
def test_mackey_glass_agrees_with_the_method_of_steps(keys):
    tau, beta, gamma, n = ({"tau": 17, "beta": 0.2, "gamma": 0.1, "n": 10} | keys).values()
    y = values("mackey_glass", samples=600, dt=0.1, **keys)[:, 0]
    times = 0.1 * np.arange(600)
    past = CubicSpline(times[:401], y[:401])

    def slope(t, now):
        return beta * past(t - tau) / (1 + past(t - tau) ** n) - gamma * now

    exact = solve_ivp(slope, (40, 56), [y[400]], t_eval=times[400:560], **TIGHT).y[0]
    assert np.abs(y[400:560] - exact).max() < 1e-7
    np.testing.assert_array_equal(values("mackey_glass", samples=60, **keys)[:, 0], y[9::10])


@given(st.floats(0.5, 1.35), st.floats(0.1, 0.3), st.integers(0, 1000))
def test_henon_obeys_its_map(a, b, seed):
    x, y = values("henon", samples=50, a=a, b=b, seed=seed).T
    np.testing.assert_allclose(x[1:], 1 - a * x[:-1] ** 2 + y[:-1], atol=1e-14)
    np.testing.assert_allclose(y[1:], b * x[:-1], atol=1e-14)


@pytest.mark.parametrize(
    "keys", [{"samples": 300_000}, {"order": 30, "a": 0.2, "b": 0.04, "d": 0.001}, {"order": 1}]
)
def test_narma_obeys_its_equation_on_every_row_and_stays_bounded(keys):
    source = lookup("data", "narma")(**keys)
    recording = source.load().recordings[0]
    u, y, n = recording.inputs[:, 0], recording.targets[:, 0], source.order
    recent = np.convolve(y[:-1], np.ones(n), "valid")
    expected = y[n - 1 : -1] * (source.a + source.b * recent) + source.d
    np.testing.assert_allclose(y[n:], expected + source.c * u[1 : len(u) - n + 1] * u[n:])
    assert 0 <= u.min() < 0.01 < 0.49 < u.max() <= 0.5
    assert u.mean() == pytest.approx(0.25, abs=0.005)
    assert y.max() < 2


def test_superimposed_sines_hold_their_frequencies_alone():
    y = values("superimposed_sines", samples=200, sines=3)[:, 0]
    waves = np.exp(1j * np.outer(np.arange(200), [0.2, 0.311, 0.42])).view(float)
    weights = np.linalg.lstsq(waves, y)[0]
    np.testing.assert_allclose(waves @ weights, y, atol=1e-12)
    np.testing.assert_allclose(np.abs(weights.view(complex)), 1)


@given(st.integers(2, 60), st.integers(0, 1000))
def test_the_frequency_generator_follows_its_input_without_a_jump(hold, seed):
    recording = load("frequency_generator", samples=500, hold=hold, seed=seed).recordings[0]
    frequency = recording.inputs[:, 0]
    phase = 0.0
    for cycles, y in zip(frequency, recording.targets[:, 0], strict=True):
        phase += 2 * np.pi * cycles
        assert abs(y - np.sin(phase)) < 1e-10
    holds = np.diff(np.flatnonzero(np.diff(frequency)))
    assert hold / 2 <= holds.min() <= holds.max() <= 1.5 * hold
    assert 1 / 16 <= frequency.min() < frequency.max() <= 1 / 4


def growth_rate(advance, states, stretches, settling):
    """Benettin's method: the mean log growth per call of the gap from each state to a twin.

    `states` is (dimensions, orbits); the first stretches let the gaps find their direction.
    """
    gaps = np.random.default_rng(0).normal(size=states.shape)
    logs = []
    for _ in range(settling + stretches):
        gaps *= 1e-7 / np.linalg.norm(gaps, axis=0)
        states, twins = np.hsplit(advance(np.hstack([states, states + gaps])), 2)
        gaps = twins - states
        logs.append(np.log(np.linalg.norm(gaps, axis=0) / 1e-7))
    return np.mean(logs[settling:])


def runge_kutta(slope, h, steps):
    def advance(x):
        for _ in range(steps):
            k1 = slope(0, x)
            k2 = slope(0, x + h / 2 * k1)
            k3 = slope(0, x + h / 2 * k2)
            x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(0, x + h * k3))
        return x

    return advance


@pytest.mark.parametrize(
    ("kind", "advance", "steps"),
    [
        ("lorenz", runge_kutta(lorenz, 0.01, 50), 50),
        ("rossler", runge_kutta(rossler, 0.1, 50), 50),
        ("lorenz96", runge_kutta(lorenz96, 0.025, 10), 5),
        ("henon", lambda p: np.array([1 - 1.4 * p[0] ** 2 + p[1], 0.3 * p[0]]), 1),
    ],
)
def test_stated_exponents_match_measured_ones(kind, advance, steps):
    data = load(kind, samples=30_000)
    rate = growth_rate(advance, data.recordings[0].targets[::100].T, 80, 20)
    assert rate / steps == pytest.approx(data.lyapunov_per_step, rel=0.03)


@pytest.mark.parametrize("tau", [17, 30])
def test_mackey_glass_exponents_match_measured_ones(tau):
    h, delay = 0.25, 4 * tau

    def advance(past):
        """The next `tau` of time, by the trapezoidal rule."""
        drive, y = 0.2 * past / (1 + past**10), [past[-1]]
        for t in range(delay):
            y.append((y[-1] * (2 - 0.1 * h) + h * (drive[t] + drive[t + 1])) / (2 + 0.1 * h))
        return np.array(y)

    data = load("mackey_glass", samples=100 * (delay + 1), dt=h, tau=tau)
    rate = growth_rate(advance, data.recordings[0].targets.reshape(100, -1).T, 250, 50)
    assert rate / delay == pytest.approx(data.lyapunov_per_step, rel=0.05)


def test_the_kuramoto_sivashinsky_exponent_matches_a_measured_one():
    k = 2 * np.pi * np.fft.rfftfreq(32, 22 / 32)[:, None]
    decay = np.exp(0.125 * (k**2 - k**4)) * (k > 0)

    def advect(v):
        return -0.5j * k * np.fft.rfft(np.fft.irfft(v, axis=0) ** 2, axis=0)

    def advance(u):
        """Heun's method with an integrating factor."""
        v = np.fft.rfft(u, axis=0)
        for _ in range(80):
            first = advect(v)
            v = decay * (v + 0.0625 * first) + 0.0625 * advect(decay * (v + 0.125 * first))
        return np.fft.irfft(v, axis=0)

    data = load("kuramoto_sivashinsky", samples=4000, dt=1, points=32)
    rate = growth_rate(advance, data.recordings[0].targets[::80].T, 50, 10)
    assert rate / 10 == pytest.approx(data.lyapunov_per_step, rel=0.15)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("lorenz", {"rho": 35}),
        ("lorenz96", {"points": 20}),
        ("rossler", {"c": 4}),
        ("henon", {"a": 1.2}),
        ("mackey_glass", {"tau": 20}),
        ("mackey_glass", {"n": 9}),
        ("kuramoto_sivashinsky", {"length": 20}),
    ],
)
def test_other_parameters_claim_no_exponent(kind, keys):
    assert load(kind, samples=2, **keys).lyapunov_per_step is None


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("henon", {"a": 3}),
        ("rossler", {"a": 5}),
        ("lorenz", {"sigma": 1e6}),
        ("mackey_glass", {"gamma": 100}),
        ("narma", {"order": 30}),
    ],
)
def test_settings_that_blow_up_are_refused(kind, keys):
    with pytest.raises(ConfigError, match="infinity"):
        load(kind, samples=500, **keys)


def test_a_frequency_range_must_be_in_order():
    with pytest.raises(ValidationError, match="above"):
        lookup("data", "frequency_generator")(low=0.3)

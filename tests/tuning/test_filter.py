"""The filters ahead of a reservoir, the power before them, and the periods that they are given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rcx.preprocessing import kalman
from rcx.preprocessing.boxcox import BoxCox
from rcx.preprocessing.filter import Filter, fit_filters
from rcx.preprocessing.preprocessor import Preprocessor
from rcx.preprocessing.scaler import Scaler
from rcx.preprocessing.seasons import find_shape
from rcx.preprocessing.spectrum import harmonics, likely_periods
from rcx.preprocessing.structure import Structure

TRENDS = ["none", "level", "linear", "damped", "curved"]
SEASONS = [[4, 1, 2], [10.5, 1, 3]]


def codec_of(*filters):
    return Preprocessor(
        Scaler.identity(len(filters)), Scaler.identity(len(filters)), filters=filters
    )


def drawn(trend, seed=0):
    rng = np.random.default_rng(seed)
    variances = rng.uniform(0.1, 1, Structure(trend, SEASONS).shares.shape[1])
    return Filter(trend, SEASONS, variances), np.append(0, rng.normal(size=29).cumsum())


def covariance(structure, variances, steps):
    """Of all the values at once, with no recursion over them."""
    (own, cross, partner), size = structure.forward, len(structure.seen)
    T = np.diag(own)
    T[np.arange(size), partner] += cross
    echoes = [structure.seen @ np.linalg.matrix_power(T, lag) for lag in range(steps)]
    total = variances[-1] * np.eye(steps)
    for start in range(steps):
        effect = np.vstack([np.zeros((start, size)), echoes[: steps - start]])
        total += effect * (variances[size:-1] if start else variances[:size]) @ effect.T
    return total


@pytest.mark.parametrize("trend", TRENDS)
def test_surprises_are_the_values_whitened_by_their_joint_covariance(trend):
    filter, values = drawn(trend)
    root = np.linalg.cholesky(covariance(Structure(trend, SEASONS), filter.variances, len(values)))
    surprises = np.linalg.solve(root, values)
    assert_allclose(codec_of(filter).encode(values[:, None], None)[0][:, 0], surprises, atol=1e-9)


@pytest.mark.parametrize("gaps", [[], [1, 2, 11, 29]])
def test_the_smoother_gives_the_gradient_of_the_known_values_likelihood(gaps):
    (filter, gapped), structure = drawn("curved"), Structure("curved", SEASONS)
    gapped[gaps] = np.nan
    known = np.flatnonzero(~np.isnan(gapped))
    values, among = gapped[known], np.ix_(known, known)
    inverse = np.linalg.inv(covariance(structure, filter.variances, 30)[among])
    slopes = [covariance(structure, unit, 30)[among] for unit in np.eye(len(filter.variances))]
    found = [values @ inverse @ slope @ inverse @ values for slope in slopes]
    expected = [np.trace(inverse @ slope) for slope in slopes]

    gains, sums = np.empty((30, filter.size + 1)), np.zeros((2, len(slopes)))
    kalman.riccati(structure.forward, structure.seen, filter.variances, np.isnan(gapped), gains)
    trace, state = np.tile(gapped, (4, 1)), np.zeros(filter.size)
    kalman.follow(structure.forward, structure.seen, gains, state, 0, trace, 0, 30, True)
    kalman.smoother_score(structure.back, structure.seen, gains, trace[1], sums)
    assert_allclose(sums, [found, expected], rtol=1e-7, atol=1e-12)


@given(trend=st.sampled_from(TRENDS), cut=st.integers(1, 29), seed=st.integers(0, 99))
def test_coding_goes_on_from_a_memory_and_is_undone_by_a_free_run(trend, cut, seed):
    (first, a), (second, b) = drawn(trend, seed), drawn("level", seed + 1)
    preprocessor, values = codec_of(first, second), np.column_stack([a, b])
    whole, trace = preprocessor.encode(values, None)
    memory = preprocessor.encode(values[:cut], None)[1].after
    assert_allclose(preprocessor.encode(values[cut:], memory)[0], whole[cut:], atol=1e-12)
    (run,) = preprocessor.decode_free_runs(whole[None, cut:], trace, np.array([cut]))
    assert_allclose(run, values[cut:], atol=1e-9)


@pytest.mark.parametrize("trend", ["linear", "curved"])
def test_a_line_and_a_fractional_season_are_continued_for_ever(trend):
    steps = np.arange(200_000)
    values = (5 + 0.1 * steps + np.sin(2 * np.pi * steps / 12.3))[:, None]
    preprocessor = codec_of(*fit_filters([values[:100]], trend, [12.3]))
    origins = np.array([100, 199_950])
    runs = preprocessor.decode_free_runs(
        np.zeros((2, 50, 1)), preprocessor.encode(values, None)[1], origins
    )
    assert_allclose(runs, values[origins[:, None] + np.arange(50)], atol=1e-3)


def test_the_fit_nears_the_best_error_for_a_walk_in_noise():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=2000).cumsum() + 2 * rng.normal(size=2000))[:, None]
    preprocessor = codec_of(*fit_filters([values], "level", []))
    surprises, trace = preprocessor.encode(values[:-1], None)
    errors = preprocessor.decode(0 * surprises, trace) - values[1:]
    assert errors.var() == pytest.approx(4 + (1 + 17**0.5) / 2, rel=0.06)
    assert surprises.std() == pytest.approx(1, abs=0.02)


def test_a_state_of_another_size_is_refused():
    with pytest.raises(ValueError, match="state"):
        codec_of(drawn("level")[0]).encode(np.ones((3, 1)), np.zeros(4))


@given(exponent=st.sampled_from([0, 0.2, 0.5]), value=st.floats(-1e3, 1e6))
def test_a_power_is_undone_and_predicts_nothing_negative_unless_it_saw_that(exponent, value):
    power = BoxCox.of(exponent, np.array([[0.0, -1], [2, 2]]))
    again = power.undo(power.apply(np.array([value, value])))
    assert_allclose(again, [max(value, 0), value], atol=1e-9)


@pytest.mark.parametrize("period", [7, 17, 29.53])
def test_a_period_is_found_under_a_trend_and_not_its_harmonic(period):
    rng, steps = np.random.default_rng(0), np.arange(900)
    angles = 2 * np.pi * steps / period
    values = 0.05 * steps + 1.5 * np.sin(angles) + 0.6 * np.cos(2 * angles) + rng.normal(size=900)
    first, *others = likely_periods(values, 3)
    assert first == pytest.approx(period, abs=0.03)
    assert all(abs(1 / other - 2 / period) > 1 / 900 for other in others)


def test_a_long_season_leaves_out_the_harmonics_of_a_short_one():
    steps = np.arange(2000)
    day, week = harmonics((steps % 24 < 8) * (steps % 168 < 120.0), [168, 24])
    assert day[:3] == [24, 1, 2]
    assert {1, 2, 6, 8} <= set(week[1:])
    assert not any(number % 7 == 0 for number in week[1:])


@pytest.mark.parametrize("seed", range(3))
def test_a_long_season_of_the_calendar_is_kept_only_if_it_recurs(seed):
    days, rng = np.arange(1200), np.random.default_rng(seed)
    weekly = 30 + np.sin(2 * np.pi * days / 7) + rng.normal(0, 1, len(days))
    yearly = weekly + 2 * np.sin(2 * np.pi * days / 365.25)
    closed_once = weekly - 15 * ((days > 800) & (days < 900))
    assert find_shape([yearly], [7, 365.25], 30, None).periods == [7, 365.25]
    assert find_shape([closed_once], [7, 365.25], 30, None).periods == [7]

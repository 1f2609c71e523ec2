"""The bank of filters against a textbook Kalman filter, and the properties that it promises."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rcx._runtime import elementary
from rcx.preprocessing import tracking
from rcx.preprocessing.bank import Bank

BANK = Bank.of("curved", [[7, 1, 2, 3]], (1, tracking.MILD), 24, lags=15, horizon=7)


def series(seed, rows=120):
    rng = np.random.default_rng(seed)
    return (
        50
        + 0.3 * rng.normal(size=rows).cumsum()
        + np.resize(rng.normal(size=7), rows)
        + rng.normal(size=rows)
    )


def track(bank, values, memory=None):
    memory = np.zeros(bank.size) if memory is None else memory
    rows, count = np.column_stack([values, values == values.round()]), len(values)
    filters = bank.filters(120, 10)
    return bank.track(filters, memory[None], rows, np.array([0, count]), np.arange(count))


@pytest.mark.parametrize("index", [4, 9, 14, 20])
@pytest.mark.parametrize("power", [1, 0])
def test_one_filter_forecasts_as_the_textbooks_does(index, power):
    bank = replace(BANK, powers=(power,), variances=BANK.variances[[index]])
    (own, cross, partner), seen = bank.structure.forward, bank.structure.seen
    size, variances, y = len(seen), bank.variances[0], series(index)
    T = np.diag(own)
    T[np.arange(size), partner] += cross
    z = y if power else np.log(y)
    state, P = np.eye(size)[0] * z[0], np.diag(variances[:size])
    for value in z:
        gain = P @ seen / (seen @ P @ seen + variances[-1])
        state = T @ (state + gain * (value - seen @ state))
        P = T @ (P - np.outer(gain, seen @ P)) @ T.T + np.diag(variances[size:-1])
    expected = np.array([seen @ np.linalg.matrix_power(T, step) @ state for step in range(10)])
    assert_allclose(track(bank, y).forecasts[-1], expected if power else np.exp(expected), 1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_neither_pieces_nor_later_values_nor_the_unit_change_a_forecast(seed):
    rng, y = np.random.default_rng(seed), series(seed)
    y[rng.integers(1, 120, 4)], y[rng.integers(20, 120)] = np.nan, 1e4
    cut, whole, memory = rng.integers(1, 119), track(BANK, y), np.zeros(BANK.size)
    pieces = [track(BANK, part, memory).forecasts for part in (y[:cut], y[cut:])]
    assert_array_equal(np.vstack(pieces), whole.forecasts)
    assert_allclose(track(BANK, y / 1e6).spreads, whole.spreads / 1e6, rtol=1e-5)
    assert np.abs(whole.forecasts[20:] - 50).max() < 20


def test_the_kernels_logarithm_and_exponential_are_numpys():
    both = numba.njit(lambda x, y: (elementary.log(x), elementary.exp(y)))
    x, y = np.geomspace(1e-300, 1e300, 4001), np.linspace(-16, 16, 4001)
    logs, exponentials = np.transpose([*map(both, x, y)])
    assert_allclose(logs, np.log(x), 1e-15, 1e-15)
    assert_allclose(exponentials, np.exp(y), 1e-13)

import math

import numpy as np
import pytest

from rcx.search import points as search
from rcx.search import request


def points(typed, seed=0, loss=None, **options):
    _, plan = request.read("tiny.yaml", typed, options)
    found = []
    for more in search.rounds(plan, seed, lambda: dict(enumerate(map(loss, found)))):
        found.extend(more)
    assert len(found) == plan.points
    return found


def test_random_ranges_are_continuous_and_even_on_their_own_scale():
    typed = {"leak_rate": "0.1:0.9", "ridge": "log:1e-8:1e-2", "units": "5:8", "seed": "0:10:5"}
    found = points(typed, search="random", trials=2000)
    leak, units, seed, ridge = np.array([list(point.values()) for point in found]).T
    assert len(set(leak)) > 1000
    np.testing.assert_allclose(np.quantile(leak, [0, 0.5, 1]), [0.1, 0.5, 0.9], atol=0.03)
    np.testing.assert_allclose(np.quantile(np.log10(ridge), [0, 0.5, 1]), [-8, -5, -2], atol=0.2)
    np.testing.assert_allclose(np.bincount(units.astype(int))[5:], [500] * 4, rtol=0.15)
    assert set(seed) == {0, 5, 10}
    assert points(typed, search="random", trials=10) == found[:10]
    assert points(typed, seed=1, search="random", trials=10) != found[:10]


def test_a_random_search_of_few_values_tries_each_once():
    found = points({"units": "5:7", "activation": "tanh,relu"}, search="random", trials=50)
    assert len({tuple(point.values()) for point in found}) == len(found) == 6


def test_a_random_search_makes_as_many_points_as_were_asked_for():
    found = points({"spectral_radius": "0.1:1.2"}, search="random", trials=1500)
    assert len({repr(point) for point in found}) == 1500
    assert points({"spectral_radius": "1:1.0000000000000002"}, search="random", trials=5)


def test_a_long_grid_comes_in_rounds_with_the_readout_changing_fastest(monkeypatch):
    monkeypatch.setattr(search, "ROUND", 4)
    found = points({"ridge": "1,2", "units": "5:7"})
    assert [tuple(point.values()) for point in found] == [(u, r) for u in (5, 6, 7) for r in (1, 2)]


def test_tpe_closes_in_on_the_best_region_past_failures():
    pytest.importorskip("optuna")

    def loss(point):
        leak, ridge = point.values()
        return math.inf if leak > 0.8 else abs(leak - 0.3) + abs(math.log10(ridge) + 6) / 8

    typed = {"leak_rate": "0.1:0.9", "ridge": "log:1e-8:1"}
    late, drawn = (points(typed, loss=loss, search=s, trials=60)[30:] for s in ("tpe", "random"))
    assert np.median([*map(loss, late)]) < 0.5 * np.median([*map(loss, drawn)])

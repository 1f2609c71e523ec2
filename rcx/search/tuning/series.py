"""Choosing the models of a series: a sound default, or whatever clearly beats it."""

import math
from collections.abc import Sequence
from typing import Any, cast

from rcx.data.base import Series
from rcx.search.tuning import validation
from rcx.search.tuning.leaderboard import Error, Leaderboard
from rcx.search.tuning.neighbours import SHAPED, neighbours, reservoir_keys
from rcx.search.tuning.search import Keys, Search
from rcx.tasks.forecast import Forecast

# From nearly linear to strongly bent, and from quick to slow.
_RESERVOIRS = (
    (1.0, 0.1, 0.9, 0.1, 0.5),
    (1.0, None, 0.9, 0.5, 0.5),
    (0.5, None, 0.9, 0.5, 0.5),
    (1.0, 0.3, 0.8, 1.2, 0.5),
    (0.3, 0.03, 0.95, 0.5, 0.5),
    (1.0, None, 0.95, 0.05, 0.1),
)
# Behind the filters by default, with so much ridge a row that only strong patterns get through.
_QUIET, _QUIET_RIDGE = (1.0, 0.1, 0.9, 0.5, 0.0), 5.0
_REFINED = (*(f"reservoir.{key}" for key in SHAPED), "readout.ridge", "task.power")

# What a candidate must gain on the default, in log error, times the windows that validate it.
PENALTY = 0.5
_ENOUGH_WINDOWS = 10  # to choose a ridge on; with fewer, the evidence chooses better
_ROUNDS, _PROGRESS = 3, 0.03
_HOPE = 0.6  # the log error that refinement may make up on a rival
_MEMBERS, _NEAR = 5, math.log(1.2)  # those this near the best are averaged
_FEWEST_UNITS, _SEARCHED_UNITS, _MOST_UNITS = 40, 200, 800
_WORK = 1e10  # the most rows times units squared


def choose(
    search: Search,
    data: Series,
    error: Error,
    families: Sequence[tuple[Keys, float]],
    filter: Keys | None = None,
    horizon: int = 1,
    rival: float | None = None,
) -> Keys:
    """`families` are the ways in which a reservoir may meet `data`, each with its penalty.

    The default is a quiet reservoir behind the `filter`. If none beats the error of a `rival`
    from elsewhere, no keys are chosen.
    """
    assert isinstance(search.train, Series)
    rows = search.train.steps
    windows = validation.windows(search.config, data, horizon)
    largest = max(_FEWEST_UNITS, min(_MOST_UNITS, rows, int(math.sqrt(_WORK / rows))))
    units = min(largest, _SEARCHED_UNITS, max(_FEWEST_UNITS, rows // 5))
    ridges = ("auto", 1.0) if windows >= _ENOUGH_WINDOWS else ("auto",)
    channels = cast(Forecast, search.config.task).channels(data)

    def model(shape: tuple[Any, ...], ridge: float | str) -> Keys:
        keys = reservoir_keys(search, units, *shape[:3], shape[3] / channels**0.5, shape[4])
        return {"task.bounded": True} | keys | {"readout.ridge": ridge}

    models = [model(shape, ridge) for shape in _RESERVOIRS for ridge in ridges]
    quiet = model(_QUIET, _QUIET_RIDGE * rows)
    defaults = [] if filter is None else [filter | quiet]
    if not windows:
        return search.averaged(defaults or models[:1])

    board = Leaderboard(search, data, error)
    board.enter(defaults, 0.0)
    par = board.leader.score if rival is None else math.log(rival + 1e-300)
    for family, penalty in families:
        board.enter([keys | family for keys in models], penalty / windows)
    # A long record with no calendar may be a nonlinear system's, whose first trials say little.
    system = windows >= 2 * _ENOUGH_WINDOWS and not (data.clock and data.clock.periods)
    hope = _HOPE * system if rival is not None else -2 * _PROGRESS
    if board.leader.score < par + hope or set(search.asked) - models[0].keys():
        _refine(search, board, PENALTY / windows, largest)
    if rival is not None and board.leader.score >= par:
        return {}
    # On very long data, each member costs much and adds little.
    members = _members(board, defaults, par, _MEMBERS if rows < 200_000 else 2)
    return search.averaged(members or models[:1])


def _refine(search: Search, board: Leaderboard, penalty: float, largest: int) -> None:
    """Try the leader's neighbours while that helps, then larger reservoirs."""
    moved = {*_REFINED, *search.asked} - {"reservoir.units"}
    for _ in range(_ROUNDS):
        leader = board.leader
        near = neighbours(search, leader.keys, moved)
        if board.enter(near, leader.penalty + penalty) < _PROGRESS:
            break
    while (leader := board.leader).keys.get("reservoir.units", largest) < largest:
        larger = {"reservoir.units": min(largest, 2 * leader.keys["reservoir.units"])}
        if board.enter([leader.keys | larger], leader.penalty + penalty) < _PROGRESS:
            break


def _members(board: Leaderboard, defaults: list[Keys], par: float, count: int) -> list[Keys]:
    """Those that beat the defaults and are near the best, then the defaults if they are near."""
    limit = board.leader.score + _NEAR
    winners = [entry.keys for entry in board.ranking if entry.score < min(par, limit)]
    if not winners:
        return defaults
    near = winners + defaults if par < limit else winners
    # Intervals are drawn on one scale. A member that is repeated draws another reservoir.
    alike = [keys for keys in near if keys.get("task.power", 1) == near[0].get("task.power", 1)]
    return (alike * count)[:count]

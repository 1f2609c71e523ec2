"""Choosing the models of a regression, by simulating held-out recordings from rest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from rcx import experiment
from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.models.series import SeriesModel
from rcx.search.tuning import validation
from rcx.search.tuning.leaderboard import Entry, Leaderboard
from rcx.search.tuning.neighbours import mutants, neighbours, reservoir_keys, seeded, short
from rcx.search.tuning.search import Keys, Search
from rcx.streams import stream
from rcx.tasks.regress import Regress, saturation

# (leak rate, the slowest, radius, input scaling): quick and nearly linear to slow and bent.
_SHAPES = ((1.0, 0.1, 0.8, 0.1), (1.0, 0.3, 0.6, 0.4), (0.4, 0.1, 0.7, 0.25), (0.2, 0.03, 0.6, 0.6))
_RIDGES, _RIDGE_STEP = (1e-16, 1e-12, 1e-9, 1e-6, 1e-3), 30  # a row; the step to a neighbour
_GROWN_RIDGES = (1e-4, 0.03, 1, 30)  # factors on a smaller reservoir's
# What a model must gain in log error. Units that read both inputs and outputs can learn one
# trajectory by heart, which held-out data from the same experiment need not reveal.
_PENALTY, _PENALTY_OF_BOTH = 0.03, math.log(2)
_ROUNDS, _PARENTS, _MUTANTS, _PROGRESS = 3, 3, 6, 0.05
_CATCHING_UP = math.log(10)
_MEMBERS, _NEAR = 5, math.log(1.5)  # only those this near the best may be averaged
_FEWEST_UNITS, _SEARCHED_UNITS, _MOST_UNITS = 30, 100, 800
_WORK, _FINAL_ROWS = 6e10, 100_000  # the most rows times units squared, and rows, of a trial
_FOLDS, _FOLDED_ROWS = 5, 3000  # on fewer rows, each fifth is held out in turn
_STARTS = 8
_PRECISE = math.log(0.005)


def choose(search: Search) -> Keys:
    assert isinstance(search.train, Series)
    config, rng = search.config, stream(search.config.seed, "search")
    data, rows = validation.recent(config, search.train, 1), _rows(search.train)
    units = int(np.clip(rows // 8, _FEWEST_UNITS, _SEARCHED_UNITS))
    ridges = [short(ridge * _rows(data)) for ridge in _RIDGES]

    board = Leaderboard(search, data, _misses)
    board.enter(_with_ridges(seeded(_linear(search), rng), ridges), _penalty)
    near = [e.keys for e in board.ranking if e.score < board.leader.score + math.log(2)]
    sums = {False, *(keys.get("task.integrates", False) for keys in near)}
    starts = seeded([k for each in sorted(sums) for k in _reservoirs(search, units, each)], rng)
    if np.isfinite(saturation(data)).any():
        starts += [k | {"task.saturates": True} for k in starts if not k["task.integrates"]]
    board.enter(_with_ridges(starts, ridges), _penalty)
    if board.leader.score == math.inf:  # too little data to hold any out
        return search.averaged(starts[:1])
    if washout := _longer_washout(search, board):
        board = Leaderboard(search, data, _misses)  # which scores other rows
        again = [keys | {"task.washout": washout} for keys in starts]
        board.enter(_with_ridges(again, [1e-4 * ridges[0], *ridges[:2]]), _penalty)
    for _ in range(_ROUNDS * (2 if rows <= _FOLDED_ROWS else 1)):  # whose trials are quick
        parents = _promising(board, _PARENTS)
        asked = neighbours(search, board.leader.keys, search.asked)
        board.enter(_with_ridges(mutants(parents, _MUTANTS, rng)) + asked, _penalty)
        if _is_linear(board.leader.keys):  # no reservoir beats the linear model
            break

    if rows > _rows(data):
        finalists = [entry.keys for entry in _best(board, _MEMBERS)]
        data = validation.recent(config, search.train, 1, _FINAL_ROWS)
        board = Leaderboard(search, data, _misses)
        board.enter(_with_ridges(finalists), _penalty)
    largest = min(_MOST_UNITS, rows // 4, int(math.sqrt(_WORK / rows)))
    for count in (_PARENTS, 2):
        if units < largest:
            units = min(3 * units, largest)
            larger = [keys | {"reservoir.units": units} for keys in _promising(board, count)]
            if board.enter(_with_ridges(larger, _GROWN_RIDGES), _penalty) < _PROGRESS:
                break
    return search.averaged(_members(search, board, data) or starts[:1])


def _rows(data: Series) -> int:
    return sum(map(len, data.recordings))


def _longer_washout(search: Search, board: Leaderboard) -> int | None:
    """For a precise model, whose start takes longer to forget, if that leaves no test row out."""
    config, recordings = search.config, cast(Series, search.train).recordings
    starts_afresh = search.own_test or len(recordings) > 1
    precise = board.leader.score < _PRECISE and not _is_linear(board.leader.keys)
    if starts_afresh or cast(Regress, config.task).initial_outputs or not precise:
        return None
    washout = min(1000, len(recordings[0]) // 25)
    return washout if washout > 100 and search.is_free("task.washout") else None


def _linear(search: Search) -> list[Keys]:
    task, data = cast(Regress, search.config.task), cast(Series, search.train)
    return [
        {"task.simulated": True, "task.integrates": own.integrates}
        | {f"reservoir.{key}": value for key, value in reservoir.items()}
        | {f"readout.{key}": value for key, value in readout.items()}
        for own, reservoir, readout in task.linear_models(data)
    ]


def _reservoirs(search: Search, units: int, integrates: bool) -> list[Keys]:
    """Units that read the inputs, the outputs fed back, or both, beside a linear model or not."""
    task, data = cast(Regress, search.config.task), cast(Series, search.train)
    inputs, outputs = (len(names) ** 0.5 for names in task.names(data))
    lags, found = task.lags(data), []
    for *shape, scaling in _SHAPES:
        families = (scaling, 0, 0), (scaling, 0, lags[0]), (0, 1, lags[-1]), (scaling, 1, lags[0])
        for read, fed, lag in families:
            keys = reservoir_keys(search, units, *shape, read / inputs, 0.7)
            keys |= {"reservoir.feedback_scaling": short(fed / outputs), "readout.lags": lag}
            keys |= {"task.simulated": True, "task.integrates": integrates}
            found.append(keys | {"readout.include_inputs": not lag})
    return found


def _is_linear(keys: Keys) -> bool:
    return "reservoir.activation" in keys


def _penalty(keys: Keys) -> float:
    both = keys.get("reservoir.feedback_scaling") and keys.get("reservoir.input_scaling")
    parts = keys.get("readout.lags"), keys.get("task.saturates"), not _is_linear(keys)
    return _PENALTY * sum(map(bool, parts)) + _PENALTY_OF_BOTH * bool(both)


def _with_ridges(
    candidates: list[Keys], factors: Sequence[float] = (1 / _RIDGE_STEP, 1, _RIDGE_STEP)
) -> list[Keys]:
    """Each with its ridge, or 1, times the `factors`. These share one pass over the data."""
    return [
        keys | {"readout.ridge": short(keys.get("readout.ridge", 1) * factor)}
        for keys in candidates
        for factor in factors
    ]


def _best(board: Leaderboard, count: int | None = None) -> list[Entry]:
    """The leading networks, each with its best ridge."""
    found: dict[str, Entry] = {}
    for entry in board.ranking:
        if entry.score < math.inf:
            found.setdefault(repr(entry.keys | {"readout.ridge": None}), entry)
    return [*found.values()][:count]


def _promising(board: Leaderboard, count: int) -> list[Keys]:
    """The leading reservoirs; as the third, the best without feedback, which often catches up."""
    ranked = [entry for entry in _best(board) if not _is_linear(entry.keys)]
    near = [entry for entry in ranked if entry.score < board.leader.score + _CATCHING_UP]
    plain = [entry.keys for entry in near if not entry.keys.get("readout.lags")][:1]
    keys = [entry.keys for entry in ranked]
    return [*keys[:2], *(k for k in plain if k not in keys[:2]), *keys[2:]][:count]


def _members(search: Search, board: Leaderboard, data: Series) -> list[Keys]:
    """The best, then whichever lowers the average's error most, while one does."""
    pool = [e for e in _best(board, 3 * _MEMBERS) if e.score < board.leader.score + _NEAR]
    if _rows(data) <= _FOLDED_ROWS:  # so few rows leave a loop's stability to chance
        refits = search.scores([e.keys for e in pool], partial(_misses, refitted=True), data)
        pool = [
            entry
            for entry, own in zip(pool, refits, strict=True)
            if own is not None and _error([own]) < 1.5 * _error([entry.misses])
        ] or pool
        return [entry.keys for entry in pool[: 2 * _MEMBERS]]  # and the ranking too
    members, pool = pool[:1], pool[1:]
    while pool and len(members) < _MEMBERS:
        misses = [member.misses for member in members]
        errors = [_error([*misses, entry.misses]) for entry in pool]
        if min(errors) > 0.99 * _error(misses):
            break
        members.append(pool.pop(int(np.argmin(errors))))
    return [member.keys for member in members]


def _error(misses: list[np.ndarray]) -> float:
    """Of the members' average."""
    return float(np.sqrt(np.mean(np.mean(misses, axis=0) ** 2)))


@np.errstate(over="ignore", invalid="ignore")
def _misses(config: Config, train: Series, refitted: bool = False) -> np.ndarray:
    """One member's errors on the validation data, over each target's spread.

    If `refitted`, they are those of the member as it ships, which has learnt that data too.
    """
    config = experiment.settled(config.model_copy(update={"ensemble": 1}), train)
    task, trainer = cast(Regress, config.task), experiment.trainer(config)
    if refitted:
        shipped = trainer.fit(train)
        trainer = replace(trainer, fit=lambda _: shipped)

    def simulate(model: SeriesModel, held: Series) -> np.ndarray:
        rows = task.simulate(model, _restarted(held, model.washout))
        misses = (rows.prediction - rows.truth) / model.target_stats.scale
        return misses[~np.isnan(rows.truth)]

    folds = [train]
    if _rows(train) <= _FOLDED_ROWS and "validation" not in config.split.model_fields_set:
        folds += trainer.split.rotations(train, _FOLDS)
    return np.concatenate([trainer.validate(fold, simulate).predictions for fold in folds])


def _restarted(held: Series, washout: int) -> Series:
    """With some more starts: a loop that settles after one may run away after another."""
    longest = max(held.recordings, key=len)
    length = washout + 100
    count = min(_STARTS // len(held.recordings), len(longest) // length)
    pieces = [longest.cut(k * length, (k + 1) * length) for k in range(1, count)]
    return replace(held, recordings=[*held.recordings, *pieces])

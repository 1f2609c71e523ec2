"""Choosing the models of a regression, by simulating held-out recordings from rest."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, product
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

# (leak rate, the slowest, radius, input scaling, feedback scaling), from quick to slow
_SHAPES = (
    (1.0, 0.1, 0.8, 0.1, 1.0),
    (1.0, 0.3, 0.4, 0.4, 6.0),
    (0.5, 0.4, 0.8, 0.25, 2.5),
    (0.4, 0.1, 0.7, 0.3, 1.0),
    (0.2, 0.03, 0.6, 0.6, 1.0),
)
_VARIANTS = {"leak": "inside", "topology": "ring"}
_RIDGES, _RIDGE_STEP = (1e-16, 1e-12, 1e-9, 1e-6, 1e-3), 30  # a row; the step to a neighbour
_GROWN_RIDGES = (1e-4, 0.03, 1, 30)  # factors on a smaller reservoir's
# What a model must gain in log error: for each part, for a tenth of the ridge, and over a better
# one of its variant. Where errors add up, so do the large weights' answers to unfamiliar inputs.
_PER_PART, _PER_DECADE, _PER_DECADE_IF_SUMMED, _PER_REPEAT = 0.03, 0.02, 0.2, 0.1
_HALVING = math.log(2)
_ROUNDS, _MUTANTS, _PROGRESS = 3, 6, 0.05
_CATCHING_UP = math.log(10)  # how far behind a reservoir without feedback is still varied
_MEMBERS, _NEAR, _NEAR_IF_SUMMED = 5, math.log(1.5), math.log(3)  # to the best, to be averaged
_FEWEST_UNITS, _SEARCHED_UNITS, _MOST_UNITS = 30, 100, 800
_WORK, _FINAL_ROWS = 6e10, 100_000  # the most rows times units squared, and rows, of a trial
_REFITTED, _REFITS = 3, 3  # the finalists that are refitted to their simulation, and how often
_FOLDS, _FOLDED_ROWS = 5, 3000  # on fewer rows, each fifth is held out in turn
_STARTS, _KEPT_MISSES = 40, 50_000  # the most in a validation
_PRECISE = math.log(0.005)  # an error that may be mostly what is left of the start


def choose(search: Search) -> Keys:
    """Small networks compete on the recent rows, and the best then grow on all of them."""
    train, rng = cast(Series, search.train), stream(search.config.seed, "search")
    data, rows = validation.recent(search.config, train, 1), _rows(train)
    units = int(np.clip(rows // 8, _FEWEST_UNITS, _SEARCHED_UNITS))
    ridges = [short(ridge * _rows(data)) for ridge in _RIDGES]
    integrates = _integrates(search, data)
    penalty = partial(_penalty, integrates)

    board = Leaderboard(search, data, _misses)
    starts = seeded(_reservoirs(search, units, integrates), rng)
    board.enter(_with_ridges(seeded(_linear(search), rng) + starts, ridges), penalty)
    if board.leader.score == math.inf:  # too little data to hold any out
        return search.averaged(starts[:1])
    if washout := _longer_washout(search, board):
        board = Leaderboard(search, data, _misses)  # since other rows are scored
        again = [keys | {"task.washout": washout} for keys in starts]
        board.enter(_with_ridges(again, [1e-4 * ridges[0], *ridges[:2]]), penalty)
    variants = [{f"reservoir.{key}": value} for key, value in _VARIANTS.items()]
    board.enter(_with_ridges([a | b for a, b in product(_promising(board), variants)]), penalty)
    # Precise data repays more rounds, and on few rows they are quick.
    for _ in range(_ROUNDS * (2 if washout or rows <= _FOLDED_ROWS else 1)):
        varied = _with_ridges(mutants(_promising(board), _MUTANTS, rng))
        board.enter(varied + neighbours(search, board.leader.keys, search.asked), penalty)
        if _is_linear(board.leader.keys):
            break

    if rows > _rows(data):
        finalists = [entry.keys for entry in _best(board)[:_MEMBERS]]
        data = validation.recent(search.config, train, 1, _FINAL_ROWS)
        board = Leaderboard(search, data, _misses)
        board.enter(_with_ridges(finalists), penalty)
    largest, gain = min(_MOST_UNITS, rows // 4, int(math.sqrt(_WORK / rows))), math.inf
    while units < largest and gain > _PROGRESS:
        units = min(3 * units, largest)
        grown = _promising(board)[: 2 if units == largest else None]
        larger = [keys | {"reservoir.units": units} for keys in grown]
        gain = board.enter(_with_ridges(larger, _GROWN_RIDGES), penalty)
    if rows > _FOLDED_ROWS and not integrates:  # on fewer rows, a closer fit gains nothing
        looped = [e.keys for e in _best(board)[:_REFITTED] if e.keys.get("readout.lags")]
        board.enter([keys | {"task.refits": _REFITS} for keys in looped], penalty)
    return search.averaged(_members(search, board, data) or starts[:1])


def _rows(data: Series) -> int:
    return sum(map(len, data.recordings))


def _integrates(search: Search, data: Series) -> bool:
    """Whether summing halves the error of linear filters, which cannot sum by themselves."""
    filters = [keys for keys in _linear(search) if "readout.lags" not in keys]
    errors = _errors(search.scores(filters, _misses, data))
    return cast(Regress, search.config.task).integrates or bool(errors[-1] < errors[0] / 2)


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
        {"task.simulated": True}
        | ({"task.integrates": True} if own.integrates else {})
        | {f"reservoir.{key}": value for key, value in reservoir.items()}
        | {f"readout.{key}": value for key, value in readout.items()}
        for own, reservoir, readout in task.linear_models(data)
    ]


def _reservoirs(search: Search, units: int, integrates: bool) -> list[Keys]:
    """Units that read the inputs, alone or beside lags; or the outputs fed back; or both."""
    task, data = cast(Regress, search.config.task), cast(Series, search.train)
    inputs, outputs = task.channels(data) ** 0.5, len(data.target_names) ** 0.5
    families = [(1, 0, 0)]
    if lags := task.lags(data):
        families += [(1, 0, lags[0]), (0, 1, lags[-1]), (1, 1, lags[0])]
    ways: list[Keys] = [{}, *[{"task.integrates": True}] * integrates]
    if np.isfinite(saturation(data)).any():
        ways.append({"task.saturates": True})
    return [
        reservoir_keys(search, units, *shape, reads * scaling / inputs, 0.7)
        | {"reservoir.feedback_scaling": short(feeds * feedback / outputs), "task.simulated": True}
        | {"readout.lags": lag, "readout.include_inputs": not lag}
        | way
        for way, (*shape, scaling, feedback), (reads, feeds, lag) in product(
            ways, _SHAPES, families
        )
    ]


def _is_linear(keys: Keys) -> bool:
    return keys.get("reservoir.activation") == "identity"


def _penalty(integrates: bool, keys: Keys) -> float:
    """Held-out rows of the same experiment need not reveal a trajectory that was learnt by heart.

    It takes a small ridge, units that read inputs and outputs, or an integral that is not summed.
    """
    parts = keys.get("readout.lags"), keys.get("task.saturates"), not _is_linear(keys)
    both = keys.get("reservoir.feedback_scaling") and keys.get("reservoir.input_scaling")
    unsummed = integrates and not keys.get("task.integrates")
    return (
        _PER_PART * sum(map(bool, parts))
        + _HALVING * (bool(both) + unsummed)
        - (_PER_DECADE_IF_SUMMED if integrates else _PER_DECADE)
        * math.log10(keys.get("readout.ridge", 1))
    )


def _with_ridges(
    candidates: list[Keys], factors: Sequence[float] = (1 / _RIDGE_STEP, 1, _RIDGE_STEP)
) -> list[Keys]:
    """Each with its ridge, or 1, times the `factors`. These share one pass over the data."""
    return [
        keys | {"readout.ridge": short(keys.get("readout.ridge", 1) * factor)}
        for keys in candidates
        for factor in factors
    ]


def _best(board: Leaderboard) -> list[Entry]:
    """The leading networks, each with its best ridge. Variants err in different ways, and so gain
    more from averaging: a network is set back for each better one of its own variant."""
    found: dict[str, tuple[float, Entry]] = {}
    repeats: Counter[tuple[str | None, ...]] = Counter()
    for entry in board.ranking:
        network = repr(entry.keys | {"readout.ridge": None, "task.refits": None})
        if entry.score < math.inf and network not in found:
            variant = tuple(entry.keys.get(f"reservoir.{key}") for key in _VARIANTS)
            found[network] = entry.score + _PER_REPEAT * repeats[variant], entry
            repeats[variant] += 1
    return [entry for _, entry in sorted(found.values(), key=lambda each: each[0])]


def _promising(board: Leaderboard) -> list[Keys]:
    """The two leading reservoirs, and the best without feedback, which often catches up."""
    ranked = [entry for entry in _best(board) if not _is_linear(entry.keys)]
    near = [entry for entry in ranked if entry.score < board.leader.score + _CATCHING_UP]
    plain = [entry.keys for entry in near if not entry.keys.get("readout.lags")][:1]
    keys = [entry.keys for entry in ranked]
    return [*keys[:2], *(k for k in plain if k not in keys[:2]), *keys[2:]][:3]


def _members(search: Search, board: Leaderboard, data: Series) -> list[Keys]:
    """The best to average, less those whose loop is no longer sound once it is refitted."""
    integrates, pool = board.leader.keys.get("task.integrates"), _best(board)
    # On few rows, or where errors add up over a long run, the ranking is uncertain.
    uncertain = integrates or _rows(data) <= _FOLDED_ROWS
    while pool:
        limit = pool[0].score + (_NEAR_IF_SUMMED if integrates else _NEAR)
        near = [entry for entry in pool[: 2 * _MEMBERS] if entry.score < limit]
        chosen = near if uncertain else _complementary(near)
        keys = [entry.keys for entry in chosen]
        if not uncertain and not any(own.get("reservoir.feedback_scaling") for own in keys):
            return keys
        errors = _errors(search.scores(keys, _refitted_misses, data))
        drift = 2 * np.fmin.reduce(errors) if integrates else 0
        sound = errors <= [max(2 * _error([entry.misses]), drift) for entry in chosen]
        if sound.any():
            # Inputs unlike those of training may still throw a loop.
            average = {"task.average": "median"} if uncertain else {}
            return [own | average for own in compress(keys, sound)]
        pool = [entry for entry in pool if entry.keys not in keys]
    return []


def _complementary(entries: list[Entry]) -> list[Entry]:
    """The first, then whichever lowers the average's error most, while one does."""
    members, others = entries[:1], entries[1:]
    while others and len(members) < _MEMBERS:
        misses = [member.misses for member in members]
        errors = [_error([*misses, entry.misses]) for entry in others]
        if min(errors) > 0.99 * _error(misses):
            break
        members.append(others.pop(int(np.argmin(errors))))
    return members


def _error(misses: list[np.ndarray]) -> float:
    """Of the members' average."""
    return float(np.sqrt(np.mean(np.mean(misses, axis=0) ** 2)))


def _errors(trials: list[np.ndarray | None]) -> np.ndarray:
    """Of each trial: NaN if it failed."""
    return np.array([np.nan if misses is None else _error([misses]) for misses in trials])


def _misses(config: Config, train: Series) -> np.ndarray:
    """One member's errors on the validation data."""
    config = experiment.settled(config.model_copy(update={"ensemble": 1}), train)
    trainer, folds = experiment.trainer(config), [train]
    if _rows(train) <= _FOLDED_ROWS and "validation" not in config.split.model_fields_set:
        folds += trainer.split.rotations(train, _FOLDS)
    simulate = partial(_simulated, cast(Regress, config.task))
    return np.concatenate([trainer.validate(fold, simulate).predictions for fold in folds])


def _refitted_misses(config: Config, train: Series) -> np.ndarray:
    """One member's errors on all the training data, once it has learnt that, as it will ship."""
    model = experiment.fit(config.model_copy(update={"ensemble": 1}), train)
    return _simulated(cast(Regress, config.task), cast(SeriesModel, model), train)


@np.errstate(over="ignore", invalid="ignore")
def _simulated(task: Regress, model: SeriesModel, data: Series) -> np.ndarray:
    """The errors over each target's spread; of very many, a sample with the same RMS."""
    rows = task.simulate(model, _restarted(data, model.washout))
    misses = ((rows.prediction - rows.truth) / model.target_stats.scale)[~np.isnan(rows.truth)]
    if len(misses) <= _KEPT_MISSES:
        return misses
    sample = np.random.default_rng(0).choice(misses, _KEPT_MISSES, replace=False)
    return sample * _error([misses]) / (_error([sample]) or 1)


def _restarted(held: Series, washout: int) -> Series:
    """With some more starts: a loop that settles after one may run away after another."""
    longest = max(held.recordings, key=len)
    length = washout + 100
    count = min(_STARTS // len(held.recordings), len(longest) // length)
    pieces = [longest.cut(k * length, (k + 1) * length) for k in range(1, count)]
    return replace(held, recordings=[*held.recordings, *pieces])

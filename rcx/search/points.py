"""Which points a sweep tries.

A search depends on the plan, the seed and the earlier results alone, never on timing or on the
number of workers. So a resumed sweep finds its points again by running the search from the start.
"""

import itertools
import logging
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rcx.errors import import_extra
from rcx.search.plan import Plan, Point, loss
from rcx.search.table import TrialTable
from rcx.search.values import Range, is_number
from rcx.streams import spawn, stream

ROUND = 4096  # the most trials that are held in memory at once
TPE_ROUNDS, SMALLEST_TPE_ROUND = 25, 4
DIGITS = 4  # a drawn value keeps this many, so that it can be read and typed

Losses = Callable[[], dict[int, float]]  # of the finished points, by their index


def pending(table: TrialTable, seed: int) -> dict[int, Point]:
    """The trials that are yet to run; of a TPE search, those that are known so far."""
    trials: dict[int, Point] = {}
    for points in numbered(table, seed):
        trials |= {number: point for number, point in points.items() if number not in table.trials}
        if trials and table.plan.search == "tpe":
            logging.getLogger("rcx").info(
                "The later trials of a tpe search depend on the results of these."
            )
            break
    return trials


def numbered(table: TrialTable, seed: int) -> Iterator[dict[int, Point]]:
    """Each round's trials by number, with their values of the plan's columns."""
    plan, number = table.plan, 1
    seeds = [{"seed": seed + more} for more in range(plan.seeds)] if plan.seeds > 1 else [{}]

    def losses() -> dict[int, float]:
        # A search is replayed when it is resumed, so it must hear again that these failed.
        failed = {n: replace(table.trials[n], score=None) for n in table.plan.retried if n < number}
        points = TrialTable(plan, table.trials | failed).ranking
        return {point.index: loss(point.score, plan.higher_is_better) for point in points}

    for points in rounds(plan, seed, losses):
        trials = dict(enumerate((point | each for point in points for each in seeds), number))
        number += len(trials)
        yield trials


def rounds(plan: Plan, seed: int, losses: Losses) -> Iterator[list[Point]]:
    """The points, in lists that can run side by side. Finish one before asking for the next."""
    if plan.search == "tpe":
        yield from _tpe(plan, seed, losses)
        return
    points = _grid(plan) if plan.search == "grid" else _random(plan, stream(seed, "search"))
    points = itertools.islice(points, plan.points)
    while found := list(itertools.islice(points, max(1, ROUND // plan.seeds))):
        yield found


def _grid(plan: Plan) -> Iterator[Point]:
    axes = [axis for axis in plan.keys.values() if isinstance(axis, list)]
    return (dict(zip(plan.keys, values, strict=True)) for values in itertools.product(*axes))


def _random(plan: Plan, random: np.random.Generator) -> Iterator[Point]:
    seen = set()
    for draw in itertools.count():
        shares = dict(zip(plan.keys, random.random(len(plan.keys)).tolist(), strict=True))
        for digits in (DIGITS, 17):  # a long search runs out of short values
            point = {key: _at(axis, shares[key], digits) for key, axis in plan.keys.items()}
            # A range between two neighbouring floats has nothing but repeats to give.
            if repr(point) not in seen or draw > 100 * plan.points:
                seen.add(repr(point))
                yield point
                break


def _at(axis: Range | list[Any], share: float, digits: int = DIGITS) -> Any:
    """The value that lies `share` of the way along an axis."""
    if isinstance(axis, list):
        return axis[min(int(share * len(axis)), len(axis) - 1)]
    margin = 0.5 if axis.whole else 0  # so that rounding does not halve the ends' chances
    low, high = axis.low - margin, axis.high + margin
    value = low ** (1 - share) * high**share if axis.log else low + share * (high - low)
    scale = min(value, high - low) if axis.log else high - low
    value = round(value) if axis.whole else round(value, digits - math.ceil(math.log10(scale)))
    return min(max(value, axis.low), axis.high)


def _tpe(plan: Plan, seed: int, losses: Losses) -> Iterator[list[Point]]:
    optuna = import_extra("optuna", "search", "--search tpe")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        # The liar keeps the points of one round apart: those still running count as bad.
        sampler = optuna.samplers.TPESampler(
            seed=spawn(seed, "search") % 2**32, multivariate=True, constant_liar=True
        )
    study = optuna.create_study(sampler=sampler)
    width = max(SMALLEST_TPE_ROUND, math.ceil(plan.points / TPE_ROUNDS))
    for start in range(0, plan.points, width):
        asked = [study.ask() for _ in range(min(width, plan.points - start))]
        yield [{key: _suggest(ask, key, axis) for key, axis in plan.keys.items()} for ask in asked]
        known = losses()
        for index, ask in enumerate(asked, start):
            study.tell(ask, known[index])


def _suggest(ask: Any, key: str, axis: Range | list[Any]) -> Any:
    if isinstance(axis, list) and not all(map(is_number, axis)):
        return axis[ask.suggest_categorical(key, range(len(axis)))]
    return _at(sorted(axis) if isinstance(axis, list) else axis, ask.suggest_float(key, 0, 1))

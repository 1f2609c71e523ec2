"""Candidates for a series, ranked by their validation error."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.search.tuning.search import Keys, Search

_ROUNDING = 1e-7  # errors far below this rank alike
Error = Callable[[Config, Series], float | np.ndarray]  # or the errors of which it is the RMS


class Entry(NamedTuple):
    score: float  # the log error plus the penalty; infinite if the trial failed
    penalty: float  # what the candidate must gain before it is believed
    keys: Keys
    misses: np.ndarray = np.empty(0)  # what the `Error` gave


class Leaderboard:
    def __init__(self, search: Search, data: Series, error: Error) -> None:
        self._search, self._data, self._error = search, data, error
        self._entries: dict[str, Entry] = {}

    def enter(self, candidates: list[Keys], penalty: float | Callable[[Keys], float]) -> float:
        """Try those that are new; returns by how much the best score fell."""
        before = self.leader.score
        named = {repr(sorted(keys.items())): keys for keys in self._search.distinct(candidates)}
        new = {name: keys for name, keys in named.items() if name not in self._entries}
        errors = self._search.scores(list(new.values()), self._error, self._data)
        for (name, keys), found in zip(new.items(), errors, strict=True):
            misses = np.atleast_1d(np.nan if found is None else found)
            own = penalty(keys) if callable(penalty) else penalty
            with np.errstate(over="ignore"):
                score = math.log(np.sqrt(np.mean(misses**2)) + _ROUNDING) + own
            self._entries[name] = Entry(math.inf if math.isnan(score) else score, own, keys, misses)
        return before - self.leader.score if self.leader.score < before else 0.0

    @property
    def ranking(self) -> list[Entry]:
        return sorted(self._entries.values(), key=lambda entry: entry.score)

    @property
    def leader(self) -> Entry:
        return next(iter(self.ranking), Entry(math.inf, 0.0, {}))

"""Candidates for a series, ranked by their validation error."""

import math
from collections.abc import Callable
from typing import NamedTuple

from rcx.config.schema import Config
from rcx.data.base import Series
from rcx.search.tuning.search import Keys, Search

_ROUNDING = 1e-7  # errors far below this rank alike
Error = Callable[[Config, Series], float]


class Entry(NamedTuple):
    score: float  # the log error plus the penalty; infinite if the trial failed
    penalty: float  # what the candidate must gain before it is believed
    keys: Keys


class Leaderboard:
    def __init__(self, search: Search, data: Series, error: Error) -> None:
        self._search, self._data, self._error = search, data, error
        self._entries: dict[str, Entry] = {}

    def enter(self, candidates: list[Keys], penalty: float) -> float:
        """Try those that are new; returns by how much the best score fell."""
        before = self.leader.score
        named = {repr(sorted(keys.items())): keys for keys in self._search.distinct(candidates)}
        new = {name: keys for name, keys in named.items() if name not in self._entries}
        errors = self._search.scores(list(new.values()), self._error, self._data)
        for (name, keys), error in zip(new.items(), errors, strict=True):
            usable = error is not None and math.isfinite(error)
            score = math.log(error + _ROUNDING) + penalty if usable else math.inf
            self._entries[name] = Entry(score, penalty, keys)
        return before - self.leader.score if self.leader.score < before else 0.0

    @property
    def ranking(self) -> list[Entry]:
        return sorted(self._entries.values(), key=lambda entry: entry.score)

    @property
    def leader(self) -> Entry:
        return next(iter(self.ranking), Entry(math.inf, 0.0, {}))

"""What a tuner works with: the keys that it may set, the training data, and trials."""

from collections.abc import Mapping, Sequence
from typing import Any

from rcx.config.schema import Config
from rcx.data.base import Data
from rcx.sweep.batch import Score
from rcx.sweep.evaluate import evaluate

Keys = dict[str, Any]  # values by dotted key


class Search:
    """`config` holds the defaults of the `free` keys. No test value is in `train`."""

    def __init__(self, config: Config, train: Data, free: frozenset[str]) -> None:
        self.config, self.train, self._free = config, train, free
        self.trials = 0

    def is_free(self, key: str) -> bool:
        return key in self._free

    def allowed(self, keys: Mapping[str, Any]) -> Keys:
        """Those of `keys` that are free."""
        return {key: value for key, value in keys.items() if key in self._free}

    def configured(self, keys: Mapping[str, Any]) -> Config:
        return self.config.override(self.allowed(keys))

    def distinct(self, candidates: Sequence[Keys]) -> list[Keys]:
        """The free part of each candidate, without repeats."""
        parts = map(self.allowed, candidates)
        return list({repr(sorted(keys.items())): keys for keys in parts}.values())

    def scores(
        self, candidates: Sequence[Keys], score: Score, data: Data | None = None
    ) -> list[Any]:
        """`score(config, data)` for each candidate, or None where that raised an error."""
        self.trials += len(candidates)
        configs = [self.configured(keys) for keys in candidates]
        outcomes = evaluate(configs, self.train if data is None else data, score)
        return [outcome.value for outcome in outcomes]

    def averaged(self, members: Sequence[Keys]) -> Keys:
        """The keys of an ensemble of `members`, or of the first if `ensemble` is not free."""
        if len(members) == 1 or not self.is_free("ensemble"):
            return dict(members[0])
        members = [self.allowed(keys) for keys in members]
        shared = {k: v for k, v in members[0].items() if all((k, v) in m.items() for m in members)}
        own = [{k: v for k, v in keys.items() if k not in shared} for keys in members]
        return shared | {"ensemble": own if any(own) else len(own)}

"""What a tuner works with: the keys that it may set, the training data, and trials."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from rcx.config.schema import Config
from rcx.data.base import Data
from rcx.errors import ConfigError
from rcx.search.evaluate import Evaluator

Keys = dict[str, Any]  # values by dotted key


class Search:
    """`config` holds the defaults of the `free` keys, of which those `asked` were given as `auto`.

    No test value is in `train`. With `own_test`, the data brings a test set of its own.
    """

    def __init__(
        self,
        config: Config,
        train: Data,
        free: frozenset[str],
        asked: Sequence[str] = (),
        own_test: bool = False,
    ) -> None:
        self.config, self.train, self._free, self.asked = config, train, free, asked
        self.own_test, self.trials = own_test, 0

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
        self,
        candidates: Sequence[Keys],
        score: Callable[[Config, Any], Any],
        data: Data | None = None,
    ) -> list[Any]:
        """`score(config, data)` for each candidate, or None where that raised an error."""
        configs = {}
        for index, keys in enumerate(candidates):
            with suppress(ConfigError):  # out of bounds, or at odds with a stated key
                configs[index] = self.configured(keys)
        self.trials += len(configs)
        with Evaluator(self.config.data, self.train if data is None else data, score) as evaluator:
            outcomes = dict(zip(configs, evaluator.map([*configs.values()], "Tuning"), strict=True))
        return [outcomes[i].value if i in outcomes else None for i in range(len(candidates))]

    def averaged(self, members: Sequence[Keys]) -> Keys:
        """The keys of an ensemble of `members`, or of the first if `ensemble` is not free."""
        if not self.is_free("ensemble") or (len(members) == 1 and "seed" not in members[0]):
            return dict(members[0])
        members = [self.allowed(keys) for keys in members]
        shared = {k: v for k, v in members[0].items() if all((k, v) in m.items() for m in members)}
        shared.pop("seed", None)  # the run's own seed drew the search
        own = [{k: v for k, v in keys.items() if k not in shared} for keys in members]
        return shared | {"ensemble": own if any(own) else len(own)}

"""The unit of work: trials that share their states. It runs the same way everywhere."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, Protocol

from rcx._runtime import cache, progress, threads
from rcx.config.schema import Config
from rcx.data.base import Data
from rcx.errors import RcxError
from rcx.plugins import Plugin

Score = Callable[[Config, Data], Any]


@dataclass(frozen=True)
class Outcome:
    """What scoring one config returned, or why it failed."""

    value: Any = None
    error: str | None = None  # one line
    trace: str = ""

    @classmethod
    def failure(cls, error: Exception) -> "Outcome":
        cause: BaseException | None = error
        while cause := cause and cause.__context__:
            if isinstance(cause, KeyboardInterrupt):  # which compiled code wraps in SystemError
                raise cause
        kind = "" if isinstance(error, RcxError) else f"{type(error).__name__}: "
        trace = "".join(traceback.format_exception(error))
        return cls(error=" ".join(f"{kind}{error}".split()), trace=trace)


@dataclass(frozen=True)
class TrialGroup:
    """Configs that differ only in the readout, each under its ticket."""

    plugins: tuple[Plugin, ...]  # first, so that a worker imports them before it needs a class
    configs: dict[int, Config]
    score: Score
    threads: int
    source: str  # equal for batches with the same data, which then travels only once

    def run(self, data: Data) -> Iterator[tuple[int, Outcome]]:
        sharing = cache.sharing() if len(self.configs) > 1 else nullcontext()
        with sharing, threads.limited(self.threads):
            for ticket, config in self.configs.items():
                yield ticket, copy_context().run(self._attempt, config, data)

    def _attempt(self, config: Config, data: Data) -> Outcome:
        progress.listener.set(None)  # trials are counted; their steps are not
        try:
            return Outcome(self.score(config, data))
        except Exception as error:
            return Outcome.failure(error)


@dataclass(frozen=True)
class Lost:
    """A batch whose worker died."""

    batch: TrialGroup
    cause: str


class Workers(Protocol):
    """Somewhere else to run batches."""

    def has_room(self) -> bool:
        """Whether another batch is welcome now."""

    def submit(self, batch: TrialGroup, data: Data) -> None:
        """Start a batch."""

    def receive(self) -> Iterator[tuple[int, Outcome] | Lost]:
        """Wait for news, which may be nothing more than room for another batch."""

    def close(self) -> None:
        """Stop all work."""

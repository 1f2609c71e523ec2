"""The unit of work: trials that share their states. It runs the same way everywhere."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass
from importlib import import_module
from typing import Any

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
    lost: bool = False  # its worker died, which may not be the trial's fault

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
    """Configs that differ only in the readout, by their ids."""

    plugins: tuple[Plugin, ...]  # first, so that a worker imports them before it needs a class
    modules: set[str]  # others in which the user has registered something
    configs: dict[int, Config]
    score: Score
    threads: int
    source: str  # equal for batches with the same data, which then travels only once
    suspect: bool = False  # one trial that was running when a worker died: it gets a worker alone

    def run(self, data: Data) -> Iterator[tuple[int, Outcome]]:
        for module in self.modules - sys.modules.keys():
            with suppress(ImportError):  # a trial that needs it says what is missing
                import_module(module)
        sharing = cache.sharing() if len(self.configs) > 1 else nullcontext()
        with sharing, threads.limited(self.threads):
            for trial, config in self.configs.items():
                yield trial, copy_context().run(self._attempt, config, data)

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
    started: bool = True  # False if it may have been only on its way

"""Worker processes on this machine.

The executors of the standard library and joblib fail all their work when one worker dies, and
answer only when a whole task ends. Here a death costs one batch, and each trial answers at once.
"""

import contextlib
import ctypes
import gc
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np

from rcx._runtime import threads
from rcx.data.base import Data
from rcx.search.batch import Lost, Outcome, TrialGroup


def can_fork() -> bool:
    """Forking saves a second of imports, but another thread may hold a lock that is never freed.

    Nor do PyTorch's threads and devices survive it, or the system libraries of macOS.
    """
    return sys.platform == "linux" and threading.active_count() == 1 and "torch" not in sys.modules


@dataclass
class _Worker:
    process: BaseProcess
    pipe: Connection
    batch: TrialGroup  # the trials that it has yet to answer


class Pool:
    """At most `size` processes, each started when there is work for it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: list[_Worker] = []

    def has_room(self, batch: TrialGroup) -> bool:
        """Whether this batch can start now."""
        return sum(bool(worker.batch.configs) for worker in self._workers) < self._size

    def submit(self, batch: TrialGroup, data: Data) -> None:
        worker = next((idle for idle in self._workers if not idle.batch.configs), None)
        if worker is None:
            self._workers.append(self._start(batch, data))
            return
        message = (batch, None if batch.source == worker.batch.source else data)
        worker.batch = batch
        with contextlib.suppress(OSError):  # it died while idle, which `receive` will notice
            worker.pipe.send(message)

    def receive(self) -> Iterator[tuple[int, Outcome] | Lost]:
        """Wait for outcomes and losses."""
        ready = wait([worker.pipe for worker in self._workers])
        for worker in [worker for worker in self._workers if worker.pipe in ready]:
            try:
                trial, outcome = worker.pipe.recv()
            except (EOFError, OSError):
                self._workers.remove(worker)
                _stop(worker)
                yield Lost(worker.batch, f"exit code {worker.process.exitcode}")
            else:
                rest = {key: value for key, value in worker.batch.configs.items() if key != trial}
                worker.batch = replace(worker.batch, configs=rest)
                yield trial, outcome

    def close(self) -> None:
        while self._workers:
            _stop(self._workers.pop())

    def _start(self, batch: TrialGroup, data: Data) -> _Worker:
        ours, theirs = multiprocessing.Pipe()
        context: Any
        options: dict[str, Any]
        if can_fork():
            _warm_up()
            context = multiprocessing.get_context("fork")
            options, inherited = {}, [ours, *(worker.pipe for worker in self._workers)]
        else:
            # Unlike `spawn`, this does not run the user's script again.
            from joblib.externals.loky.backend import get_context

            context, inherited = get_context("loky"), []
            options = {"env": {threads.ACCELERATE: str(batch.threads)}}
        arguments = theirs, inherited, batch, data
        process = context.Process(target=_serve, args=arguments, daemon=True, **options)
        process.start()
        theirs.close()
        return _Worker(process, ours, batch)


@cache
def _warm_up() -> None:
    """Load the libraries and the commonest kernels here, not in each worker and then here again."""
    from rcx.models.facades.model import Model
    from rcx.readouts.bayesian import Ridge
    from rcx.reservoirs.esn import ESN

    Model(ESN(units=100), Ridge(ridge=1)).fit(np.eye(3, 1), np.eye(3, 1))


def _stop(worker: _Worker) -> None:
    worker.pipe.close()
    worker.process.terminate()
    worker.process.join()


def _keep_freed_memory() -> None:
    """Stop glibc from giving back one trial's memory, for the next to fault it in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(-3, 2**25)  # M_MMAP_THRESHOLD, at its most
        mallopt(-1, 2**28)  # M_TRIM_THRESHOLD


def _serve(pipe: Connection, inherited: list[Connection], batch: TrialGroup, data: Data) -> None:
    """A worker's life. It ends when the pipe closes, so it never outlives a killed sweep."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.disable()  # so are the terminal and the log file
    gc.freeze()  # searching the parent's objects for garbage would copy their pages
    gc.set_threshold(10_000)
    _keep_freed_memory()
    for other in inherited:
        other.close()
    with contextlib.suppress(EOFError, OSError):
        while True:
            for answer in batch.run(data):
                pipe.send(answer)
            batch, fresh = pipe.recv()
            data = data if fresh is None else fresh

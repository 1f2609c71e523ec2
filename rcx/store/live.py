"""Learning from a live stream, which may run for months and end in any way."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path
from typing import Any, TextIO, TypeVar

import numpy as np

from rcx.data.base import Data
from rcx.errors import DataError, RcxError
from rcx.experiment import Result
from rcx.readers import stream
from rcx.readers.grid import counted
from rcx.record import ClassPredictions, Predictions
from rcx.store import folders, lineage, predictions, reuse
from rcx.store.files import inert
from rcx.store.live_feeds import LiveSequences, LiveSeries
from rcx.store.saved import Saved
from rcx.store.series_feed import SeriesFeed
from rcx.tasks.rows import concatenate, take

log = logging.getLogger("rcx")
CHUNK = 2**16  # bytes read at once, if so many are waiting
KEPT = 10_000  # of the predictions, the latest
CHECKPOINT_EVERY = 20.0  # seconds
_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGBREAK")

T = TypeVar("T")


class Signals:
    """Keeps a signal from breaking into a model's update or its saving: it only ends a wait."""

    received = False
    _waiting = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        numbers = [getattr(signal, name) for name in _ENDINGS if hasattr(signal, name)]
        # `nohup` has asked to outlive the terminal.
        numbers = [
            n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN
        ]
        before = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def wait(self, call: Callable[[], T]) -> T | None:
        """The result of a call that may block, or None if a signal comes first."""
        try:
            self._waiting = True
            result = None if self.received else call()
            self._waiting = False
        except KeyboardInterrupt:
            return None
        finally:
            self._waiting = False
        return result

    def _receive(self, *_: Any) -> None:
        self.received = True
        if self._waiting:
            self._waiting = False
            raise KeyboardInterrupt


class LiveUpdate:
    """An update from a stream, which saves itself as it goes.

    `fill(result, folder, plots)` writes a run's files. Each checkpoint is a whole run folder.
    """

    def __init__(
        self, saved: Saved, runs_dir: Path, fill: Callable[[Result, Path, bool], None]
    ) -> None:
        self._strict = saved.reading.get("missing") == "error"
        if getattr(saved.config.data, "missing", "error") == "error":  # a default that suits files
            saved = replace(saved, reading={"missing": "carry"} | saved.reading)
        self._feed: Any = reuse.feed_for(saved)
        self._parts: list[Any] = []  # the predictions
        self._rows, self._taught, self._started = 0, 0, time.perf_counter()
        self._name, self._runs_dir, self._fill = lineage.name(saved.folder), runs_dir, fill
        self.signals, self.skipped = Signals(), 0
        self.folder: Path | None = None  # the last one saved
        self.metrics: dict[str, Any] = {}  # its metrics
        self._checkpoints: list[Path] = []
        self._saved_rows, self._due = 0, time.monotonic() + CHECKPOINT_EVERY
        self._busy = threading.Lock()  # held while the model moves, or is being saved

    def follow(self, file: BufferedIOBase, out: TextIO | None) -> None:
        """Answer each row on `out`, and learn it. Whatever ends that, save what was learnt."""
        kind = LiveSeries if isinstance(self._feed, SeriesFeed) else LiveSequences
        source = kind(self._feed, self._skipping)
        with self.signals.deferred():
            log.info(f"Learning from the stream, with a checkpoint every {CHECKPOINT_EVERY:g} s.")
            try:
                with self._checkpoints_while_idle():
                    for lines in stream.whole_lines(self._chunks(file), self._feed.layout.encoding):
                        self._answer(source.data(lines), out)
                    if kind is LiveSeries or not self.signals.received:  # a sequence may be cut off
                        self._answer(source.rest(), out)
            finally:
                self._finish()
        if self.skipped and not self._rows:
            raise DataError(f"the stream had {counted(self.skipped, 'bad row')}, and no new one")

    def _chunks(self, file: BufferedIOBase) -> Iterator[bytes]:
        while (chunk := self.signals.wait(lambda: file.read1(CHUNK))) is not None:
            yield chunk
            if not chunk:
                return

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            if self._strict:
                raise
            self.skipped += 1
            log.warning(f"Skipped a bad row: {error}")

    def _answer(self, batches: Iterator[Data], out: TextIO | None) -> None:
        answers: list[str] = []
        try:
            with self._busy:
                for data in batches:
                    if (rows := self._feed.apply(data)) is None:
                        continue
                    if first := not self._rows:
                        self._feed.report()
                    self._rows, self._last = self._rows + len(rows.id), data
                    self._taught += _with_truth(rows)
                    self._parts.append(rows)
                    if len(self._parts) > 100 or len(rows.id) > 100:
                        self._parts = [self._latest()]
                    if out:
                        header, *lines = predictions.text({"online": rows})
                        answers += [header, *lines] if first else lines
        finally:
            if out and answers:  # outside the lock: a reader that stalls must not stop checkpoints
                self._write(inert("".join(answers)), out)
        self._checkpoint_if_due()

    def _latest(self) -> Any:
        return take(concatenate(self._parts), slice(-KEPT, None))

    def _write(self, text: str, out: TextIO) -> None:
        written = None
        try:
            written = self.signals.wait(lambda: (out.write(text), out.flush()))
        except OSError as error:
            raise OSError(error.errno, error.strerror, "stdout") from None
        finally:
            if not written:  # Python would try again as it exits, and block or fail
                with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), out.fileno())

    @contextmanager
    def _checkpoints_while_idle(self) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(CHECKPOINT_EVERY / 10):
                self._checkpoint_if_due()

        (watcher := threading.Thread(target=copy_context().run, args=[watch])).start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def _checkpoint_if_due(self) -> None:
        with self._busy:
            if time.monotonic() < self._due:
                return
            self._feed.report()
            log.addFilter(_is_warning)  # the notes on a result are for the last one
            try:
                if self._rows > self._saved_rows:
                    self._checkpoints.append(self._save(final=False))
                    self._drop_checkpoints(keep=2)  # another process may be reading the one before
            except (OSError, RcxError) as error:
                log.warning(f"A checkpoint failed, and will be tried again: {error}")
            finally:
                log.removeFilter(_is_warning)
            self._due = time.monotonic() + CHECKPOINT_EVERY

    def _finish(self) -> None:
        self._feed.report()
        if self._rows:
            folder = self._save(final=True)
            self._drop_checkpoints(keep=0)
            bad = f", and skipped {counted(self.skipped, 'bad row')}" * bool(self.skipped)
            log.warning(f"Learnt from {counted(self._taught, 'row')}{bad}. Saved in {folder}")
        elif result := reuse.with_waiting_rows(self._feed):
            log.warning(f"Saved in {self._publish(result, final=True)}")

    def _save(self, final: bool) -> Path:
        rows = self._latest()
        if isinstance(self._feed, SeriesFeed):  # a stream's ids take turns
            rows = take(rows, np.argsort(rows.id, kind="stable"))
        if len(rows.id) < self._rows:
            log.info(f"The scores are those of the last {len(rows.id):,} of {self._rows:,} rows.")
        result = reuse.learnt(self._feed, rows, self._last, self._started)
        result.metrics["update"] |= {"rows": self._rows, "skipped": self.skipped}
        return self._publish(result, final)

    def _publish(self, result: Result, final: bool) -> Path:
        folder = folders.create(self._runs_dir, self._name, lambda d: self._fill(result, d, final))
        # A checkpoint does not take `latest` back from a run that has ended meanwhile.
        if final or self.folder in (None, folders.follow(self._runs_dir / folders.LATEST)):
            folders.mark_latest(folder)
        self.folder, self.metrics, self._saved_rows = folder, result.metrics, self._rows
        return folder

    def _drop_checkpoints(self, keep: int) -> None:
        while len(self._checkpoints) > keep:
            with suppress(OSError):  # it has been pruned, or renamed to be kept
                folders.remove(self._checkpoints.pop(0))


def _with_truth(rows: Predictions) -> int:
    known = rows.label >= 0 if isinstance(rows, ClassPredictions) else ~np.isnan(rows.truth).all(1)
    return int(known.sum())


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING

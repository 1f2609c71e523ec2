"""What goes to stderr: notes, warnings, errors, and the progress of long work."""

import logging
import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from rcx._runtime import progress
from rcx.store.files import inert

PATIENCE = 1.0  # seconds of work before it gets a bar
LINE_EVERY = 15.0  # seconds between lines of progress, where stderr is not a terminal

log = logging.getLogger("rcx")


class _Messages(logging.Handler):
    """Prints messages, and keeps them for log.txt."""

    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self.threshold = logging.WARNING if quiet else logging.INFO
        self.lines: deque[str] = deque(maxlen=10_000)  # a live stream may never end
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if getattr(record, "once", False):
            if message in self.said:
                return
            self.said.add(message)
        self.lines.append(inert(self.format(record)) + "\n")
        if record.levelno >= self.threshold:
            prefix = "Error: " if record.levelno >= logging.ERROR else ""
            with suppress(OSError):  # a closed terminal must not stop the work from being saved
                print(prefix + inert(message), file=sys.stderr, flush=True)


def transcript() -> str:
    """The running command's messages so far, those that --quiet hid included."""
    return "".join(line for h in log.handlers if isinstance(h, _Messages) for line in h.lines)


class _Progress:
    """Shows nothing, and imports nothing, until some work has taken a while."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.bars: Any = None
        self.last_line = monotonic()

    def __call__(self, items: Sequence[Any], description: str) -> Iterator[Any]:
        due, bar = monotonic() + PATIENCE, None
        try:
            for done, item in enumerate(items):
                # A forked worker inherits the listener, but not the screen.
                if monotonic() > due and os.getpid() == self.process:
                    bar = self._show(bar, description, done, len(items))
                    due = monotonic() + 0.1
                yield item
        finally:
            if bar is not None and self.bars is not None:
                self.bars.remove_task(bar)
                if not self.bars.tasks:
                    self.close()

    def _show(self, bar: int | None, description: str, done: int, total: int) -> int | None:
        if self.bars is None and not sys.stderr.isatty():
            if monotonic() > self.last_line + LINE_EVERY:
                self.last_line = monotonic()
                print(f"{description}: {done / total:.0%}", file=sys.stderr, flush=True)
            return None
        self.bars = self.bars or _started_bars()
        bar = self.bars.add_task(description, total=total) if bar is None else bar
        self.bars.update(bar, completed=done, refresh=True)
        return bar

    def close(self) -> None:
        if self.bars is not None:
            self.bars.stop()
            self.bars = None


def _started_bars() -> Any:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        console=Console(file=sys.stderr),
        auto_refresh=False,  # a thread would keep a sweep from forking its workers
        transient=True,
        redirect_stdout=False,
    )
    bars.start()
    return bars


@contextmanager
def shown(quiet: bool) -> Iterator[None]:
    """Send messages and progress to stderr while the block runs."""
    handler, bars, level = _Messages(quiet), _Progress(), log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    token = progress.listener.set(None if quiet else bars)
    try:
        yield
    finally:
        bars.close()
        progress.listener.reset(token)
        log.setLevel(level)
        log.removeHandler(handler)

"""What `rcx sweep` shows while a sweep runs and when it ends, and how it exits."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import typer

from rcx import plugins
from rcx._runtime import progress
from rcx.cli import output
from rcx.cli.messages import transcript
from rcx.cli.options import shared
from rcx.config import Config
from rcx.config.text import quoted
from rcx.errors import RcxError
from rcx.report import sweep as report
from rcx.report import tables
from rcx.search import folder as stored
from rcx.search.remarks import remarks
from rcx.search.sweep import NO_RESULT, Sweep, pending
from rcx.search.table import TRIALS, TrialTable, describe
from rcx.store import folders, runs

log = logging.getLogger("rcx")

SOME_FAILED = 3


def list_pending(table: TrialTable, base: Config) -> None:
    """Print the trials that would run."""
    trials = pending(table, base)
    if shared().json:
        output.show_json({"trials": [{"trial": n} | point for n, point in trials.items()]})
    else:
        for number, point in trials.items():
            print(number, describe(point))
    log.info("%s. Nothing was run.", report.headline(table.plan))


def complete(sweep: Sweep, folder: Path, fail_fast: bool) -> None:
    """Run the trials that a sweep's folder lacks, refit the winner, and print the result."""
    table, options = sweep.table, shared()
    log.info("%s, in %s", report.headline(table.plan), folder)
    with _resumable(folder, table):
        with _watching(table) as tick, closing(sweep.run()) as trials:
            for trial in trials:
                tick()
                if fail_fast and trial.status == "error" and not table.is_complete():
                    if options.json:
                        stopped = {"status": "unfinished", "sweep": table.summary()}
                        output.show_json(NO_RESULT | stopped | {"run": str(folder)})
                    raise typer.Exit(SOME_FAILED)
        if options.plots:
            from rcx.report import landscape, style

            with output.optional_figures(folder / "plots") as plots:
                style.save(landscape.figures(table), plots)
        metrics = stored.finish(folder, sweep, output.fill, options.command, options.started)
    announce(folder, table, sweep.base, metrics)


@contextmanager
def _resumable(folder: Path, table: TrialTable) -> Iterator[None]:
    """Keep the log, and say how to go on if the sweep stops."""
    try:
        yield
    except BaseException:
        kept = f"{len(table.trials)} of {table.plan.trials} trials are kept"
        files = "".join(f" --plugin {quoted(plugin.path)}" for plugin in plugins.imported())
        log.warning("%s. To go on: %s%s", kept, folders.resume_command(folder), files)
        raise
    finally:
        with suppress(OSError), (folder / "log.txt").open("ab") as file:
            file.write(transcript().encode(errors="backslashreplace"))


@contextmanager
def _watching(table: TrialTable) -> Iterator[Callable[[], object]]:
    """What to call after each trial: it keeps a live table of the best, or else the progress."""
    if shared().quiet or not sys.stderr.isatty():
        steps = iter(progress.track(range(table.plan.trials - len(table.trials)), "Trials"))
        yield lambda: next(steps, None)
        return
    from rich.console import Console
    from rich.live import Live

    # A thread that refreshes would keep the workers from being forked.
    with Live(console=Console(file=sys.stderr), auto_refresh=False, transient=True) as live:
        due = 0.0

        def tick() -> None:
            nonlocal due
            if (now := time.monotonic()) >= due:
                live.update(report.best_points(table), refresh=True)
                due = now + max(0.2, 20 * (time.monotonic() - now))

        yield tick


def announce(folder: Path, table: TrialTable, base: Config, metrics: dict[str, Any]) -> None:
    """Print a finished sweep. It exits with 1 if no trial is usable, and 3 if some failed."""
    winner = table.winner()
    if shared().json:
        output.show_json(metrics | {"run": str(folder)})
    elif winner:
        ranked = f"Ranked by {report.criterion(table.plan)}:"
        title = f"The winner, {describe(winner.values)}, refitted and tested:"
        tested = tables.results(runs.read_summary(folder / "best"))
        output.show(ranked, report.best_points(table), "", title, tested, f"Saved in {folder}")
    if not winner:
        raise RcxError(f"{metrics['message']} (see {folder / TRIALS})")
    for remark in remarks(table, base, metrics):
        log.warning("%s", remark)
    if failed := table.count("error"):
        log.error("%d of %d trials failed: see %s", failed, len(table.trials), folder / "errors")
        raise typer.Exit(SOME_FAILED)

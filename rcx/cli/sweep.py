"""`rcx sweep`."""

import logging
import sys
import time
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcx._runtime import progress
from rcx.cli import output
from rcx.cli.messages import transcript
from rcx.cli.options import config_file, flag, option, shared
from rcx.errors import RcxError
from rcx.store import folders

if TYPE_CHECKING:
    from rcx.config import Config
    from rcx.search.sweep import Sweep
    from rcx.search.table import Trial, TrialTable

log = logging.getLogger("rcx")

FALLBACK, SOME_FAILED = "sine_online", 3


def sweep(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CONFIG KEY=VALUES",
            help="VALUES is LOW:HIGH, LOW:HIGH:STEP, log:LOW:HIGH or A,B,C. "
            f"With no CONFIG: that of runs/latest, else {FALLBACK}.",
        ),
    ] = None,
    search: Annotated[str | None, option("grid|random|tpe", "How points are chosen.")] = None,
    trials: Annotated[int | None, option("N", "Random or tpe points (default: 50).")] = None,
    seeds: Annotated[int | None, option("N", "Repeat each point; rank by the median.")] = None,
    metric: Annotated[str | None, option("NAME", "Rank by this, not nrmse or accuracy.")] = None,
    test_all: Annotated[bool, flag("--test-all", "Test every trial too; no rank moves.")] = False,
    jobs: Annotated[
        int | None, option("N", "Worker processes (default: one a core).", min=1, max=4096)
    ] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler.")] = None,
    resume: Annotated[str | None, option("FOLDER", "Finish an interrupted sweep.")] = None,
    dry_run: Annotated[bool, flag("--dry-run", "List the trials; run none.")] = False,
    fail_fast: Annotated[bool, flag("--fail-fast", "Stop at the first error.")] = False,
) -> None:
    """Rank many settings on validation data, and test the winner.

    Examples:
      rcx sweep leak_rate=0.1:0.9
      rcx sweep sine_online leak_rate=0.1:0.9:0.2 ridge=log:1e-8:1 --seeds 3
      rcx sweep lorenz spectral_radius=0.1:1.2 --search tpe --trials 60
      rcx sweep --resume runs/2027-01-02T09-30-00_sine_online
    """
    from rcx.config.text import split_pairs
    from rcx.search import request

    request.check_workers(jobs, scheduler)
    words = words or []
    named = bool(words) and ("=" not in words[0] or words[0].endswith((".yaml", ".yml")))
    source = config_file(words[0]) if named else None
    device = shared().device
    typed = split_pairs(words[named:]) | ({"device": device.value} if device else {})
    options = {"search": search, "trials": trials, "seeds": seeds, "metric": metric}
    options["test_all"] = test_all or None
    runs_dir, workers = shared().runs_dir, {"jobs": jobs, "scheduler": scheduler}
    if resume is None:
        source = source or _default_config()
        base, plan = request.read(source, typed, options)

    # Only now, so that a mistake is answered at once.
    from rcx.search import folder as stored
    from rcx.search.table import TrialTable
    from rcx.store.runs import read_metrics

    if resume is None:
        table, name = TrialTable(plan), folders.title(source or Path())
        opened = stored.create(base, plan, runs_dir, name, shared().started, **workers)
    else:
        table, base = stored.read(
            folder := folders.resolve(resume, runs_dir), source, typed, options
        )
        opened = stored.resume(folder, table, base, **workers)
    if dry_run:
        _list_pending(table, base.seed)
    elif resume and table.is_complete() and folders.is_finished(folder):
        _announce(folder, table, base, read_metrics(folder))
    else:
        with opened as running:
            _complete(running, fail_fast)


def _default_config() -> Path:
    from rcx.config import bundled

    latest = shared().runs_dir / folders.LATEST
    if (file := folders.follow(latest) / "config.yaml").is_file():
        log.info("Sweeping the config of %s (%s).", latest, file.parent.name)
        return file
    log.info("Sweeping the bundled config %s, since there is no earlier run.", FALLBACK)
    return bundled()[FALLBACK]


def _list_pending(table: "TrialTable", seed: int) -> None:
    from rcx.report.sweep import headline
    from rcx.search.points import pending
    from rcx.search.table import describe

    trials = pending(table, seed)
    listed = [{"trial": number} | point for number, point in trials.items()]
    output.present({"trials": listed}, *(f"{n} {describe(point)}" for n, point in trials.items()))
    log.info("%s. Nothing was run.", headline(table.plan))


def _complete(sweep: "Sweep", fail_fast: bool) -> None:
    """Show the trials that a sweep's folder lacks as they run, then draw and finish it."""
    from rcx.report.sweep import headline
    from rcx.search.folder import finish
    from rcx.search.sweep import NO_RESULT

    table, folder = sweep.table, sweep.folder or Path()
    log.info("%s, in %s", headline(table.plan), folder)
    try:
        with closing(_watched(sweep)) as trials:
            for trial in trials:
                if fail_fast and trial.status == "error" and not table.is_complete():
                    stopped = {"status": "unfinished", "sweep": table.summary(), "run": folder}
                    output.present(NO_RESULT | stopped)
                    raise typer.Exit(SOME_FAILED)
        if shared().plots:
            from rcx.report import landscape, style

            with output.optional_figures(folder / "plots") as plots:
                style.save(landscape.figures(table), plots)
        metrics = finish(sweep, output.fill, shared().command, shared().started)
    except BaseException:
        kept = f"{len(table.trials)} of {table.plan.trials} trials are kept"
        log.warning("%s. To go on: %s", kept, folders.resume_command(folder))
        raise
    finally:
        with suppress(OSError), (folder / "log.txt").open("ab") as file:
            file.write(transcript().encode(errors="backslashreplace"))
    _announce(folder, table, sweep.base, metrics)


def _watched(sweep: "Sweep") -> "Generator[Trial, None, None]":
    """The trials as they end, under a live table of the best, or else a count of the progress."""
    table, due = sweep.table, 0.0
    if shared().quiet or not sys.stderr.isatty():
        steps = progress.track(range(table.plan.trials - len(table.trials)), "Trials")
        yield from (trial for trial, _ in zip(sweep.run(), steps, strict=False))
        return
    from rich.console import Console
    from rich.live import Live

    from rcx.report.sweep import best_points

    # A thread that refreshes would keep the workers from being forked.
    with Live(console=Console(file=sys.stderr), auto_refresh=False, transient=True) as live:
        for trial in sweep.run():
            if (now := time.monotonic()) >= due:
                live.update(best_points(table), refresh=True)
                due = now + max(0.2, 20 * (time.monotonic() - now))
            yield trial


def _announce(folder: Path, table: "TrialTable", base: "Config", metrics: dict[str, Any]) -> None:
    """Print a finished sweep. It exits with 1 if no trial is usable, and 3 if some failed."""
    from rcx.report import sweep as report
    from rcx.report.tables import results
    from rcx.search.remarks import remarks
    from rcx.search.table import TRIALS, describe
    from rcx.store.runs import read_summary

    if not (winner := table.winner()):
        output.present(metrics | {"run": folder})
        raise RcxError(f"{metrics['message']} (see {folder / TRIALS})")
    output.present(
        metrics | {"run": folder},
        f"Ranked by {report.criterion(table.plan)}:",
        report.best_points(table),
        f"\nThe winner, {describe(winner.values)}, refitted and tested:",
        results(read_summary(folder / "best")),
        f"Saved in {folder}",
    )
    for remark in remarks(table, base, metrics):
        log.warning("%s", remark)
    if failed := table.count("error"):
        log.error("%d of %d trials failed: see %s", failed, len(table.trials), folder / "errors")
        raise typer.Exit(SOME_FAILED)

"""`rcx sweep`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from rcx.cli.options import config_file, shared

log = logging.getLogger("rcx")

FALLBACK = "sine_online"


def _option(metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False, **limits)


def sweep(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CONFIG KEY=VALUES",
            help="VALUES is LOW:HIGH, LOW:HIGH:STEP, log:LOW:HIGH or A,B,C. "
            f"With no CONFIG: that of runs/latest, else {FALLBACK}.",
        ),
    ] = None,
    search: Annotated[str | None, _option("grid|random|tpe", "How points are chosen.")] = None,
    trials: Annotated[int | None, _option("N", "Random or tpe points (default: 50).")] = None,
    seeds: Annotated[int | None, _option("N", "Repeat each point; rank by the median.")] = None,
    metric: Annotated[str | None, _option("NAME", "Rank by this, not nrmse or accuracy.")] = None,
    test_all: Annotated[
        bool, typer.Option("--test-all", help="Test every trial too. It moves no rank.")
    ] = False,
    jobs: Annotated[
        int | None, _option("N", "Worker processes (default: one a core).", min=1, max=4096)
    ] = None,
    scheduler: Annotated[str | None, _option("ADDRESS", "Run on this Dask scheduler.")] = None,
    resume: Annotated[str | None, _option("FOLDER", "Finish an interrupted sweep.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the trials; run none.")] = False,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Stop at the first error.")
    ] = False,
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
    from rcx.store import folders

    request.check_workers(jobs, scheduler)
    words = words or []
    named = bool(words) and ("=" not in words[0] or words[0].endswith((".yaml", ".yml")))
    source = config_file(words[0]) if named else None
    device = shared().device
    typed = split_pairs(words[named:]) | ({"device": device.value} if device else {})
    options = {"search": search, "trials": trials, "seeds": seeds, "metric": metric}
    options["test_all"] = test_all or None
    runs_dir = shared().runs_dir
    if resume is None:
        source = source or _default_config()
        name, (config, plan) = folders.title(source), request.read(source, typed, options)

    # Only now, so that a mistake is answered at once.
    from rcx.cli import sweeping
    from rcx.search import folder as stored
    from rcx.search.sweep import start
    from rcx.search.table import TrialTable
    from rcx.store import runs

    if resume is not None:
        folder = folders.resolve(resume, runs_dir)
        table, base = stored.read(folder, source, typed, options)
        if dry_run:
            sweeping.list_pending(table, base)
        elif table.is_complete() and folders.is_finished(folder):
            sweeping.announce(folder, table, base, runs.read_metrics(folder))
        else:
            with stored.resume(folder, table, base, jobs, scheduler) as resumed:
                sweeping.complete(resumed, folder, fail_fast)
    elif dry_run:
        sweeping.list_pending(TrialTable(plan), config)
    else:
        folders.require_writable(runs_dir)
        with start(config, plan, jobs, scheduler) as new:
            folder = stored.create(new, config, runs_dir, name, shared().started)
            sweeping.complete(new, folder, fail_fast)


def _default_config() -> Path:
    from rcx.config import bundled
    from rcx.store.folders import LATEST, follow

    latest = shared().runs_dir / LATEST
    if (file := follow(latest) / "config.yaml").is_file():
        log.info("Sweeping the config of %s (%s).", latest, file.parent.name)
        return file
    log.info("Sweeping the bundled config %s, since there is no earlier run.", FALLBACK)
    return bundled()[FALLBACK]

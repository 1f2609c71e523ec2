"""A sweep from its plan to its winner: what is shown, what is written, and how it exits."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from rcx import experiment
from rcx._runtime import npz, progress
from rcx._runtime.device import find
from rcx.cli import output
from rcx.cli.messages import transcript
from rcx.cli.options import shared
from rcx.config import Config
from rcx.config.text import dump
from rcx.data.base import Data
from rcx.errors import ConfigError, DataError, RcxError, import_extra
from rcx.record import Record
from rcx.report import sweep as report
from rcx.report import tables
from rcx.search import driver, table, tuning
from rcx.search import folder as stored
from rcx.search.evaluate import Evaluator
from rcx.search.plan import Plan, Point
from rcx.search.request import configure
from rcx.search.table import TrialTable
from rcx.store import folders, runs
from rcx.store.files import FORMAT, write_json, write_text

log = logging.getLogger("rcx")

SOME_FAILED = 3
NO_RESULT = {"format": FORMAT, "status": "failed", "phases": {}, "seconds": {}}


@dataclass(frozen=True)
class Execution:
    """The options that do not change a sweep's results, so may differ when it is resumed."""

    jobs: int | None
    scheduler: str | None
    dry_run: bool
    fail_fast: bool


def start(name: str, asked: Config, plan: Plan, how: Execution) -> None:
    """Run a new sweep. Whatever can be refused is refused before its folder is made."""
    if how.dry_run:
        _list(TrialTable(plan), asked)
        return
    options = shared()
    folders.require_writable(options.runs_dir)
    if plan.search == "tpe":
        import_extra("optuna", "search", "--search tpe")
    find(asked.device)
    data = asked.data.load()
    if not any(key.startswith(("data.", "split.")) for key in plan.keys):
        # A split that does not fit the data would fail every trial alike.
        asked.split.hold_out(experiment.divide(asked, data)[0], asked.data.seed)
    with Evaluator(asked.data, data, jobs=how.jobs, scheduler=how.scheduler) as evaluator:
        base = _resolved(asked, plan, data)

        def fill(draft: Path) -> None:
            stored.start(draft, plan, asked, base, data)

        folder = folders.create(options.runs_dir, name, fill, options.started)
        _complete(folder, table.read(folder), base, data, evaluator, how)


def resume(
    run: str, source: Path | None, typed: Mapping[str, str], options: dict[str, Any], how: Execution
) -> None:
    """Run what a sweep lacks."""
    folder = folders.resolve(run, shared().runs_dir)
    if not folders.is_sweep(folder):
        raise DataError(f"{run} is a run, not a sweep: `rcx ls` shows the unfinished sweeps")
    done = table.read(folder)
    base = stored.base_config(folder, done.plan)
    stored.require_same_request(folder, done.plan, source, typed, options)
    if how.dry_run:
        _list(done, base)
        return
    find(base.device)
    data = base.data.load()
    stored.require_same_data(done.plan, base, data)
    log.info("Resuming %s: %d of %d trials are done.", folder, len(done.trials), done.plan.trials)
    if done.is_complete() and folders.is_finished(folder):
        _announce(folder, done, runs.read_metrics(folder))
        return
    (folder / "metrics.json").unlink(missing_ok=True)
    with Evaluator(base.data, data, jobs=how.jobs, scheduler=how.scheduler) as evaluator:
        _complete(folder, done, base, data, evaluator, how)


def _resolved(config: Config, plan: Plan, data: Data) -> Config:
    """The config with its open keys chosen, while the swept ones are held at middle values."""
    middle = {
        key: plan.middle(key)
        for key in plan.keys
        if key.startswith(("task.", "reservoir.", "readout.")) and not key.endswith(".kind")
    }
    held = config
    with suppress(ConfigError):  # the middles may not suit each other
        held = configure(config, middle)
    resolved = tuning.resolve(held, data)
    return config if resolved is held and not config.auto else resolved


def _list(done: TrialTable, base: Config) -> None:
    plan = done.plan
    trials: dict[int, Point] = {}
    for points in driver.rounds(done, base.seed):
        trials |= {number: point for number, point in points.items() if number not in done.trials}
        if trials and plan.search == "tpe":
            log.info("The later trials of a tpe search depend on the results of these.")
            break
    if shared().json:
        output.show_json(
            {"trials": [{"trial": number} | point for number, point in trials.items()]}
        )
    else:
        for number, point in trials.items():
            print(number, driver.describe(point))
    log.info("%s. Nothing was run.", report.headline(plan))


def _complete(
    folder: Path, done: TrialTable, base: Config, data: Data, evaluator: Evaluator, how: Execution
) -> None:
    log.info("%s, in %s", report.headline(done.plan), folder)
    started = time.perf_counter()
    with _resumable(folder, done):
        with _watching(done) as tick, closing(driver.run(folder, done, base, evaluator)) as trials:
            for trial in trials:
                tick()
                if how.fail_fast and trial.status == "error" and not done.is_complete():
                    if shared().json:
                        stopped = {"status": "unfinished", "sweep": done.summary()}
                        output.show_json(NO_RESULT | stopped | {"run": str(folder)})
                    raise typer.Exit(SOME_FAILED)
        evaluator.close()  # its memory is better spent on the winner
        seconds = {"trials": round(time.perf_counter() - started, 4)}
        metrics = _refit(folder, done, base, data) | {"sweep": done.summary()}
        metrics["seconds"] = metrics["seconds"] | seconds
        _draw(folder)
        checksum = done.plan.digests["the data"]
        write_json(
            folder / "run.json", runs.provenance(shared().command, shared().started, checksum)
        )
        write_json(folder / "metrics.json", metrics)  # last, since it marks the sweep as finished
    folders.mark_latest(folder)
    _announce(folder, done, metrics)


@contextmanager
def _resumable(folder: Path, done: TrialTable) -> Iterator[None]:
    """Keep the log, and say how to go on if the sweep stops."""
    try:
        yield
    except BaseException:
        kept = f"{len(done.trials)} of {done.plan.trials} trials are kept"
        log.warning("%s. To go on: %s", kept, folders.resume_command(folder))
        raise
    finally:
        with suppress(OSError), (folder / "log.txt").open("ab") as file:
            file.write(transcript().encode(errors="backslashreplace"))


@contextmanager
def _watching(done: TrialTable) -> Iterator[Callable[[], object]]:
    """What to call after each trial: it keeps a live table of the best, or else the progress."""
    if shared().quiet or not sys.stderr.isatty():
        steps = iter(progress.track(range(done.plan.trials - len(done.trials)), "Trials"))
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
                live.update(report.leaders(done), refresh=True)
                due = now + max(0.2, 20 * (time.monotonic() - now))

        yield tick


def _refit(folder: Path, done: TrialTable, base: Config, data: Data) -> dict[str, Any]:
    """Run the winner on all the training data, and on the test data. Returns its metrics."""
    if (winner := done.winner()) is None:
        causes = [trial.message for _, trial in sorted(done.trials.items()) if trial.message]
        cause = causes[0] if causes else "all diverged: try a larger ridge or a smaller radius"
        return NO_RESULT | {"message": f"no trial is usable: {cause}"}
    config = driver.winning_config(winner, base, done.plan)
    write_text(folder / "best.yaml", dump(config.to_dict()))
    result = experiment.run(config, data if config.data == base.data else None)
    folders.replace(folder / "best", lambda draft: output.fill(result, draft))
    return result.metrics


def _draw(folder: Path) -> None:
    if not shared().plots:
        return
    from rcx.report import style

    with output.optional_figures(folder / "plots") as plots:
        style.save(report.figures(folder), plots)


def _announce(folder: Path, done: TrialTable, metrics: dict[str, Any]) -> None:
    winner = done.winner()
    if shared().json:
        output.show_json(metrics | {"run": str(folder)})
    elif winner:
        plot_data = npz.read(folder / "best" / "exhibits.npz")
        tested = tables.results(
            Record(runs.read_config(folder / "best"), metrics, {}, None, plot_data)
        )
        title = f"The winner, {driver.describe(winner.values)}, refitted and tested:"
        ranked = f"Ranked by {report.criterion(done.plan)}:"
        output.show(ranked, report.leaders(done), "", title, tested, f"Saved in {folder}")
    if not winner:
        raise RcxError(f"{metrics['message']} (see {folder / table.TRIALS})")
    for key in done.idle_keys():
        log.warning("%s made no difference to the score: its winning value is arbitrary.", key)
    if metrics["status"] != "ok":
        log.warning("The winner did not hold on the test data: %s", metrics["message"])
    if failed := done.count("error"):
        log.error("%d of %d trials failed: see %s", failed, len(done.trials), folder / "errors")
        raise typer.Exit(SOME_FAILED)

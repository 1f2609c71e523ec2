"""A sweep's folder: starting it, resuming it only if nothing has changed, and finishing it."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from rcx import plugins
from rcx._runtime.device import find
from rcx.config.files import load
from rcx.config.overrides import given
from rcx.config.schema import Config
from rcx.config.text import dump
from rcx.data.base import Data, checksum
from rcx.errors import ConfigError, DataError
from rcx.experiment import Result
from rcx.search import request
from rcx.search.evaluate import Evaluator
from rcx.search.plan import Plan
from rcx.search.sweep import Sweep, scorer, start
from rcx.search.table import TrialTable
from rcx.store import folders, runs
from rcx.store.files import write_json, write_text

log = logging.getLogger("rcx")

REMEDY = "undo that, or start a new sweep"


@contextmanager
def create(
    config: Config, plan: Plan, runs_dir: Path, name: str, started: datetime, **workers: Any
) -> Iterator[Sweep]:
    """A new sweep, with its workers and its folder."""
    folders.require_writable(runs_dir)
    with start(config, plan, **workers) as sweep:
        stated = {key: value for key, value in sorted(given(sweep.base).items()) if key != "sweep"}
        digests = {"config": _digest(config)} | dict(_inputs(plan, sweep.base, sweep.data))
        sweep.table.plan = plan.replace(
            stated=to_jsonable_python(stated), digests=digests, plugins=_plugins()
        )

        def fill(draft: Path) -> None:
            write_text(draft / "config.yaml", dump(sweep.base.to_dict()))
            sweep.table.write(draft)

        sweep.folder = folders.create(runs_dir, name, fill, started)
        yield sweep


def read(
    folder: Path, source: Path | None, typed: Mapping[str, str], options: dict[str, Any]
) -> tuple[TrialTable, Config]:
    """A sweep's table, less the trials whose workers died, and its base config.

    The other arguments are the command's, which may be typed again but must not differ.
    """
    if not folders.is_sweep(folder):
        raise DataError(f"{folder} is a run, not a sweep: `rcx ls` shows the unfinished sweeps")
    table = TrialTable.read(folder)
    plan = table.plan
    for digest, name in plan.plugins.items():
        if digest not in _plugins():
            raise ConfigError(
                f"the sweep began with the plug-in {name}, which is now absent or changed: "
                "give it to --plugin as it was, or start a new sweep"
            )
    base = load(plan.stated)
    # Loaded, not compared as text: a later rcx may have more keys.
    if base.to_dict() != load(folder / "config.yaml").to_dict():
        raise ConfigError(f"{folder / 'config.yaml'} has changed since the sweep began: {REMEDY}")
    _require_same_request(folder, plan, source, typed, options)
    kept = {n: t for n, t in table.trials.items() if t.status != "error" or n not in plan.retried}
    return TrialTable(plan, kept), base


@contextmanager
def resume(folder: Path, table: TrialTable, base: Config, **workers: Any) -> Iterator[Sweep]:
    """The sweep that `read` found, with its workers, unless what its trials read has changed."""
    find(base.device)
    data = base.data.load()
    for name, digest in _inputs(table.plan, base, data):
        if table.plan.digests.get(name) not in (digest, ""):
            raise DataError(f"{name} has changed since the sweep began: {REMEDY}")
    log.info("Resuming %s: %d of %d trials are done.", folder, len(table.trials), table.plan.trials)
    with Evaluator(base.data, data, scorer(table.plan), **workers) as evaluator:
        (folder / "metrics.json").unlink(missing_ok=True)
        table.write(folder)  # without a row that was cut short
        yield Sweep(table, base, data, evaluator, folder)


def finish(
    sweep: Sweep, write_run: Callable[[Result, Path], None], command: list[str], started: datetime
) -> dict[str, Any]:
    """Refit the winner into `best/`, and mark the sweep as finished. Returns its metrics."""
    folder = sweep.folder
    assert folder
    sweep.table.write(folder)
    if config := sweep.best_config():
        write_text(folder / "best.yaml", dump(config.to_dict()))
    best, metrics = sweep.refit()
    if best:
        folders.replace(folder / "best", partial(write_run, best))
    data = sweep.table.plan.digests["the data"]
    write_json(folder / "run.json", runs.provenance(command, started, data))
    write_json(folder / "metrics.json", metrics)  # last, since it marks the sweep as finished
    folders.mark_latest(folder)
    return metrics


def _require_same_request(
    folder: Path, plan: Plan, source: Path | None, typed: Mapping[str, str], options: dict[str, Any]
) -> None:
    kept = {name: getattr(plan, name) for name in ("search", "seeds", "metric", "test_all")}
    kept |= {} if plan.search == "grid" else {"trials": plan.points}
    changed = [name for name, value in options.items() if value not in (None, kept.get(name))]
    if source or typed.keys() - {"device"}:
        config, again = request.read(source or folder, typed, options, kept)
        if _digest(config) not in (plan.digests.get("config"), _digest(load(plan.stated))):
            raise ConfigError(f"the config has changed since the sweep began: {REMEDY}")
        names = ("search", "seeds", "metric", "test_all", "keys", "points")
        changed = [name for name in names if getattr(again, name) != getattr(plan, name)]
    elif typed and typed["device"] != load(plan.stated).device:
        changed.append("device")
    if changed:
        spelt = {"keys": "KEY=VALUES", "points": "--trials", "test_all": "--test-all"}
        raise ConfigError(
            f"{spelt.get(changed[0], f'--{changed[0]}')} is not what the sweep began with: "
            "give --resume alone, or start a new sweep"
        )


def _plugins() -> dict[str, str]:
    return {plugin.digest: str(plugin.path) for plugin in plugins.imported()}


def _digest(config: Config) -> str:
    return hashlib.sha256(json.dumps(config.to_dict(), sort_keys=True).encode()).hexdigest()


def _inputs(plan: Plan, base: Config, data: Data) -> Iterator[tuple[str, str]]:
    """The digests of the data, and of each file that a trial may read; empty if it is absent."""
    yield "the data", checksum(data)
    values = (v for axis in plan.keys.values() if isinstance(axis, list) for v in axis)
    swept = [Path(value) for value in values if isinstance(value, str)]
    for path in [*base.model_files(), *filter(Path.is_absolute, swept)]:
        try:
            with path.open("rb") as file:
                yield str(path), hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            yield str(path), ""

"""`rcx predict` and `rcx update`."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rcx.cli.options import Pairs, RunName, overrides, shared
from rcx.errors import ConfigError, RcxError

if TYPE_CHECKING:
    from rcx.store.saved import Saved

log = logging.getLogger("rcx")
_RUN_FILES = (
    *("config.yaml", "metrics.json", "run.json", "log.txt"),
    *("predictions.csv", "predictions.parquet", "forecast.csv", "model.npz", "exhibits.npz"),
)

Resume = Annotated[
    bool | None,
    typer.Option(
        "--continue/--afresh",
        help="Whether the rows go on from the saved state. Dated rows tell by themselves.",
        show_default=False,
    ),
]


def predict(
    run: RunName,
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="New data.")] = None,
    pairs: Pairs = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="CSV", help="By default, stdout.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(metavar="N", help="Forecast N steps past the end instead.")
    ] = None,
    resume: Resume = None,
    states: Annotated[
        Path | None, typer.Option(metavar="NPY|CSV", help="Write the reservoir's states too.")
    ] = None,
    features: Annotated[
        Path | None, typer.Option(metavar="NPY|CSV", help="Write what the readout sees too.")
    ] = None,
) -> None:
    """Apply a saved model to new data, or forecast from its state.

    Examples:
      rcx predict runs/latest new.csv -o out.csv
      rcx predict runs/latest new.csv --horizon 12 -o forecast.csv
      rcx predict runs/latest --horizon 24
    """
    from rcx.cli.output import show, show_json
    from rcx.record import FutureForecast
    from rcx.store.export import write_matrix, write_table
    from rcx.store.folders import resolve_run
    from rcx.store.predict import Request, answer
    from rcx.store.saved import open_run

    if file and "=" in file and not Path(file).exists():
        pairs = [file, *(pairs or [])]
        file = None
    typed = overrides(pairs) | ({} if horizon is None else {"task.horizon": horizon})
    saved = open_run(resolve_run(run, shared().runs_dir), typed, learning=False)
    path, output, states, features = (
        Path(each).expanduser() if each else None for each in (file, output, states, features)
    )
    _check_outputs([output, states, features], path, saved)
    ahead = path is None or bool({"horizon", "task.horizon"} & typed.keys())
    result = answer(saved, Request(path, ahead, resume, bool(states), bool(features)))
    if output or not shared().json:
        table = result.table
        write_table(output, table if isinstance(table, FutureForecast) else {result.phase: table})
    for name, target in (("state", states), ("feature", features)):
        if target:
            write_matrix(target, result.matrices[name], name)
    if shared().json:
        show_json(result.metrics | {"run": str(saved.folder), "output": output})
    elif output:
        from rcx.record import Record
        from rcx.report.tables import results

        if result.metrics["phases"]:
            show(results(Record(saved.config.to_dict(), result.metrics, {})))
        show(f"Wrote {output}")
    if result.metrics["status"] != "ok":
        raise RcxError(result.metrics["message"])


def update(
    run: RunName,
    file: Annotated[str, typer.Argument(metavar="FILE", help="New data, or - for a live stream.")],
    pairs: Pairs = None,
    resume: Resume = None,
) -> None:
    """Score each new row, then learn it, into a new run folder.

    Examples:
      rcx update runs/latest new.csv
      rcx update runs/latest new.csv forgetting=0.99
      tail -f sensor.csv | rcx update runs/latest -
    """
    from rcx.store import lineage

    with lineage.held(run, shared().runs_dir) as folder:
        from rcx.cli.output import finish
        from rcx.store.predict import feed_for
        from rcx.store.saved import open_run
        from rcx.store.update import Update

        saved = open_run(folder, overrides(pairs), learning=True)
        if file == "-":
            _follow(saved, resume)
            return
        feed = feed_for(saved, learning=True, resume=resume)
        learner, data = Update(saved, feed), feed.read(Path(file).expanduser())
        feed.report()
        if learner.learn(data) is None:
            _nothing_new(saved)
        else:
            result = learner.result()
            result.metrics["update"]["origin"] = lineage.origin(folder)
            finish(result, lineage.name(folder))


def _check_outputs(outputs: list[Path | None], file: Path | None, saved: "Saved") -> None:
    paths = [path.resolve() for path in outputs if path]
    stated = [getattr(saved.config.data, key, None) for key in ("path", "test_path")]
    data = [path for each in stated for path in (each if isinstance(each, tuple) else [each])]
    for path in paths:
        if (file and path == file.resolve()) or paths.count(path) > 1:
            raise ConfigError(f"{path} is named twice, and would be overwritten: name another file")
        if path in data:
            raise ConfigError(f"{path} is the run's data, and would be lost: name another file")
        if path.name in _RUN_FILES and (path.parent / "model.npz").exists():
            raise ConfigError(f"{path} belongs to the run: name another file")
        if path.is_dir():
            raise ConfigError(f"{path} is a folder: name a file, such as {path / 'out.csv'}")
        if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npz", ".json", ".yaml"):
            raise ConfigError(f"{path} would hold CSV: name it {path.with_suffix('.csv').name}")
        if not path.parent.is_dir():
            raise ConfigError(f"the folder {path.parent} does not exist: make it first")


def _nothing_new(saved: "Saved") -> None:
    from rcx.cli.output import show_json
    from rcx.store.files import FORMAT

    log.warning(f"There is nothing new to learn: {saved.folder} stays the current model.")
    if shared().json:
        show_json({"format": FORMAT, "status": "ok", "phases": {}, "run": str(saved.folder)})


def _follow(saved: "Saved", resume: bool | None) -> None:
    """Answer each row of stdin. Whatever ends that, save what was learnt."""
    from rcx.cli.output import fill, show_json
    from rcx.store.live import LiveUpdate

    live = LiveUpdate(saved, resume, shared().runs_dir, fill)
    live.follow(sys.stdin.buffer, None if shared().json else sys.stdout)  # type: ignore[arg-type]
    if live.folder is None:
        _nothing_new(saved)
    elif shared().json:
        show_json(live.metrics | {"run": str(live.folder)})
    if live.metrics.get("status", "ok") != "ok":
        raise RcxError(live.metrics["message"])
    if live.signals.received:
        raise typer.Exit(130)

"""`rcx predict` and `rcx update`."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rcx.cli.options import Pairs, RunName, overrides, shared
from rcx.errors import RcxError

if TYPE_CHECKING:
    from rcx.store.live import LiveUpdate

log = logging.getLogger("rcx")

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
    from rcx.store import folders, predictions, reuse, sheets
    from rcx.store.saved import open_run

    if file and "=" in file and not Path(file).exists():
        pairs = [file, *(pairs or [])]
        file = None
    typed = overrides(pairs) | ({} if horizon is None else {"task.horizon": horizon})
    saved = open_run(folders.resolve_run(run, shared().runs_dir), typed, False, resume)
    path, output, states, features = (
        Path(each).expanduser() if each else None for each in (file, output, states, features)
    )
    reuse.check_outputs([output, states, features], path, saved.config.data)
    ahead = path is None or bool({"horizon", "task.horizon"} & typed.keys())
    matrices = {name: file for name, file in (("state", states), ("feature", features)) if file}
    result = reuse.predict(saved, path, ahead, list(matrices))
    if output or not shared().json:
        predictions.write(output, result.table)
    for name, target in matrices.items():
        sheets.write_matrix(target, result.matrices[name], name)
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
    from rcx.cli import output
    from rcx.store import lineage

    with lineage.held(run, shared().runs_dir) as folder:
        from rcx.store import reuse
        from rcx.store.live import LiveUpdate
        from rcx.store.saved import open_run

        saved = open_run(folder, overrides(pairs), True, resume)
        if file == "-":
            _follow(LiveUpdate(saved, shared().runs_dir, output.fill), folder)
        elif result := reuse.update(saved, Path(file).expanduser()):
            output.finish(result, lineage.name(folder))
        else:
            _nothing_new(folder)


def _nothing_new(folder: Path) -> None:
    from rcx.cli.output import present
    from rcx.store.files import FORMAT

    log.warning(f"There is nothing new to learn: {folder} stays the current model.")
    present({"format": FORMAT, "status": "ok", "phases": {}, "run": folder})


def _follow(live: "LiveUpdate", folder: Path) -> None:
    """Answer each row of stdin. Whatever ends that, save what was learnt."""
    from rcx.cli.output import present

    live.follow(sys.stdin.buffer, None if shared().json else sys.stdout)  # type: ignore[arg-type]
    if live.folder is None:
        _nothing_new(folder)
    else:
        present(live.metrics | {"run": live.folder})
    if live.metrics.get("status", "ok") != "ok":
        raise RcxError(live.metrics["message"])
    if live.signals.received:
        raise typer.Exit(130)

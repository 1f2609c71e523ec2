"""`rcx predict` and `rcx update`."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from rcx.cli import output
from rcx.cli.options import Pairs, RunName, flag, option, overrides, shared
from rcx.errors import RcxError
from rcx.store import folders
from rcx.store.files import FORMAT

log = logging.getLogger("rcx")

Resume = Annotated[
    bool | None,
    flag("--continue/--afresh", "Whether rows go on from the saved state. By default times tell."),
]


def predict(
    run: RunName,
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="New data.")] = None,
    pairs: Pairs = None,
    out: Annotated[Path | None, option("CSV", "By default, stdout.", "--output", "-o")] = None,
    horizon: Annotated[int | None, option("N", "Forecast N steps past the end instead.")] = None,
    resume: Resume = None,
    states: Annotated[Path | None, option("NPY|CSV", "Write the reservoir's states too.")] = None,
    features: Annotated[Path | None, option("NPY|CSV", "Write what the readout sees too.")] = None,
) -> None:
    """Apply a saved model to new data, or forecast from its state.

    Examples:
      rcx predict runs/latest new.csv -o out.csv
      rcx predict runs/latest new.csv --horizon 12 -o forecast.csv
      rcx predict runs/latest --horizon 24
    """
    from rcx.record import Record
    from rcx.report.tables import results
    from rcx.store import predictions, reuse, sheets
    from rcx.store.saved import open_run

    if file and "=" in file and not Path(file).exists():
        pairs = [file, *(pairs or [])]
        file = None
    typed = overrides(pairs) | ({} if horizon is None else {"task.horizon": horizon})
    saved = open_run(folders.resolve_run(run, shared().runs_dir), typed, False, resume)
    path, out, states, features = (
        Path(each).expanduser() if each else None for each in (file, out, states, features)
    )
    reuse.check_outputs([out, states, features], path, saved.config.data)
    ahead = path is None or bool({"horizon", "task.horizon"} & typed.keys())
    wanted = {name: file for name, file in (("state", states), ("feature", features)) if file}
    table, metrics, matrices = reuse.predict(saved, path, ahead, list(wanted))
    if out or not shared().json:
        predictions.write(out, table)
    for name, target in wanted.items():
        sheets.write_matrix(target, matrices[name], name)
    scores = [results(Record(saved.config.to_dict(), metrics, {}))] if metrics["phases"] else []
    shown = [*scores, f"Wrote {out}"] if out else []
    output.present(metrics | {"run": saved.folder, "output": out}, *shown)
    if metrics["status"] != "ok":
        raise RcxError(metrics["message"])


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
        from rcx.store import live, reuse
        from rcx.store.saved import open_run

        saved, stream = open_run(folder, overrides(pairs), True, resume), None
        if file == "-":
            stream = live.LiveUpdate(saved, shared().runs_dir, output.fill)
            stream.follow(sys.stdin.buffer, None if shared().json else sys.stdout)  # type: ignore[arg-type]
        elif result := reuse.update(saved, Path(file).expanduser()):
            output.finish(result, lineage.name(folder))
            return
    if stream and stream.folder:
        output.present(stream.metrics | {"run": stream.folder})
        if stream.metrics["status"] != "ok":
            raise RcxError(stream.metrics["message"])
    else:
        log.warning(f"There is nothing new to learn: {folder} stays the current model.")
        output.present({"format": FORMAT, "status": "ok", "phases": {}, "run": folder})
    if stream and stream.signals.received:
        raise typer.Exit(130)

"""`rcx ls`, `show`, `compare` and `prune`: stored runs, from their folders alone."""

import logging
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rcx.cli import output
from rcx.cli.options import Format, Out, RunName, Show, Table, figure_path, flag, option, shared
from rcx.errors import ConfigError
from rcx.store import folders

if TYPE_CHECKING:
    from rcx.report.tables import TextTable

log = logging.getLogger("rcx")


def _marked_up(table: "TextTable", form: str) -> str:
    from rcx.report import markup

    if shared().json:
        raise ConfigError("--table and --json each print the result: keep one")
    return getattr(markup, form)(table)


def ls(
    sort: Annotated[
        str, option("KEY", "date, name, status, score, a metric or a setting.")
    ] = "date",
    reverse: Annotated[bool, flag("--reverse", "The other way round.", "-r")] = False,
    table: Table = None,
) -> None:
    """List the stored runs and sweeps.

    The oldest comes first, or by a metric the best.

    Examples:
      rcx ls
      rcx ls --sort closed_loop.nrmse
      rcx ls --sort leak_rate --reverse
    """
    from rcx.report import listing, stored

    entries = listing.ordered(stored.every(shared().runs_dir), sort, reverse)
    if table:
        output.show(_marked_up(listing.runs(entries, sort), table))
    elif entries or shared().json:
        output.present({"runs": [e.as_json() for e in entries]}, listing.runs(entries, sort))
    else:
        log.info("There are no runs in %s yet: try `rcx run sine_online`.", shared().runs_dir)


def show(
    run: RunName = "latest",
    table: Table = None,
    predictions: Annotated[bool, flag("--predictions", "Print predictions.csv instead.")] = False,
) -> None:
    """Print a run's or a sweep's settings and results.

    Examples:
      rcx show runs/latest
      rcx show runs/latest --table latex
    """
    from rcx.report import sweep, tables
    from rcx.report.stored import Stored
    from rcx.store import runs
    from rcx.store.predictions import write

    if predictions:
        return write(None, runs.read(folders.resolve_run(run, shared().runs_dir)).predictions)
    stored = Stored.read(folders.resolve(run, shared().runs_dir))
    if shared().json and not table:
        return output.present(stored.as_json())
    if not table:
        parts = [str(stored.folder), tables.settings(stored.config), *stored.tables().values()]
        return output.show(*output.spaced(*parts, stored.trouble))
    main = sweep.all_points(stored.trials) if stored.trials else stored.tables()["results"]
    if stored.trouble:
        log.warning("%s", stored.trouble)
    return output.show(_marked_up(main, table))


def compare(
    names: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Runs; a sweep stands for its winner.")
    ],
    out: Out = None,
    show: Show = False,
    table: Table = None,
) -> None:
    """Set runs side by side: settings, metrics and predictions.

    Examples:
      rcx compare runs/*sine_online*
      rcx compare runs/*sine_offline runs/latest -o both.pdf
    """
    from rcx.report import listing, stored

    path = figure_path(out, "compare")
    # So that `runs/*` works: Windows' shells pass it on as it is, and it names loose figures too.
    names = [each for name in names for each in sorted(glob(name)) or [name]]  # noqa: PTH207
    wanted = [name for name in names if Path(name).suffix[1:] not in list(Format)]
    found = (folders.resolve_run(name, shared().runs_dir) for name in wanted)
    chosen = list({folder.resolve(): folder for folder in found}.values())
    if len(chosen) < 2:
        raise ConfigError("compare needs at least two different runs: `rcx ls` lists them")
    entries = stored.in_one_unit(list(map(stored.Stored.read, chosen)))
    shown: list[object] = [*listing.comparison(entries), listing.seeds_note(entries)]
    shown = [_marked_up(listing.whole_comparison(entries), table)] if table else shown
    answer: dict[str, object] = {"runs": [entry.as_json() for entry in entries], "figure": None}
    if not shared().json:
        output.show(*output.spaced(*shown))
    if shared().plots:
        from rcx.report import overlay, style

        if figure := overlay.of_stored(entries):
            answer["figure"] = style.write(figure, path)
            seed = ", each with its first seed" if any(e.seeds > 1 for e in entries) else ""
            say = log.info if table or shared().json else output.show
            say(f"Overlaid in {path}{seed}")
            if show:
                style.show({"compare": figure})
    answer["differences"] = listing.differences(entries)
    output.present(answer | {"within_spread": listing.within_spread(entries)})


def prune(
    keep: Annotated[int, option("N", "How many stay of each name and data file.", min=0)] = 1,
    yes: Annotated[bool, flag("--yes", "Delete what is listed.")] = False,
) -> None:
    """List old runs, and with --yes delete them.

    `latest` always stays, as do unfinished sweeps and folders that you have renamed or linked to.

    Examples:
      rcx prune
      rcx prune --keep 7 --yes
    """
    from rcx.store.lineage import outdated

    old = outdated(shared().runs_dir, keep)
    size = sum(file.lstat().st_size for folder in old for file in folder.rglob("*"))
    if not shared().json:
        output.show(*map(str, old))
    for folder in old if yes else ():
        folders.remove(folder)
    what = f"{len(old):,} {'folder' if len(old) == 1 else 'folders'} ({size / 1e6:,.1f} MB)"
    said = f"Deleted {what}." if yes else f"Add --yes to delete {what}."
    said = said if old else f"There is nothing to prune in {shared().runs_dir}."
    output.present({"runs": old, "bytes": size, "deleted": yes}, said)

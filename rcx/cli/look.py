"""`rcx ls`, `show` and `compare`: looking at stored runs, from their folders alone."""

import logging
from enum import StrEnum
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rcx.cli.options import RunName, shared
from rcx.errors import ConfigError

if TYPE_CHECKING:
    from rcx.report.tables import TextTable

log = logging.getLogger("rcx")


class Format(StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


class Markup(StrEnum):
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


Table = Annotated[Markup | None, typer.Option("--table", help="Print the table in this form.")]
Show = Annotated[bool, typer.Option("--show", help="Open the figures in windows too.")]
Out = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="The figure: by default a png in the runs folder."
    ),
]


def figure_path(out: Path | None, name: str) -> Path:
    """Where a figure goes that belongs to no one run."""
    if out is not None and out.suffix[1:].lower() not in list(Format):
        raise ConfigError(f"--output: {out} must end in .png, .svg or .pdf")
    return out.expanduser() if out else shared().runs_dir / f"{name}.png"


def _print_table(table: "TextTable", form: Markup) -> None:
    from rcx.report import markup

    if shared().json:
        raise ConfigError("--table and --json each print the result: keep one")
    print(getattr(markup, form)(table))


def ls(
    sort: Annotated[
        str, typer.Option(metavar="KEY", help="date, name, status, score, a metric or a setting.")
    ] = "date",
    reverse: Annotated[bool, typer.Option("--reverse", "-r", help="The other way round.")] = False,
    table: Table = None,
) -> None:
    """List the stored runs and sweeps.

    The oldest comes first, or by a metric the best.

    Examples:
      rcx ls
      rcx ls --sort closed_loop.nrmse
      rcx ls --sort leak_rate --reverse
    """
    from rcx.cli import output
    from rcx.report import listing, stored

    runs_dir = shared().runs_dir
    entries = listing.ordered(stored.entries(runs_dir), sort, reverse)
    if table:
        _print_table(listing.runs(entries, sort), table)
    elif shared().json:
        output.show_json({"runs": [entry.as_json() for entry in entries]})
    elif entries:
        output.show(listing.runs(entries, sort))
    else:
        log.info("There are no runs in %s yet: try `rcx run sine_online`.", runs_dir)


def show(
    run: RunName = "latest",
    table: Table = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Print predictions.csv instead, of any run.")
    ] = False,
) -> None:
    """Print a run's or a sweep's settings and results.

    Examples:
      rcx show runs/latest
      rcx show runs/latest --table latex
    """
    from rcx.cli import output
    from rcx.report.stored import Stored
    from rcx.store import folders, runs
    from rcx.store.predictions import write

    if predictions:
        write(None, runs.read(folders.resolve_run(run, shared().runs_dir)).predictions)
        return
    stored = Stored(folders.resolve(run, shared().runs_dir))
    if table:
        _print_table(stored.main_table(), table)
        if trouble := stored.trouble():
            log.warning("%s", trouble)
        return
    if shared().json:
        output.show_json(stored.entry().as_json())
        return
    tables = stored.tables()
    output.show(str(stored.folder), "", tables.pop("settings"))
    for part in filter(None, (*tables.values(), stored.trouble())):
        output.show("", part)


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
    from rcx.cli import output
    from rcx.report import listing, stored
    from rcx.store import folders

    path = figure_path(out, "compare")
    # So that `runs/*` works: Windows' shells pass it on as it is, and it names loose figures too.
    names = [each for name in names for each in sorted(glob(name)) or [name]]  # noqa: PTH207
    wanted = [name for name in names if Path(name).suffix[1:] not in list(Format)]
    found = (folders.resolve_run(name, shared().runs_dir) for name in wanted)
    chosen = list({folder.resolve(): folder for folder in found}.values())
    if len(chosen) < 2:
        raise ConfigError("compare needs at least two different runs: `rcx ls` lists them")
    entries = stored.in_one_unit([stored.Stored(folder).entry() for folder in chosen])
    if table:
        _print_table(listing.whole_comparison(entries), table)
    elif not shared().json:
        first, *others = filter(None, [*listing.comparison(entries), listing.seeds_note(entries)])
        output.show(first, *(part for each in others for part in ("", each)))
    figure = stored.overlaid(entries) if shared().plots else None
    if figure is not None:
        from rcx.report import style

        style.write(figure, path)
        seed = ", each with its first seed" if any(entry.seeds > 1 for entry in entries) else ""
        if table:
            log.info("Overlaid in %s%s", path, seed)
        elif not shared().json:
            output.show("", f"Overlaid in {path}{seed}")
        if show:
            style.show({"compare": figure})
    output.present(
        {
            "runs": [entry.as_json() for entry in entries],
            "differences": listing.differences(entries),
            "within_spread": listing.within_spread(entries),
            "figure": None if figure is None else path,
        }
    )

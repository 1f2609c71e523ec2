"""`rcx ls`, `show` and `compare`: looking at stored runs, from their folders alone."""

import logging
from enum import StrEnum
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcx.cli.options import RunName, shared
from rcx.errors import ConfigError, RcxError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rcx.cli.stored import Stored
    from rcx.report.listing import Entry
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


def _open(run: str) -> "Stored":
    from rcx.cli.stored import Stored
    from rcx.store.folders import resolve

    return Stored(resolve(run, shared().runs_dir))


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
    from rcx.cli.stored import Stored
    from rcx.report import listing
    from rcx.store import folders

    runs_dir = shared().runs_dir
    entries = []
    for folder in folders.listing(runs_dir):
        try:
            entries.append(Stored(folder).entry())
        except RcxError as error:  # one bad folder must not hide the others
            log.warning("%s", error)
            entries.append(listing.Entry(folder.name, {}, {"status": "damaged", "phases": {}}))
    entries = listing.ordered(entries, sort, reverse)
    if table:
        _print_table(listing.runs(entries, sort), table)
    elif shared().json:
        output.show_json({"runs": [_as_json(e, runs_dir / e.name) for e in entries]})
    elif entries:
        output.show(listing.runs(entries, sort))
    else:
        log.info("There are no runs in %s yet: try `rcx run sine_online`.", runs_dir)


def _as_json(entry: "Entry", folder: Path) -> dict[str, Any]:
    return {**entry.metrics, "run": folder, "config": entry.config}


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

    if predictions:
        from rcx.store import export, folders, runs

        export.write_table(None, runs.read(folders.resolve_run(run, shared().runs_dir)).predictions)
        return
    stored = _open(run)
    if table:
        _print_table(stored.main_table(), table)
        if trouble := stored.trouble():
            log.warning("%s", trouble)
        return
    if shared().json:
        output.show_json(_as_json(stored.entry(), stored.folder))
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
    from rcx.cli.stored import Stored
    from rcx.report import listing
    from rcx.store import folders

    path = figure_path(out, "compare")
    # So that `runs/*` works: Windows' shells pass it on as it is, and it names loose figures too.
    names = [each for name in names for each in sorted(glob(name)) or [name]]  # noqa: PTH207
    wanted = [name for name in names if Path(name).suffix[1:] not in list(Format)]
    found = (folders.resolve_run(name, shared().runs_dir) for name in wanted)
    chosen = list({folder.resolve(): folder for folder in found}.values())
    if len(chosen) < 2:
        raise ConfigError("compare needs at least two different runs: `rcx ls` lists them")
    entries = [Stored(folder).entry() for folder in chosen]
    if table:
        _print_table(listing.whole_comparison(entries), table)
    elif not shared().json:
        first, *others = filter(None, [*listing.comparison(entries), listing.seeds_note(entries)])
        output.show(first, *(part for each in others for part in ("", each)))
    figure = _overlay(chosen, entries, path) if shared().plots else None
    if shared().json:
        described = [_as_json(*pair) for pair in zip(entries, chosen, strict=True)]
        drawn = None if figure is None else path
        differences, close = listing.differences(entries), listing.within_spread(entries)
        output.show_json(
            {"runs": described, "differences": differences, "within_spread": close, "figure": drawn}
        )
    elif figure is not None:
        seed = ", each with its first seed" if any(entry.seeds > 1 for entry in entries) else ""
        if table:
            log.info("Overlaid in %s%s", path, seed)
        else:
            output.show("", f"Overlaid in {path}{seed}")
    if show and figure is not None:
        from rcx.report import style

        style.show({"compare": figure})


def _overlay(chosen: list[Path], entries: "list[Entry]", path: Path) -> "Figure | None":
    from rcx.report import listing, overlay, style
    from rcx.store import runs

    if len(chosen) > overlay.MOST_RUNS:
        log.info("Only the first %d runs are overlaid.", overlay.MOST_RUNS)
    pairs = zip(listing.labels(entries), chosen[: overlay.MOST_RUNS], strict=False)
    figure = overlay.overlay({label: runs.read(folder) for label, folder in pairs})
    if figure is None:
        log.info("The runs were not tested on the same data, so nothing is overlaid.")
    else:
        style.write(figure, path)
    return figure

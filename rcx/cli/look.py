"""`rcx plot`, `ls`, `show` and `compare`: looking at stored runs, from their folders alone."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcx.cli.options import shared
from rcx.errors import ConfigError, RcxError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rcx.report.listing import Entry
    from rcx.report.tables import Grid

log = logging.getLogger("rcx")


class Format(StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's or a sweep's folder, or its name in `rcx ls`.")
]
Show = Annotated[bool, typer.Option("--show", help="Open the figures in windows too.")]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FILE", help="The figure: by default a png in the runs folder."
    ),
]


def figure_path(out: Path | None, name: str) -> Path:
    """Where a figure goes that belongs to no one run."""
    if out is not None and out.suffix[1:].lower() not in list(Format):
        raise ConfigError(f"--out: {out} must end in .png, .svg or .pdf")
    return out or shared().runs_dir / f"{name}.png"


def plot(
    run: RunName = "latest",
    format: Annotated[Format, typer.Option(help="The figures' file format.")] = Format.png,
    show: Show = False,
    html: Annotated[
        bool, typer.Option("--html", help="Add report.html: settings, metrics and figures.")
    ] = False,
) -> None:
    """Draw a run's or a sweep's figures again, into its plots folder.

    Examples:
      rcx plot runs/latest
      rcx plot runs/latest --format pdf
      rcx plot runs/latest --html
    """
    from rcx.cli import output
    from rcx.report import style
    from rcx.store import folders, runs
    from rcx.sweep.table import is_sweep

    folder = folders.resolve(run, shared().runs_dir)
    figures: dict[str, Figure] = {}
    files: list[Path] = []
    if is_sweep(folder):
        from rcx.report import sweep

        figures = sweep.figures(folder)
        files = style.save(figures, folder / "plots", format)
    if (source := _result_folder(folder)) is not None:
        from rcx.report.figures import figures as figures_of

        own = figures_of(runs.read(source))
        files += style.save(own, source / "plots", format)
        figures |= own
    if html:
        files.append(_write_page(folder, figures))
    if shared().json:
        output.show_json({"run": folder, "files": files})
    else:
        output.show(*map(str, files))
    if show:
        style.show(figures)


def _result_folder(folder: Path) -> Path | None:
    """A run's own folder, or a sweep's winner's if it has one."""
    from rcx.sweep.table import is_sweep

    if not is_sweep(folder):
        return folder
    return folder / "best" if (folder / "best").is_dir() else None


def _write_page(folder: Path, figures: "dict[str, Figure]") -> Path:
    from rcx.report.page import page
    from rcx.store.files import write_text

    entry = _entry(folder)
    tables = _tables(folder)
    last = {"settings": tables.pop("settings")}
    path = folder / "report.html"
    write_text(path, page(entry.name, {**tables, **figures, **last}, _trouble(entry)))
    return path


def _entry(folder: Path) -> "Entry":
    """A folder's settings and metrics, which for a sweep are its winner's."""
    from rcx.report.listing import Entry
    from rcx.store import runs
    from rcx.sweep.table import is_sweep

    unfinished = is_sweep(folder) and not (folder / "metrics.json").exists()
    metrics = (
        {"status": "unfinished", "phases": {}, "sweep": {}}
        if unfinished
        else runs.read_metrics(folder)
    )
    whole = folder.resolve()
    name = f"{whole.parent.name}/best" if is_sweep(whole.parent) else whole.name
    return Entry(name, runs.read_config(_result_folder(folder) or folder), metrics)


def _trouble(entry: "Entry") -> str:
    if entry.metrics["status"] == "unfinished":
        return "This sweep is unfinished: `rcx sweep --resume` on its folder goes on with it."
    return entry.metrics.get("message", "")


def _tables(folder: Path) -> "dict[str, Grid]":
    """A sweep's best trials; the results; the settings."""
    from rcx.report import listing, tables
    from rcx.store import runs
    from rcx.sweep import table

    found = {}
    if table.is_sweep(folder):
        from rcx.report.sweep import leaders

        found["best_trials"] = leaders(table.read(folder))
    if (source := _result_folder(folder)) is not None:
        found["results"] = tables.results(runs.read(source))
    return found | {"settings": listing.settings(runs.read_config(source or folder))}


def ls(
    sort: Annotated[
        str, typer.Option(metavar="KEY", help="date, name, status, score, a metric or a setting.")
    ] = "date",
    reverse: Annotated[bool, typer.Option("--reverse", "-r", help="The other way round.")] = False,
) -> None:
    """List the stored runs and sweeps: the oldest first, or by a metric the best first.

    Examples:
      rcx ls
      rcx ls --sort closed_loop.nrmse
      rcx ls --sort leak_rate --reverse
    """
    from rcx.cli import output
    from rcx.report import listing
    from rcx.store import folders

    runs_dir = shared().runs_dir
    entries = []
    for folder in folders.listing(runs_dir):
        try:
            entries.append(_entry(folder))
        except RcxError as error:  # one bad folder must not hide the others
            log.warning("%s", error)
            entries.append(listing.Entry(folder.name, {}, {"status": "damaged", "phases": {}}))
    entries = listing.ordered(entries, sort, reverse)
    if shared().json:
        output.show_json({"runs": [_as_json(e, runs_dir / e.name) for e in entries]})
    elif entries:
        output.show(listing.runs(entries, sort))
    else:
        log.info("There are no runs in %s yet: try `rcx run sine_online`.", runs_dir)


def _as_json(entry: "Entry", folder: Path) -> dict[str, Any]:
    return {**entry.metrics, "run": folder, "config": entry.config}


def show(run: RunName = "latest") -> None:
    """Print a run's settings and results, or a sweep's best trials and its winner's.

    Examples:
      rcx show runs/latest
      rcx show runs/latest --json
    """
    from rcx.cli import output
    from rcx.store import folders

    folder = folders.resolve(run, shared().runs_dir)
    entry = _entry(folder)
    if shared().json:
        output.show_json(_as_json(entry, folder))
        return
    tables = _tables(folder)
    output.show(str(folder), "", tables.pop("settings"))
    for table in tables.values():
        output.show("", table)
    if _trouble(entry):
        output.show("", _trouble(entry))


def compare(
    names: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Runs; a sweep stands for its winner.")
    ],
    out: Out = None,
    show: Show = False,
) -> None:
    """Show the settings that differ between runs, their metrics, and their predictions overlaid.

    Examples:
      rcx compare runs/*sine_online*
      rcx compare runs/*sine_offline runs/latest -o both.pdf
    """
    from rcx.cli import output
    from rcx.report import listing
    from rcx.store import folders

    path = figure_path(out, "compare")
    # So that `runs/*` works, though it names `latest` and loose figures too.
    wanted = [name for name in names if Path(name).suffix[1:] not in list(Format)]
    found = (folders.resolve_run(name, shared().runs_dir) for name in wanted)
    chosen = list({folder.resolve(): folder for folder in found}.values())
    if len(chosen) < 2:
        raise ConfigError("compare needs at least two different runs: `rcx ls` lists them")
    entries = [_entry(folder) for folder in chosen]
    if not shared().json:
        first, *others = listing.comparison(entries)
        output.show(first, *(part for table in others for part in ("", table)))
    figure = _overlay(chosen, entries, path) if shared().plots else None
    if shared().json:
        described = [_as_json(*pair) for pair in zip(entries, chosen, strict=True)]
        drawn = None if figure is None else path
        differences = listing.differences(entries)
        output.show_json({"runs": described, "differences": differences, "figure": drawn})
    elif figure is not None:
        output.show("", f"Overlaid in {path}")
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

"""`rcx plot`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from rcx.cli.look import Format, Show
from rcx.cli.options import RunName, shared
from rcx.errors import ConfigError

Names = Annotated[list[str] | None, typer.Option(metavar="NAME,...", help="Draw only these.")]


def plot(
    run: RunName = "latest",
    format: Annotated[Format, typer.Option(help="The figures' file format.")] = Format.png,
    show: Show = False,
    html: Annotated[
        bool, typer.Option("--html", help="Add report.html: settings, metrics and figures.")
    ] = False,
    figure: Names = None,
    phase: Names = None,
    width: Annotated[
        float | None, typer.Option(min=2, max=40, metavar="INCHES", help="A column is about 3.4.")
    ] = None,
    no_titles: Annotated[bool, typer.Option("--no-titles", help="For a caption instead.")] = False,
    no_band: Annotated[bool, typer.Option("--no-band", help="Leave the intervals out.")] = False,
    style: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="A Matplotlib style.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="A folder, or one figure's file."),
    ] = None,
) -> None:
    """Draw a run's or a sweep's figures again, also for print.

    Examples:
      rcx plot runs/latest --format pdf
      rcx plot runs/latest --html
      rcx plot latest --figure predictions --phase online --width 3.4 --no-titles -o fig1.pdf
    """
    from rcx.cli import output
    from rcx.cli.stored import Stored
    from rcx.report import printing
    from rcx.report import style as sheets
    from rcx.store.folders import resolve

    stored, wanted = Stored(resolve(run, shared().runs_dir)), _split(figure)
    for_print = bool(width or style or no_titles)
    with printing.styled(style) if for_print else nullcontext():
        drawn = list(stored.figures(_split(phase), not no_band))
    known = [name for _, figures in drawn for name in figures]
    if unknown := [name for name in wanted if name not in known]:
        raise ConfigError(f"--figure: there is no {unknown[0]!r}. There are {', '.join(known)}")
    folders = {name: folder / "plots" for folder, figures in drawn for name in figures}
    chosen = {k: v for _, figures in drawn for k, v in figures.items() if k in (wanted or known)}
    files = [(out or folders[name]).expanduser() / f"{name}.{format}" for name in chosen]
    if out and out.suffix[1:].lower() in list(Format):
        if len(chosen) != 1:
            raise ConfigError(f"{out} can hold one figure: choose a --figure of {', '.join(known)}")
        files = [out.expanduser()]
    for each, file in zip(chosen.values(), files, strict=True):
        if for_print:
            printing.lay_out(each, width, not no_titles)
        sheets.write(each, file)
    if html:
        files.append(stored.write_page(chosen))
    if shared().json:
        output.show_json({"run": stored.folder, "files": files})
    else:
        output.show(*map(str, files))
    if show:
        sheets.show(chosen)


def _split(names: list[str] | None) -> list[str]:
    return [name.strip() for each in names or () for name in each.split(",")]

"""`rcx plot`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from rcx.cli.look import Format, Show, figure_path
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
      rcx plot latest --figure predictions --width 3.4 --no-titles -o fig1.pdf
    """
    from rcx.cli import output
    from rcx.report import printing
    from rcx.report import style as sheets
    from rcx.report.stored import Stored
    from rcx.store.folders import resolve

    stored, for_print = Stored(resolve(run, shared().runs_dir)), bool(width or style or no_titles)
    with printing.styled(style) if for_print else nullcontext():
        drawn = stored.figures(_split(figure), _split(phase), not no_band)
    chosen = {path.name: each for path, each in drawn.items()}
    files = [(out or path.parent).expanduser() / f"{path.name}.{format}" for path in drawn]
    if out and out.suffix[1:].isalpha() and not out.is_dir():
        files = [figure_path(out, "")]
        if len(chosen) != 1:
            raise ConfigError(f"{out} holds one figure: choose a --figure of {', '.join(chosen)}")
    for each, file in zip(chosen.values(), files, strict=True):
        if for_print:
            printing.lay_out(each, width, not no_titles)
        sheets.write(each, file)
    if html:
        files.append(stored.write_page(chosen))
    output.present({"run": stored.folder, "files": files}, *map(str, files))
    if show:
        sheets.show(chosen)


def _split(names: list[str] | None) -> list[str]:
    return [name.strip() for each in names or () for name in each.split(",")]

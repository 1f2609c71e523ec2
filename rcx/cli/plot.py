"""`rcx plot`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from rcx.cli import output
from rcx.cli.options import Format, RunName, Show, Words, figure_path, flag, option, shared
from rcx.errors import ConfigError
from rcx.store import folders
from rcx.store.files import write_text

Names = Annotated[Words, option("NAME,...", "Draw only these.")]
Out = Annotated[Path | None, option("PATH", "A folder, or one figure's file.", "--output", "-o")]


def plot(
    run: RunName = "latest",
    format: Annotated[Format, typer.Option(help="The figures' file format.")] = Format.png,
    show: Show = False,
    html: Annotated[bool, flag("--html", "Add report.html: settings, metrics, figures.")] = False,
    figure: Names = None,
    phase: Names = None,
    width: Annotated[float | None, option("INCHES", "A column is 3.4.", min=2, max=40)] = None,
    no_titles: Annotated[bool, flag("--no-titles", "For a caption instead.")] = False,
    no_band: Annotated[bool, flag("--no-band", "Leave the intervals out.")] = False,
    style: Annotated[str | None, option("NAME|FILE", "A Matplotlib style.")] = None,
    out: Out = None,
) -> None:
    """Draw a run's or a sweep's figures again, also for print.

    Examples:
      rcx plot runs/latest --format pdf
      rcx plot runs/latest --html
      rcx plot latest --figure predictions --width 3.4 --no-titles -o fig1.pdf
    """
    from rcx.report import markup, printing, tables
    from rcx.report import style as sheets
    from rcx.report.stored import Stored

    stored = Stored.read(folders.resolve(run, shared().runs_dir))
    for_print = bool(width or style or no_titles)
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
        images = {name: sheets.render(each, "png") for name, each in chosen.items()}
        sections = stored.tables() | images | {"settings": tables.settings(stored.config)}
        files.append(stored.folder / "report.html")
        write_text(files[-1], markup.page(stored.name, sections, stored.trouble))
    output.present({"run": stored.folder, "files": files}, *map(str, files))
    if show:
        sheets.show(chosen)


def _split(names: list[str] | None) -> list[str]:
    return [name.strip() for each in names or () for name in each.split(",")]

"""`rcx inspect`."""

from typing import Annotated

import typer

from rcx.cli.look import Out, Show, figure_path
from rcx.cli.options import ConfigName, Pairs, config_file, load_config, shared


def inspect(
    config: ConfigName,
    pairs: Pairs = None,
    degree: Annotated[
        int,
        typer.Option(
            min=0, max=15, metavar="N", help="Add the processing capacity up to degree N."
        ),
    ] = 0,
    seeds: Annotated[
        int,
        typer.Option(min=1, max=1000, metavar="N", help="Measure the capacities of N reservoirs."),
    ] = 1,
    out: Out = None,
    show: Show = False,
) -> None:
    """Diagnose a config's reservoir, and give advice.

    It measures the eigenvalues, the capacities, the convergence and the saturation.

    Examples:
      rcx inspect sine_online
      rcx inspect narma10 units=50 --degree 5 --seeds 5
      rcx inspect lorenz spectral_radius=1.5 -o chaotic.pdf
    """
    path = figure_path(out, "inspect")
    settings = load_config(config_file(config), pairs)

    from rich.text import Text

    from rcx.cli import output
    from rcx.diagnose import diagnose
    from rcx.report import diagnosis, style
    from rcx.search import tuning

    data = settings.data.load()
    found, each = diagnose(tuning.resolve(settings, data), data, degree, seeds)
    advice = diagnosis.advice(found) if found else []
    if not shared().json:
        output.show(diagnosis.table(found, each), *(["", *map(Text, advice)] if advice else []))
    figure = diagnosis.figure(found, each) if shared().plots else None
    drawn = None if figure is None else style.write(figure, path)
    if shared().json:
        output.show_json(diagnosis.summary(found, each) | {"advice": advice, "figure": drawn})
    elif drawn:
        output.show("", f"Drawn in {drawn}")
    if show and figure is not None:
        style.show({"inspect": figure})

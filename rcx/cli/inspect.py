"""`rcx inspect`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcx.cli.look import Out, Show, figure_path
from rcx.cli.options import ConfigName, Pairs, config_file, load_config, shared
from rcx.errors import RcxError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rcx.config import Config
    from rcx.data.base import Data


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

    It measures the eigenvalues, the capacities, the convergence and the saturation. Of a run
    that forecasts, it adds the closed loop's climate: its Lyapunov spectrum and statistics.

    Examples:
      rcx inspect sine_online
      rcx inspect runs/latest
      rcx inspect narma10 units=50 --degree 5 --seeds 5
      rcx inspect lorenz spectral_radius=1.5 -o chaotic.pdf
    """
    path = figure_path(out, "inspect")
    file = config_file(config)
    settings = load_config(file, pairs)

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
    figures = {path: diagnosis.figure(found, each)} if shared().plots else {}
    answer = diagnosis.summary(found, each) | {
        "advice": advice,
        "figure": next(iter(figures), None),
    }
    # With other keys, the saved model is no longer the one that is asked about.
    models = [] if pairs else [file.with_name("model.npz"), file.parent / "best" / "model.npz"]
    if file.name == "config.yaml" and (saved := next(filter(Path.is_file, models), None)):
        beside = path.with_stem(f"{path.stem}_climate")
        answer["climate"] = _climate(saved, settings, data, figures, beside)
    drawn = [str(style.write(figure, place)) for place, figure in figures.items()]
    if shared().json:
        output.show_json(answer)
    elif drawn:
        output.show("", f"Drawn in {' and '.join(drawn)}")
    if show and figures:
        style.show({place.stem: figure for place, figure in figures.items()})


def _climate(
    saved: Path, settings: "Config", data: "Data", figures: "dict[Path, Figure]", path: Path
) -> dict[str, Any] | None:
    """Show the climate of a model that has one, add its figure, and return its numbers."""
    from rcx import api, experiment
    from rcx.cli import output
    from rcx.models.climate import climate
    from rcx.report import climate as report

    if not settings.task.looks_ahead:
        return None
    train, _ = experiment.divide(settings, data)
    truth, dt = max(train.recordings, key=len).targets, settings.data.time_step(train)
    try:
        if train.known_names:
            raise RcxError("it needs future inputs, which `rcx.climate(known=...)` can hold still")
        found = climate(api.load(saved), truth, dt)
    except RcxError as error:
        logging.getLogger("rcx").warning("No climate is shown: %s.", error)
        return None
    unit, per_step = "step" if dt == 1 else "unit of time", train.lyapunov_per_step
    if not shared().json:
        output.show("", report.table(found, unit, per_step and per_step / dt))
    if shared().plots:
        figures[path] = report.figure(found, list(train.target_names), unit)
    return report.summary(found) | {"figure": path if shared().plots else None}

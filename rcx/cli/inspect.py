"""`rcx inspect`."""

from typing import Annotated

from rcx.cli import options, output
from rcx.cli.options import ConfigName, Out, Pairs, Show, option, shared


def inspect(
    config: ConfigName,
    pairs: Pairs = None,
    degree: Annotated[
        int, option("N", "Add the processing capacity up to degree N.", min=0, max=15)
    ] = 0,
    seeds: Annotated[int, option("N", "Measure N reservoirs' capacities.", min=1, max=1000)] = 1,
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
    from rcx.config import load

    path = options.figure_path(out, "inspect")
    settings = load(file := options.config_file(config), options.overrides(pairs))

    from rich.text import Text

    from rcx.diagnose import diagnose, run_climate
    from rcx.report import climate, diagnosis, style
    from rcx.search import tuning

    data = settings.data.load()
    found, each = diagnose(tuning.resolve(settings, data), data, degree, seeds)
    advice = diagnosis.advice(found) if found else []
    figures = {path: diagnosis.figure(found, each)} if shared().plots else {}
    answer = diagnosis.summary(found, each)
    answer |= {"advice": advice, "figure": path if figures else None}
    shown = [diagnosis.table(found, each), Text("\n".join(advice))]
    # With other keys, the saved model is no longer the one that is asked about.
    is_run = file.name == "config.yaml" and not pairs
    if is_run and (loop := run_climate(file.parent, settings, data)):
        beside = path.with_stem(f"{path.stem}_climate") if figures else None
        answer["climate"] = climate.summary(loop.found) | {"figure": beside}
        shown += [climate.table(loop)]
        figures |= {beside: climate.figure(loop)} if beside else {}
    drawn = [str(style.write(figure, place)) for place, figure in figures.items()]
    output.present(answer, *output.spaced(*shown, drawn and f"Drawn in {' and '.join(drawn)}"))
    if show and figures:
        style.show({place.stem: figure for place, figure in figures.items()})

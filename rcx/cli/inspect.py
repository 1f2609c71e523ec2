"""`rcx inspect`."""

from rcx.cli.look import Out, Show, figure_path
from rcx.cli.options import ConfigName, Pairs, config_file, load_config, shared


def inspect(config: ConfigName, pairs: Pairs = None, out: Out = None, show: Show = False) -> None:
    """Diagnose a config's reservoir, and give advice.

    It measures the eigenvalues, the memory, the convergence and the saturation.

    Examples:
      rcx inspect sine_online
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
    found = diagnose(tuning.resolve(settings, data), data)
    advice = diagnosis.advice(found)
    if not shared().json:
        output.show(diagnosis.table(found), "", *map(Text, advice))
    figure = diagnosis.figure(found) if shared().plots else None
    drawn = None if figure is None else style.write(figure, path)
    if shared().json:
        more = {"memory": found.memory, "advice": advice, "figure": drawn}
        output.show_json(diagnosis.summary(found) | more)
    elif drawn:
        output.show("", f"Drawn in {drawn}")
    if show and figure is not None:
        style.show({"inspect": figure})

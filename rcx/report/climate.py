"""A closed loop's climate, as a table and as a figure."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rcx.diagnose import RunClimate
from rcx.models.climate import Climate, Statistics
from rcx.report import style
from rcx.report.tables import TextTable
from rcx.report.text import number, shorten

_LISTED, _MOST_MAXIMA = 6, 3000


def summary(found: Climate) -> dict[str, Any]:
    return {
        "lyapunov_exponents": found.exponents,
        "standard_errors": found.errors,
        "kaplan_yorke_dimension": found.dimension,
        "steps": len(found.run),
    }


def table(run: RunClimate) -> TextTable:
    found, _, unit, true_exponent = run
    pairs = list(zip(found.exponents, found.errors, strict=True))
    rows = [
        [f"Lyapunov exponent {place}", f"{number(value)} ± {number(error)}", ""]
        for place, (value, error) in enumerate(pairs[:_LISTED], 1)
    ]
    rows[0][2] = f"the data's is {true_exponent:g}" if true_exponent else "above 0 in chaos"
    dimension = f"over {len(pairs)}" if found.dimension is None else f"{found.dimension:.3f}"
    rows.append(["Kaplan-Yorke dimension", dimension, "of the attractor"])
    note = f"From a free run of {len(found.run):,} steps. Exponents are per {unit}."
    return TextTable(["climate", "value", "meaning"], rows, 3, note)


@style.styled()
def figure(run: RunClimate) -> Figure:
    """The exponents, then the last target beside the truth's."""
    found, names, unit, _ = run
    sheet, grid = style.canvas([2.2, 2.2], 2, top=0.35, gaps=(0.85, 0.9))
    axes, places = grid[0, 0], np.arange(1, len(found.exponents) + 1)
    axes.axhline(0, color=style.GREY, lw=0.6)
    axes.errorbar(places, found.exponents, found.errors, fmt="o", ms=4, color=style.RED)
    axes.set(title="Lyapunov spectrum", xlabel="rank", ylabel=f"per {unit}")
    axes.locator_params("x", integer=True)
    panels, name = (grid[0, 1], *grid[1]), shorten(names[-1], 20)
    if found.truth is not None:
        _draw(panels, found.truth, len(names) - 1, label="truth", color=style.INK)
    _draw(panels, found.model, len(names) - 1, label="closed loop", color=style.RED, alpha=0.8)
    panels[0].set(title="Power spectrum", xlabel=f"cycles per {unit}", ylabel=f"power of {name}")
    panels[1].set(title="Return map", xlabel=f"a maximum of {name}", ylabel="the next")
    panels[2].set(title="Distribution", xlabel=name, ylabel="density")
    panels[0].legend()
    for axis in panels[0].xaxis, panels[0].yaxis:
        style.log_ticks(axis)
    return sheet


def _draw(panels: tuple[Axes, ...], own: Statistics, channel: int, **look: Any) -> None:
    power, maxima = own.power[1:, channel], own.maxima[channel][:_MOST_MAXIMA]
    panels[0].loglog(own.frequencies[1:], np.maximum(power, 1e-14 * power.max() + 1e-300), **look)
    size = 5 if look["label"] == "truth" else 1.5  # the truth shows from beneath
    panels[1].plot(maxima[:-1], maxima[1:], ".", ms=size, mew=0, **look)
    panels[2].stairs(own.density[:, channel], own.edges[:, channel], **look)

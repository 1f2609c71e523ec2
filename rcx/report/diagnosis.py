"""A reservoir's diagnosis as a table, a figure and advice."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rcx.diagnose import FORGOTTEN, SATURATED, Diagnosis
from rcx.network.capacity import LARGEST, Capacities
from rcx.report import style
from rcx.report.tables import TextTable
from rcx.report.text import number

_KEY = re.compile(r"`(\w+)")
_MEANINGS = {
    "memory_capacity": "past inputs recalled, summed over delays",
    "memory_reach": "the longest delay that is half recalled",
    "kernel_rank": "directions that the states span",
    "processing_capacity": "polynomials of past inputs; at most the rank",
}


def summary(found: Diagnosis | None, each: Sequence[Capacities]) -> dict[str, Any]:
    """The findings as numbers. The capacities are the first seed's, and under `seeds` all's."""
    values = [_numbers(one) for one in each]
    known: dict[str, Any] = values[0] | {"memory": each[0].memory}
    if len(each[0].by_degree):
        known["capacity_by_degree"] = each[0].by_degree
    if len(each) > 1:
        columns = {name: [one[name] for one in values] for name in values[0]}
        known["seeds"] = {
            name: dict(zip(("low", "median", "high"), _quartiles(column), strict=True))
            | {"values": column}
            for name, column in columns.items()
        }
    if found is None:
        return known
    return known | {
        "units": found.units,
        "spectral_radius": found.radius,
        "convergence_steps": found.settling,
        "washout": found.washout,
        "saturation": found.saturation,
        "idle_units": found.idle,
    }


def _numbers(one: Capacities) -> dict[str, float]:
    numbers = {"memory_capacity": one.memory_capacity, "memory_reach": one.reach}
    numbers["kernel_rank"] = one.rank
    if len(one.by_degree):
        numbers["processing_capacity"] = one.by_degree.sum()
    return numbers | {f"degree_{d}": value for d, value in enumerate(one.by_degree, 1)}


def _quartiles(values: Any) -> np.ndarray:
    return np.quantile(values, [0.25, 0.5, 0.75], axis=0)


def table(found: Diagnosis | None, each: Sequence[Capacities]) -> TextTable:
    rows, values = [], [_numbers(one) for one in each]
    for name in values[0]:
        form = ",.0f" if name in ("memory_reach", "kernel_rank") else ",.1f"
        low, median, high = (format(q, form) for q in _quartiles([one[name] for one in values]))
        bound = (name == "memory_capacity" and not each[0].whole_memory) or each[0].sampled
        text = "at least " * bound + median + f" ({low} to {high})" * (len(each) > 1)
        label = "  " * name.startswith("degree") + name.replace("_", " ")
        rows.append([label, text, _MEANINGS.get(name, "")])
    if found is not None:
        settling = "never" if found.settling is None else f"{found.settling:,}"
        rows = [
            ["units", f"{found.units:,}", ""],
            ["spectral radius", number(found.radius), "W's largest eigenvalue modulus"],
            *rows,
            ["convergence", settling, "steps until two starting states agree"],
        ]
    if found is not None and found.saturation is not None:
        rows += [["saturation", f"{found.saturation:.1%}", "outputs on the activation's flat ends"]]
    note = f"Capacities are medians and quartiles of {len(each)} seeds" * (len(each) > 1)
    return TextTable(["measure", "value", "meaning"], rows, 3, note)


def advice(found: Diagnosis) -> list[str]:
    """What is amiss, each with those remedies whose keys the model has; or that nothing is."""
    lines = []
    for fault, remedies in _faults(found):
        usable = [each for each in remedies if _KEY.findall(each)[0] in found.keys]
        lines.append(f"{fault}: {', or '.join(usable)}." if usable else f"{fault}.")
    return lines or [
        "Nothing is amiss: the reservoir forgets where it started, and its units respond."
    ]


def _faults(found: Diagnosis) -> Iterator[tuple[str, list[str]]]:
    steps, settling = len(found.distance) - 1, found.settling
    calmer = ["lower `spectral_radius`"]
    quicker = [f"raise `{key}`" for key in ("leak_rate", "diffusion", "proximity", "synapse_leak")]
    stronger = ["raise `input_scaling`", "raise `bias_scaling`"]
    weaker = ["lower `input_scaling`", "lower `bias_scaling`"]
    if not found.distance[-1] < 1e6:
        yield "The state grows without bound", [*calmer, "use `activation: tanh`"]
        return
    if settling is None and found.distance[-1] < 0.5 * found.distance[steps // 2]:
        yield f"The starting state fades, but still matters after {steps:,} steps", quicker + calmer
    elif settling is None:
        fault = f"Two starting states still differ after {steps:,} steps of the same input"
        yield fault, calmer + stronger[:1] + quicker
    elif found.washout is not None and found.washout + 1 < settling:  # the first fitted state
        fault = f"The starting state matters for {settling:,} steps, and the washout is"
        yield f"{fault} {found.washout:,}", [f"try `washout={settling}`", *quicker]
    if found.saturation is not None and found.saturation > 0.25:
        fault = f"{found.saturation:.0%} of the outputs are saturated, where a unit barely responds"
        yield fault, [*weaker, "use `scale: standard`"]
    if found.activity.size and np.abs(found.activity).max() < 0.1:
        yield "The units stay in their linear range, which suits only a linear task", stronger
    if found.idle > 0.2:
        yield f"{found.idle:.0%} of the units never move, so check that the input varies", stronger
    if found.capacities.reach < 3 and found.units >= 20 and settling is not None:
        fault = "Next to nothing of earlier inputs can be recalled, should the task need them"
        yield fault, [weaker[0], "bring `spectral_radius` near 1", "raise `delays`"]


@style.styled()
def figure(found: Diagnosis | None, each: Sequence[Capacities]) -> Figure:
    """A panel each for memory, capacity by degree, eigenvalues, convergence and saturation."""
    panels = [partial(_memory, each=each)]
    if len(each[0].by_degree):
        panels.append(partial(_degrees, each=each))
    if found is not None:
        panels += [partial(draw, found=found) for draw in (_eigenvalues, _convergence, _saturation)]
    heights, columns = [2.2] * -(-len(panels) // 2), min(2, len(panels))
    sheet, grid = style.canvas(heights, columns, width=4.0 * columns, top=0.35, gaps=(0.85, 0.9))
    for draw, axes in zip(panels, style.first(grid, len(panels)), strict=True):
        draw(axes)
    return sheet


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)


def _eigenvalues(axes: Axes, found: Diagnosis) -> None:
    circle = np.exp(np.linspace(0, 2j * np.pi, 200))
    axes.plot(circle.real, circle.imag, **style.BASELINE)
    values = found.eigenvalues
    axes.plot(values.real, values.imag, ".", markersize=4 if len(values) < 400 else 2)
    if not len(values):
        _say(axes, f"not drawn past\n{LARGEST:,} units")
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(title=f"Eigenvalues of W: radius {number(found.radius)}")
    axes.set(xlabel="real part (dashed: the unit circle)", ylabel="imaginary part")


def _memory(axes: Axes, each: Sequence[Capacities]) -> None:
    shortest = min(len(one.memory) for one in each)
    low, curve, high = _quartiles([one.memory[:shortest] for one in each])
    shown = slice(int(1.3 * np.flatnonzero(high > 0.01).max(initial=0)) + 5)
    delays = np.arange(1, shortest + 1)[shown]
    axes.plot(delays, curve[shown], marker="o" if len(delays) <= 60 else "", markersize=2.5)
    axes.fill_between(delays, high[shown], low[shown] * (len(each) > 1), alpha=0.17)
    capacity = np.median([one.memory_capacity for one in each])
    bound = "" if each[0].whole_memory else "at least "
    axes.set(title=f"Memory: capacity {bound}{capacity:.1f}", ylim=(0, 1.04))
    axes.set(xlabel="delay in steps", ylabel="recall of white noise (r²)")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _degrees(axes: Axes, each: Sequence[Capacities]) -> None:
    low, median, high = _quartiles([one.by_degree for one in each])
    degrees = np.arange(1, len(median) + 1)
    axes.bar(degrees, median, yerr=[median - low, high - median] if len(each) > 1 else None)
    total, rank = np.median([(one.by_degree.sum(), one.rank) for one in each], axis=0)
    axes.set(title=f"Processing capacity {total:.1f}, of rank {rank:,.0f}", xticks=degrees)
    axes.set(xlabel="degree of the target", ylabel="capacity")


def _convergence(axes: Axes, found: Diagnosis) -> None:
    settling, washout = found.settling, found.washout
    stop = None if settling is None else max(3 * settling, int(1.2 * (washout or 0)), 10)
    distance = np.clip(found.distance[:stop], 1e-17, 1e10)  # an explosion leaves the frame
    axes.plot(distance)
    axes.axhline(FORGOTTEN, **style.BASELINE)
    if washout:
        axes.axvline(washout, color=style.INK, linewidth=0.7, linestyle=":")
    axes.set_yscale("log")
    axes.set_ylim(min(np.nanmin(distance), FORGOTTEN) / 3, min(np.nanmax(distance) * 3, 1e8))
    style.log_ticks(axes.yaxis)
    outcome = "do not converge" if settling is None else f"converge in {settling:,} steps"
    axes.set(title=f"Two starting states {outcome}", ylabel="relative distance")
    axes.set_xlabel("step (dotted: the washout)" if washout else "step")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _saturation(axes: Axes, found: Diagnosis) -> None:
    if found.saturation is None:
        _say(axes, "These units have no bounds, so none saturates.")
        axes.set_axis_off()
        return
    counts, edges = np.histogram(np.clip(found.activity, -1, 1), 40, (-1, 1))
    flat = np.abs(edges[:-1] + edges[1:]) / 2 > SATURATED
    colors = np.where(flat, style.RED, style.BLUE)
    axes.bar(edges[:-1], counts / max(counts.sum(), 1), 0.045, align="edge", color=colors)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(title=f"Saturation: {found.saturation:.1%} of outputs", ylabel="share")
    axes.set(xlabel="activation's output, its range taken as -1 to 1", xticks=[-1, -0.5, 0, 0.5, 1])

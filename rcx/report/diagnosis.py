"""A reservoir's diagnosis as a table, a figure and advice."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rcx.diagnose import FORGOTTEN, LARGEST, SATURATED, Diagnosis
from rcx.report import style
from rcx.report.tables import TextTable
from rcx.report.text import number


def summary(found: Diagnosis) -> dict[str, float | None]:
    """The findings as numbers."""
    return {
        "units": found.units,
        "spectral_radius": found.radius,
        "memory_capacity": found.capacity,
        "memory_reach": found.reach,
        "convergence_steps": found.settling,
        "washout": found.washout,
        "saturation": found.saturation,
        "idle_units": found.idle,
    }


def table(found: Diagnosis) -> TextTable:
    settling = "never" if found.settling is None else f"{found.settling:,}"
    rows = [
        ["units", f"{found.units:,}", ""],
        ["spectral radius", number(found.radius), "W's largest eigenvalue modulus"],
        ["memory capacity", _capacity(found), "past inputs recalled, summed over delays"],
        ["memory reach", f"{found.reach:,}", "the longest delay that is half recalled"],
        ["convergence", settling, "steps until two starting states agree"],
    ]
    if found.saturation is not None:
        rows += [["saturation", f"{found.saturation:.1%}", "outputs on the activation's flat ends"]]
    return TextTable(["measure", "value", "meaning"], rows, text_columns=3)


def _capacity(found: Diagnosis) -> str:
    return f"{'' if found.whole_memory else 'at least '}{found.capacity:.1f}"


def advice(found: Diagnosis) -> list[str]:
    """What is amiss, each with the keys to change; or one line that says that nothing is."""
    return list(_faults(found)) or [
        "Nothing is amiss: the reservoir forgets where it started, and its units respond."
    ]


def _faults(found: Diagnosis) -> Iterator[str]:
    steps, settling = len(found.distance) - 1, found.settling
    if not found.distance[-1] < 1e6:
        yield "The state grows without bound: lower `spectral_radius`, or use `activation: tanh`."
        return
    if settling is None and found.distance[-1] < 0.5 * found.distance[steps // 2]:
        yield (
            f"The starting state fades, but still matters after {steps:,} steps: "
            "raise `leak_rate` or lower `spectral_radius`."
        )
    elif settling is None:
        yield (
            f"Two starting states still differ after {steps:,} steps, so the state depends on "
            "more than the input: lower `spectral_radius`, or raise `input_scaling` or `leak_rate`."
        )
    elif found.washout is not None and found.washout + 1 < settling:  # the first fitted state
        yield (
            f"The starting state matters for {settling:,} steps, and the washout is "
            f"{found.washout:,}: try `washout={settling}`, or raise `leak_rate`."
        )
    if found.saturation is not None and found.saturation > 0.25:
        yield (
            f"{found.saturation:.0%} of the outputs are saturated, where a unit barely responds: "
            "lower `input_scaling` or `bias_scaling`, and keep `scale: standard`."
        )
    if found.activity.size and np.abs(found.activity).max() < 0.1:
        yield (
            "The units stay in their linear range: if the task is nonlinear, raise "
            "`input_scaling` or `bias_scaling`."
        )
    if found.idle > 0.2:
        yield (
            f"{found.idle:.0%} of the units never move: check that the input varies, and the sizes "
            "of `input_scaling` and `bias_scaling`."
        )
    if found.reach < 3 and found.units >= 20 and settling is not None:
        yield (
            "Next to nothing of earlier inputs can be recalled: if the task needs its past, lower "
            "`input_scaling` and bring `spectral_radius` near 1."
        )


@style.styled()
def figure(found: Diagnosis) -> Figure:
    """Eigenvalues, memory, convergence and saturation, a panel each."""
    sheet, grid = style.canvas([2.2, 2.2], 2, top=0.35, gaps=(0.85, 0.9))
    _eigenvalues(grid[0, 0], found)
    _memory(grid[0, 1], found)
    _convergence(grid[1, 0], found)
    _saturation(grid[1, 1], found)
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


def _memory(axes: Axes, found: Diagnosis) -> None:
    last = np.flatnonzero(found.memory).max(initial=0)
    curve = found.memory[: int(1.3 * last) + 5]
    delays = np.arange(1, len(curve) + 1)
    axes.plot(delays, curve, marker="o" if len(curve) <= 60 else "", markersize=2.5)
    axes.fill_between(delays, curve, alpha=0.17)
    axes.set(title=f"Memory: capacity {_capacity(found)}", ylim=(0, 1.04))
    axes.set(xlabel="delay in steps", ylabel="recall of white noise (r²)")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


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

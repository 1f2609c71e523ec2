"""A reservoir's diagnosis as a figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rcx.diagnose import FORGOTTEN, LARGEST, SATURATED, Diagnosis
from rcx.report import style
from rcx.report.text import number


@style.styled()
def figure(found: Diagnosis, washout: int | None) -> Figure:
    """Eigenvalues, memory, convergence and saturation, a panel each."""
    sheet, grid = style.canvas([2.2, 2.2], 2, top=0.35, gaps=(0.85, 0.9))
    _eigenvalues(grid[0, 0], found)
    _memory(grid[0, 1], found)
    _convergence(grid[1, 0], found, washout)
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
    bound = "" if found.whole_memory else "at least "
    axes.set(title=f"Memory: capacity {bound}{found.capacity:.1f}", ylim=(0, 1.04))
    axes.set(xlabel="delay in steps", ylabel="recall of white noise (r²)")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _convergence(axes: Axes, found: Diagnosis, washout: int | None) -> None:
    settling = found.settling
    stop = None if settling is None else max(3 * settling, int(1.2 * (washout or 0)), 10)
    distance = np.clip(found.distance[:stop], 1e-17, 1e8)
    axes.plot(distance)
    axes.axhline(FORGOTTEN, **style.BASELINE)
    if washout:
        axes.axvline(washout, color=style.INK, linewidth=0.7, linestyle=":", label="washout")
        axes.legend(loc="upper right")
    axes.set_yscale("log")
    axes.set_ylim(min(np.nanmin(distance), FORGOTTEN) / 3, np.nanmax(distance) * 3)
    style.log_ticks(axes.yaxis)
    outcome = "do not converge" if settling is None else f"converge in {settling:,} steps"
    axes.set(title=f"Two starting states {outcome}", xlabel="step", ylabel="relative distance")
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
    axes.set_xlabel("activation's output, its range taken as -1 to 1")

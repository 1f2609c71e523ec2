"""Figures for print: laid out again at a stated width, in a chosen style.

The text keeps its size, and everything else gives way. That takes Matplotlib's layout engine and
several passes, which is why the figures of every run do without.
"""

import itertools
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.artist import getp
from matplotlib.axis import Axis
from matplotlib.collections import Collection
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from rcx.errors import ConfigError
from rcx.report import style

_PRINT = {"savefig.dpi": 300, "font.size": 8, "axes.titlesize": 8, "axes.labelsize": 8}
_PRINT |= dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 7)
_NARROWEST = 2.2  # inches for a panel with its labels


@contextmanager
def styled(name: str | None = None) -> Iterator[None]:
    """Make figures for print inside, in a style of Matplotlib's or of an .mplstyle file."""
    settings: Any = {**mpl.style.library.get(name or "", {}), **_PRINT}  # its sizes suit a screen
    if name and name not in ("default", *mpl.style.library):
        if not Path(name).expanduser().is_file():
            known = ", ".join(each for each in mpl.style.available if "seaborn" not in each)
            raise ConfigError(f"--style: {name} is no file, and none of {known}")
        settings = mpl.rc_params_from_file(Path(name).expanduser(), use_default_template=False)
    with style.styled({**_PRINT, **settings}):
        yield


def lay_out(figure: Figure, width: float | None = None, titles: bool = True) -> None:
    """Rearrange one of rcx's figures to be `width` inches wide, and as high as it then needs."""
    assert isinstance(figure, style.Sheet)
    with style.styled(figure.settings):
        width = width or figure.get_figwidth()
        _restyle(figure, min(1.0, width / figure.get_figwidth()) ** 0.45)
        grid, heights = _arranged(figure, width)
        figure.set_size_inches(width, sum(heights) + 1.2 * len(heights) + 2)
        figure.set_layout_engine("constrained", hspace=0, wspace=0)
        _place(figure, grid, heights)
        _frame(figure, titles)
        panels = [axes for axes in grid.flat if axes]
        texts = {
            axes: (axes.get_title("left"), axes.get_xlabel(), axes.get_ylabel()) for axes in panels
        }
        for axes in panels:
            axes.set_title("", loc="left")  # or a long one would squeeze its panel
        for _ in range(3):  # margins, line breaks and ticks depend on one another
            figure.draw_without_rendering()
            drawn = sum(row[0].get_position(original=True).height for row in grid)
            figure.set_figheight(figure.get_figheight() * (1 - drawn) + sum(heights))
            figure.draw_without_rendering()
            for axes, (title, across, up) in texts.items():
                box = axes.bbox
                _wrap(axes.set_title(" ", loc="left"), title if titles else "", box.width)
                _wrap(axes.xaxis.label, across, box.width)
                _wrap(axes.yaxis.label, up, 1.15 * box.height)
                _uncrowd(axes.xaxis)
                _uncrowd(axes.yaxis)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")


def _arranged(figure: style.Sheet, width: float) -> tuple[np.ndarray, list[float]]:
    """The panels in as many columns as fit, with None for a gap, and each row's height."""
    grid = np.array([[axes if axes in figure.axes else None for axes in r] for r in figure.grid])
    before, span = grid.shape[1], grid[0, 0].bbox.width / figure.dpi
    columns = int(np.clip(width / min(_NARROWEST, 0.85 * span), 1, before))
    shrink = min(1.0, width / columns / (figure.get_figwidth() / before)) ** 0.45
    if columns < before:
        shared_x = len(grid[0, 0].get_xticks()) and not grid[0, 0].get_xticklabels()
        for row in grid:  # panels that relied on their neighbour's labels
            for axes in filter(None, row[1:]):
                axes.tick_params(labelleft=True)
                axes.set_ylabel(axes.get_ylabel() or row[0].get_ylabel())
        panels = [axes for axes in (grid.T if shared_x else grid).flat if axes]
        grid = np.array(panels + [None] * (-len(panels) % columns), object).reshape(-1, columns)
        shrink *= 0.7 if columns == 1 and grid[0, 0].bbox.height > 2 * figure.dpi else 1
    return grid, [max(0.7, shrink * row[0].bbox.height / figure.dpi) for row in grid]


def _place(figure: style.Sheet, grid: np.ndarray, heights: list[float]) -> None:
    ratios = [1, 0.04] if figure.colorbars else [1]
    cells = figure.add_gridspec(
        len(grid),
        len(ratios) * grid.shape[1],
        height_ratios=heights,
        width_ratios=ratios * grid.shape[1],
    )
    for (row, column), axes in np.ndenumerate(grid):
        for offset, part in enumerate(filter(None, (axes, figure.colorbars.get(axes)))):
            part.set_subplotspec(cells[row, len(ratios) * column + offset])
            part.set_in_layout(True)
    figure.align_ylabels([axes for axes in grid.flat if axes])


def _frame(figure: Figure, titles: bool) -> None:
    """The heading and the legend, within the figure's width."""
    room = 0.98 * figure.bbox.width
    heading = "\n".join(filter(None, (text.get_text() for text in figure.texts)))
    figure.texts.clear()
    if titles and heading:
        _wrap(figure.suptitle("", x=0.01, ha="left", size="medium"), heading, room)
    if figure.legends:
        old = figure.legends[0]
        entries: Any = old.legend_handles, [text.get_text() for text in old.texts]
        for columns in range(len(old.texts), 0, -1):
            figure.legends.clear()
            legend = figure.legend(*entries, loc="outside lower center", ncols=columns, borderpad=0)
            if legend.get_window_extent().width <= room:
                break


def _wrap(text: Text, content: str, room: float) -> None:
    """Set a text, broken between words into lines of at most `room` pixels."""
    for letters in range(len(content) + 1, 0, -2):
        lines = (
            textwrap.fill(line, letters, break_long_words=False) for line in content.split("\n")
        )
        text.set_text("\n".join(lines))
        box = text.get_window_extent()
        if (box.height if text.get_rotation() else box.width) <= room:
            return


def _uncrowd(axis: Axis) -> None:
    """Turn names upright, or drop every other tick, until the labels stand clear."""
    if axis.axis_name == "x" and isinstance(axis.get_major_locator(), FixedLocator):  # type: ignore[attr-defined]
        for label in axis.get_ticklabels() if _crowded(axis) else ():
            label.set(rotation=90, ha="center", rotation_mode="default")
    while _crowded(axis):
        places, labels = zip(*_ticks(axis)[::2], strict=True)
        axis.set_ticks(places, [label.get_text() for label in labels])


def _ticks(axis: Axis) -> list[tuple[float, Text]]:
    low, high = sorted(axis.get_view_interval())
    pairs = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=False)
    return [(place, label) for place, label in pairs if low <= place <= high and label.get_text()]


def _crowded(axis: Axis) -> bool:
    gap = 0.02 * axis.axes.figure.dpi if axis is axis.axes.xaxis else 0
    boxes = [label.get_window_extent().padded(gap) for _, label in _ticks(axis)]
    return any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def _restyle(figure: Figure, shrink: float) -> None:
    """Give our colours the style's, and thin the lines with the panels."""
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", style.PALETTE)
    colors = dict(zip(style.PALETTE, itertools.cycle(cycle)))
    colors[style.INK] = mpl.rcParams["text.color"]
    for line in figure.findobj(Line2D):
        ours = {part: to_hex(getp(line, part)) for part in ("color", "markeredgecolor")}
        line.set(**{part: colors[color] for part, color in ours.items() if color in colors})
        line.set_linewidth(max(shrink * line.get_linewidth(), min(0.6, line.get_linewidth())))
    for area in (*figure.findobj(Collection), *figure.findobj(Rectangle)):
        for part in ("facecolor", "edgecolor"):
            for color in to_rgba_array(getp(area, part))[:1]:
                if to_hex(color) in colors:
                    area.set(**{part: (colors[to_hex(color)], color[3])})
    for text in (text for axes in figure.axes for text in axes.texts):  # such as a cell's count
        text.set_fontsize(max(6, shrink * float(text.get_fontsize())))

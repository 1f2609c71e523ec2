"""The look of every figure, and the way to make and save one cheaply.

Pyplot, Matplotlib's layout engines and its maths parser would each cost more than a small run
does. So margins are fixed in inches, and no text is read as TeX, which also keeps a column named
`$x$` as it is.
"""

import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any
from unicodedata import east_asian_width

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from rcx._runtime.atomic import replacing
from rcx.report.text import compact

log = logging.getLogger("rcx")

# The hues are Okabe and Ito's, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = PALETTE
INK, GREY = "#222222", "#8c8c8c"
PHASE_COLORS = {
    "train": GREEN,
    "open_loop": PURPLE,
    "closed_loop": RED,
    "online": BLUE,
    "test": RED,
}
BASELINE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (3, 2))}

_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Source Han Sans", "Droid Sans Fallback"),
    *("IPAexGothic", "IPAGothic", "WenQuanYi Zen Hei"),
    *("Hiragino Sans", "PingFang SC", "Apple SD Gothic Neo", "Arial Unicode MS"),  # macOS
    *("Yu Gothic", "Microsoft YaHei", "Malgun Gothic"),  # Windows
)
# What no style may change: names stay text, and a figure keeps its size.
_FIXED = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
}
_chosen: ContextVar[Mapping[str, Any]] = ContextVar("style", default=MappingProxyType({}))


@cache
def _settings() -> dict[str, Any]:
    installed = {font.name for font in fontManager.ttflist}
    fallbacks = [name for name in _CJK_FONTS if name in installed]
    return {
        "font.family": ["DejaVu Sans", *fallbacks, "sans-serif"],
        "font.size": 8.5,
        "text.color": INK,
        "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": "#555555",
        "axes.linewidth": 0.7,
        "axes.titlesize": 9,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,  # a fixed place spares measuring everything near the title
        "axes.titlepad": 5,
        "xtick.major.size": 2.5,
        "ytick.major.size": 2.5,
        "xtick.labelsize": 8,
        "ytick.labelsize": 8,
        "lines.linewidth": 1.2,
        "legend.frameon": False,
        "legend.fontsize": 8,
        "legend.columnspacing": 1.3,
        "legend.handlelength": 1.7,
        "legend.handletextpad": 0.5,
        "date.converter": "concise",
        "image.interpolation": "nearest",
        "savefig.dpi": 150,
        "svg.fonttype": "none",  # text can be searched and edited
        "svg.hashsalt": "rcx",
    }


@contextmanager
def styled(settings: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Make figures inside `with styled():`, or in a function under `@styled()`.

    `settings` are Matplotlib's, and go over ours for every figure that is made inside.
    """
    token = _chosen.set({**_chosen.get(), **(settings or {})})
    merged: Any = {**_settings(), **_chosen.get(), **_FIXED}
    try:
        with mpl.rc_context(merged), warnings.catch_warnings():
            # A letter that no installed font has is drawn as a box, which says enough.
            warnings.filterwarnings("ignore", r"Glyph \d+ .*missing|Matplotlib currently does not")
            yield
    finally:
        _chosen.reset(token)


class Sheet(Figure):
    """A figure that keeps its style wherever it is drawn: a file, a window or a notebook.

    It also remembers its parts, so that `printing` can lay them out again.
    """

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height))
        self.settings = dict(_chosen.get())
        self.grid = np.empty((0, 0), object)
        self.colorbars: dict[Axes, Axes] = {}  # by the panel that each explains

    def draw(self, renderer: Any) -> None:
        with styled(self.settings):
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def canvas(
    heights: Sequence[float],
    columns: int = 1,
    *,
    width: float = 8.0,
    left: float = 0.85,
    right: float = 0.25,
    top: float = 0.4,
    bottom: float = 0.55,
    gaps: tuple[float, float] = (0.6, 0.85),
) -> tuple[Figure, np.ndarray]:
    """A figure and its (rows, columns) axes: a row per height. Every size is in inches.

    `gaps` lie between rows and between columns.
    """
    height = top + sum(heights) + gaps[0] * (len(heights) - 1) + bottom
    span = (width - left - right - gaps[1] * (columns - 1)) / columns
    figure = Sheet(width, height)
    FigureCanvasAgg(figure)
    grid = figure.grid = np.empty((len(heights), columns), object)
    for row, column in np.ndindex(grid.shape):
        x = left + column * (span + gaps[1])
        y = height - top - sum(heights[: row + 1]) - gaps[0] * row
        axes = figure.add_axes((x / width, y / height, span / width, heights[row] / height))
        axes.yaxis.get_offset_text().set(x=-0.1 / span, ha="right")  # clear of the title
        grid[row, column] = axes
    return figure, grid


def first(grid: np.ndarray, count: int) -> list[Axes]:
    """So many of a canvas's axes, row by row. The others are removed."""
    for axes in grid.flat[count:]:
        axes.remove()
    return list(grid.flat[:count])


def heading(figure: Figure, text: str, detail: str = "") -> None:
    """A title in the top left corner. It takes 0.3 inches of the top margin, or 0.5 with detail."""
    width, height = figure.get_size_inches()
    figure.text(0.15 / width, 1 - 0.12 / height, text, va="top", size=10, weight="bold")
    figure.text(0.15 / width, 1 - 0.33 / height, detail, va="top")


def legend(figure: Figure, columns: int = 9) -> None:
    """One key for all labelled artists, at the foot. A row takes 0.25 inches of that margin."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    # Data comes before the thin lines and the areas that set it off.
    labels = sorted(handles, key=lambda label: -handles[label].get_zorder())
    widths = sorted((0.4 + 0.056 * len(label) for label in labels), reverse=True)  # inches
    columns = min(columns, max(1, int(np.searchsorted(np.cumsum(widths), figure.get_figwidth()))))
    figure.legend([handles[label] for label in labels], labels, loc="lower center", ncols=columns)


def colorbar(axes: Axes, image: ScalarMappable, label: str = "") -> Colorbar:
    """A colour key to the right of `axes`. It takes 0.9 inches of the margin there."""
    figure, box = axes.figure, axes.get_position()
    assert isinstance(figure, Sheet)
    inch = figure.dpi / figure.bbox.width
    bar = figure.add_axes((box.x1 + 0.1 * inch, box.y0, 0.11 * inch, box.height))
    figure.colorbars[axes] = bar
    key = figure.colorbar(image, cax=bar, label=label)
    key.outline.set_visible(False)
    return key


def log_ticks(axis: Axis, count: int = 6) -> None:
    """Label a logarithmic axis without TeX. Call it once the scale and the limits are set."""
    low, high = sorted(axis.get_view_interval())
    if high < 4 * low:
        axis.set_major_locator(MaxNLocator(count - 1))
    else:
        steps = (1, 2, 5) if high < 60 * low else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=count + 1))
    axis.set_major_formatter(lambda value, _: compact(value))
    axis.set_minor_locator(NullLocator())


def wide(letter: str) -> bool:
    """Whether a letter is Chinese, Japanese or Korean, and so as wide as two others."""
    return east_asian_width(letter) in "WF"


def render(figure: Figure, format: str) -> bytes:
    """A figure as the bytes of a png, svg or pdf file."""
    options: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if format == "png" else {}
    buffer = io.BytesIO()
    with styled(getattr(figure, "settings", None)):
        texts = (text.get_text() for text in figure.findobj(Text)) if format == "pdf" else ()
        if not any(map(wide, "".join(texts))):
            # Journals prefer this to Type 3, but Matplotlib mislabels CJK fonts embedded so.
            mpl.rcParams["pdf.fonttype"] = 42
        figure.savefig(buffer, format=format, **options)
    return buffer.getvalue()


def write(figure: Figure, path: Path) -> Path:
    """Write a figure in the format that its name ends in, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(render(figure, path.suffix[1:].lower()))
    return path


def save(figures: Mapping[str, Figure], folder: Path, format: str = "png") -> list[Path]:
    """Write each figure as `folder/NAME.FORMAT`."""
    return [write(figure, folder / f"{name}.{format}") for name, figure in figures.items()]


def show(figures: Mapping[str, Figure]) -> None:
    """Open each figure in a window, and wait until they are closed."""
    from matplotlib import pyplot
    from matplotlib.backends import BackendFilter, backend_registry

    if pyplot.get_backend().lower() in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE):
        log.warning("--show needs a screen and a toolkit such as Tk or Qt: open the files instead.")
        return
    for name, figure in figures.items():
        pyplot.figure(name, FigureClass=lambda made=figure, **_: made)  # type: ignore[arg-type]
    pyplot.show()

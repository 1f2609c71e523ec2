"""The axes of a sweep's figures: the range of the scores, and where a key's values lie."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rcx.report import style
from rcx.report.sweep import value_name
from rcx.report.text import shorten
from rcx.search.plan import Plan
from rcx.search.table import PointScore
from rcx.search.values import Range, is_number
from rcx.tasks.metrics import about

# A score this many times the best one is drawn at the edge, to leave room for the rest.
REACH = 1000
TICKS = 12


@dataclass(frozen=True)
class Scale:
    """The range in which scores are drawn. Those beyond it are held at its bad end."""

    metric: str
    falling: bool  # lower is better
    low: float
    high: float
    log: bool

    @classmethod
    def of(cls, plan: Plan, scores: list[float], medians: list[float]) -> "Scale":
        metric, is_error = plan.metric, not plan.higher_is_better
        values = np.array(scores or [0.0, 1.0])
        if is_error:
            # The runner-up stays in view however far behind it is, unless it has blown up.
            leading = sorted({median for median in medians if 0 < median < 10 * min(medians) + 10})
            values = values[values <= REACH * max(leading[:2], default=math.inf)]
        elif metric == "r2":
            values = values[values >= min(-1.0, 10 * values.max())]
        low, high = float(values.min()), float(values.max())
        if is_error and low > 0 and high > 8 * low:
            return cls(metric, is_error, low, high, log=True)
        margin = 0 if high > low else abs(high) / 100 or 1
        return cls(metric, is_error, low - margin, high + margin, log=False)

    def holds(self, score: float | None) -> bool:
        return score is not None and self.low <= score <= self.high

    def shown(self, scores: list[float | None]) -> np.ndarray:
        """The scores, with NaN for those that it does not hold."""
        return np.array([score if self.holds(score) else None for score in scores], float)

    def apply(self, axes: Axes) -> None:
        """Make it the vertical axis, with a margin at both ends."""
        axes.set_yscale("log" if self.log else "linear")
        if self.log:
            margin = (self.high / self.low) ** 0.07
            axes.set_ylim(self.low / margin, self.high * margin)
        else:
            margin = (self.high - self.low) * 0.07
            axes.set_ylim(self.low - margin, self.high + margin)
        self.label(axes.yaxis)
        axes.grid(axis="y", color="#e8e8e8", lw=0.6)

    def label(self, axis: Axis) -> None:
        if self.log:
            style.log_ticks(axis)
        elif about(self.metric).percent is not None:
            axis.set_major_formatter(PercentFormatter(1))


@dataclass(frozen=True)
class Dimension:
    """How one key's values are laid along an axis."""

    key: str
    name: str
    listed: list[Any] | None  # None for a continuous range
    numeric: bool
    log: bool
    whole: bool

    @classmethod
    def of(cls, key: str, name: str, axis: Range | list[Any]) -> "Dimension":
        if isinstance(axis, Range):
            return cls(key, name, None, True, axis.log, axis.whole)
        if not all(map(is_number, axis)) or key.endswith("seed"):
            return cls(key, name, axis, False, False, False)
        axis = sorted(axis)
        gaps = np.diff(np.array(axis, float))
        log = axis[0] > 0 and axis[-1] >= 10 * axis[0] and gaps.max() > 4 * gaps.min()
        log &= len(axis) > 2 and gaps[-1] != gaps.min()  # a step that misses the end is even
        # Beside a 0, values that span decades would fall on one spot: they are spaced evenly.
        crowded = not log and len(axis) > 2 and gaps[0] < gaps.sum() / 50 / len(axis)
        return cls(key, name, axis, not crowded, log, all(type(value) is int for value in axis))

    @property
    def is_category(self) -> bool:
        return self.listed is not None and not all(map(is_number, self.listed))

    def indices(self, points: list[PointScore]) -> np.ndarray:
        index = {repr(value): place for place, value in enumerate(self.listed or [])}
        return np.array([index[repr(point.values[self.key])] for point in points])

    def places(self, points: list[PointScore]) -> np.ndarray:
        if self.numeric:
            return np.array([point.values[self.key] for point in points], float)
        return self.indices(points)

    def label(self, axes: Axes, side: str, ticks: int = TICKS, cells: bool = False) -> None:
        axis = getattr(axes, f"{side}axis")
        axis.set_label_text(shorten(self.name).replace("_", " "))
        if self.listed and (cells or not self.numeric):
            chosen = range(0, len(self.listed), math.ceil(len(self.listed) / ticks))
            names = [value_name(self.listed[place]) for place in chosen]
            slanted = side == "x" and max(map(len, names)) * len(names) > 6.5 * ticks
            slant = {"rotation": 20, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
            axis.set_ticks(chosen, names, **slant)
            axes.set(**{f"{side}lim": (-0.5, len(self.listed) - 0.5)})
        elif self.log:
            axes.set(**{f"{side}scale": "log"})
            style.log_ticks(axis, min(ticks, 9))
        else:
            axis.set_major_locator(MaxNLocator(ticks, integer=self.whole, steps=[1, 2, 5, 10]))

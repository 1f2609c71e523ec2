"""Standardising by a running level and scale, which no single value can move far."""

from typing import Any

import numpy as np

from rcx._runtime.compiler import inlined, kernel

FIRST = 16  # rows that set a channel's level and scale
_CLIP = 5.0  # in scales: the most that one row can move them

# A channel's record, which model files hold as it is.
MOMENTS = np.dtype(
    [
        ("rows", "i8"),  # those that had a value
        ("level", "f8"),
        ("scale", "f8"),
        ("z", "f8"),  # the last row's
        ("clipped", "i8"),  # how many rows running
        ("first", "f8", FIRST),  # the first values, largest first
    ]
)


def blank(channels: int) -> np.ndarray:
    """The moments of so many channels, before any row."""
    moments = np.zeros(channels, MOMENTS)
    moments["first"] = -np.inf
    return moments


@inlined
def exchange(ranked: np.ndarray, old: float, new: float) -> None:
    """Exchange one value of a list that runs from large to small."""
    i = 0
    while i + 1 < len(ranked) and ranked[i] != old:
        i += 1
    while i + 1 < len(ranked) and ranked[i + 1] > new:
        ranked[i] = ranked[i + 1]
        i += 1
    while i > 0 and ranked[i - 1] < new:
        ranked[i] = ranked[i - 1]
        i -= 1
    ranked[i] = new


@kernel
def standardise(moments: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (3, steps, channels) with the running level and scale before each row, and the
    row's z = clip((value - level) / scale). A missing value repeats the last z."""
    for t in range(len(values)):
        for c in range(len(moments)):
            own, value = moments[c], values[t, c]
            out[0, t, c], out[1, t, c] = own.level, own.scale
            if not np.isnan(value):
                _move(own, value)
            out[2, t, c] = own.z


@inlined
def _move(moments: Any, value: float) -> None:
    moments.rows += 1
    if moments.rows <= FIRST:  # by ranks, since nothing can yet say that a value is wild
        first = moments.first[:]
        exchange(first, -np.inf, value)
        moments.level = first[moments.rows // 2]
        moments.scale = (first[2] - first[FIRST - 3]) / 2 if moments.rows == FIRST else 0.0
        return
    change, rate = value - moments.level, max(1 / moments.rows, 1 / 256)
    if moments.scale > 0:
        moments.z = min(max(change / moments.scale, -_CLIP), _CLIP)
        change = moments.z * moments.scale
    moments.clipped = moments.clipped + 1 if abs(moments.z) == _CLIP else 0
    # Creeping after a large jump would inflate the scale for thousands of rows.
    moments.level = value if moments.clipped >= FIRST else moments.level + rate * change
    moments.scale = np.hypot(np.sqrt(1 - rate) * moments.scale, np.sqrt(rate) * change)

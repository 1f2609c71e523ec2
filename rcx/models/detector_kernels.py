"""Scoring rows one at a time, each against its own past.

A channel is watched through six statistics. Each has a normal range, taken from its extremes in
past blocks of rows, and a row's score is how far the worst of them reaches: 1 is the range's edge.
"""

from typing import Any

import numpy as np

from rcx._runtime.compiler import inlined, kernel
from rcx.learning.kernels import rotate
from rcx.preprocessing.running import FIRST, exchange

BLOCK, BLOCKS = 32, 512  # extremes are kept for blocks of so many rows, and for so many blocks
RECENT = 16  # blocks; what a quarter of them reach is the new normal
SHAPE, STRIDE = 8, 4  # a shape is so many smoothed values, so many rows apart
UNSCORED = 4 * BLOCK  # rows before there is a normal range
QUIET = 2 * BLOCK  # rows for which an alarm is not repeated
SETTLING = 48  # rows after a long gap, in which only the value itself is judged

VALUE, ERROR, MEAN, ROUGHNESS, NOVELTY, UNCERTAINTY = range(6)
# How far past its highest and its lowest normal extreme each statistic may go. The smooth ones
# have had fewer independent draws, so their next record is the larger step.
_MARGINS = np.array([[1.1, 1.1], [1.1, 1.1], [1.7, 1.7], [1.7, 1.5], [1.1, 1.1], [2.4, 2.4]])
_FLOOR = 2.15  # times the median extreme: 4.4 standard deviations of Gaussian noise
_GAP = 1.5  # an extreme this many times the next is an anomaly
_HIGHEST = 1e6  # the score of any change in what had never varied

# A channel's record, which model files hold as it is. Histories run newest first.
WATCH = np.dtype(
    [
        ("rows", "i8"),
        ("unsettled", "i8"),  # rows to go; the slow units' echo lasts until -SETTLING
        ("last", "f8"),  # the value, clipped, as the means have it
        ("mean", "f8"),
        ("change", "f8"),  # the mean absolute one
        ("leverage", "f8"),  # the readout's, smoothed, times the rows that it has learnt
        ("lately", "f8"),  # the fading peak of the score that is this channel's own
        ("trail", "f8", SHAPE * STRIDE),  # a faster mean
        ("shapes", "f8", BLOCKS * BLOCK // STRIDE),  # every STRIDE-th of those; inf if anomalous
        ("recent", "f8", (6, 2, RECENT)),  # each block's maximum, and minus its minimum
        ("extremes", "f8", (6, 2, BLOCKS)),  # the same, with one entry for a whole anomaly
        ("ranked", "f8", (6, 2, BLOCKS)),  # those, largest first
        ("blocks", "i8"),  # how many they are
        ("anomalous", "i8", 2),  # whether this block is, and the last was
        ("centre", "f8", 6),
        ("reach", "f8", (6, 2)),  # from the centre up and down to the edges of the normal range
        ("beyond", "i8", 6),  # the last row at which each passed the threshold
        ("alarm", "i8"),  # the row of the last
        ("peak", "f8"),  # the highest score since
    ]
)


def blank(channels: int) -> np.ndarray:
    """The watches of so many channels, before any row."""
    watches = np.zeros(channels, WATCH)
    watches["recent"] = watches["extremes"] = watches["ranked"] = -np.inf
    watches["shapes"] = watches["reach"] = watches["peak"] = np.inf
    return watches


@inlined
def _push(history: np.ndarray, value: float) -> None:
    for i in range(len(history) - 1, 0, -1):
        history[i] = history[i - 1]
    history[0] = value


@inlined
def _smooth(watch: Any, value: float) -> None:
    if watch.rows <= FIRST + 1:
        watch.last = watch.mean = watch.trail[0] = value
    watch.mean += (value - watch.mean) / 16
    watch.change += (abs(value - watch.last) - watch.change) / min(max(watch.rows - FIRST, 1), 16)
    watch.last = value
    _push(watch.trail[:], watch.trail[0] + (value - watch.trail[0]) / STRIDE)


@inlined
def _novelty(watch: Any, work: np.ndarray) -> float:
    """The distance from the latest shape to the nearest earlier one that does not overlap it."""
    distances = work[: max(0, (watch.rows - FIRST) // STRIDE - 2 * SHAPE)]
    for j in range(len(distances)):
        distances[j] = 0.0
    for k in range(SHAPE):
        value, earlier = watch.trail[k * STRIDE], watch.shapes[SHAPE + k :]
        for j in range(len(distances)):
            distances[j] += (earlier[j] - value) ** 2
    nearest = np.inf
    for distance in distances:
        if distance < nearest:
            nearest = distance
    return np.sqrt(nearest) if nearest < np.inf else 0.0


@inlined
def _judge(
    watch: Any, statistics: np.ndarray, threshold: float, blamed: bool
) -> tuple[float, bool]:
    """A channel's score, and whether it raises an alarm: as an anomaly begins, or doubles.

    All channels share the readout's uncertainty, so it counts only for one that is `blamed`.
    """
    score, begins = 0.0, False
    for s in range(UNCERTAINTY + blamed):
        away = statistics[s] - watch.centre[s]
        reached = min(abs(away) / watch.reach[s, int(away < 0)], _HIGHEST)
        score = max(score, reached)
        if s == NOVELTY:
            watch.lately = max(score, 0.95 * watch.lately)
        if reached > threshold:
            begins |= watch.rows - watch.beyond[s] > QUIET
            watch.beyond[s] = watch.rows
    since = watch.rows - watch.alarm
    worsens = score > max(2 * watch.peak, threshold) and since > QUIET // 8
    raised = worsens or (begins and since > QUIET)
    watch.peak = score if raised else max(score, watch.peak)
    if raised:
        watch.alarm = watch.rows
    return score, raised


@inlined
def _remember(watch: Any, statistics: np.ndarray, anomalous: bool) -> None:
    if watch.rows % STRIDE == 0:
        _push(watch.shapes[:], np.inf if anomalous else watch.trail[0])
    watch.anomalous[0] |= anomalous
    for s in range(len(statistics)):
        for side, value in enumerate((statistics[s], -statistics[s])):
            recent = watch.recent[s, side]
            if watch.rows % BLOCK == 1:
                _push(recent, value)
            recent[0] = max(recent[0], value)


@inlined
def _file_block(watch: Any) -> None:
    """An anomaly makes one entry: its aftermath would bridge the gap to the normal extremes."""
    aftermath = watch.anomalous[1]
    _push(watch.anomalous[:], 0)
    watch.blocks = min(watch.blocks + 1 - aftermath, BLOCKS)
    for s in range(len(_MARGINS)):
        for side in range(2):
            extreme, history = watch.recent[s, side, 0], watch.extremes[s, side]
            if not aftermath:
                exchange(watch.ranked[s, side], history[-1], extreme)
                _push(history, extreme)
            elif extreme > history[0]:
                exchange(watch.ranked[s, side], history[0], extreme)
                history[0] = extreme


@inlined
def _normal_extreme(recent: np.ndarray, ranked: np.ndarray, centre: float) -> float:
    """The largest extreme that is common, or joined to the common ones by no wide gap, or recent
    and repeated. The record itself is never normal."""
    k = max(1, len(ranked) // 10 - 1)
    while k > 1 and ranked[k - 1] - centre <= _GAP * (ranked[k] - centre):
        k -= 1
    normal = ranked[k]
    for candidate in recent:
        reached = 0
        for other in recent:
            reached += other >= candidate
        if reached >= RECENT // 4:
            normal = max(normal, candidate)
    return normal - centre


@inlined
def _set_ranges(watch: Any, channels: int) -> None:
    count = watch.blocks
    # Chance sets more records while blocks are few, and the more channels there are.
    caution = (1 + 1.5 / count + 25 / count**2) * (1 + 0.07 * np.log(channels))
    for s in range(len(_MARGINS)):
        ranked, recent = watch.ranked[s], watch.recent[s, :, : watch.rows // BLOCK - 1]
        high, low = ranked[0, (count - 1) // 2], -ranked[1, (count - 1) // 2]
        centre = watch.centre[s] = (high + low) / 2
        # A side that has never moved, as below a count that is mostly 0, borrows from the other.
        least = max(_FLOOR * (high - low) / 2, (ranked[0, 1] + ranked[1, 1]) / 10)
        least = max(least, 1e-12 * abs(centre), 1e-300)
        upper, lower = count // 4, 3 * count // 4
        spread = (ranked[0, upper] - ranked[0, lower] + ranked[1, upper] - ranked[1, lower]) / 2
        for side, sign in enumerate((1, -1)):
            normal = _normal_extreme(recent[side], ranked[side, :count], sign * centre)
            reach = max(_MARGINS[s, side] * normal, least)
            if s == VALUE:  # a slow signal has shown few of its extremes: allow for their spread
                reach = max(reach, min((high - low) / 2 + 4 * spread, 1.7 * normal))
            watch.reach[s, side] = caution * reach
    watch.reach[NOVELTY, 1] = watch.reach[UNCERTAINTY, 1] = np.inf  # nothing is too familiar


@kernel
def score_rows(
    watches: np.ndarray,
    threshold: float,
    start: int,
    stop: int,
    values: np.ndarray,
    standard: np.ndarray,
    features: np.ndarray,
    out: np.ndarray,
    factor: np.ndarray,
    tally: np.ndarray,
    forgetting: float,
    noise_std: float,
) -> int:
    """Predict each of some rows from its `features`, score it, and learn it if it is normal.

    Fills `out` (3, steps, watched) with the predictions, scores and alarms, and returns how many
    rows were learnt. `standard` is from `running.standardise`; the rest is the posterior's.
    """
    channels, learnt = len(watches), 0
    unknown, target = np.full((1, channels), np.nan), np.empty((1, channels))
    z, spread = np.empty((1, channels)), np.empty((1, channels))
    statistics, work = np.empty(len(_MARGINS)), np.empty(BLOCKS * BLOCK // STRIDE - 2 * SHAPE)
    for t in range(start, stop):
        row = features[t : t + 1]
        rotate(factor, tally, forgetting, 1.0, row[:0], row, unknown, z, spread)
        normal, informative, blamed = True, False, 0
        for c in range(channels):
            blamed = c if watches[c].lately > watches[blamed].lately else blamed
        for c in range(channels):
            watch, level, scale = watches[c], standard[0, t, c], standard[1, t, c]
            out[0, t, c], out[1, t, c], out[2, t, c] = level + scale * z[0, c], np.nan, 0.0
            if np.isnan(values[t, c]):
                target[0, c], watch.unsettled = z[0, c], min(max(watch.unsettled, 0) + 2, SETTLING)
                continue
            target[0, c] = standard[2, t, c]
            watch.rows += 1
            _smooth(watch, level + scale * target[0, c])
            watch.leverage += (tally[0] * (spread[0, c] ** 2 - 1) - watch.leverage) / 16
            statistics[VALUE] = values[t, c]
            statistics[ERROR] = (values[t, c] - out[0, t, c]) / spread[0, c]
            statistics[MEAN] = watch.mean
            statistics[ROUGHNESS] = np.sqrt(watch.change)
            statistics[NOVELTY] = _novelty(watch, work)
            statistics[UNCERTAINTY] = np.sqrt(watch.leverage)
            if watch.rows > UNSCORED:
                for s in range(ERROR, len(statistics)):
                    if watch.unsettled > (-SETTLING if s == UNCERTAINTY else 0):
                        statistics[s] = watch.centre[s]
            informative |= watch.unsettled <= 0 or watch.rows <= UNSCORED
            watch.unsettled -= 1
            out[1, t, c], out[2, t, c] = _judge(watch, statistics, threshold, c == blamed)
            normal &= out[1, t, c] <= 1
            _remember(watch, statistics, out[1, t, c] > 1)
            if watch.rows % BLOCK == 0 and watch.rows > BLOCK:  # the first goes to settling
                _file_block(watch)
                if watch.rows >= UNSCORED:
                    _set_ranges(watch, channels)
        if normal and informative:
            learnt += rotate(factor, tally, forgetting, noise_std, row[:0], row, target, z, spread)
    return learnt

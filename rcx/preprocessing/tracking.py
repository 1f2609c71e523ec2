"""Following one series with a bank of Kalman filters, each weighted by its recent likelihood.

The filters share their transition and differ in their gains, which depend on no data. Each runs
once for every power, and its noise variance is concentrated out of its likelihood, so a series
needs no scaling and no fit: every number after row t depends on rows up to t alone.
"""

from typing import NamedTuple

import numpy as np

from rcx._runtime.compiler import inlined, kernel, spliced
from rcx._runtime.elementary import exp, largest, log, total
from rcx._runtime.products import dot
from rcx.preprocessing.kalman import Transition

# A series' running summary. The first four are of its next value and of its last.
PREDICTION, SPREAD, INNOVATION, EXCESS = range(4)  # the excess is what was discounted
CLEAN, OFFSET = 4, 5  # the value without its excess, less the offset: the sum of sudden shifts
LEVEL, CHANGE, SEASONAL_CHANGE, ZEROS = range(6, 10)  # moving means: of sizes, and of being 0
MEAN, PEAK = 10, 11  # the clean values' mean over the long run, and the largest size
AGE, COUNTS, SIGNED = range(12, 15)  # the rows read; all were small whole numbers; one was below 0
_FRACTIONS, _MASS, _WEIGHT, _TESTS, _VOLATILITY, _STRAYS, _STREAK, _ABSENT, _BARRED = range(15, 24)
SUMMARY = 24
# What is kept of each filter. Its last few forecasts far ahead are pending, until their rows come.
_BASE, _SQUARES, _LOG_SPREADS, _MISSES, SHARE, _FAR_SHARE, _PENDING = range(7)
PENDING = 4
SCORES = _PENDING + PENDING

# No filter is the truth, so none should win outright. Its log-likelihood counts by this share, and
# for no more than so many rows; its log error far ahead by this much a window, once there are many.
_NEAR, _ROWS = 0.45, 100
_FAR, _WINDOWS = 3.0, 40
_BEHIND = 6.0  # far ahead, the most that a poor likelihood counts against a filter
_CALM = 3.0  # how far restless filters are doubted for a rate, which few rows cannot show to move
_RECENT = 0.97  # what the moving means keep at each step
_LONG_RUN = 1000
WILD = 5.0  # spreads from the prediction, past which a value is discounted
_LASTING = 3  # so many wild values in a row, on one side, are a shift of level
MILD = 0.25  # nearly the logarithm, but a trend after it is not carried on exponentially
_FINE = 20  # rows in a stride
_SMALL_COUNT = 100
_ROUNDING = 1e-11  # of the level: even a constant is predicted no better
_GROWTH = 10.0  # times the series' peak: the most that a forecast after a power may reach


class Filters(NamedTuple):
    """A bank, as its kernel reads it."""

    T: Transition
    seen: np.ndarray  # (states,)
    powers: np.ndarray
    gains: np.ndarray  # (ages, states + 2, filters): then the error's spread, and its logarithm
    periods: np.ndarray  # rounded: those within the history, the shortest first; or else [1]
    patience: int  # the first rows, in which a peak may yet turn out to be seasonal
    memory: float  # the fewest rows over which the filters are compared
    restless: np.ndarray  # (filters,): the log of how far an error moves each one's forecasts
    stride: int  # the rows from one forecast far ahead to the next
    far: np.ndarray  # (states,): maps a state to the value `PENDING` strides ahead
    ahead: np.ndarray  # (steps, states): maps it to the values to come
    growth: np.ndarray  # (steps, filters): each step's error variance over the first step's


class Memory(NamedTuple):
    """All that the bank knows of a series."""

    summary: np.ndarray
    scores: np.ndarray  # (SCORES, powers, filters)
    flat_scores: np.ndarray  # the same, as (SCORES, powers x filters)
    states: np.ndarray  # (powers, states, filters)
    history: np.ndarray  # (2, rows): a ring of the clean values, and one of their excesses


@inlined
def _bent(y: float, power: float, level: float) -> float:
    if power == 1:
        return y
    y = max(y, 1e-3 * level, 1e-100)
    return y**power / power if power else np.log(y)


@inlined
def _unbent(z: float, power: float, peak: float) -> float:
    if power == 1:
        return z
    if power == MILD:  # the usual one, for which `**` would take most of the time
        y = (max(power * z, 0.0) ** 2) ** 2
    else:
        y = max(power * z, 0.0) ** (1 / power) if power else np.exp(z)
    return min(y, _GROWTH * peak)


@inlined
def _is_rate(own: np.ndarray) -> bool:
    """Of small counts and sporadic values, only the mean is of use, and one row says little."""
    return own[COUNTS] > 0 or own[ZEROS] > 0.1


@inlined
def _is_wild(bank: Filters, known: Memory, y: float) -> bool:
    own, rows = known.summary, known.history.shape[1]
    error, age = y - own[PREDICTION], int(own[AGE])
    # Where wild values are common they are part of the series, and after a gap it may be anywhere.
    bound = WILD * own[SPREAD] * (1 + own[_STRAYS] / 2) * np.sqrt(1 + own[_ABSENT])
    bound = max(bound, 2 * own[SEASONAL_CHANGE])  # a smooth series may turn sharply
    if not own[_WEIGHT] and error < 0 and not own[COUNTS]:  # the spread rests on one value
        bound = 0.0
    if own[ZEROS] > 0.1:  # sporadic: far from its mean whenever it is not 0
        bound = max(bound, 10 * own[PEAK] if own[PEAK] else np.inf)
    if age < bank.patience:
        bound = max(bound, 3 * own[PEAK] if error > 0 or own[SIGNED] else 0.75 * own[PREDICTION])
    for period in bank.periods:
        if 1 < period <= age and known.history[1, (age - period) % rows] * error > 0:
            return False  # it came a season ago too
    return abs(error) > max(bound, _ROUNDING * own[LEVEL])


@inlined
def _weigh(bank: Filters, known: Memory, y: float, errors: np.ndarray) -> None:
    """Note every filter's `errors` (powers, filters) of `y`, and weigh them into its likelihood."""
    own, scores = known.summary, known.scores
    gains = bank.gains[min(int(own[AGE]), len(bank.gains) - 1)]
    kept = 1 - 1 / (max(bank.memory, own[AGE] / 5) * (10 if _is_rate(own) else 1))
    own[_WEIGHT] = kept * own[_WEIGHT] + 1
    spreads, log_spreads = gains[-2], gains[-1]
    for p, power in enumerate(bank.powers):
        z = _bent(y, power, own[LEVEL])
        stretch = (1 - power) * _bent(y, 0.0, own[LEVEL])
        base, squares, logs = scores[_BASE, p], scores[_SQUARES, p], scores[_LOG_SPREADS, p]
        for m in range(len(base)):
            error = errors[p, m] = z - base[m]
            squares[m] = kept * squares[m] + (error / spreads[m]) ** 2
            logs[m] = kept * logs[m] + log_spreads[m] + stretch


@inlined
def _shift(bank: Filters, known: Memory, y: float) -> None:
    """Move every filter's level, so that it would have predicted `y`."""
    for p, power in enumerate(bank.powers):
        z = _bent(y, power, known.summary[LEVEL])
        for m in range(known.states.shape[2]):
            known.states[p, 0, m] += z - known.scores[_BASE, p, m]


@inlined
def _begin(bank: Filters, known: Memory, y: float) -> None:
    """Take `y` for the series' first value."""
    own = known.summary
    for i in range(SUMMARY):
        own[i] = 0.0
    own[LEVEL], own[_VOLATILITY] = abs(y), 1.0
    _shift(bank, known, y)


@inlined
def _advance(bank: Filters, known: Memory, errors: np.ndarray) -> None:
    """Correct every filter's state by its error, move it on a row, and note what it predicts.

    The transition mixes a state with its neighbour at most, so each pair moves in place.
    """
    T, gains = bank.T, bank.gains[min(int(known.summary[AGE]), len(bank.gains) - 1)]
    for p in range(len(errors)):  # iterating would hide that a row is contiguous
        base, error, i = known.scores[_BASE, p], errors[p], 0
        for m in range(len(base)):
            base[m] = 0.0
        while i < len(bank.seen):
            j = T.partner[i]
            first, second, gain, other = known.states[p, i], known.states[p, j], gains[i], gains[j]
            own, cross, seen = T.own[i], T.cross[i], bank.seen[i]
            if j == i:
                for m in range(len(base)):
                    first[m] = own * (first[m] + gain[m] * error[m])
            else:
                back, kept = T.cross[j], T.own[j]
                for m in range(len(base)):
                    a, b = first[m] + gain[m] * error[m], second[m] + other[m] * error[m]
                    first[m], second[m] = own * a + cross * b, kept * b + back * a
            for m in range(len(base)):  # of a pair, only the first is seen
                base[m] += seen * first[m]
            i = j + 1
        for m in range(len(base)):
            error[m] = 0.0


@inlined
def _test(bank: Filters, known: Memory, y: float) -> None:
    """Score each filter's forecast of `y` from far back, and let it make the next."""
    own, turn = known.summary, int(known.summary[AGE]) // bank.stride
    kept = 1 - bank.stride / max(bank.memory, own[AGE] / 5, _WINDOWS * PENDING * bank.stride)
    due = turn > PENDING and own[AGE] > PENDING * bank.stride + bank.periods[0] + 2
    own[_TESTS] = kept * own[_TESTS] + due
    for p, power in enumerate(bank.powers):
        pending, misses = known.scores[_PENDING + turn % PENDING, p], known.scores[_MISSES, p]
        peak = own[PEAK]
        for m in range(len(pending) if due else 0):
            misses[m] = kept * misses[m] + abs(y - _unbent(pending[m], power, peak))
        for m in range(len(pending)):
            pending[m] = 0.0
        for i in range(len(bank.far)):
            state, far = known.states[p, i], bank.far[i]
            for m in range(len(pending)):
                pending[m] += far * state[m]


@inlined
def _normalise(shares: np.ndarray) -> None:
    """From their logarithms, less a constant."""
    best = largest(shares)
    for m in range(len(shares)):
        behind = shares[m] - best
        share = exp(behind)
        shares[m] = share if behind > -15 else 0.0
    factor = 1 / total(shares)
    for m in range(len(shares)):
        shares[m] *= factor


@inlined
def _reweigh(bank: Filters, known: Memory) -> None:
    """Each filter's shares: by its likelihood, and by its errors far ahead."""
    own, scores, weights = known.summary, known.scores, known.flat_scores
    windows = own[_TESTS] / PENDING
    near, far = _NEAR / (1 + own[_WEIGHT] / _ROWS), _FAR * windows**2 / (windows + _WINDOWS)
    doubt, most = 0.0, _BEHIND
    if _is_rate(own):
        near, far, doubt, most = 1.0, 0.0, _CALM, np.inf
    for p, power in enumerate(bank.powers):
        rounding = 1e-24 * own[LEVEL] ** (2 * power) + 1e-300
        shares, squares, logs = scores[SHARE, p], scores[_SQUARES, p], scores[_LOG_SPREADS, p]
        half = own[_WEIGHT] / 2
        for m in range(len(shares)):
            misfit = half * log(squares[m] + rounding) + logs[m]
            shares[m] = -near * misfit - doubt * bank.restless[m]
    # The best filter for tomorrow may be a poor one for the next minute.
    least, rounding = largest(weights[SHARE]) - most, 1e-12 * own[LEVEL] + 1e-300
    for p, power in enumerate(bank.powers):
        barred = np.inf if power < 1 and len(bank.powers) > 1 and own[_BARRED] else 0.0
        shares, far_shares, misses = scores[SHARE, p], scores[_FAR_SHARE, p], scores[_MISSES, p]
        for m in range(len(shares)):
            loss = barred + far * log(misses[m] + rounding)
            far_shares[m], shares[m] = max(shares[m], least) - loss, shares[m] - loss
    _normalise(weights[SHARE])
    _normalise(weights[_FAR_SHARE])


@inlined
def _foresee(bank: Filters, known: Memory, out: np.ndarray, work: np.ndarray) -> None:
    """Fill `out` (2, steps) with the mixture's forecast and its spread."""
    own, scores, size, steps = known.summary, known.scores, len(bank.seen), out.shape[1]
    spreads = bank.gains[min(int(own[AGE]), len(bank.gains) - 1), size]
    mixed, variances, rows = work[0, :size], work[1, : len(spreads)], max(own[_WEIGHT], 1.0)
    windows = own[_TESTS] / PENDING
    for h in range(steps):
        out[0, h] = out[1, h] = 0.0
    for far in range(1 + (steps > 1)):
        for p, power in enumerate(bank.powers):
            shares, squares = scores[SHARE + far, p], scores[_SQUARES, p]
            share = total(shares)
            for m in range(len(shares)):
                variances[m] = shares[m] * squares[m] * spreads[m] ** 2
            for i in range(size if steps > 1 else 0):
                mixed[i] = dot(known.states[p, i], shares)
            for h in range(steps if share else 0):
                z = dot(bank.ahead[h], mixed) if h else dot(scores[_BASE, p], shares)
                y = _unbent(z / share, power, own[PEAK])
                slope = 1.0 if power == 1 else y / max(power * z / share, 1e-100) if power else y
                blend = min(1.0, h / (2 * bank.stride)) * windows**2 / (windows**2 + 100)
                blend = blend if far else 1 - blend
                out[0, h] += blend * share * y
                out[1, h] += blend * slope**2 * dot(bank.growth[h], variances)
    # Few errors say little of their variance, and before any, only the series' size does.
    unknown = ((0.3 if own[_WEIGHT] < 1.5 else _ROUNDING) * own[LEVEL]) ** 2
    for h in range(steps):
        out[1, h] = np.sqrt(out[1, h] / rows * (1 + 2 / rows) * own[_VOLATILITY] + unknown)


@inlined
def _summarise(known: Memory, y: float, season: int) -> None:
    """Take a value that is believed into the moving means."""
    own, clean = known.summary, known.history[0]
    age, value = int(own[AGE]), y - own[OFFSET]
    own[_MASS] = _RECENT * own[_MASS] + 1
    own[LEVEL] += (abs(y) - own[LEVEL]) / own[_MASS]
    own[ZEROS] += ((y == 0) - own[ZEROS]) / own[_MASS]
    own[MEAN] += (value - own[MEAN]) / min(age + 1, _LONG_RUN)
    own[PEAK], own[SIGNED] = max(own[PEAK], abs(y)), max(own[SIGNED], 1.0 * (y < 0))
    if age:
        rate = 1 / max(1.0, own[_MASS] - _RECENT**age)  # the first row brought no change
        last, before = clean[(age - 1) % len(clean)], clean[(age - season) % len(clean)]
        own[CHANGE] += rate * (abs(value - last) - own[CHANGE])
        change = abs(value - (before if age >= season else last))
        own[SEASONAL_CHANGE] += rate * (change - own[SEASONAL_CHANGE])


@spliced
def _observe(bank: Filters, known: Memory, y: float, errors: np.ndarray) -> float:
    """Take in one row; returns the value that stands for it."""
    own = known.summary
    error, spread = y - own[PREDICTION], own[SPREAD]
    own[_STRAYS] *= 0.99
    own[INNOVATION] = own[EXCESS] = 0.0
    if np.isnan(y):
        own[_ABSENT] += 1
        return own[PREDICTION]
    if not own[_MASS]:
        _begin(bank, known, y)
    elif _is_wild(bank, known, y):
        own[_STREAK] = own[_STREAK] * (own[_STREAK] * error > 0) + np.sign(error)
        own[_VOLATILITY] *= 1.1
        if abs(own[_STREAK]) < _LASTING:
            own[_STRAYS] += abs(own[_STREAK]) == 1
            own[EXCESS] = error
            return own[PREDICTION]
        if not own[_WEIGHT]:  # it was the first value that was wild
            _begin(bank, known, y)
        elif bank.stride > _FINE:  # a few rows say nothing of so far ahead: the filters may judge
            _weigh(bank, known, y, errors)
            _summarise(known, y, bank.periods[0])
            return y
        else:
            own[OFFSET] += error
            _shift(bank, known, y)
    else:
        own[INNOVATION] = error
        _weigh(bank, known, y, errors)
        if spread and own[AGE] > bank.patience:
            surprise = min((error / spread) ** 2, WILD**2) * own[_VOLATILITY]
            own[_VOLATILITY] += (1 - _RECENT) * (0.25 + 0.75 * surprise - own[_VOLATILITY])
    own[_STREAK] = own[_ABSENT] = 0
    _summarise(known, y, bank.periods[0])
    return y


@spliced
def _step(bank: Filters, known: Memory, y: float, whole: float, errors: np.ndarray) -> None:
    """Move `known` past one value, of which NaN is a gap, and which was a count if `whole`."""
    own, believed = known.summary, _observe(bank, known, y, errors)
    own[CLEAN], slot = believed - own[OFFSET], int(own[AGE]) % known.history.shape[1]
    known.history[0, slot], known.history[1, slot] = own[CLEAN], own[EXCESS]
    own[_FRACTIONS] = max(own[_FRACTIONS], 1.0 - (whole != 0 or np.isnan(y)))
    own[COUNTS] = not (own[_FRACTIONS] or own[SIGNED]) and own[LEVEL] < _SMALL_COUNT
    # After a power, a forecast lies nearer the median, and counts would not add up.
    barred = own[COUNTS] + own[SIGNED] > 0 or own[ZEROS] > 1e-3
    changed, own[_BARRED] = barred != own[_BARRED], barred
    _advance(bank, known, errors)
    own[AGE] += own[_MASS] > 0
    if own[AGE] % bank.stride == 0:
        _test(bank, known, believed)
    if own[AGE] < 100 or own[AGE] % 4 == 0 or changed:  # the dearest part, and slow to move
        _reweigh(bank, known)


@kernel
def track(
    bank: Filters,
    memories: np.ndarray,
    rows: np.ndarray,
    edges: np.ndarray,
    origins: np.ndarray,
    backlog: int,
    memory: np.ndarray,
    known: Memory,
    summaries: np.ndarray,
    forecasts: np.ndarray,
) -> None:
    """Follow some series, whose `rows` (value, whole) stand end to end between `edges`.

    Each starts from its row of `memories`, which moves along all but its last `backlog` rows.
    Fills `summaries` (rows, SUMMARY) after each row, and `forecasts` (origins, 2, steps) after the
    rows in `origins`, which ascend. `memory` is room for one series', and `known` holds its parts.
    """
    own, errors, due = known.summary, np.zeros(known.scores.shape[1:]), 0
    scratch, coming = np.empty((2, max(known.states.shape))), np.empty((2, 1))
    for series in range(len(memories)):
        kept = memories[series]
        for i in range(len(memory)):
            memory[i] = kept[i]
        for t in range(edges[series], edges[series + 1]):
            _step(bank, known, rows[t, 0], rows[t, 1], errors)
            _foresee(bank, known, coming, scratch)
            own[PREDICTION], own[SPREAD] = coming[0, 0], coming[1, 0]
            for i in range(SUMMARY):
                summaries[t, i] = own[i]
            while due < len(origins) and origins[due] == t:
                _foresee(bank, known, forecasts[due], scratch)
                due += 1
            for i in range(len(memory) if t + 1 + backlog == edges[series + 1] else 0):
                kept[i] = memory[i]

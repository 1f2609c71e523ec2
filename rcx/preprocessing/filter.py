"""Following a channel's trend and seasons, so that a reservoir need only learn the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from rcx.preprocessing import kalman
from rcx.preprocessing.spectrum import bridged, harmonics
from rcx.preprocessing.structure import Structure

VALUE, INNOVATION, BASE, SPREAD = range(4)  # a trace's rows: value = base + spread * innovation

_SETTLED, _CYCLES = 3000, 4  # steps, and cycles of the longest season, after which gains stay put
_RECENT, _ALL_CHANNELS = 2000, 16_000  # the rows that a fit reads of one channel, and of all
_ROUNDS, _TOLERANCE = 30, 0.02  # of the log-likelihood
# Over the channel's variance: the first level's, and the least of any step, for noiseless data.
_UNKNOWN, _LEAST = 10.0, 1e-10


@dataclass(frozen=True, eq=False)
class Filter:
    """The Kalman filter of a `Structure`. It learns each series' own level, slope and seasons as
    the values arrive; only how fast those change, the `variances`, is fitted beforehand.

    A value that is NaN is a gap, through which the filter runs on its own prediction.
    """

    trend: str
    seasons: Sequence[Sequence[float]]
    variances: np.ndarray

    def __post_init__(self) -> None:
        if self.variances.shape != (2 * self.size + 1,):
            raise ValueError("a filter's variances do not suit its trend and seasons")

    @cached_property
    def _structure(self) -> Structure:
        return Structure(self.trend, self.seasons)

    @cached_property
    def _gains(self) -> np.ndarray:
        steps = max([_SETTLED, *(int(_CYCLES * season[0]) for season in self.seasons)])
        return _gains(self._structure, self.variances, np.zeros(steps, bool))

    @property
    def size(self) -> int:
        return len(self._structure.seen)

    def start(self, value: float) -> np.ndarray:
        """The state before a series' first value."""
        return np.append(value, np.zeros(self.size - 1))

    def follow(
        self, state: np.ndarray, age: int, trace: np.ndarray, start: int, stop: int, observed: bool
    ) -> None:
        """Move `state` along some steps of `trace`, whose values or else innovations are given."""
        if len(state) != self.size or age < 0:  # kernels check no bounds
            raise ValueError("the state is not this filter's")
        forward, seen = self._structure.forward, self._structure.seen
        kalman.follow(forward, seen, self._gains, state, age, trace, start, stop, observed)


def fit_filters(
    recordings: Sequence[np.ndarray], trend: str, periods: Sequence[float]
) -> tuple[Filter, ...]:
    """A filter for each channel of `recordings` (steps, channels), fitted to their last rows."""
    channels = recordings[0].shape[1]
    budget = int(max([min(_RECENT, max(200, _ALL_CHANNELS / channels)), *np.multiply(3, periods)]))
    longest = sorted(recordings, key=len, reverse=True)[:20]
    recent = [rows[-budget:] for rows in longest]
    enough = np.searchsorted(np.cumsum([len(rows) for rows in recent]), 2 * budget) + 1
    pieces = tuple(np.asarray(rows, float).tobytes() for rows in recent[:enough])
    return _fit_channels(pieces, channels, trend, tuple(periods))


@lru_cache(maxsize=32)  # trials and ensembles ask for the same filters again and again
def _fit_channels(
    pieces: tuple[bytes, ...], channels: int, trend: str, periods: tuple[float, ...]
) -> tuple[Filter, ...]:
    recordings = [np.frombuffer(piece).reshape(-1, channels) for piece in pieces]
    return tuple(_fit([r[:, c] for r in recordings], trend, periods) for c in range(channels))


def _fit(recordings: Sequence[np.ndarray], trend: str, periods: Sequence[float]) -> Filter:
    """Maximum likelihood, by MacKay's rule: each variance grows by what the smoother finds of it
    over what it expects. A part that the data lacks thus fades away."""
    lined = [bridged(values) for values in recordings]
    seasons = harmonics(lined[0], periods)
    structure = Structure(trend, seasons)
    size = len(structure.seen)
    whole = np.concatenate([values - values.mean() for values in lined])
    level = abs(lined[0].mean())
    scale = whole.var() if whole.std() > 1e-12 * level else level**2 or 1.0
    least = np.zeros(2 * size + 1)
    least[[0, size, -1]] = scale * np.array([_UNKNOWN, _LEAST, _LEAST])
    steps = np.concatenate([[0], *map(np.diff, lined)])
    sources, last = structure.guesses * np.mean(steps**2), -np.inf
    for _ in range(_ROUNDS):
        variances = sources @ structure.shares + least
        gains = [_gains(structure, variances, np.isnan(values)) for values in recordings]
        traces = [_trace(structure, *pair) for pair in zip(gains, recordings, strict=True)]
        likelihood = sum(map(_likelihood, traces))
        if abs(likelihood - last) < _TOLERANCE:
            break
        sums, last = np.zeros((2, len(least))), likelihood
        for own, trace in zip(gains, traces, strict=True):
            kalman.smoother_score(structure.back, structure.seen, own, trace[INNOVATION], sums)
        found, expected = sums @ structure.shares.T
        growth = np.divide(found, expected, np.ones(len(found)), where=expected > 0)
        sources = sources * growth.clip(0.01, 100)
    return Filter(trend, seasons, sources @ structure.shares + least)


def _gains(structure: Structure, variances: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    gains = np.empty((len(gaps), len(structure.seen) + 1))
    kalman.riccati(structure.forward, structure.seen, variances, gaps, gains)
    return gains


def _trace(structure: Structure, gains: np.ndarray, values: np.ndarray) -> np.ndarray:
    trace, state = np.empty((4, len(values))), np.zeros(len(structure.seen))
    first_known = values[np.isnan(values).argmin()]
    trace[VALUE], state[0] = values, 0 if np.isnan(first_known) else first_known
    kalman.follow(structure.forward, structure.seen, gains, state, 0, trace, 0, len(values), True)
    return trace


def _likelihood(trace: np.ndarray) -> float:
    known = trace[:, ~np.isnan(trace[VALUE])]
    return float(-np.log(known[SPREAD, 1:]).sum() - 0.5 * (known[INNOVATION] ** 2).sum())

"""A bank of filters that spans the ways in which a level, a slope and seasons may wander."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from rcx._runtime import threads
from rcx.preprocessing import kalman, tracking
from rcx.preprocessing.structure import Structure

# Each variance's prior: the range of its decimal logarithm, and the chance that it is 0. Only
# their ratios matter. A season's `sharp` harmonics are measured against its size.
_PRIORS = {
    "level": (-2.3, 0.5, 0.15),
    "bend": (-3.0, 0.0, 0.8),
    "slope": (-2.5, 0.2, 0.12),
    "swing": (-1.5, 0.5, 0.5),
    "season": (-1.5, 3.0, 0.12),
    "sharp": (-2.0, 0.3, 0.0),
    "drift": (-2.2, 1.0, 0.15),
    "noise": (-1.0, 0.5, 0.12),
}
# The first filters are the textbook's: the mean, the last value, that with a drift, a line with a
# fixed season, a walk with one, nearly the last season, and two slow exponential smoothers.
_SEASON = {"season": 1e3, "sharp": 1}
_SIMPLE: list[dict[str, float]] = [
    {"noise": 1},
    {"level": 1},
    {"level": 1, "slope": 1},
    {"noise": 1, "slope": 100} | _SEASON,
    {"level": 1, "slope": 1} | _SEASON,
    {"level": 0.1, "drift": 10} | _SEASON,
    *({"noise": 1, "level": level, "season": 0.1, "sharp": 1} for level in (5e-4, 5e-3)),
]
_WANDERING = "level", "bend", "swing", "drift"
_CALM = -3.0, 0.25  # in this share of the filters, all those shrink together by up to so much
_UNKNOWN, _LEAST_NOISE = 1e6, 1e-3  # the variances of the first level, and of exact values
_SETTLED, _CYCLES = 512, 6  # steps, and cycles of the longest season, after which gains stay put
_YOUNG = 160
FULL_SEASON = 60  # a period up to this can hold a peak of one step
_NO_ORIGINS = np.empty(0, np.int64)


class Track(NamedTuple):
    """The course of some series through a bank."""

    summaries: np.ndarray  # (rows, tracking.SUMMARY)
    forecasts: np.ndarray  # (origins, steps)
    spreads: np.ndarray


@dataclass(frozen=True, eq=False)
class Bank:
    """Filters of one `Structure`, each run on the values after each of the Box-Cox `powers`."""

    trend: str
    seasons: Sequence[Sequence[float]]
    powers: Sequence[float]
    variances: np.ndarray  # (filters, 2 states + 1), as `kalman.riccati` reads them
    lags: int  # the clean values that a series' memory keeps
    stride: int  # `tracking.PENDING` of these are how far ahead the filters are tested

    def __post_init__(self) -> None:
        if self.variances.shape[1] != 2 * len(self.structure.seen) + 1 or self.lags < 1:
            raise ValueError("a bank's variances do not suit its trend and seasons")

    @classmethod
    def of(
        cls,
        trend: str,
        seasons: Sequence[Sequence[float]],
        powers: Sequence[float],
        count: int,
        lags: int = 1,
        horizon: int = 1,
    ) -> "Bank":
        """With `count` filters, spread evenly over the priors. Nothing is random or fitted."""
        structure = Structure(trend, seasons)
        names = structure.names
        # Further seasons come last, so that the other variances are the same with and without.
        calm, noise, *points = _lattice(count, len(names) + 1)
        calm = 10 ** (_CALM[0] * (1 - calm / _CALM[1]).clip(0))
        sources, size, periods = [], np.ones(count), (season[0] for season in seasons)
        for name, point in zip(names, [*points, noise], strict=True):
            low, high, absent = _PRIORS[name]
            place = (point - absent) / (1 - absent)
            variance = 10 ** (low + (high - low) * place) * (place >= 0)
            variance[: len(_SIMPLE)] = [simple.get(name, 0) for simple in _SIMPLE[:count]]
            if name == "season":
                size = variance
            elif name == "sharp":
                variance *= size
            elif name == "drift":
                variance *= (size > 0) / next(periods)
            if name in _WANDERING:
                variance[len(_SIMPLE) :] *= calm[len(_SIMPLE) :]
            sources.append(variance)
        variances = np.transpose(sources) @ structure.shares
        variances[:, 0], variances[:, -1] = _UNKNOWN, variances[:, -1] + _LEAST_NOISE
        return cls(
            trend,
            seasons,
            powers,
            variances,
            lags,
            max(1, round(0.75 * horizon / tracking.PENDING)),
        )

    def thinned(self) -> "Bank":
        """Its first filters, which span the priors too: enough where one run follows another."""
        return replace(self, variances=self.variances[:32])

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.trend, self.seasons)

    @cached_property
    def periods(self) -> list[int]:
        """Those within the lags, rounded, the shortest first; [1] if there are none."""
        whole = sorted(round(season[0]) for season in self.seasons)
        return [period for period in whole if period < self.lags] or [1]

    @cached_property
    def _longest(self) -> float:
        return max((season[0] for season in self.seasons), default=1)

    @property
    def _settled(self) -> int:
        """The age whose gains say how errors grow with the steps ahead."""
        return 30 + int(3 * self._longest)

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        powers, filters, states = len(self.powers), len(self.variances), len(self.structure.seen)
        scores = tracking.SCORES, powers, filters
        return [(tracking.SUMMARY,), scores, (powers, states, filters), (2, self.lags)]

    @cached_property
    def _edges(self) -> list[int]:
        return np.cumsum([0, *map(np.prod, self._shapes)]).tolist()

    @property
    def size(self) -> int:
        """Of a series' memory, which is all zeros before its first value."""
        return self._edges[-1]

    def opened(self, memory: np.ndarray) -> tracking.Memory:
        """Views of a memory's parts."""
        parts = zip(self._edges, self._edges[1:], self._shapes, strict=False)
        summary, scores, *rest = (memory[a:b].reshape(shape) for a, b, shape in parts)
        return tracking.Memory(summary, scores, scores.reshape(len(scores), -1), *rest)

    def history(self, memories: np.ndarray) -> np.ndarray:
        """The last `lags` clean values of each memory, the oldest first."""
        ring = (memories[:, tracking.AGE, None].astype(int) + np.arange(self.lags)) % self.lags
        return np.take_along_axis(memories, self._edges[-2] + ring, axis=1)

    def track(
        self,
        filters: tracking.Filters,
        memories: np.ndarray,
        rows: np.ndarray,
        edges: np.ndarray,
        origins: np.ndarray = _NO_ORIGINS,
        backlog: int = 0,
    ) -> Track:
        """See `tracking.track`."""
        summaries, memory = np.empty((len(rows), tracking.SUMMARY)), np.empty(self.size)
        forecasts = np.empty((len(origins), 2, len(filters.ahead)))
        room = memory, self.opened(memory), summaries, forecasts
        tracking.track(filters, memories, rows, edges, origins, backlog, *room)
        return Track(summaries, forecasts[:, 0], forecasts[:, 1])

    def follow(self, values: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A new series' summaries, and each filter's share (powers, filters) at its end."""
        memory, rows = np.zeros((1, self.size)), np.column_stack([values, whole])
        track = self.track(self.filters(len(rows)), memory, rows, np.array([0, len(rows)]))
        return track.summaries, self.opened(memory[0]).scores[tracking.SHARE]

    def ages(self, rows: int) -> int:
        """How many gains are found for so many rows. They are dear, and short series need few."""
        return _YOUNG if rows < _YOUNG else max(_SETTLED, int(_CYCLES * self._longest))

    def filters(self, rows: int, steps: int = 1) -> tracking.Filters:
        """For series of up to so many rows, and forecasts of so many steps."""
        rows = max(rows, self._settled * (steps > 1))
        return _filters(self, _SETTLED if _YOUNG <= rows < _SETTLED else self.ages(rows), steps)


def _lattice(count: int, dimensions: int) -> np.ndarray:
    """(dimensions, count) points that fill the unit cube evenly: multiples of roots of primes."""
    primes = [n for n in range(2, 100) if all(n % d for d in range(2, n))][:dimensions]
    return np.outer(np.sqrt(primes), np.arange(1, count + 1)) % 1


@lru_cache(maxsize=4)
def _filters(bank: Bank, ages: int, steps: int) -> tracking.Filters:
    structure = bank.structure
    shape = bank.trend, tuple(map(tuple, bank.seasons)), bank.variances.tobytes()
    gains, ahead = _gains(*shape, ages), _projections(structure, steps)
    periods = [round(season[0]) for season in bank.seasons if season[0] <= FULL_SEASON]
    echoes = _projections(structure, 30)[1:] @ gains[60, :-2]  # of one error, in later forecasts
    growth = (ahead @ gains[min(bank._settled, ages - 1), :-2]) ** 2
    growth[0] = 1
    return tracking.Filters(
        structure.forward,
        structure.seen,
        np.array(bank.powers, float),
        gains,
        np.array(bank.periods),
        max([1, *periods]) + 4,
        max(50.0, 2.0 * bank._longest),
        np.log1p(echoes.sum(axis=0) ** 2 / len(echoes)),
        bank.stride,
        _projections(structure, tracking.PENDING * bank.stride)[-1],
        ahead,
        growth.cumsum(axis=0),
    )


@lru_cache(maxsize=2)  # a run's backtest and its forecast have the same bank
def _gains(trend: str, seasons: Sequence[Sequence[float]], packed: bytes, ages: int) -> np.ndarray:
    structure = Structure(trend, seasons)
    size = len(structure.seen)
    variances = np.frombuffer(packed).reshape(-1, 2 * size + 1).copy()
    gains = np.empty((ages, size + 2, len(variances)))

    def solve(index: int) -> None:
        own, gaps = np.empty((ages, size + 1)), np.zeros(ages, bool)
        kalman.riccati(structure.forward, structure.seen, variances[index], gaps, own)
        gains[:, :-1, index], gains[:, -1, index] = own, np.log(own[:, -1])

    threads.each(solve, range(len(variances)))
    return gains


def _projections(structure: Structure, steps: int) -> np.ndarray:
    back, ahead = structure.back, np.tile(structure.seen, (steps, 1))
    for step in range(1, steps):
        ahead[step] = back.own * ahead[step - 1] + back.cross * ahead[step - 1, back.partner]
    return ahead

"""A series as a sum of slowly changing parts: a level, its slope, passing swings and seasons."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rcx.preprocessing.kalman import Transition

_DAMPING = 0.85  # what is left of a passing slope after a step
_SWINGS = (0.5, 0.9)  # and of a swing about the level


class Disturbance(NamedTuple):
    """One unknown variance, with its share in that of some states: at first, and at each step."""

    name: str
    guess: float  # over the variance of the series' steps
    first: dict[int, float]
    each: dict[int, float]


class Structure:
    """The state space model that a trend and seasons stand for. State 0 is the level.

    A season is its period, followed by the numbers of the harmonics that it has.
    """

    def __init__(self, trend: str, seasons: Sequence[Sequence[float]]) -> None:
        self._states: list[tuple[float, float, int, float]] = []
        self._sources: list[Disturbance] = []
        self._add_trend(trend)
        for kept in _SWINGS:
            self._add_passing("swing", self._add(kept), kept, 0.1)
        for period, *harmonics in seasons:
            self._add_season(period, harmonics)

        own, cross, partner, self.seen = map(np.array, zip(*self._states, strict=True))
        size, linked = len(own), np.flatnonzero(cross)
        self.forward = Transition(own, cross, partner)
        self.back = Transition(own, np.zeros(size), np.arange(size))
        self.back.cross[partner[linked]], self.back.partner[partner[linked]] = cross[linked], linked

        # (sources, variances): those of the first state, of each step, and last of the noise on z
        self.shares = np.zeros((len(self._sources) + 1, 2 * size + 1))
        self.shares[-1, -1] = 1
        for row, (_, _, first, each) in zip(self.shares, self._sources, strict=False):
            row[list(first)], row[size:][list(each)] = list(first.values()), list(each.values())
        self.guesses = np.array([*(source.guess for source in self._sources), 0.3])
        self.names = [*(source.name for source in self._sources), "noise"]

    def _add(self, own: float, cross: float = 0.0, partner: int = 0, seen: float = 1.0) -> int:
        """A new state, which takes `cross` times the state `partner` places after it."""
        index = len(self._states)
        self._states.append((own, cross, index + partner if cross else index, seen))
        return index

    def _add_passing(self, name: str, state: int, kept: float, guess: float) -> None:
        self._sources.append(Disturbance(name, guess, {state: 1 / (1 - kept**2)}, {state: 1}))

    def _add_trend(self, trend: str) -> None:
        bends = trend in ("damped", "curved")
        level = self._add(1.0, float(bends), 1)
        if trend != "none":
            self._sources.append(Disturbance("level", 0.1, {}, {level: 1}))
        if bends:
            self._add_passing("bend", self._add(_DAMPING, seen=0.0), _DAMPING, 0.005)
        if trend in ("linear", "curved"):
            self._add(1.0, 1.0, 1)  # a line, from 0
            self._sources.append(Disturbance("slope", 0.1, {self._add(1.0, seen=0.0): 1}, {}))

    def _add_season(self, period: float, harmonics: Iterable[float]) -> None:
        numbers = {}
        for number in harmonics:
            angle = 2 * np.pi * number / period
            numbers[self._add(np.cos(angle), np.sin(angle) * (2 * number < period), 1)] = number
            if 2 * number < period:
                numbers[self._add(np.cos(angle), -np.sin(angle), -1, seen=0.0)] = number
        smooth, sharp = ({state: k**-power for state, k in numbers.items()} for power in (4.0, 1.0))
        self._sources += [
            Disturbance("season", 1.0, smooth, {}),
            Disturbance("sharp", 0.1, sharp, {}),
            Disturbance("drift", 0.02 / period, {}, sharp),
        ]

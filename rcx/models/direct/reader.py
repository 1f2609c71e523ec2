"""Reading a series for the direct readouts: effects, then filters, then the shared reservoir."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rcx.models.direct import windows
from rcx.models.direct.windows import TRAITS, Course
from rcx.models.predictor import State
from rcx.network import stepping
from rcx.network.network import Network
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.effects import EARLIER, Effects, padded

BLOCK = 2048  # the rows whose features are held at once
_LINKED, _RECENT = 8, 4  # up to so many channels see so many of each other's last innovations


class Reading(NamedTuple):
    """What is known at some origins, less the effects. Arrays start with (origins, channels)."""

    window: np.ndarray
    traits: np.ndarray
    states: np.ndarray  # the reservoir's features
    innovations: np.ndarray  # the last few
    forecasts: np.ndarray  # the filters'
    spreads: np.ndarray
    naive: np.ndarray  # the seasonal naive forecast, less the filters'
    departures: np.ndarray  # of the truth from the filters' forecast, over the scale; or NaN
    scale: np.ndarray
    trust: np.ndarray
    summaries: np.ndarray

    def take(self, origins: slice | np.ndarray) -> "Reading":
        return Reading(*(part[origins] for part in self))


@dataclass(frozen=True, eq=False)
class Reader:
    """Every channel is a series of its own.

    A sample is whole once its last step has come. So a state stands `steps` rows back, with the
    rows since in its `backlog`, and each call reads those again.
    """

    network: Network
    bank: Bank
    effects: Effects | None
    channels: int  # that are forecast; any further inputs are known ones
    steps: int  # ahead, that have a readout
    traits: np.ndarray  # their means in training; empty where there were too few series to differ

    @property
    def direct_inputs(self) -> int:
        """The features besides the constant and the reservoir's."""
        links = self.channels * (self.channels - 1) * _RECENT * (self.channels <= _LINKED)
        return windows.window_width(self.bank, self.steps) * (1 + len(self.traits)) + links

    def start(self) -> State:
        x = np.tile(self.network.rest(), (self.channels, 1))
        return State(x, effects=None if self.effects is None else self.effects.shared)

    def features(self, reading: Reading) -> np.ndarray:
        """[1, window, window x each trait, the other channels' innovations, reservoir]."""
        window, count = reading.window, self.channels
        traits = np.tanh(reading.traits[..., : len(self.traits)] - self.traits)
        parts = [np.ones((*window.shape[:2], 1)), window]
        parts += [window * trait[..., None] for trait in np.moveaxis(traits, 2, 0)]
        for channel in range(count if 1 < count <= _LINKED else 0):  # weights of its own for each
            others = np.delete(reading.innovations, channel, axis=1).reshape(len(window), 1, -1)
            parts.append(others * (np.arange(count) == channel)[:, None])
        return np.concatenate([*parts, reading.states], axis=2)

    def effect(self, state: State, known: np.ndarray) -> tuple[np.ndarray, State]:
        """phi' beta of the row before `known` and of each of its own, and the state after them."""
        if self.effects is None or not len(known):
            return np.zeros((len(known) + 1, self.channels)), state
        # The inputs of a series' first row are not given: those of its second stand in.
        kept = padded(known[[0, 0]]) if state.known is None else state.known
        first, rows = kept[:1], np.vstack([kept[1:], known])
        effect = self.effects.features(rows, first[0]) @ state.effects
        return effect, state._replace(known=np.vstack([first, rows[-EARLIER - 1 :]]))

    def read(
        self, state: State, inputs: np.ndarray, origins: np.ndarray, horizon: int = 0
    ) -> tuple[Reading, list[Course], State]:
        """The `origins` are rows of `inputs`. They ascend, and are negative in the backlog."""
        values = given = inputs[:, : self.channels]
        if self.effects is not None:
            effect, state = self.effect(state, inputs[:, self.channels :])
            values = self.effects.removed(given, effect[:-1])
        rows = np.stack([values, given == np.round(given)], axis=2)
        if state.backlog is not None:
            rows, origins = np.vstack([state.backlog, rows]), origins + len(state.backlog)
        memory = np.zeros((self.channels, self.bank.size + _RECENT))
        if state.memory is not None:
            memory[:] = state.memory
        x, settled = state.x.copy(), max(0, len(rows) - self.steps)
        plan = settled, origins, max(horizon, self.steps)
        read = [self._channel(memory[c], x[c], rows[:, c], *plan) for c in range(self.channels)]
        readings, courses = zip(*read, strict=True)
        join = (lambda parts, _: parts[0][:, None]) if self.channels == 1 else np.stack
        reading = Reading(*(join(parts, 1) for parts in zip(*readings, strict=True)))
        state = state._replace(x=x, memory=memory, backlog=rows[settled:].copy())
        return reading, list(courses), state

    def _channel(
        self,
        memory: np.ndarray,
        x: np.ndarray,
        rows: np.ndarray,
        settled: int,
        origins: np.ndarray,
        horizon: int,
    ) -> tuple[Reading, Course]:
        """`memory` and `x` move past the `settled` first `rows`, each a value and its wholeness."""
        bank, filters, cut = self.bank, memory[:-_RECENT], np.searchsorted(origins, settled)
        before, (values, whole) = bank.history(filters), rows.T
        old = bank.track(filters, values[:settled], whole[:settled], origins[:cut], horizon)
        new = bank.track(
            filters.copy(), values[settled:], whole[settled:], origins[cut:] - settled, horizon
        )
        summaries, forecasts, spreads = map(np.concatenate, zip(old, new, strict=True))
        course, near = Course.of(bank, before, summaries), forecasts[:, : self.steps]
        innovations = np.append(memory[-_RECENT:], course.drive[:, 2])
        memory[-_RECENT:] = innovations[settled : settled + _RECENT]
        states = np.empty((len(origins), self.network.width))
        for start, block in self._states(x, course.drive, settled):
            own = slice(*np.searchsorted(origins, [start, start + len(block)]))
            states[own] = block[origins[own] - start, 1:]
        reading = Reading(
            course.window(bank, origins, near),
            course.drive[origins, -TRAITS:],
            states,
            innovations[origins[:, None] + np.arange(1, _RECENT + 1)],
            forecasts,
            spreads,
            course.naive(bank, origins, forecasts),
            course.departures(origins, near),
            course.scale[origins],
            course.trust(origins),
            summaries[origins],
        )
        return reading, course

    def _states(
        self, x: np.ndarray, drive: np.ndarray, settled: int
    ) -> Iterator[tuple[int, np.ndarray]]:
        for start in range(0, settled, BLOCK):
            yield start, stepping.features(self.network, x, drive[:settled][start:][:BLOCK], 0)
        yield settled, stepping.features(self.network, x.copy(), drive[settled:], 0)

"""Reading series for the direct readouts: effects, then filters, then the shared reservoir.

Each channel of each series is a *lane*. Lanes are read end to end in groups, a group to a thread,
so that many short series cost no more than one long one.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from rcx._runtime import threads
from rcx.models.direct import windows
from rcx.models.direct.windows import TRAITS, Course
from rcx.models.predictor import State
from rcx.network import stepping
from rcx.network.network import Network
from rcx.preprocessing import tracking
from rcx.preprocessing.bank import Bank, Track
from rcx.preprocessing.effects import EARLIER, Effects, padded

T = TypeVar("T")
BLOCK = 2048  # the rows whose features are held at once
_LINKED, _RECENT = 8, 4  # up to so many channels see so many of each other's last innovations


class Passage(NamedTuple):
    """Rows of one series, to be read from a state."""

    state: State
    inputs: np.ndarray
    origins: np.ndarray  # rows of `inputs`: they ascend, and are negative in the state's backlog


class Reading(NamedTuple):
    """What is known of a lane at an origin, less the effects. Arrays have a row for each sample."""

    window: np.ndarray
    drive: np.ndarray
    links: np.ndarray  # the other channels' last innovations, in columns of the lane's own
    states: np.ndarray  # the reservoir's features
    forecasts: np.ndarray  # the filters'
    spreads: np.ndarray
    naive: np.ndarray  # the seasonal naive forecast, less the filters'
    departures: np.ndarray  # of the truth from the filters' forecast, over the scale; or NaN
    scale: np.ndarray
    trust: np.ndarray
    summaries: np.ndarray

    def take(self, samples: slice | np.ndarray) -> "Reading":
        return Reading(*(part[samples] for part in self))


class _Group(NamedTuple):
    """Lanes, end to end. Reading them moves their rows of `memories` and `x`."""

    memories: np.ndarray
    x: np.ndarray
    rows: np.ndarray  # (rows, 2): a value, and whether it was a whole number
    edges: np.ndarray  # (lanes + 1,)
    origins: np.ndarray
    filters: tracking.Filters


@dataclass(frozen=True, eq=False)
class Reader:
    """A sample is whole once its last step has come. So a state stands `steps` rows back, with the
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
        links = self._linked * (self._linked - 1) * _RECENT
        return windows.window_width(self.bank, self.steps) * (1 + len(self.traits)) + links

    @property
    def _linked(self) -> int:
        """How many lanes in a row see each other."""
        return self.channels if self.channels <= _LINKED else 1

    def start(self) -> State:
        x = np.repeat(self.network.rest()[None], self.channels, axis=0)
        return State(x, effects=None if self.effects is None else self.effects.shared)

    def features(self, reading: Reading) -> np.ndarray:
        """[1, window, window x each trait, links, reservoir]."""
        window, others = reading.window, np.hstack([reading.links, reading.states])
        traits = np.tanh(reading.drive[:, -TRAITS:][:, : len(self.traits)] - self.traits)
        features = np.empty((len(window), 1 + self.direct_inputs + self.network.width))
        features[:, 0], features[:, -others.shape[1] :] = 1, others
        blocks = np.hsplit(features[:, 1 : -others.shape[1]], 1 + len(self.traits))
        for block, factor in zip(blocks, [1, *traits.T[..., None]], strict=True):
            np.multiply(window, factor, out=block)
        return features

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
        self,
        passages: Sequence[Passage],
        use: Callable[[Reading], Iterable[np.ndarray]] = iter,
        horizon: int = 0,
    ) -> tuple[list[np.ndarray], list[State]]:
        """The arrays that `use` makes of the readings, and the state after each passage.

        Each array has a row for each sample, in the order of passages, origins and channels.
        """
        parts, states = self._each(passages, horizon, lambda group: [*use(self._reading(group))])
        order = self._order([len(passage.origins) for passage in passages])
        return [np.concatenate(column)[order] for column in zip(*parts, strict=True)], states

    def wildness(self, passages: Sequence[Passage]) -> list[np.ndarray]:
        """`Course.wildness` of each passage's inputs, (rows, channels)."""

        def judge(group: _Group) -> np.ndarray:
            return self._course(group)[0].wildness(group.filters.patience)

        parts = self._each(passages, 0, judge)[0]
        lengths = [backlog(each.state) + len(each.inputs) for each in passages]
        rows = np.concatenate(parts)[self._order(lengths)].reshape(-1, self.channels)
        ends = zip(accumulate(lengths), passages, strict=True)
        return [rows[end - len(passage.inputs) : end] for end, passage in ends]

    def _order(self, counts: Sequence[int]) -> slice | np.ndarray:
        """From lanes end to end to channels side by side, for passages of so many rows."""
        if self.channels == 1:
            return slice(None)
        places = np.split(np.arange(sum(counts) * self.channels), np.cumsum(counts) * self.channels)
        return np.concatenate([own.reshape(self.channels, -1).T.ravel() for own in places[:-1]])

    def _each(
        self, passages: Sequence[Passage], horizon: int, work: Callable[[_Group], T]
    ) -> tuple[list[T], list[State]]:
        """The result of `work` on each group of lanes, and the state after each passage."""
        memories = np.zeros((len(passages), self.channels, self.bank.size + _RECENT))
        x, lanes, states = np.array([passage.state.x for passage in passages]), [], []
        for (state, inputs, origins), memory, own in zip(passages, memories, x, strict=True):
            rows, state = self._rows(state, inputs)
            if state.memory is not None:
                memory[:] = state.memory
            lanes += [(lane, origins + backlog(state)) for lane in rows.swapaxes(0, 1)]
            states.append(state._replace(x=own, memory=memory, backlog=rows[-self.steps :].copy()))
        flat, x = memories.reshape(len(lanes), -1), x.reshape(len(lanes), -1)
        edges = np.cumsum([0, *(len(rows) for rows, _ in lanes)])
        oldest = int((flat[:, tracking.AGE] + np.diff(edges)).max())
        filters = self.bank.filters(oldest, max(horizon, self.steps))

        def group(span: slice) -> T:
            own, (rows, origins) = edges[span.start : span.stop + 1], zip(*lanes[span], strict=True)
            shifts = np.repeat(own[:-1] - own[0], [*map(len, origins)])
            joined = np.concatenate(rows), own - own[0], np.concatenate(origins) + shifts
            return work(_Group(flat[span], x[span], *joined, filters))

        blocks = groupby(range(0, len(lanes), self._linked), lambda lane: edges[lane] // BLOCK)
        firsts = [*(next(members) for _, members in blocks), len(lanes)]
        return threads.each(group, [slice(*span) for span in pairwise(firsts)]), states

    def _rows(self, state: State, inputs: np.ndarray) -> tuple[np.ndarray, State]:
        """The backlog, then the inputs less their effects, (rows, channels, 2)."""
        rows = np.empty((len(inputs), self.channels, 2))
        rows[..., 0] = given = inputs[:, : self.channels]
        rows[..., 1] = given == np.rint(given)
        if self.effects is not None:
            effect, state = self.effect(state, inputs[:, self.channels :])
            rows[..., 0] = self.effects.removed(given, effect[:-1])
        return rows if state.backlog is None else np.concatenate([state.backlog, rows]), state

    def _course(self, group: _Group) -> tuple[Course, Track]:
        memories, _, rows, edges, origins, filters = group
        before = self.bank.history(memories)
        track = self.bank.track(filters, memories, rows, edges, origins, self.steps)
        return Course.of(self.bank, before, track.summaries, edges), track

    def _reading(self, group: _Group) -> Reading:
        (course, track), bank, origins = self._course(group), self.bank, group.origins
        settled = np.maximum(group.edges[:-1], group.edges[1:] - self.steps)
        near = track.forecasts[:, : self.steps]
        return Reading(
            course.window(bank, origins, near),
            course.drive[origins],
            self._links(group, course.drive[:, windows.INNOVATION], settled),
            self._states(group, course.drive, settled),
            track.forecasts,
            track.spreads,
            course.naive(bank, origins, track.forecasts),
            course.departures(origins, near),
            course.scale[origins],
            course.trust(origins),
            course.summaries[origins],
        )

    def _links(self, group: _Group, innovations: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """Each channel has weights of its own for the others' last innovations."""
        count, recent = self._linked, np.arange(1 - _RECENT, 1)
        known, places = windows.prefixed(group.memories[:, -_RECENT:], innovations, group.edges)
        before = settled - 1 + _RECENT * np.arange(1, len(settled) + 1)
        group.memories[:, -_RECENT:] = known[before[:, None] + recent]
        lanes = np.searchsorted(group.edges, group.origins, "right") - 1
        own, others = lanes[:, None] % count, np.arange(count - 1)
        apart = (others + (others >= own) - own) * (np.diff(group.edges)[lanes, None] + _RECENT)
        links = np.zeros((len(lanes), count, count - 1, _RECENT))
        theirs = places[group.origins, None] + apart
        links[np.arange(len(lanes)), own[:, 0]] = known[theirs[..., None] + recent]
        return links.reshape(len(lanes), count * (count - 1) * _RECENT)

    def _states(self, group: _Group, drive: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """The reservoir's features at the origins. Each lane's state moves to its `settled` row."""
        origins, states = group.origins, np.empty((len(group.origins), self.network.width))
        lanes = zip(group.x, pairwise(group.edges.tolist()), settled.tolist(), strict=True)
        for x, (first, end), middle in lanes:
            for start, stop in pairwise([*range(first, middle, BLOCK), middle, end]):
                moved = x.copy() if start == middle else x
                block = stepping.features(self.network, moved, drive[start:stop], 0)
                own = slice(*origins.searchsorted((start, stop)))
                states[own] = block[origins[own] - start, 1:]
        return states


def backlog(state: State) -> int:
    """How many rows wait to be read again."""
    return 0 if state.backlog is None else len(state.backlog)

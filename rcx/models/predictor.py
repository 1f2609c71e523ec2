"""What a model of one series does: it maps (state, inputs) to (outputs, state)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from rcx.models.base import Learner

if TYPE_CHECKING:
    from rcx.preprocessing.preprocessor import Plain, Preprocessor

# Values and their standard deviations, each (steps, outputs), in the data's units. A standard
# deviation that was not asked for is NaN.
Prediction = tuple[np.ndarray, np.ndarray]


class State(NamedTuple):
    """All that the next output depends on, besides the weights. Never changed in place."""

    x: np.ndarray  # the network's
    # (lead, outputs): the values that follow the last input, on which a closed loop steps first
    queue: np.ndarray | None = None
    last_output: np.ndarray | None = None  # (1, outputs): as the network's feedback sees it
    memory: np.ndarray | None = None  # the preprocessor's
    # (lead - 1, features + outputs): samples whose targets lay ahead of the last input
    backlog: np.ndarray | None = None
    effects: np.ndarray | None = None  # (features, outputs): what known inputs do to this series
    known: np.ndarray | None = None  # its first row of those inputs, and its last few

    def queued(self, queue: np.ndarray | None) -> "State":
        """With the queue that `Predictor.read` gave, if it gave one."""
        return self if queue is None else self._replace(queue=queue)


class Pairs(NamedTuple):
    """What a task makes of a recording: `targets[j]` is predicted after `inputs[j]`."""

    inputs: np.ndarray  # (steps, channels)
    targets: np.ndarray  # (steps, outputs); a row with NaN is not learnt
    washout: int = 0  # the first rows, which only warm the state up
    # Where the outputs are the first input channels, `lead` steps on: those channels, and the
    # rows that follow them, (steps + lead, outputs). At a gap, the one has NaN and the other
    # has the last known value, as `inputs` has.
    observed: np.ndarray | None = None
    carried: np.ndarray | None = None
    given: int = 0  # the first rows, whose targets a prediction may feed back

    @property
    def teachable(self) -> np.ndarray:
        """The targets that may be learnt."""
        return np.where(np.arange(len(self.targets))[:, None] < self.washout, np.nan, self.targets)


class Plan(NamedTuple):
    """Closed loops along a recording."""

    origins: np.ndarray  # how many pairs are observed before each
    horizon: int


@dataclass(frozen=True, eq=False)
class Predictor(Learner, ABC):
    """A member of a series' model. Arrays are (steps, channels), checked, in the data's units.

    `update` and the `learn` methods change the weights in place, since a copy would cost as much as
    learning a sample. Call them on a `fork`.
    """

    preprocessor: "Preprocessor | Plain"
    lead: int  # how many steps after its input a target arrives

    @property
    def channels(self) -> int:
        return self.network.channels

    @property
    def outputs(self) -> int:
        return len(self.weights.tally) - 1

    @property
    def bridged(self) -> int:
        """How many of the first input channels may hold NaN for a gap."""
        return len(self.preprocessor.filters)

    @property
    def runs_free(self) -> bool:
        """Whether its predictions build on its own earlier ones, even on observed inputs."""
        return bool(self.network.feedback)

    @property
    def bounded(self) -> bool:
        """Whether its closed loops cannot run away."""
        return self.preprocessor.bounds is not None

    def start(self) -> State:
        """The state before a series' first row."""
        return State(self.network.rest())

    def read(self, state: State, pairs: Pairs) -> tuple[np.ndarray, np.ndarray | None]:
        """The inputs of `pairs` and the queue after them, with the gaps open that it can bridge."""
        steps = len(pairs.inputs)
        if pairs.observed is None or pairs.carried is None:
            return pairs.inputs, None
        if not self.bridged:
            return pairs.inputs, pairs.carried[steps:].copy()
        values = pairs.observed.copy()
        if state.memory is None:  # a filter cannot start at a gap
            values[:1] = pairs.carried[:1]
        inputs = np.hstack([values[:steps], pairs.inputs[:, values.shape[1] :]])
        return inputs, values[steps:].copy()

    def predict_each(
        self, starts: Sequence[State], recordings: Sequence[Pairs], spread: bool
    ) -> list[tuple[Prediction, State]]:
        """`predict` along many recordings. Feedback reads the targets that each has `given`."""

        def run(state: State, pairs: Pairs) -> tuple[Prediction, State]:
            inputs, given = pairs.inputs, pairs.given
            if not given or not self.runs_free:
                return self.predict(state, inputs, spread)
            first, state = self.predict(state, inputs[:given], spread, pairs.targets[:given])
            rest, state = self.predict(state, inputs[given:], spread)
            return (np.vstack([first[0], rest[0]]), np.vstack([first[1], rest[1]])), state

        return [*map(run, starts, recordings)]

    def backtest_each(
        self,
        starts: Sequence[State],
        inputs: Sequence[np.ndarray],
        plans: Sequence[Plan],
        levels: Sequence[float],
    ) -> list[tuple[np.ndarray, State]]:
        """`backtest` along many recordings, with the last axis of `forecast_each`."""
        found = (self.backtest(s, x, *p) for s, x, p in zip(starts, inputs, plans, strict=True))
        return [(_without_quantiles(runs, levels), state) for runs, state in found]

    def forecast_each(
        self, states: Sequence[State], known: Sequence[np.ndarray], levels: Sequence[float]
    ) -> list[np.ndarray]:
        """`generate` from many states, with a last axis: the forecast, then its quantiles at
        `levels`, or NaN."""
        return [_without_quantiles(run, levels) for run, _ in map(self.generate, states, known)]

    def outliers(self, starts: Sequence[State], recordings: Sequence[Pairs]) -> list[np.ndarray]:
        """For each target, by how much it is discounted as the model reads it; else 0."""
        return [np.zeros(pairs.targets.shape) for pairs in recordings]

    def floors(self, state: State, pairs: Pairs) -> np.ndarray:
        """For each target, the least that a bound of its prediction may be."""
        return np.full(pairs.targets.shape, -np.inf)

    @abstractmethod
    def refit(self, recordings: Sequence[Pairs]) -> tuple[Self, list[State]]:
        """The same model, learnt afresh, and its state after each recording."""

    @abstractmethod
    def predict(
        self,
        state: State,
        inputs: np.ndarray,
        spread: bool = False,
        teacher: np.ndarray | None = None,
    ) -> tuple[Prediction, State]:
        """The output after each input. Feedback reads the outputs, or else `teacher`."""

    @abstractmethod
    def update(
        self, state: State, inputs: np.ndarray, targets: np.ndarray, spread: bool = False
    ) -> tuple[Prediction, State]:
        """Predict each target, then learn it unless it is NaN."""

    @abstractmethod
    def learn_each(
        self,
        starts: Sequence[State],
        recordings: Sequence[Pairs],
        closed: bool,
        times: Sequence[np.ndarray] | None,
    ) -> list[tuple[Prediction, State]]:
        """`update` along many recordings, or if `closed`, `learn_in_loop`.

        With `times` they run side by side, and none sees another's present or future.
        """

    @abstractmethod
    def generate(self, state: State, known: np.ndarray) -> tuple[np.ndarray, State]:
        """A closed loop from the state's queue. `known` has the other channels of each step."""

    @abstractmethod
    def learn_in_loop(
        self, state: State, known: np.ndarray, targets: np.ndarray
    ) -> tuple[Prediction, State]:
        """A closed loop that learns each target after predicting it; NaN once it has diverged."""

    @abstractmethod
    def backtest(
        self, state: State, inputs: np.ndarray, origins: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, State]:
        """Closed loops (origins, horizon, outputs), each after observing that many `inputs`.

        Of the later inputs, a loop reads only the known channels and its own queue, the first
        `lead` rows. Steps past the inputs' end are NaN. The state moves past all the inputs.
        """

    @abstractmethod
    def features(self, state: State, inputs: np.ndarray) -> np.ndarray:
        """What the readout would see after each input."""

    @abstractmethod
    def drive(self, pairs: Pairs) -> np.ndarray:
        """What the network reads in training, (steps, channels + feedback)."""


def _without_quantiles(values: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    return values[..., None] + np.append(0, np.full(len(levels), np.nan))

"""Running a model along recordings, and tabulating what it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from rcx._runtime.progress import track
from rcx.data.base import Recording, Series
from rcx.record import SeriesPredictions

if TYPE_CHECKING:
    from rcx.models.model import Model
    from rcx.models.state import State

Z95 = 1.959963984540054


@dataclass
class Leg:
    """One recording as a model's pairs: row j of `recording` is predicted after `inputs[j]`."""

    recording: Recording
    inputs: np.ndarray  # NaN at a gap that a filter is to bridge
    targets: np.ndarray  # NaN where a gap was filled
    state: "State"  # before the first input, and after a phase has run, after the last
    washout: int  # the first rows that the state is still too fresh for
    queue: np.ndarray | None = None  # a forecast's last observed values, which follow the inputs
    carried: np.ndarray | None = None  # its inputs' first channels, then the queue, gaps filled

    @property
    def end(self) -> "State":
        """Where the model stands once a phase has run."""
        if self.queue is None or self.carried is None:
            return self.state
        return self.state._replace(
            queue=self.queue, carried=self.carried[len(self.inputs) :].copy()
        )

    @property
    def teachable(self) -> np.ndarray:
        """The targets that may be learnt."""
        return np.where(np.arange(len(self.targets))[:, None] < self.washout, np.nan, self.targets)


Answer = tuple[np.ndarray, np.ndarray]  # predictions and their standard deviations


def frozen(model: "Model", leg: Leg, spread: bool, taught: bool) -> Answer:
    """Predict on the observed inputs. If `taught`, the true outputs are the ones fed back."""
    model.state = leg.state
    answer = model.predict(leg.inputs, spread, leg.targets if taught else None)
    leg.state = model.state
    return answer if spread else (answer, np.full(answer.shape, np.nan))


def online(model: "Model", legs: Sequence[Leg], predicted: bool) -> list[Answer]:
    """Predict each row, then learn it. If `predicted`, the predictions are the next inputs."""
    from rcx.models.online import learn_in_loop

    if len({leg.recording.id for leg in legs}) > 1 or (
        predicted and any(leg.washout for leg in legs)
    ):
        return _in_step(model, legs, predicted)
    answers = []
    for leg in legs:
        model.state = leg.state
        if predicted and len(leg.inputs):
            model.state = leg.state._replace(queue=_queue(model, leg))
            answers.append(learn_in_loop(model, leg.inputs[:, model.outputs :], leg.targets))
            leg.queue = model.state.queue
        else:
            answers.append(model.update(leg.inputs, leg.teachable, return_std=True, gaps=True))
        leg.state = model.state
    return answers


def _queue(model: "Model", leg: Leg) -> np.ndarray:
    assert leg.queue is not None
    return np.vstack([leg.inputs[:, : model.outputs], leg.queue])[: model.lead]


def _in_step(model: "Model", legs: Sequence[Leg], predicted: bool) -> list[Answer]:
    """`online` over several series in time order: none learns another's present or future."""
    answers = [(leg.targets * np.nan, leg.targets * np.nan) for leg in legs]
    targets, inputs = [leg.teachable for leg in legs], [leg.inputs.copy() for leg in legs]
    moments = sorted(
        (time, index, row)
        for index, leg in enumerate(legs)
        for row, time in enumerate(_times(leg.recording).tolist())
    )
    diverged = set()
    for rows in track([list(g) for _, g in groupby(moments, lambda m: m[0])], "Learning online"):
        rows = [(time, index, row) for time, index, row in rows if index not in diverged]
        for _, index, row in rows:
            model.state = legs[index].state
            answer = model.predict(inputs[index][row : row + 1], return_std=True)
            answers[index][0][row], answers[index][1][row] = answer
            if predicted and row >= legs[index].washout:
                inputs[index][row + model.lead :][:1, : model.outputs] = answer[0]
                if not np.isfinite(answer[0]).all():
                    diverged.add(index)
        for _, index, row in rows:
            model.state = legs[index].state
            model.update(inputs[index][row : row + 1], targets[index][row : row + 1], gaps=True)
            legs[index].state = model.state
    return answers


def _times(recording: Recording) -> np.ndarray:
    return (
        recording.start + np.arange(len(recording)) if recording.times is None else recording.times
    )


def tabulate(
    data: Series, leg: Leg, answer: Answer, origin: np.ndarray, baseline: np.ndarray, first: int
) -> SeriesPredictions:
    """A leg's rows from `first` on, for the target channels."""
    recording, count = leg.recording.cut(first, len(leg.recording)), len(data.target_names)
    prediction, spread = (part[first:, :count] for part in answer)
    dated = data.clock is not None and recording.times is not None
    return SeriesPredictions(
        channels=data.target_names,
        id=np.full(len(recording), recording.id),
        origin=origin[first:],
        step=recording.start + np.arange(len(recording)),
        time=data.clock.text(recording.times) if dated else None,  # type: ignore[union-attr,arg-type]
        truth=recording.truth,
        prediction=prediction,
        low=prediction - Z95 * spread,
        high=prediction + Z95 * spread,
        baseline=baseline[first:, :count],
    )

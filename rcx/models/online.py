"""Online learning along recordings, in the order of their time."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from rcx._runtime.progress import track
from rcx.models.predictor import Pairs, Prediction, Predictor, State


def learn(
    member: Predictor,
    starts: Sequence[State],
    recordings: Sequence[Pairs],
    closed: bool,
    times: Sequence[np.ndarray] | None,
) -> list[tuple[Prediction, State]]:
    """Predict each row, then learn it, which changes the member's weights.

    If `closed`, the predictions are the next inputs. Recordings run side by side if they have
    `times`, and else one after the other.
    """
    if times is None and closed and any(pairs.washout for pairs in recordings):
        edges = np.cumsum([len(pairs.inputs) for pairs in recordings])
        times = np.split(np.arange(edges[-1]), edges[:-1])
    if times is not None:
        return _in_step(member, list(starts), recordings, closed, times)
    runs = []
    for state, pairs in zip(starts, recordings, strict=True):
        inputs, queue = _read(member, state, pairs, closed)
        if closed and len(inputs):
            assert queue is not None
            first = np.vstack([inputs[:, : member.outputs], queue])[: member.lead]
            known = inputs[:, member.outputs :]
            runs.append(member.learn_in_loop(state._replace(queue=first), known, pairs.targets))
        else:
            answer, state = _update(member, state, inputs, pairs, slice(0, len(inputs)))
            runs.append((answer, state.queued(queue)))
    return runs


def _update(
    member: Predictor, state: State, inputs: np.ndarray, pairs: Pairs, rows: slice
) -> tuple[Prediction, State]:
    """Learn some rows. The washout's targets are not learnt, but they are fed back."""
    inputs, targets = inputs[rows], pairs.targets[rows]
    warm = int(np.clip(pairs.washout - rows.start, 0, len(inputs)))
    if not warm or not member.runs_free:
        return member.update(
            state, inputs, pairs._replace(targets=targets, washout=warm).teachable, True
        )
    first, state = member.predict(state, inputs[:warm], True, targets[:warm])
    rest, state = member.update(state, inputs[warm:], targets[warm:], True)
    return (np.vstack([first[0], rest[0]]), np.vstack([first[1], rest[1]])), state


def _read(
    member: Predictor, state: State, pairs: Pairs, closed: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The inputs and the queue after them. A closed loop goes on from its own queue."""
    inputs, queue = member.read(state, pairs)
    if not closed or queue is None:
        return inputs, queue
    fed = np.vstack([inputs[:, : member.outputs], queue])
    if state.queue is not None:
        fed[: len(state.queue)] = state.queue
    return np.hstack([fed[: len(inputs)], inputs[:, member.outputs :]]), fed[len(inputs) :]


def _in_step(
    member: Predictor,
    states: list[State],
    recordings: Sequence[Pairs],
    closed: bool,
    times: Sequence[np.ndarray],
) -> list[tuple[Prediction, State]]:
    """At each time all series predict, then all learn: none sees another's present or future."""
    answers = [(pairs.targets * np.nan, pairs.targets * np.nan) for pairs in recordings]
    read = [_read(member, *each, closed) for each in zip(states, recordings, strict=True)]
    moments = sorted(
        (time, index, row)
        for index, own in enumerate(times)
        for row, time in enumerate(own.tolist())
    )
    diverged = set()
    for group in track([list(g) for _, g in groupby(moments, lambda m: m[0])], "Learning online"):
        rows = [(index, row) for _, index, row in group if index not in diverged]
        for index, row in rows:
            inputs = read[index][0]
            (values, spreads), _ = member.predict(states[index], inputs[row : row + 1], spread=True)
            answers[index][0][row], answers[index][1][row] = values, spreads
            if closed and row >= recordings[index].washout:
                inputs[row + member.lead :][:1, : member.outputs] = values
                if not np.isfinite(values).all():
                    diverged.add(index)
        for index, row in rows:
            own = read[index][0], recordings[index], slice(row, row + 1)
            states[index] = _update(member, states[index], *own)[1]
    return [
        (answer, state.queued(queue))
        for answer, state, (_, queue) in zip(answers, states, read, strict=True)
    ]

"""Which origins the direct readouts learn from: a share of them in a fit, and then each in turn."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rcx.models.direct.correction import Correction, Samples
from rcx.models.direct.reader import Passage, Reader, Reading, backlog
from rcx.models.direct.windows import TRAITS
from rcx.models.predictor import Pairs, State
from rcx.preprocessing.effects import fit_effects
from rcx.preprocessing.seasons import mark

_OVERLAP = 24  # the most samples that share a step: further ones would add little
_SAMPLES, _CELLS = 40_000, 18_000_000  # the most that a fit reads, and those times their features


def read_samples(
    reader: Reader, recordings: Sequence[Pairs]
) -> tuple[Reader, Samples, list[State]]:
    """The reader with its effects and mean traits, its samples, and its state after each recording.

    The recordings' order does not matter.
    """
    whole = [observed(pairs) for pairs in recordings]
    marks, starts = np.array([*map(mark, whole)]), [reader.start()] * len(recordings)
    rows = sum(len(pairs.inputs) for pairs in recordings)
    if rows and recordings[0].inputs.shape[1] > reader.channels:
        reader, starts = _with_effects(reader, recordings, whole, marks)
    wanted = min(_SAMPLES, _CELLS // (reader.direct_inputs + reader.network.width))
    share = min(wanted / max(wanted, rows * reader.channels), _OVERLAP / reader.steps)
    chosen = map(partial(_chosen, reader, share), starts, recordings, whole, marks)
    passages, truths, places = zip(*chosen, strict=True)
    columns, ends = reader.read(passages)
    reading = Reading(*columns)
    if len(reader.traits) and len(reading.drive):
        reader = replace(reader, traits=reading.drive[:, -TRAITS:].mean(axis=0))
    spent = np.empty((len(reading.drive), 0))  # the features hold these, and they are large
    samples = Samples(
        reading._replace(window=spent, links=spent, states=spent),
        reader.features(reading),
        np.concatenate(truths),
        np.concatenate(places).repeat(reader.channels, axis=0),
        max(1.0, reader.steps * share),
    )
    queues = (values[-1:].copy() for values in whole)
    return reader, samples, [end._replace(queue=q) for end, q in zip(ends, queues, strict=True)]


def observed(pairs: Pairs) -> np.ndarray:
    """Every row of the channels that are forecast, with NaN at the gaps after the first."""
    if pairs.carried is None:
        return np.vstack([pairs.inputs[:, : pairs.targets.shape[1]], pairs.targets[-1:]])
    return np.vstack([pairs.carried[:1], pairs.targets])


def _with_effects(
    reader: Reader, recordings: Sequence[Pairs], whole: Sequence[np.ndarray], marks: np.ndarray
) -> tuple[Reader, list[State]]:
    """The reader with the known inputs' effects, and each series' first state with its own."""
    fitted = [index for index, pairs in enumerate(recordings) if len(pairs.inputs)]
    known = [recordings[index].inputs[:, reader.channels :] for index in fitted]
    known = [np.vstack([rows[:1], rows]) for rows in known]
    order = np.argsort(marks[fitted], kind="stable")
    effects, betas = fit_effects(reader.bank.thinned(), [whole[i] for i in fitted], known, order)
    reader, own = replace(reader, effects=effects), dict(zip(fitted, betas, strict=True))
    start = reader.start()
    return reader, [start._replace(effects=own.get(i, effects.shared)) for i in range(len(whole))]


def _chosen(
    reader: Reader, share: float, state: State, pairs: Pairs, values: np.ndarray, offset: float
) -> tuple[Passage, np.ndarray, np.ndarray]:
    """A recording with a share of its origins, their samples' truth, and the origins' places."""
    rows, known = len(pairs.inputs), pairs.inputs[:, reader.channels :]
    # Steps of the golden ratio spread the origins evenly, in step with no season.
    chosen = (offset + np.arange(rows)[::-1] * 0.6180339887) % 1 < share
    chosen[: max(pairs.washout, min(reader.bank.periods[0] + 1, rows // 2), 3)] = False
    origins = np.flatnonzero(chosen)
    passage = Passage(state, np.hstack([values[:-1], known]), origins)
    if reader.effects is not None:
        values = reader.effects.removed(values, reader.effect(state, known)[0])
    coming = np.vstack([values[1:], np.full((reader.steps, reader.channels), np.nan)])
    truth = coming[origins[:, None] + np.arange(reader.steps)].swapaxes(1, 2)
    places = (origins[:, None] + [0, reader.steps]) / max(rows, 1)
    return passage, truth.reshape(-1, reader.steps), places


class Lessons(NamedTuple):
    """For each channel of some new rows: its reading, and the earlier sample that it completes."""

    reading: Reading
    features: np.ndarray  # the sample's, times the root of its weight
    targets: np.ndarray  # likewise; NaN if it is not to be learnt


def read_lessons(
    reader: Reader, correction: Correction, starts: Sequence[State], recordings: Sequence[Pairs]
) -> tuple[Lessons, list[State]]:
    """Of all rows, end to end, and the state after each recording. A gap teaches nothing."""
    passages, now, due, taught, first = [], [], [], [], 0
    for state, (inputs, targets, *_) in zip(starts, recordings, strict=True):
        rows = np.arange(len(inputs))
        whole = rows - reader.steps >= -backlog(state)
        origins = np.union1d(rows[whole] - reader.steps, rows)
        passages.append(Passage(state, inputs, origins))
        now.append(first + origins.searchsorted(rows))
        due.append(first + origins.searchsorted(rows - reader.steps))
        taught.append(whole & ~np.isnan(targets).all(axis=1))
        first += len(origins)
    (columns, ends), count = reader.read(passages), reader.channels
    present, samples = (
        Reading(*columns).take((count * np.concatenate(own)[:, None] + np.arange(count)).ravel())
        for own in (now, due)
    )
    roots = np.sqrt(correction.weights(samples) * np.concatenate(taught).repeat(count))[:, None]
    targets = correction.targets(samples) * np.where(roots > 0, roots, np.nan)
    return Lessons(present, reader.features(samples) * roots, targets), ends

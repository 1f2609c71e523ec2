"""Checking the arrays that Python callers pass."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rcx.data.base import Sequences
from rcx.errors import ConfigError, DataError

_FLOAT = np.dtype(float)


def as_rows(values: Any, name: str, channels: int | None, gaps: int = 0) -> np.ndarray:
    """`values` as finite (time, channels) floats. The first `gaps` channels may hold NaN.

    A flat array is one channel, or one sample if its length is the number of channels.
    """
    try:
        rows = np.array(values, order="C")
        if rows.dtype is not _FLOAT:
            if rows.dtype.kind in "cMm":
                raise TypeError(f"they are {rows.dtype}")
            rows = rows.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be numbers, shaped (time, channels): {error}") from error
    if rows.ndim < 2:
        rows = rows.reshape((1, -1) if rows.size == channels else (-1, 1))
    # For a single sample, NumPy's reductions below cost more than the model's step.
    if rows.shape == (1, channels) and math.isfinite(sum(rows.tolist()[0])):
        return rows
    if rows.ndim != 2 or channels not in (None, rows.shape[1]):
        wanted = "channels" if channels is None else channels
        raise DataError(f"{name} must be shaped (time, {wanted}), not {np.shape(values)}")
    bad = ~np.isfinite(rows)
    if gaps:
        bad[:, :gaps] = np.isinf(rows[:, :gaps])
    if np.count_nonzero(bad):
        row, column = np.argwhere(bad)[0]
        raise DataError(
            f"{name}[{row}, {column}] is {rows[row, column]}: fill or cut the gaps first"
        )
    return rows


def as_count(value: Any, name: str) -> int:
    if not isinstance(value, int | np.integer) or value < 0:
        raise ConfigError(f"{name} is {value!r}: it must be a whole number, 0 or more")
    return int(value)


def names_of(values: Any) -> list[str]:
    """A data frame's column names, if they tell its columns apart; else none."""
    names = list(getattr(values, "columns", ()))
    return names if len({name for name in names if isinstance(name, str)}) == len(names) else []


def by_name(values: Any, name: str, learnt: Sequence[str]) -> Any:
    """The `learnt` columns of a data frame. One that has none of them counts by position."""
    if not hasattr(values, "columns") or not (found := set(learnt) & set(values.columns)):
        return values
    if lacking := [column for column in learnt if column not in found]:
        raise DataError(f"{name} lack the column {lacking[0]!r}: the model learnt {list(learnt)}")
    return values[list(learnt)]


def as_pairs(
    inputs: Any, targets: Any, shape: tuple[int | None, int | None], gaps: tuple[int, int] = (0, 0)
) -> tuple[np.ndarray, np.ndarray]:
    """Inputs and their targets, with the numbers of channels in `shape` where those are known."""
    inputs = as_rows(inputs, "inputs", shape[0], gaps[0])
    targets = as_rows(targets, "targets", shape[1], gaps[1])
    if len(inputs) != len(targets):
        raise DataError(
            f"there are {len(inputs)} inputs and {len(targets)} targets: give one target per input"
        )
    return inputs, targets


def is_batch(values: Any) -> bool:
    """Whether `values` lists several (time, channels) recordings."""
    return isinstance(values, list | tuple) and bool(values) and np.ndim(values[0]) == 2


def as_sequences(sequences: Any, labels: Any, classes: Sequence[Any]) -> Sequences:
    """Sequences of (time, channels), with their labels among `classes`, if any are given."""
    rows = [as_rows(sequence, f"sequences[{i}]", None) for i, sequence in enumerate(sequences)]
    if len({sequence.shape[1] for sequence in rows}) != 1 or not all(map(len, rows)):
        raise DataError("give one or more sequences, each with steps and with the same channels")
    lengths = np.array([len(sequence) for sequence in rows])
    values = np.zeros((len(rows), 1, lengths.max(), rows[0].shape[1]))
    for index, sequence in enumerate(rows):
        values[index, 0, : len(sequence)] = sequence
    codes, classes = np.full(len(rows), -1), [str(name) for name in classes]
    if labels is not None:
        names = [str(label) for label in labels]
        if len(names) != len(rows) or not set(names) <= set(classes):
            raise DataError(f"give one label per sequence, each among {', '.join(classes)}")
        codes = np.array([classes.index(name) for name in names])
    return Sequences(values, lengths, codes, classes, np.arange(len(rows)).astype(str))

"""Joining, picking and grouping the rows of predictions."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from rcx.record import Predictions, SeriesPredictions

P = TypeVar("P", bound=Predictions)


def concatenate(parts: Sequence[P]) -> P:
    """A column that some part lacks, as stored phases lack the quantiles, is left out."""
    if len(parts) == 1:
        return parts[0]
    columns: dict[str, Any] = {}
    for name in _columns(parts[0]):
        pieces = [getattr(part, name) for part in parts]
        columns[name] = None if any(piece is None for piece in pieces) else np.concatenate(pieces)
    return replace(parts[0], **columns)


def take(rows: P, which: slice | np.ndarray) -> P:
    return replace(rows, **{name: getattr(rows, name)[which] for name in _columns(rows)})


def by_id(rows: SeriesPredictions) -> dict[str, slice]:
    """Each id's rows, which stand together."""
    edges = np.append(_starts(rows.id), len(rows.id))
    return {str(rows.id[start]): slice(start, stop) for start, stop in pairwise(edges)}


def run_starts(rows: SeriesPredictions) -> np.ndarray:
    """Where each free run starts: at a new id or origin."""
    return _starts(rows.id, rows.origin)


def _starts(*keys: np.ndarray) -> np.ndarray:
    changes = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.flatnonzero(np.append(len(keys[0]) > 0, changes))


def _columns(rows: P) -> list[str]:
    return [each.name for each in fields(rows) if isinstance(getattr(rows, each.name), np.ndarray)]

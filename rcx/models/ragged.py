"""Many small arrays as two, since a file with several entries for each of many ids is slow."""

import math
from collections.abc import Sequence

import numpy as np


def pack(arrays: Sequence[np.ndarray | None]) -> dict[str, np.ndarray]:
    """Their `values`, end to end, and a row of `shapes` for each: -1 where there is none."""
    given = [array for array in arrays if array is not None]
    absent = (-1,) * (given[0].ndim if given else 1)
    shapes = np.array([absent if array is None else array.shape for array in arrays], np.int64)
    values = np.concatenate([array.ravel() for array in given] or [np.empty(0)])
    return {"values": values, "shapes": shapes}


def unpack(parts: dict[str, np.ndarray]) -> list[np.ndarray | None]:
    values, arrays, at = parts["values"], list[np.ndarray | None](), 0
    for shape in parts["shapes"].tolist():
        size = 0 if shape[0] < 0 else math.prod(shape)
        arrays.append(None if shape[0] < 0 else values[at : at + size].reshape(shape))
        at += size
    return arrays

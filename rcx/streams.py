"""Independent random streams, so that changing one setting leaves the other draws alone."""

import zlib

import numpy as np


def stream(seed: int, name: str) -> np.random.Generator:
    """The generator for one named purpose (a matrix, the data, the split) under `seed`."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def spawn(seed: int, name: str) -> int:
    """A seed of its own for a named part, such as a layer or an ensemble's member."""
    return int(stream(seed, name).integers(2**62))

"""The IDX format of the MNIST files: a short header, then an array's bytes."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from rcx.errors import DataError

LARGEST = 2**30  # bytes; MNIST's largest file holds 47 million
UNSIGNED_BYTES = b"\0\0\x08"


def read_idx(path: Path, axes: int) -> np.ndarray:
    """The array of unsigned bytes in a file, gzipped or not, which must have so many axes."""

    def refuse(fault: str) -> DataError:
        return DataError(f"{path} {fault}. Replace it, or delete it to have it downloaded again")

    try:
        with path.open("rb") as raw:
            # Browsers unpack a download and keep its name, so the name cannot be trusted.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            header = file.read(4 + 4 * axes)
            if len(header) < 4 + 4 * axes or header[:4] != UNSIGNED_BYTES + bytes([axes]):
                raise refuse(f"is not an IDX file of bytes in {axes} dimensions")
            shape = struct.unpack(f">{axes}I", header[4:])
            size = math.prod(shape)
            claim = " x ".join(map(str, shape))
            if not 0 < size <= LARGEST:
                raise refuse(f"claims {claim} values, and 1 to {LARGEST:,} can be read")
            # In pieces, so that a forged header reserves no memory.
            body = bytearray()
            while len(body) <= size and (piece := file.read(2**20)):
                body += piece
    except (OSError, EOFError, zlib.error) as error:
        raise refuse(f"cannot be read ({error})") from error
    if len(body) != size:
        raise refuse(f"holds {'fewer' if len(body) < size else 'more'} than its {claim} values")
    return np.frombuffer(body, np.uint8).reshape(shape)

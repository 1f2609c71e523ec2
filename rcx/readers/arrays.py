"""NumPy's .npy and .npz files, whose headers are checked before any memory is given to them."""

import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from rcx import limits
from rcx.errors import DataError

_DAMAGE = (ValueError, EOFError, OSError, RuntimeError, SyntaxError, TokenError, zlib.error)
_DEFLATE_RATIO = 1032  # the most that zlib can achieve


def read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return _read(file, path.stat().st_size, str(path))


def read_npz(path: Path) -> dict[str, np.ndarray]:
    most = _DEFLATE_RATIO * path.stat().st_size
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy")
                with archive.open(member) as file:
                    arrays[name] = _read(
                        file, min(member.file_size, most), f"{path}, array {name!r}"
                    )
    except (zipfile.BadZipFile, RuntimeError, OSError, UnicodeError) as error:
        raise DataError(f"{path} is not a whole .npz file ({error}): save it again") from error
    return arrays


def _read(file: IO[bytes], size: int, source: str) -> np.ndarray:
    try:
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    except _DAMAGE as error:
        raise DataError(f"{source} is not a NumPy array ({error}): save it again") from error
    if dtype.hasobject:
        raise DataError(
            f"{source} holds Python objects, and loading those could run code. "
            "Save arrays of numbers or of text; pad unequal sequences with NaN"
        )
    claimed = math.prod(max(extent, 1) for extent in shape) * max(dtype.itemsize, 1)
    if claimed > size or min(shape, default=0) < 0:
        raise DataError(f"{source} is too short for its shape {shape}: save it again")
    limits.require_memory(claimed, source, "use part of it")
    try:
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
    except _DAMAGE as error:
        raise DataError(f"{source} is damaged ({error}): save it again") from error

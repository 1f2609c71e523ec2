"""Named arrays in an .npz file: written atomically, read without executing anything."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rcx._runtime import limits
from rcx._runtime.atomic import replacing
from rcx.errors import DataError


def write(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", compresslevel=1) as archive:
        for name, array in arrays.items():
            # Random floats do not shrink, and trying is slow.
            sparse = 4 * np.count_nonzero(array) < array.size
            archive.compression = zipfile.ZIP_DEFLATED if sparse else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise DataError(
            f"{path} is not a whole .npz file of plain arrays ({error}): "
            "copy it again, or write it with numpy.savez"
        ) from error


def names(path: Path) -> list[str]:
    with _opened(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def read(path: Path, wanted: Callable[[str], bool] = lambda name: True) -> dict[str, np.ndarray]:
    arrays = {}
    with _opened(path) as archive:
        for entry in archive.infolist():
            name = entry.filename.removesuffix(".npy")
            if not wanted(name):
                continue
            with archive.open(entry) as member:
                if np.lib.format.read_magic(member) == (1, 0):
                    shape, _, dtype = np.lib.format.read_array_header_1_0(member)
                else:
                    shape, _, dtype = np.lib.format.read_array_header_2_0(member)
                # NumPy would allocate whatever the header claims.
                if math.prod(shape) * dtype.itemsize > entry.file_size:
                    raise ValueError(f"{name} claims the shape {shape}, but holds less")
                limits.require_memory(entry.file_size, f"its array {name}", "use a larger machine")
                member.seek(0)
                arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
    return arrays

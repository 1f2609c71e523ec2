"""Labelled sequences in an .npz file."""

import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from rcx._runtime import npz
from rcx.errors import DataError
from rcx.readers.grid import listing, log
from rcx.readers.keys import SequenceKeys
from rcx.readers.sizes import require_shape, require_unpacked
from rcx.readers.ucr import Example


def read_arrays(path: Path, keys: SequenceKeys, part: str, only: bool = False) -> list[Example]:
    """`X` and `y`, or `X_train` and `y_train`. With `only`, nothing unless named for `part`."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # `npz.read` reports that
        require_unpacked(path, sum(member.file_size for member in archive.infolist()))
    arrays = {name.lower(): array for name, array in npz.read(path).items()}

    def find(*names: str) -> np.ndarray | None:
        forms = (f"{{}}_{part}", f"{part}_{{}}", *["{}"] * (not only))
        spellings = (form.format(name.lower()) for form in forms for name in names)
        return next((arrays[name] for name in spellings if name in arrays), None)

    values = find("x", "values", "sequences", "data", "arr_0")
    labels = find(*[keys.label] if keys.label else ("y", "labels", "label", "arr_1"))
    lengths = find("lengths")
    if values is None and only:
        return []
    if values is None or values.dtype.kind not in "biuf" or values.ndim not in (2, 3):
        raise DataError(
            f"{path} holds {listing(list(arrays))}, and needs X, numbers shaped (sequences, steps) "
            "or (sequences, steps, channels), and their labels y. Save a single series as .npy"
        )
    if not values.size:
        raise DataError(f"{path}: X has the shape {values.shape}, so it is empty")
    require_shape(path, ids=len(values))
    require_unpacked(path, 8 * values.size)
    values = values[:, :, None] if values.ndim == 2 else values
    if keys.channels_first:
        values = values.swapaxes(1, 2)
    elif values.shape[2] > values.shape[1]:
        log.warning(
            f"{path}: X is read as {values.shape[1]} steps of {values.shape[2]} channels; "
            "if it is the other way round, set data.channels_first=true"
        )
    for name, array in (("labels", labels), ("lengths", lengths)):
        if array is not None and array.shape not in ((len(values),), (len(values), 1)):
            raise DataError(
                f"{path} has {len(values)} sequences, and {name} of shape {array.shape}"
            )
    if lengths is None:
        lengths = np.full(len(values), values.shape[1])
    if lengths.dtype.kind not in "iu" or not 0 < lengths.min() <= lengths.max() <= values.shape[1]:
        raise DataError(f"{path}: lengths must be whole numbers from 1 to {values.shape[1]}")
    if np.isinf(values).any():
        raise DataError(f"{path}: X{np.argwhere(np.isinf(values))[0].tolist()} is infinite")
    texts = [""] * len(values) if labels is None else labels.ravel().tolist()
    return [
        Example(
            values[row, :length].astype(float),
            text.decode(errors="replace") if isinstance(text, bytes) else str(text),
            str(row),
            partial(f"{{}}, X[{row}, {{}}, {{}}]".format, path),
        )
        for row, (length, text) in enumerate(zip(lengths.ravel(), texts, strict=True))
    ]

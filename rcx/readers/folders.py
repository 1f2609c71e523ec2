"""A folder of recordings: a subfolder for each class, and a file for each recording."""

import os
from pathlib import Path
from typing import NamedTuple

from rcx.errors import DataError
from rcx.readers.grid import counted, listing, log

SOUNDS = (".wav",)
TABLES = (".csv", ".tsv", ".txt", ".dat", ".parquet", ".xlsx", ".npy")
_HIDDEN = (".", "~$", "__MACOSX")  # what systems, editors and archives leave behind


class Recorded(NamedTuple):
    path: Path
    label: str  # empty for a file in no subfolder
    id: str


def is_sound(path: Path) -> bool:
    return path.suffix.lower() in SOUNDS


def holds_recordings(path: Path) -> bool:
    """Whether a path is a sound, or a folder other than the parts of one Parquet table."""
    if not path.is_dir():
        return is_sound(path)
    tables = [file for file in _visible(path) if file.suffix.lower() in SOUNDS + TABLES]
    return not tables or not all(
        file.suffix == ".parquet" and (file.parent == path or "=" in file.parent.name)
        for file in tables
    )


def find_recordings(folder: Path) -> list[Recorded]:
    """The WAV files at any depth, or else the tables, in the order of their names.

    Beside subfolders of recordings, loose files are taken for notes.
    """
    if not folder.is_dir():
        return [Recorded(folder, "", folder.name)]
    files = sorted(path.relative_to(folder) for path in _visible(folder))
    sounds = [file for file in files if is_sound(file)]
    found = sounds or [file for file in files if file.suffix.lower() in TABLES]
    found = [file for file in found if file.parent.parts] or found
    if not found:
        raise DataError(
            f"{folder} holds no recordings: give each class a subfolder of files that end in "
            f"{listing(SOUNDS + TABLES)}"
        )
    if left := sorted(file.as_posix() for file in set(files) - set(found)):
        log.info(f"{folder}: left out {counted(len(left), 'other file')}: {listing(left, 3)}")
    labels = [file.parts[0] if file.parent.parts else "" for file in found]
    spelt = {label.lower(): label for label in labels}
    if {"train", "test"} <= spelt.keys() and all(len(file.parts) > 2 for file in found):
        raise DataError(
            f"{folder} holds a split, not classes: give {folder / spelt['train']}, with "
            f"{folder / spelt['test']} to test on"
        )
    return [
        Recorded(folder / f, label, f.as_posix()) for f, label in zip(found, labels, strict=True)
    ]


def _visible(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename} cannot be opened ({error.strerror}): check the path")

    files, seen = list[Path](), set[Path]()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a link back up would never end
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        files += [Path(parent, name) for name in names if not name.startswith(_HIDDEN)]
    return files

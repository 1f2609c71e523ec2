"""The UCR and UEA archives' formats, .ts and .tsv: one labelled sequence on each line."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rcx._runtime import limits
from rcx.errors import DataError
from rcx.readers.cells import class_name, is_empty, is_number
from rcx.readers.column import to_numbers
from rcx.readers.grid import counted
from rcx.readers.keys import SequenceKeys

_STAMPED = re.compile(r"\([^(),]*,([^(),]*)\)")


@dataclass
class Example:
    """One sequence as its file has it."""

    values: np.ndarray  # (steps, channels), with NaN for gaps and padding
    label: str  # empty if there is none
    id: str
    place: Callable[[int, int], str]  # of a step and a channel, for a message

    def __post_init__(self) -> None:
        self.label = class_name(self.label)


@dataclass
class Lines:
    """Reads lines one by one, and remembers what a .ts header said."""

    source: str
    keys: SequenceKeys
    colons: bool  # the .ts format
    steps: int | None = None  # the training file's: a .tsv row of so many cells has no label
    tags: dict[str, list[str]] = field(default_factory=dict)
    count: int = 0

    def read(self, lines: Iterable[tuple[int, str]]) -> list[Example]:
        examples = []
        for number, line in lines:
            line, where = line.strip(), f"{self.source}, line {number}"
            if not line or line[0] in "#%":
                continue
            if self.colons and line[0] == "@":
                self._tag(line, where)
                continue
            label, channels = self._ts(line, where) if self.colons else self._tsv(line)
            examples.append(self._example(channels, label, where))
            self.count += 1
        return examples

    def _says(self, tag: str) -> str:
        return "".join(self.tags.get(tag, [])[:1]).lower()

    def _tag(self, line: str, where: str) -> None:
        tag, *words = line.split()
        self.tags[tag[1:].lower()] = words
        if self._says("targetlabel") == "true" and self.keys.target_type == "classes":
            raise DataError(f"{where}: the file's targets are numbers: use the task `regress`")

    def _ts(self, line: str, where: str) -> tuple[str, list[list[str]]]:
        if self._says("timestamps") == "true":
            line = _STAMPED.sub(r"\1", line)
        parts, label = line.split(":"), ""
        said = self._says("classlabel") + self._says("targetlabel")
        if "true" in said or (not said and parts[1:]):
            label = parts.pop().strip()
            if not parts or not label or "," in label:
                raise DataError(
                    f"{where} does not end in a colon and a label: is the file cut off?"
                )
        declared = {name.casefold(): name for name in self.tags.get("classlabel", [])[1:]}
        if label == "?":
            label = ""
        elif declared and label and label not in declared.values():
            if label.casefold() not in declared:
                raise DataError(f"{where}: the label {label[:40]!r} is not in @classLabel: add it")
            label = declared[label.casefold()]
        channels = [part.split(",") for part in parts]
        lengths = map(len, channels) if self._says("equallength") == "true" else ()
        for tag, found in {"dimensions": [len(channels)], "serieslength": lengths}.items():
            stated = self._says(tag)
            if stated.isdecimal() and (wrong := [n for n in found if str(n) != stated]):
                raise DataError(f"{where}: @{tag} is {stated[:20]}, and this line has {wrong[0]}")
        return label, channels

    def _tsv(self, line: str) -> tuple[str, list[list[str]]]:
        cells = split_cells(line)
        return ("", [cells]) if len(cells) == self.steps else (cells[0].strip(' "'), [cells[1:]])

    def _example(self, channels: list[list[str]], label: str, where: str) -> Example:
        def place(step: int, channel: int) -> str:
            return f"{where}, value {step + 1}" + f" of channel {channel + 1}" * (len(channels) > 1)

        steps = max(map(len, channels))
        limits.require_memory(8.0 * steps * len(channels), where, "mend that line")
        values = np.full((steps, len(channels)), np.nan)
        for channel, cells in enumerate(channels):
            numbers, unreadable = self._numbers(cells)
            if unreadable.any() and self.keys.unreadable == "error":
                step = int(unreadable.argmax())
                raise DataError(
                    f"{place(step, channel)}: {cells[step][:40]!r} is not a finite number "
                    f"({counted(int(unreadable.sum()), 'such value')}). Mend the file, set "
                    "data.decimal, or set data.unreadable=missing data.missing=carry"
                )
            values[: len(cells), channel] = numbers
        return Example(values, label, str(self.count), place)

    def _numbers(self, cells: list[str]) -> tuple[np.ndarray, np.ndarray]:
        keys = self.keys
        if keys.decimal != "comma" and not keys.missing_values:
            with suppress(ValueError):  # several times quicker, where every cell is plain
                numbers = np.array(cells, float)
                if not np.isinf(numbers).any():
                    return numbers, np.zeros(len(cells), bool)
        text = pc.utf8_trim(pa.array(cells, pa.string()), ' "\t')
        decimal = keys.decimal or ("comma" if any("," in cell for cell in cells) else "point")
        return to_numbers(text, decimal, ("?", *keys.missing_values))


def split_cells(line: str) -> list[str]:
    mark = next((mark for mark in "\t;|," if mark in line), None)
    return line.split(mark)


def has_names(lines: Iterable[str]) -> bool:
    """Whether text starts with a title or column names, and not with a sequence."""
    first = next((line for line in lines if line.strip() and line[0] not in "#%"), "")
    label, *cells = [cell.strip(' "') for cell in split_cells(first.strip())] or [""]
    counting = cells[1:] and cells in ([str(i + j) for i in range(len(cells))] for j in (0, 1))
    numbers = sum(map(is_number, cells))
    words = len(cells) - numbers - sum(map(is_empty, cells))
    return bool(counting and not is_number(label)) or numbers <= words

"""Labelled sequences from any of their formats: .ts, .tsv, tables, .npz and folders."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from rcx._runtime import limits
from rcx.data.base import Sequences, carry
from rcx.errors import DataError
from rcx.readers.arrays import read_arrays
from rcx.readers.audio import read_sounds
from rcx.readers.cells import class_order
from rcx.readers.column import to_numbers
from rcx.readers.files import BINARY, NO_TABLES, TAGGED, File, read_grid
from rcx.readers.folders import Recorded, find_recordings, holds_recordings, is_sound
from rcx.readers.grid import Grid, counted, listing, log
from rcx.readers.keys import NeedsKey, SequenceKeys, TargetType
from rcx.readers.layout import Layout, fingerprint, settle
from rcx.readers.rows import Rows, read_rows
from rcx.readers.ucr import Example, Lines, has_names

ID_NAMES = ("id", "unique id", "sequence", "sequence id", "series", "series id", "recording")
LABEL_NAMES = ("label", "class", "target", "activity")


class SequenceLayout(SequenceKeys):
    """What reading the training file settled."""

    target_type: TargetType = "classes"
    form: Literal["ts", "tsv", "table", "npz", "recordings"] = "npz"
    table: Layout | None = None  # a table's columns; its targets are the channels or the steps
    wide: bool = False  # the table has a row for each sequence
    steps: int | None = None  # if all sequences have the same number
    sample_rate: int | None = None  # of sounds: the lowest in training, to which all are brought
    # Fingerprints, so that no sequence is learnt twice: by id, until an update lists those learnt.
    prints: dict[str, str] = Field(default_factory=dict)
    test_prints: dict[str, str] = Field(default_factory=dict)
    learnt: tuple[str, ...] = ()


def read_training(file: File, test_path: Path | None, keys: SequenceKeys) -> Sequences:
    layout = SequenceLayout(**{key: getattr(keys, key) for key in SequenceKeys.model_fields})
    train, layout = _read(file, layout, "train")
    if test_path:
        test = read_examples(test_path, layout)
    else:
        test = read_arrays(file.path, layout, "test", only=True) if layout.form == "npz" else []
    for example in (*train, *test):
        if not example.label:
            raise DataError(
                f"{example.place(0, 0)}: the sequence has no label. Name the labels with "
                "data.label, or give each class a subfolder; unlabelled sequences are for "
                "`rcx predict`"
            )
    known = {example.label for example in train}
    unknown, classed = {example.label for example in test} - known, keys.target_type == "classes"
    if unknown and classed:
        log.warning(f"No training sequence has the test set's {listing(sorted(unknown))}")
    classes = sorted(known | unknown, key=class_order) if classed else []
    data = pack(train, classes, layout, None)
    tested = pack(test, classes, layout, data.values.shape[3]) if test else None
    layout = layout.replace(
        steps=len(train[0].values) if len({len(e.values) for e in train}) == 1 else None,
        prints=_prints(data),
        test_prints=_prints(tested) if tested else {},
    )
    trained = set(layout.prints.values())
    if twice := sum(mark in trained for mark in layout.test_prints.values()):
        log.warning(f"The test is flattered by {counted(twice, 'sequence')} that training has too.")
    return replace(data, test=tested, layout=layout.model_dump(mode="json"))


def fingerprints(data: Sequences) -> list[str]:
    return [fingerprint(v[0, :n]) for v, n in zip(data.values, data.lengths, strict=True)]


def _prints(data: Sequences) -> dict[str, str]:
    return dict(zip(data.ids.tolist(), fingerprints(data), strict=True))


def find_form(file: File) -> str:
    """How a file holds sequences, by its name and its first lines: see `SequenceLayout.form`."""
    if holds_recordings(file.path):
        return "recordings"
    if file.format in (".npz", ".ts"):
        return file.format[1:]
    if file.format in (*BINARY, *TAGGED, *NO_TABLES):
        return "table"
    if any(line.lower().startswith("@data") for line in file.first_lines):
        return "ts"
    return "table" if has_names(file.first_lines) else "tsv"


def read_examples(path: Path, layout: SequenceLayout) -> list[Example]:
    """A further file's sequences, read as the training file's were."""
    return _read(File(path, layout.of_table()), layout, "test")[0]


def _read(file: File, layout: SequenceLayout, part: str) -> tuple[list[Example], SequenceLayout]:
    """A file's sequences, and the layout with what this file settled."""
    form = find_form(file)
    if form == "recordings" or (layout.form == "recordings" and form in ("table", "tsv")):
        form = "recordings"
        examples, layout = _read_recordings(find_recordings(file.path), layout)
    elif form == "npz":
        examples = read_arrays(file.path, layout, part)
    elif form == "ts" or (form == "tsv" and not (layout.id or layout.label or layout.table)):
        lines = Lines(str(file.path), layout, form == "ts", layout.steps)
        examples = lines.read(enumerate(file.text.split("\n"), 1))
    else:
        layout = layout if layout.table else _settle_table(file.grid, layout)
        examples, form = table_examples(file.grid, layout), "table"
    if not examples:
        raise DataError(f"{file.path} holds no sequences")
    return examples, layout.replace(form=form)


def _read_recordings(
    files: Sequence[Recorded], layout: SequenceLayout
) -> tuple[list[Example], SequenceLayout]:
    """Each file as one sequence."""
    if is_sound(files[0].path):
        examples, rate = read_sounds(files, layout.bands, layout.sample_rate)
        return examples, layout.replace(sample_rate=rate)
    keys = layout.of_table()
    grids = [read_grid(file.path, keys) for file in files]
    table = (layout.table or settle(grids)).replace(id=None)
    grids = list(map(table.align, grids))
    if not layout.table and not layout.channels:
        table = _without_bookkeeping(grids, table, wide=False)
    return [
        _example(read_rows(grid, table, file.id)[0][0], table, file.label)
        for file, grid in zip(files, grids, strict=True)
    ], layout.replace(table=table)


def _example(rows: Rows, table: Layout, label: str) -> Example:
    def place(step: int, channel: int) -> str:
        return rows.grid.at(rows.index[step], table.targets[channel])

    return Example(rows.values, label, rows.id, place)


def _settle_table(grid: Grid, layout: SequenceLayout) -> SequenceLayout:
    id, label = layout.id or grid.first_of(*ID_NAMES), layout.label or grid.first_of(*LABEL_NAMES)
    unnumbered = [name for name in grid.names if not name[-1:].isdigit()]
    if label is None and len(grid.names) > 4 and unnumbered == grid.names[-1:]:
        label = unnumbered[0]  # behind the steps, whatever it is called
    if label is None:
        raise DataError(
            f"{grid.source} has the columns {listing(grid.names)}: name that of the labels with "
            "data.label, and that which tells sequences apart with data.id"
        )
    numbered = sum(name[-1:].isdigit() for name in grid.names) > max(3, len(grid.names) / 2)
    if id is None and len(grid) > 2 and not numbered:  # as steps are: t1, t2, t3
        raise DataError(
            f"{grid.source} has the columns {listing(grid.names)}: name the one that tells "
            "sequences apart with data.id"
        )
    wide = id is None or (numbered and len(grid.groups(id)[1]) == len(grid))
    grid = replace(grid, keys=layout.of_table().replace(id=id, time=not wide and layout.time))
    table = settle([grid], [label])
    if not layout.channels:
        table = _without_bookkeeping([grid], table, wide)
    if wide:
        log.info(f"{grid.source}: each row is a sequence of {counted(len(table.targets), 'step')}")
    return layout.replace(id=id, label=label, table=table, wide=wide)


def _without_bookkeeping(grids: Sequence[Grid], table: Layout, wide: bool) -> Layout:
    """Leave out row counters, and numbers that stay the same all through each sequence.

    Neither is a signal, and either gives the label away if the file is sorted by class or
    has a code for it.
    """
    grid, ids = grids[0], np.repeat(np.arange(len(grids)), list(map(len, grids)))
    if table.id and not wide:
        ids = grid.groups(table.id)[0]

    def keeps_books(name: str) -> bool:
        column = np.concatenate([each.readable(name) for each in grids])
        moves = pd.Series(column).groupby(ids).diff().dropna()
        return bool(np.all(moves == 0) or np.all(moves == 1))

    left = [n for n in table.targets if grid.counts_rows(n) or (not wide and keeps_books(n))]
    if len(left) in (0, len(table.targets)):
        return table
    log.info(
        f"{grid.source}: left out {listing(left)}, which only count rows or stay the same within "
        "each sequence. To use such a column, list it in data.channels"
    )
    return table.replace(targets=tuple(name for name in table.targets if name not in left))


def table_examples(grid: Grid, layout: SequenceLayout) -> list[Example]:
    """The sequences of a table, which may lack the labels."""
    assert layout.table and layout.label
    table = layout.table
    grid = table.align(grid, layout.label)
    labelled = grid.has(layout.label)
    codes, labels = grid[layout.label].labels if labelled else (np.full(len(grid), -1), [])
    labels = [*labels, ""]  # for the code -1
    if layout.wide:

        def place(row: int, step: int, channel: int) -> str:
            return grid.at(row, table.targets[step])

        values, (which, names) = table.encode(grid, table.targets), grid.groups(table.id)
        ids = [names[code] for code in which] if table.id else map(str, range(len(grid)))
        return [
            Example(values[row, :, None], labels[codes[row]], id, partial(place, row))
            for row, id in enumerate(ids)
        ]
    examples = []
    for rows in read_rows(grid, table)[0]:
        own = codes[rows.index]
        if (other := (own >= 0) & (own != own[np.argmax(own >= 0)])).any():
            raise DataError(
                f"{grid.at(rows.index[other.argmax()], layout.label)}: the sequence {rows.id!r} "
                "has a second label. Give each labelled stretch an id of its own, "
                "or for a class at every step, use `rcx init --task label`"
            )
        examples.append(_example(rows, table, labels[own.max()]))
    return examples


def pack(
    examples: Sequence[Example], classes: Sequence[str], keys: SequenceLayout, channels: int | None
) -> Sequences:
    """Sequences in one array, after the `missing` policy. Labels outside `classes` become -1."""
    channels = channels or examples[0].values.shape[1]
    sequences, gaps = [], 0
    for example in examples:
        if example.values.shape[1] != channels:
            raise DataError(
                f"{example.place(0, 0)}: the sequence has "
                f"{counted(example.values.shape[1], 'channel')}, where {channels} are expected"
            )
        # Empty steps at the end only pad a short sequence.
        used = np.flatnonzero(~np.isnan(example.values).all(axis=1))
        values = example.values[: used.max(initial=-1) + 1]
        if (empty := np.isnan(values)).any():
            if keys.missing == "error":
                raise NeedsKey(
                    f"{example.place(*np.argwhere(empty)[0])} has no value. Set data.missing=carry "
                    "to repeat the last known value, or data.missing=skip to leave such steps out",
                    "missing",
                    "carry",
                )
            gaps += int(empty.sum())
            values = carry(values) if keys.missing == "carry" else values
            values = np.nan_to_num(values) if keys.missing == "zero" else values
            values = values[~np.isnan(values).any(axis=1)]
        if not len(values):
            raise DataError(f"{example.place(0, 0)}: the sequence has no whole step: remove it")
        sequences.append(values)
    if gaps:
        fills = {"carry": "take the last known value, if any", "zero": "are taken as 0"}
        done = fills.get(keys.missing, "are left out")
        log.logger.info(f"{counted(gaps, 'empty value')} in the sequences {done}")
    lengths = np.array([len(values) for values in sequences])
    shape = (len(sequences), 1, int(lengths.max()), channels)
    limits.require_memory(8.0 * np.prod(shape), "Padding the sequences", "cut up the longest")
    padded = np.zeros(shape)
    for row, values in enumerate(sequences):
        padded[row, 0, : len(values)] = values
    ids = np.array([example.id for example in examples])
    if keys.target_type == "numbers":
        targets = _numbers(examples, keys)
        return Sequences(
            padded, lengths, -np.isnan(targets[:, 0]).astype(int), (), ids, targets=targets
        )
    index = {label: place for place, label in enumerate(classes)}
    labels = np.array([index.get(example.label, -1) for example in examples])
    return Sequences(padded, lengths, labels, classes, ids)


def _numbers(examples: Sequence[Example], keys: SequenceLayout) -> np.ndarray:
    """The labels as (sequences, 1), with NaN where there is none."""
    usual = keys.table.usual_decimal if keys.table else None
    cells = pa.array([example.label for example in examples], pa.string())
    numbers = to_numbers(cells, keys.decimal or usual or "point")[0]
    for example, number in zip(examples, numbers, strict=True):
        if example.label and np.isnan(number):
            raise DataError(
                f"{example.place(0, 0)}: the target {example.label[:40]!r} is not a number. "
                "Mend it, or for classes use the task `classify`"
            )
    return numbers[:, None]

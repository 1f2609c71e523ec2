"""Tables as series: the training files, and test data from files or from columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from rcx.data.base import Recording, Series
from rcx.errors import DataError
from rcx.readers.bins import LastBins
from rcx.readers.dates import Times
from rcx.readers.gaps import to_recordings
from rcx.readers.grid import Grid, counted, log
from rcx.readers.layout import Layout, Seen, WaitingRows, settle
from rcx.readers.rows import Rows, clock_of, read_rows


def to_training(
    grids: Sequence[Grid],
    tests: Sequence[Grid] = (),
    test_targets: Sequence[str] = (),
    test_inputs: Sequence[str] = (),
) -> Series:
    """The series in the training files, with its test set if it has one."""
    test_targets, test_inputs = grids[0].find(test_targets), grids[0].find(test_inputs)
    layout = settle(grids, [*test_targets, *test_inputs])
    grids, tests = [grids[0], *map(layout.align, grids[1:])], list(map(layout.align, tests))
    if test_targets:
        tests = [_side_by_side(grid, layout, test_targets, test_inputs) for grid in grids]
    if layout.target_type == "classes":
        layout = layout.with_classes([*grids, *tests])
    ids, waiting = _ids(grids), WaitingRows()
    first, times = _full_bins(grids[0], layout, ids[0], waiting)
    if times:  # the first file's calendar holds for all
        clock = clock_of(first, times, layout)
        layout = layout.replace(clock=clock, usual_date_format=times.format, local=times.local)
    files = [first, *_read(grids[1:], ids[1:], layout, waiting)]
    test_files = _read(tests, _ids(tests), layout, waiting)
    layout = layout.replace(waiting_rows=waiting)
    if layout.dated:
        _refuse_overlap(files, test_files, layout)
    else:
        layout = layout.replace(seen=_seen(files, layout), seen_in_test=_seen(test_files, layout))
    return replace(
        to_series(_recordings(files, layout), layout),
        test=_recordings(test_files, layout),
        id_name=layout.id or ("file" if max(len(grids), len(tests)) > 1 else None),
        layout=layout.model_dump(mode="json"),
    )


def _read(
    grids: Sequence[Grid], ids: Sequence[str], layout: Layout, waiting: WaitingRows
) -> list[list[Rows]]:
    return [_full_bins(grid, layout, id, waiting)[0] for grid, id in zip(grids, ids, strict=True)]


def _full_bins(
    grid: Grid, layout: Layout, id: str, waiting: WaitingRows
) -> tuple[list[Rows], Times | None]:
    """A file's rows, after any `waiting` ones. Those of a last, open bin wait in their turn."""
    groups, times = read_rows(grid, layout, id, to_bin=(bins := LastBins(layout, waiting)))
    if not (groups := list(filter(len, groups))):
        raise DataError(f"{grid.source} does not fill one bin: shorten data.resample")
    if bins.count:
        log.info(
            f"{grid.source}: kept back {counted(bins.count, 'last row')}, whose bin is not yet full"
        )
    waiting |= bins.held
    return groups, times


def _refuse_overlap(
    files: Sequence[Sequence[Rows]], tests: Sequence[Sequence[Rows]], layout: Layout
) -> None:
    """Dated test rows must not be training rows, and should not come before them."""
    trained: dict[str, list[Rows]] = {}
    for rows in chain(*files):
        trained.setdefault(rows.id if layout.id else "", []).append(rows)
    targets, early = len(layout.targets), ""
    for test in chain(*tests):
        for train in trained.get(test.id if layout.id else "", ()):
            _, i, j = np.intersect1d(train.times, test.times, True, return_indices=True)
            own, other = train.values[i, :targets], test.values[j, :targets]
            scored = ~np.isnan(own) & ~np.isnan(other)
            # One shared row is where the files join: a forecast only starts from it.
            if scored.any(axis=1).sum() > 1 and np.array_equal(own[scored], other[scored]):
                raise DataError(
                    f"{test.grid.at(test.index[j[0]], layout.time_columns[0])}: "
                    f"{counted(len(j), 'row')} from here on are in {train.grid.source} too, which "
                    "would flatter the test. Keep each row in one of the two files"
                )
            if test.times[-1] < train.times[0]:
                early = test.grid.source
    if early:
        log.warning(f"{early} ends before training data starts: the model learns from its future.")


def _seen(files: Sequence[Sequence[Rows]], layout: Layout) -> list[Seen]:
    return [Seen.of(r.id, r.values, len(layout.targets)) for r in chain(*files)]


def to_series(recordings: Sequence[Recording], layout: Layout) -> Series:
    return Series(
        recordings,
        layout.targets,
        [name for _, name in layout.channels(layout.inputs)],
        [name for _, name in layout.channels(layout.known_inputs)],
        id_name=layout.id,
        clock=layout.clock,
        classes=layout.classes,
    )


def _ids(grids: Sequence[Grid]) -> list[str]:
    """What tells files apart, if there are several."""
    stems = [Path(grid.source).stem for grid in grids]
    if len(set(stems)) < len(stems):
        return [f"{stem} {place + 1}" for place, stem in enumerate(stems)]
    return stems if len(stems) > 1 else [""] * len(stems)


def _recordings(files: Sequence[Sequence[Rows]], layout: Layout) -> list[Recording]:
    owner: dict[str, Grid] = {}
    for rows in chain(*files):
        if owner.setdefault(rows.id, rows.grid) is not rows.grid:
            raise DataError(
                f"the id {rows.id!r} is in both {owner[rows.id].source} and {rows.grid.source}: "
                "put all its rows into one file"
            )
    return [recording for groups in files for recording in to_recordings(groups, layout)]


def _side_by_side(
    grid: Grid, layout: Layout, targets: Sequence[str], inputs: Sequence[str]
) -> Grid:
    """The grid with its test columns in the places of the training columns."""
    columns = list(grid.columns)
    roles = {
        "targets": (layout.targets, targets),
        "inputs": (layout.inputs + layout.known_inputs, inputs),
    }
    for role, (trained, tested) in roles.items():
        if len(trained) != len(tested):
            raise DataError(
                f"data.test_{role} names {len(tested)} columns and data.{role} {len(trained)}: "
                "name one test column for each, in the same order"
            )
        for own, other in zip(trained, tested, strict=True):
            if role == "targets" and grid.index(own) == grid.index(other):
                raise DataError(f"data.test_targets: {other!r} is trained on, so it cannot test")
            columns[grid.index(own)] = grid[other].cells
    return replace(grid, columns=columns)

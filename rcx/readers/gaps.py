"""The `missing` policy: rows with gaps become unbroken recordings. Nothing comes from later."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rcx._runtime import limits
from rcx.data.base import Recording, carry
from rcx.errors import DataError
from rcx.readers.clock import DAY, clock_changes
from rcx.readers.grid import counted, listing
from rcx.readers.layout import Layout
from rcx.readers.rows import Rows

log = logging.getLogger("rcx")
MOST_ABSENT = 20  # carried rows for each real one; more suggest a mistyped date
_REMEDY = (
    "Set data.missing=carry to repeat the last known value, data.missing=skip to cut the series "
    "there, or data.missing=zero if zeros were left out"
)
_DONE = {
    "carry": "take the last known value, and are not scored",
    "skip": "cut the series, and are not scored",
    "zero": "have targets of 0",
}


class GapError(DataError):
    """A gap that the `missing` policy does not allow."""

    lacks_zeros = False  # rows are absent, and the targets are counts that start at 1


def to_recordings(
    groups: Sequence[Rows],
    layout: Layout,
    need_targets: bool = True,
    trim: bool = True,
    live: bool = False,
) -> list[Recording]:
    """Apply the policy to one file's rows, and report what it did.

    Without `need_targets`, an empty target is no gap: it is only marked as not to be scored.
    With `trim`, the last rows that have no target are the future, and give only known inputs.
    A `live` stream may bring no usable row for now.
    """
    tally: Counter[str] = Counter()
    try:
        found = [p for rows in groups for p in _pieces(rows, layout, need_targets, trim, tally)]
    except GapError as error:
        error.lacks_zeros &= _lacks_zeros(groups, len(layout.targets))
        raise
    source = groups[0].grid.source
    if not found and not live:
        names = layout.targets * need_targets + layout.inputs + layout.known_inputs
        raise DataError(f"{source} has no row with a value in each of {listing(names)}")
    if gaps := [counted(tally[gap], gap) for gap in ("empty cell", "absent time") if tally[gap]]:
        log.info(f"{source}: the gaps ({' and '.join(gaps)}) {_DONE[layout.missing]}")
    if tally["early"]:
        log.info(f"{source}: left out {counted(tally['early'], 'first row')}: nothing to carry yet")
    if tally["late"]:
        use = "the known inputs ahead come from" if layout.known_inputs else "left out"
        log.info(f"{source}: {use} {counted(tally['late'], 'last row')} without a target")
    return found


def _lacks_zeros(groups: Sequence[Rows], targets: int) -> bool:
    """Counts that are often 1 would be 0 at times too, unless such rows were left out."""
    values = np.concatenate([rows.values[:, :targets] for rows in groups]).sum(axis=1)
    values = values[~np.isnan(values)]
    counts = len(values) and values.min() == 1 and not np.any(values % 1)
    return bool(counts and np.mean(values == 1) > 0.02)


def _pieces(
    rows: Rows, layout: Layout, need_targets: bool, trim: bool, tally: Counter[str]
) -> list[Recording]:
    first_input = len(layout.targets)
    first_known = first_input + len(layout.channels(layout.inputs))
    rows, skipped = _with_skipped_hours(rows, layout)
    places, values, times = rows.places(layout.clock), rows.values, rows.times
    empty = np.isnan(values)
    end = len(rows)
    if places[-1] + 1 == end and not empty.any() and not len(skipped):
        parts = values[:, :first_input], values[:, first_input:first_known], values[:, first_known:]
        targets, inputs, known = map(np.ascontiguousarray, parts)
        return [Recording(targets, inputs, known, times=times, id=rows.id)]
    if trim:
        end = int(np.flatnonzero(~empty[:, :first_input].all(axis=1)).max(initial=-1)) + 1
        tally["late"] += len(rows) - end
    if not need_targets:
        empty[:, :first_input] = False
    if not end:
        return []
    absent = int(places[end - 1]) + 1 - end
    if absent or empty[:end].any():
        if layout.missing == "error":
            raise _first_gap(rows[:end], layout, places[:end], empty[:end])
        one_each = {column: i for i, (column, _) in enumerate(layout.channels(layout.roles))}
        cells = int(empty[:end, list(one_each.values())].sum())
        tally.update({"empty cell": cells, "absent time": absent})

    # Known inputs reach as far as they are unbroken: the future is not carried.
    ahead = ~empty[end:, first_known:].any(axis=1) & (np.diff(places[end - 1 :]) == 1)
    future = values[end:, first_known:][np.logical_and.accumulate(ahead)]
    values, places, empty = values[:end], places[:end], empty[:end]
    if layout.fills_gaps and absent:
        values, times = _with_absent(rows[:end], layout, places)
        places = np.arange(len(values))
    if layout.missing == "zero" and need_targets:
        values = np.hstack([np.nan_to_num(values[:, :first_input]), values[:, first_input:]])
    unknown = np.isnan(values[:, :first_input])
    if len(skipped) and times is not None:
        unknown[np.isin(times[: len(values)], skipped)] = True
    if layout.fills_gaps and (absent or empty.any()):
        values = carry(values)
        empty = np.isnan(values)
        empty[:, :first_input] &= need_targets
        tally["early"] += int(empty.any(axis=1).sum())
    whole = np.flatnonzero(~empty.any(axis=1))
    pieces = []
    for run in np.split(whole, np.flatnonzero(np.diff(places[whole]) > 1) + 1):
        if not len(run):
            continue
        span = slice(run[0], run[-1] + 1)
        known = values[span, first_known:]
        pieces.append(
            Recording(
                targets=np.nan_to_num(values[span, :first_input]),
                inputs=np.ascontiguousarray(values[span, first_input:first_known]),
                known=np.vstack([known, future[: len(future) * (span.stop == len(values))]]),
                filled=unknown[span] if unknown[span].any() else None,
                times=None if times is None else times[span],
                id=rows.id,
                start=int(places[run[0]]),
            )
        )
    return pieces


def _with_skipped_hours(rows: Rows, layout: Layout) -> tuple[Rows, np.ndarray]:
    """The hour that clocks skip in spring is no gap, but keeps its slot so that days stay alike."""
    clock, times = layout.clock, rows.times
    if not (clock and clock.zone and clock.hourly) or times is None:
        return rows, np.empty(0)
    absent = np.diff(rows.places(clock)) - 1
    jumps = np.flatnonzero((absent > 0) & (absent * clock.step < 3 * DAY / 24))
    at = np.repeat(jumps + 1, absent[jumps])
    slots = np.concatenate([times[:0], *(clock.following(times[i], absent[i]) for i in jumps)])
    skipped = clock_changes(slots, clock.zone) > 0
    return rows.repeated(at[skipped], slots[skipped]), slots[skipped]


def _with_absent(rows: Rows, layout: Layout, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and times with an empty row for each absent time."""
    assert layout.clock and rows.times is not None
    size = int(places[-1]) + 1
    if size > max(MOST_ABSENT * len(rows), 20_000 if layout.missing == "zero" else 1000):
        at = int(np.diff(places).argmax())
        raise DataError(
            f"{_absence(rows, layout, places, at)}, too many to fill. Mend the time, "
            f"or cut the series with data.missing=skip{rows.or_untimed()}"
        )
    limits.require_memory(24.0 * size * rows.values.shape[1], rows.grid.source, "use missing=skip")
    values = np.full((size, rows.values.shape[1]), np.nan)
    values[places] = rows.values
    last = np.repeat(np.arange(len(rows)), np.diff(places, append=size))
    return values, layout.clock.shift(rows.times[last], np.arange(size) - places[last])


def _absence(rows: Rows, layout: Layout, places: np.ndarray, at: int) -> str:
    assert layout.clock and rows.times is not None
    before, after = layout.clock.text(rows.times[at : at + 2])
    return (
        f"{rows.grid.at(rows.index[at + 1], layout.clock.name)}: the rows come {layout.clock}, "
        f"which leaves {counted(places[at + 1] - places[at] - 1, 'time')} absent between "
        f"{before} and {after}"
    )


def _first_gap(rows: Rows, layout: Layout, places: np.ndarray, empty: np.ndarray) -> GapError:
    if empty.any():
        row, channel = np.argwhere(empty)[0]
        column, _ = layout.channels(layout.roles)[channel]
        return GapError(
            f"{rows.grid.at(rows.index[row], column)} has no value "
            f"({counted(int(empty.any(axis=1).sum()), 'such row')}). {_REMEDY}"
        )
    absence = _absence(rows, layout, places, int(np.argmax(np.diff(places) > 1)))
    error = GapError(f"{absence}. {_REMEDY}{rows.or_untimed()}")
    error.lacks_zeros = True  # as far as these rows tell
    return error

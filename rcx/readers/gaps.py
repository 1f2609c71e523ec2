"""The `missing` policy: rows with gaps become unbroken recordings. Nothing comes from later."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rcx._runtime import limits
from rcx.data.base import Recording, carry
from rcx.errors import DataError
from rcx.readers.clock import DAY, clock_changes
from rcx.readers.grid import counted, listing
from rcx.readers.keys import NeedsKey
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
    tally, found = Counter[str](), []
    for rows in groups:
        rows, skipped = _with_skipped_hours(rows, layout)
        places = rows.places(layout.clock)
        if places[-1] + 1 == len(rows) and not len(skipped) and not np.isnan(rows.values).any():
            found.append(_recording(rows, layout))
            continue
        end = int(np.flatnonzero(rows.scored(layout)).max(initial=-1)) + 1 if trim else len(rows)
        tally["late"] += len(rows) - end
        if not end:
            continue
        past, ahead, places = rows[:end], _known_ahead(rows, layout, places, end), places[:end]
        empty = _empty(past, layout, need_targets)
        if layout.missing == "error" and (empty.any() or places[-1] >= end):
            raise _first_gap(past, layout, places, empty, groups)
        one_each = {column: i for i, (column, _) in enumerate(layout.channels(layout.roles))}
        tally["empty cell"] += int(empty[:, list(one_each.values())].sum())
        tally["absent time"] += int(places[-1]) + 1 - end
        found += _pieces(past, layout, places, need_targets, skipped, ahead, tally)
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


def _first_known(layout: Layout) -> int:
    return len(layout.targets) + len(layout.channels(layout.inputs))


def _recording(rows: Rows, layout: Layout) -> Recording:
    parts = np.hsplit(rows.values, [len(layout.targets), _first_known(layout)])
    targets, inputs, known = map(np.ascontiguousarray, parts)
    return Recording(targets, inputs, known, times=rows.times, id=rows.id)


def _empty(rows: Rows, layout: Layout, need_targets: bool) -> np.ndarray:
    """The cells that are gaps."""
    empty = np.isnan(rows.values)
    empty[:, : len(layout.targets)] &= need_targets
    return empty


def _known_ahead(rows: Rows, layout: Layout, places: np.ndarray, end: int) -> np.ndarray:
    """The known inputs from `end` on, as far as they are unbroken: the future is not carried."""
    known = rows.values[end:, _first_known(layout) :]
    whole = ~np.isnan(known).any(axis=1) & (np.diff(places[end - 1 :]) == 1)
    return known[np.logical_and.accumulate(whole)]


def _pieces(
    rows: Rows,
    layout: Layout,
    places: np.ndarray,
    need_targets: bool,
    skipped: np.ndarray,
    ahead: np.ndarray,
    tally: Counter[str],
) -> Iterator[Recording]:
    """Fill what the policy fills, and cut the rows at the gaps that are left."""
    if layout.fills_gaps and places[-1] >= len(rows):
        rows, places = _with_absent(rows, layout, places), np.arange(places[-1] + 1)
    values, targets = rows.values, len(layout.targets)
    if layout.missing == "zero" and need_targets:
        values = np.hstack([np.nan_to_num(values[:, :targets]), values[:, targets:]])
    unknown = np.isnan(values[:, :targets])
    if len(skipped):
        unknown[np.isin(rows.times, skipped)] = True
    rows = replace(rows, values=carry(values) if layout.fills_gaps else values)
    whole = np.flatnonzero(~_empty(rows, layout, need_targets).any(axis=1))
    tally["early"] += (len(rows) - len(whole)) * layout.fills_gaps
    for run in filter(len, np.split(whole, np.flatnonzero(np.diff(places[whole]) > 1) + 1)):
        piece = _recording(rows[run], layout)
        yield replace(
            piece,
            targets=np.nan_to_num(piece.targets),
            known=np.vstack([piece.known, ahead]) if run[-1] + 1 == len(rows) else piece.known,
            filled=unknown[run] if unknown[run].any() else None,
            start=int(places[run[0]]),
        )


def _with_skipped_hours(rows: Rows, layout: Layout) -> tuple[Rows, np.ndarray]:
    """The hour that clocks skip in spring is no gap, but keeps its slot so that days stay alike."""
    clock, times = layout.clock, rows.times
    if not (clock and clock.zone and clock.hourly):
        return rows, np.empty(0)
    absent = np.diff(rows.places(clock)) - 1
    jumps = np.flatnonzero((absent > 0) & (absent * clock.step < 3 * DAY / 24))
    at = np.repeat(jumps + 1, absent[jumps])
    slots = np.concatenate([times[:0], *(clock.following(times[i], absent[i]) for i in jumps)])
    skipped = clock_changes(slots, clock.zone) > 0
    return rows.repeated(at[skipped], slots[skipped]), slots[skipped]


def _with_absent(rows: Rows, layout: Layout, places: np.ndarray) -> Rows:
    """The rows, with an empty one for each absent time."""
    assert layout.clock
    size = int(places[-1]) + 1
    if size > max(MOST_ABSENT * len(rows), 20_000 if layout.missing == "zero" else 1000):
        raise DataError(
            f"{_absence(rows, layout, places, np.diff(places).argmax())}, too many to fill. "
            f"Mend the time, or cut the series with data.missing=skip{rows.or_untimed()}"
        )
    limits.require_memory(32.0 * size * rows.values.shape[1], rows.grid.source, "use missing=skip")
    last = np.repeat(np.arange(len(rows)), np.diff(places, append=size))
    rows, since = rows[last], np.arange(size) - places[last]
    rows.values[since > 0] = np.nan
    return replace(rows, times=layout.clock.shift(rows.times, since))


def _absence(rows: Rows, layout: Layout, places: np.ndarray, at: np.intp) -> str:
    assert layout.clock
    before, after = layout.clock.text(rows.times[at : at + 2])
    return (
        f"{rows.grid.at(rows.index[at + 1], layout.clock.name)}: the rows come {layout.clock}, "
        f"which leaves {counted(places[at + 1] - places[at] - 1, 'time')} absent between "
        f"{before} and {after}"
    )


def _first_gap(
    rows: Rows, layout: Layout, places: np.ndarray, empty: np.ndarray, groups: Sequence[Rows]
) -> NeedsKey:
    if empty.any():
        row, channel = np.argwhere(empty)[0]
        place = rows.grid.at(rows.index[row], layout.channels(layout.roles)[channel][0])
        count = counted(int(empty.any(axis=1).sum()), "such row")
        return NeedsKey(f"{place} has no value ({count}). {_REMEDY}", "missing", "carry")
    # Counts that are often 1 would be 0 at times too, unless such rows were left out.
    sums = np.concatenate([each.values[:, : len(layout.targets)] for each in groups]).sum(axis=1)
    sums = sums[~np.isnan(sums)]
    counts = len(sums) and sums.min() == 1 and not np.any(sums % 1) and np.mean(sums == 1) > 0.02
    absence = _absence(rows, layout, places, np.argmax(np.diff(places) > 1))
    policy = "zero" if counts else "carry"
    return NeedsKey(f"{absence}. {_REMEDY}{rows.or_untimed()}", "missing", policy)

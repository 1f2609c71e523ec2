"""What `rcx init` finds in a user's files, and the keys that it proposes for them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rcx.data.base import Sequences, Series
from rcx.data.sequences import Labelled
from rcx.data.table import Table
from rcx.errors import DataError
from rcx.readers.dates import read_times
from rcx.readers.files import File
from rcx.readers.grid import Grid, counted, listing, log
from rcx.readers.keys import NeedsKey
from rcx.readers.labelled import ID_NAMES, LABEL_NAMES, read_training
from rcx.readers.layout import MOST_CATEGORIES, Layout, stated_roles
from rcx.readers.series import to_training
from rcx.tasks.series import SeriesTask

_HELD_OUT = re.compile(r"(Val|Valid|Validation|Test)$|(?i:(^|[_ ])(val|valid|test)([_ ]|$))")
_NINES = re.compile(r"-99+(\.9+)?")  # what loggers write where they have no value
_ZEROS = (
    "absent rows among counts that are never 0. They may be zeros or unknown: the config says "
    "`missing: zero`; if they are unknown, say `missing: carry`"
)

S = TypeVar("S", Table, Labelled)
D = TypeVar("D", Series, Sequences)
Keys = dict[str, Any]  # of `data`: what the user did not state
Facts = dict[str, str]  # by their heading


def survey_sequences(source: Labelled, file: File) -> tuple[Keys, Facts]:
    data, keys, facts = _load(source, lambda keys: read_training(file, source.test_path, keys))
    keys |= {key: data.layout[key] for key in ("id", "label") if data.layout[key]}
    return keys, _describe_sequences(data) | facts


def survey_table(source: Table, task: SeriesTask, file: File) -> tuple[Keys, Facts, int | None]:
    """With the horizon, if the task has one."""
    grids, tests = source.grids(file.grid)
    made = ("wide", "id", "targets") if grids[0].keys.wide else ()
    keys = {key: value for key in made if (value := getattr(grids[0].keys, key))}
    source, horizon = source.replace(**keys), getattr(task, "horizon", None)
    tested = grids[0].find([*source.test_inputs, *source.test_targets])
    keys |= _roles(grids[0], task, horizon, tested)
    if not source.missing_values and (codes := _gap_codes(grids[0], keys)):
        log.info(f"{grids[0].source}: {listing(codes)} is taken for a gap; see missing_values")
        keys["missing_values"] = codes

    def read(table: Table) -> Series:
        train, test = ([replace(grid, keys=table) for grid in part] for part in (grids, tests))
        return to_training(train, test, table.test_targets, table.test_inputs)

    source = source.replace(**keys)
    data, remedies, facts = (_load_by_rows if task.row_by_row else _load)(source, read)
    layout = Layout(**data.layout)
    keys = remedies | keys | ({"time": layout.time} if layout.time else {})
    facts = _describe(grids, data, layout, tested) | facts
    if not task.looks_ahead:
        return keys, facts, None
    grid, time = replace(grids[0], keys=layout), layout.time_columns
    names = layout.targets if len(layout.targets) > 1 and layout.missing == "carry" else ()
    if early := [name for name in names[:50] if len(_last_empty(grid, [name], time)) > 1]:
        facts["check"] = (
            f"the last rows lack {listing(early)}. If the other columns are known ahead, "
            "name what to forecast with --target"
        )
    horizon = horizon or _horizon(data)
    task.replace(horizon=horizon).check(data, data)
    return keys, facts, horizon


def _load(source: S, read: Callable[[S], D]) -> tuple[D, Keys, Facts]:
    """The data, read with the keys that its gaps and uneven times ask for, unless stated."""
    keys: Keys = {}
    faults = {}
    while True:
        try:
            data = read(source.replace(**keys))
            break
        except NeedsKey as fault:
            if not fault.value or fault.key in {*keys, *source.model_fields_set}:
                raise
            keys[fault.key], faults[fault.key] = fault.value, fault
    gaps = "none" if source.missing == "error" else f"any follow `missing: {source.missing}`"
    if keys.get("missing") == "carry":
        rows = 0
        if isinstance(data, Series):
            empty = np.concatenate([np.isnan(r.truth) for r in data.recordings])
            if empty.all(axis=1).mean() > 0.5:  # a model would see mostly copies
                raise DataError(f"Most times have no value. {faults['missing']}")
            rows = int(empty.any(axis=1).sum())
        gaps = f"{counted(rows, 'row')} without a target" if rows else "some"
        gaps += ", so the config says `missing: carry`"
    facts = {"gaps": _ZEROS if keys.get("missing") == "zero" else gaps}
    if "resample" in keys:
        facts["bins"] = f"the times are uneven: the config says `resample: {keys['resample']}`"
    return data, keys, facts


def _load_by_rows(source: Table, read: Callable[[Table], Series]) -> tuple[Series, Keys, Facts]:
    """For a task that answers each row: times that would bin or invent rows are ignored."""
    if {"time", "resample"} & source.model_fields_set:
        return _load(source, read)
    try:
        data, keys, facts = _load(source, read)
        if "resample" not in keys and keys.get("missing") != "zero":
            return data, keys, facts
        problem = "the times are uneven"
    except DataError as error:
        problem = str(error)
    data, keys, facts = _load(source.replace(time=False), read)
    facts["time"] = f"ignored, and the rows are taken as they come: {problem}"
    return data, keys | {"time": False}, facts


def _roles(grid: Grid, task: SeriesTask, horizon: int | None, tested: Sequence[str]) -> Keys:
    """The columns' roles, in the file's own spelling."""
    stated = {
        role: [grid[name].name for name in names]
        for role, names in stated_roles(grid, tested).items()
    }
    targets, inputs, known, id, time = stated.values()
    taken = [*targets, *inputs, *known, *tested]
    id = id or _find_id(grid, time, taken)
    taken += [*time, *id]
    numbers = list(grid.free_numbers(taken))
    measured = [name for name in numbers if not grid.counts_rows(name)]
    if task.target_type == "classes" and not targets:
        label = grid.first_of(*LABEL_NAMES)
        targets = [label] if label else grid.others(taken, "text")[-1:]
    targets = targets or (measured if task.reads_targets else measured[-1:]) or numbers
    others = [name for name in measured if name not in targets]
    if not task.reads_targets and not known and not (inputs := inputs or others):
        raise DataError(f"{grid.source} has no other column of numbers: name some with --inputs")
    if task.looks_ahead and targets and not known:
        texts = grid.others(taken + targets, "text")
        unused = others + [name for name in texts if len(grid[name].labels[1]) <= MOST_CATEGORIES]
        known = _known_ahead(grid, _last_empty(grid, targets, time), inputs or unused, horizon)
        inputs = [name for name in inputs if name not in known]
    keys = {"targets": targets, "inputs": inputs, "known_inputs": known, "id": ",".join(id)}
    # A pattern stays in the config, in place of the hundreds of names that it may stand for.
    typed = {key: getattr(grid.keys, key) for key in keys}
    keys |= {k: v for k, v in typed.items() if keys[k] == stated[k] and len(stated[k]) > len(v)}
    return {key: value for key, value in keys.items() if value or typed[key]}


def _gap_codes(grid: Grid, roles: Keys) -> list[str]:
    """Values like -999 that lie far below all others in their column."""
    codes = set()
    names = [name for role in ("targets", "inputs", "known_inputs") for name in roles.get(role, ())]
    for name in grid.find(names)[:50]:
        values = grid.readable(name)
        lowest = np.nanmin(values, initial=0)
        if _NINES.fullmatch(f"{lowest:g}") and np.all(values[values < lowest / 2] == lowest):
            codes.add(f"{lowest:g}")
    return sorted(codes)


def _find_id(grid: Grid, time: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The column, or the two, that make repeated times distinct; or one named as an id."""
    free = grid.others([*time, *taken])[:50]
    named = grid.first_of(*ID_NAMES) or ""
    if not time:
        return [named] if named in free and 2 * len(grid[named].labels[1]) <= len(grid) else []
    codes = pd.DataFrame({name: grid[name].labels[0] for name in time})
    most = codes.value_counts().max()
    if most == 1 or (named not in free and codes.duplicated().mean() < 0.25):
        return []
    codes = codes.join(pd.DataFrame({name: grid[name].labels[0] for name in free}))
    counts = codes.nunique()
    free = [name for name in free if 1 < counts[name] <= len(grid) / 4]
    names = [name for name in free if name == named or grid[name].kind == "text"]

    def tells_apart(id: Sequence[str]) -> bool:
        # A measurement could make the times distinct too, but not with one value for each series.
        fits = set(id) <= set(names) or len(codes.value_counts(list(id))) == most
        return fits and not codes.duplicated([*time, *id]).any()

    few = [name for name in free if counts[name] <= most]
    for ids in (combinations(names, 1), combinations(few, 1), combinations(few[:6], 2)):
        if found := list(filter(tells_apart, ids)):
            return [named] if (named,) in found else list(found[0]) * (len(found) == 1)
    return []


def _last_empty(grid: Grid, targets: Sequence[str], time: Sequence[str]) -> np.ndarray:
    """The rows that come after the last one with a target, in time or else in the file."""
    empty = np.all([np.isnan(grid.numbers(name)) for name in targets], axis=0)
    if empty.all() or not empty.any():
        return np.empty(0, int)
    order = read_times(grid, time).values if time else np.arange(len(grid))
    return np.flatnonzero(order > order[~empty].max())


def _known_ahead(
    grid: Grid, ahead: np.ndarray, candidates: Sequence[str], horizon: int | None
) -> list[str]:
    """The columns that go on in the rows `ahead`."""
    if len(ahead) < min(2, horizon or 2):  # one such row is more likely a gap
        return []
    future = grid.take(ahead)

    def goes_on(name: str) -> bool:
        if grid[name].kind != "text":
            return len(future[name].sample) >= min(len(future), 400)
        filled = future[name].labels[0] >= 0
        return bool(filled.any() if grid[name].marks_events else filled.all())

    return list(filter(goes_on, candidates))


def _horizon(data: Series) -> int:
    """A horizon: as far as known inputs go, else about a season, up to a tenth of the rows."""
    ends = {recording.id: recording for recording in (*data.recordings, *data.test)}.values()
    if data.known_names:
        return max(1, min(len(end.known) - len(end) for end in ends))
    season = round(data.clock.periods[0]) if data.clock and data.clock.periods else 0
    usual = 2 * season if 0 < season < 12 else season if 0 < season <= 48 else 12
    return max(1, min(usual, data.steps // len(ends) // 10))


def _describe(grids: Sequence[Grid], data: Series, layout: Layout, tested: Sequence[str]) -> Facts:
    rows = f"{sum(map(len, grids)):,}"
    if layout.id:
        rows += f" in {len({r.id for r in data.recordings}):,} series, told apart by {layout.id!r}"
    if data.test:
        rows += f", and {sum(map(len, data.test)):,} to test on"
    found = {"rows": rows, "time": "no column: the rows are taken as they come"}
    if data.clock:
        times = np.concatenate([r.times[[0, -1]] for r in data.recordings if r.times is not None])
        first, last = data.clock.text(np.array([times.min(), times.max()]))
        found["time"] = f"{listing(layout.time_columns)}, {data.clock}, from {first} to {last}"
    used = [*layout.time_columns, *grids[0].id_columns(layout.id), *tested]
    for role in ("targets", "inputs", "known_inputs"):
        if names := getattr(layout, role):
            found[role.replace("_", " ")] = listing(names)
            used += names
    if layout.classes:
        found["classes"] = listing(layout.classes)
    if unused := [name for name in layout.columns if name not in used]:
        found["not used"] = listing(unused)
    if not data.test and (held := [name for name in layout.columns if _HELD_OUT.search(name)]):
        found["note"] = (
            f"if {listing(held)} are test data, say so with data.test_inputs and data.test_targets"
        )
    return found


def _describe_sequences(data: Sequences) -> Facts:
    shortest, longest = data.lengths.min(), data.lengths.max()
    counts = Counter(data.labels.tolist())
    classes = [f"{name!r} ({counts[index]:,})" for index, name in enumerate(data.classes)]
    test = f"{len(data.test):,} to test on" if data.test else "no test file: a stratified split"
    table = data.layout["table"] if not data.layout["wide"] else None
    facts = {
        "sequences": f"{len(data):,}, and {test}",
        "steps": f"{longest:,}" if shortest == longest else f"{shortest:,} to {longest:,}",
        "channels": listing(table["targets"]) if table else str(data.values.shape[3]),
    }
    if data.targets is not None:
        return facts | {"targets": f"from {data.targets.min():g} to {data.targets.max():g}"}
    more = f", ... ({len(classes)})" if classes[10:] else ""
    return facts | {"classes": ", ".join(classes[:10]) + more}

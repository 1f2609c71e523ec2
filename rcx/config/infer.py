"""What `rcx init` finds in a user's files, and the keys that it proposes for them."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rcx.config import Config
from rcx.data.base import Sequences, Series
from rcx.data.sequences import Labelled
from rcx.data.table import Table
from rcx.errors import DataError
from rcx.readers.dates import read_times
from rcx.readers.gaps import GapError
from rcx.readers.grid import Grid, counted, listing
from rcx.readers.keys import FileKeys
from rcx.readers.labelled import ID_NAMES, LABEL_NAMES
from rcx.readers.layout import (
    MOST_CATEGORIES,
    Layout,
    free_numbers,
    marks_events,
    refuse_twins,
    stated_roles,
)
from rcx.readers.rows import UnevenError
from rcx.readers.series import found_keys

log = logging.getLogger("rcx")
_HELD_OUT = re.compile(r"(Val|Valid|Validation|Test)$|(?i:(^|[_ ])(val|valid|test)([_ ]|$))")
_NINES = re.compile(r"-99+(\.9+)?")  # what loggers write where they have no value

S = TypeVar("S", bound=FileKeys)
D = TypeVar("D", Series, Sequences)


@dataclass
class Survey:
    keys: dict[str, Any]  # of `data`: what the user did not state
    found: dict[str, str]  # facts, by their heading
    horizon: int | None = None


def survey(config: Config) -> Survey:
    if isinstance(config.data, Labelled):
        data, result = _load(config.data, Labelled.load)
        result.keys |= {key: data.layout[key] for key in ("id", "label") if data.layout[key]}
        return replace(result, found=_describe_sequences(data) | result.found)
    assert isinstance(config.data, Table)
    return _survey_table(config.data, config)


def _load(source: S, read: Callable[[S], D]) -> tuple[D, Survey]:
    """The data, and what to make of its gaps and of uneven times."""
    try:
        gaps = "none" if source.missing == "error" else f"any follow `missing: {source.missing}`"
        return read(source), Survey({}, {"gaps": gaps})
    except UnevenError as error:
        if not error.resample or "resample" in source.model_fields_set:
            raise
        data, result = _load(source.replace(resample=error.resample), read)
        result.keys["resample"] = error.resample
        result.found["bins"] = f"the times are uneven: the config says `resample: {error.resample}`"
        return data, result
    except GapError as error:
        if "missing" in source.model_fields_set:
            raise
        if error.lacks_zeros:
            gaps = (
                "absent rows among counts that are never 0. They may be zeros or unknown: the "
                "config says `missing: zero`; if they are unknown, say `missing: carry`"
            )
            return read(source.replace(missing="zero")), Survey({"missing": "zero"}, {"gaps": gaps})
        data, gaps = read(source.replace(missing="carry")), "some"
        if isinstance(data, Series):
            empty = np.concatenate([np.isnan(r.truth) for r in data.recordings])
            if empty.all(axis=1).mean() > 0.5:  # a model would see mostly copies
                raise DataError(f"Most times have no value. {error}") from error
            if rows := empty.any(axis=1).sum():
                gaps = f"{counted(rows, 'row')} without a target"
        gaps += ", so the config says `missing: carry`"
        return data, Survey({"missing": "carry"}, {"gaps": gaps})


def _load_by_rows(source: Table, read: Callable[[Table], Series]) -> tuple[Series, Survey]:
    """For a task that answers each row: times that would bin or invent rows are ignored."""
    if {"time", "resample"} & source.model_fields_set:
        return _load(source, read)
    try:
        data, result = _load(source, read)
        if "resample" not in result.keys and result.keys.get("missing") != "zero":
            return data, result
        problem = "the times are uneven"
    except DataError as error:
        problem = str(error)
    data, result = _load(source.replace(time=False), read)
    result.keys["time"] = False
    result.found["time"] = f"ignored, and the rows are taken as they come: {problem}"
    return data, result


def _survey_table(source: Table, config: Config) -> Survey:
    grids, tests = source.grids()
    if not source.targets:
        refuse_twins(grids[0])
    source = source.replace(**(wide := found_keys(grids[0])))
    horizon = getattr(config.task, "horizon", None)
    keys = _roles(grids[0], source, config.task, horizon)
    if not source.missing_values and (codes := _gap_codes(grids[0], keys)):
        log.info(f"{grids[0].source}: {listing(codes)} is taken for a gap; see missing_values")
        keys["missing_values"] = codes
        grids, tests = source.replace(**keys).grids()
    loader = _load_by_rows if config.task.row_by_row else _load
    data, result = loader(source.replace(**keys), lambda table: table.series(grids, tests))
    layout = Layout(**data.layout)
    result.keys |= wide | keys | ({"time": layout.time} if layout.time else {})
    tested = grids[0].find([*source.test_inputs, *source.test_targets])
    result.found = _describe(grids, data, layout, tested) | result.found
    if config.task.looks_ahead:
        grid, time = grids[0], layout.time_columns
        names = layout.targets if len(layout.targets) > 1 and layout.missing == "carry" else ()
        if early := [name for name in names[:50] if len(_last_empty(grid, [name], time)) > 1]:
            result.found["check"] = (
                f"the last rows lack {listing(early)}. If the other columns are known ahead, "
                "name what to forecast with --target"
            )
        result.horizon = horizon or _horizon(data)
        config.task.replace(horizon=result.horizon).check(data, data)
    return result


def _roles(grid: Grid, source: Table, task: Any, horizon: int | None) -> dict[str, Any]:
    """The columns' roles, in the file's own spelling."""
    tested = grid.find([*source.test_inputs, *source.test_targets])
    stated = {
        role: [grid.names[grid.index(name)] for name in names]
        for role, names in stated_roles(grid, source, tested).items()
    }
    targets, inputs, known, id, time = stated.values()
    taken = [*targets, *inputs, *known, *tested]
    id = id or _find_id(grid, time, taken)
    taken += [*time, *id]
    numbers = list(free_numbers(grid, taken))
    measured = [name for name in numbers if not grid.counts_rows(name)]
    if task.target_type == "classes" and not targets:
        texts = [name for name in grid.others(taken) if grid.holds(name) == "text"]
        targets = [name] if (name := grid.first_of(*LABEL_NAMES)) else texts[-1:]
    targets = targets or (measured if task.reads_targets else measured[-1:]) or numbers
    others = [name for name in measured if name not in targets]
    if not task.reads_targets and not known and not (inputs := inputs or others):
        raise DataError(f"{grid.source} has no other column of numbers: name some with --inputs")
    if task.looks_ahead and targets and not known:
        texts = [name for name in grid.others(taken + targets) if grid.holds(name) == "text"]
        unused = others + [name for name in texts if len(grid.labels(name)[1]) <= MOST_CATEGORIES]
        known = _known_ahead(grid, _last_empty(grid, targets, time), inputs or unused, horizon)
        inputs = [name for name in inputs if name not in known]
    keys = {"targets": targets, "inputs": inputs, "known_inputs": known, "id": ",".join(id)}
    # A pattern stays in the config, in place of the hundreds of names that it may stand for.
    same = [key for key in keys if keys[key] == stated[key]]
    keys |= {k: getattr(source, k) for k in same if len(stated[k]) > len(getattr(source, k))}
    return {key: value for key, value in keys.items() if value or getattr(source, key)}


def _gap_codes(grid: Grid, roles: dict[str, Any]) -> list[str]:
    """Values like -999 that lie far below all others in their column."""
    codes = set()
    names = [name for role, names in roles.items() if role != "id" for name in names]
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
        return [named] if named in free and 2 * len(grid.labels(named)[1]) <= len(grid) else []
    codes = pd.DataFrame({name: grid.labels(name)[0] for name in time})
    most = codes.value_counts().max()
    if most == 1 or (named not in free and codes.duplicated().mean() < 0.25):
        return []
    codes = codes.join(pd.DataFrame({name: grid.labels(name)[0] for name in free}))
    counts = codes.nunique()
    free = [name for name in free if 1 < counts[name] <= len(grid) / 4]
    names = [name for name in free if name == named or grid.holds(name) == "text"]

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
        if grid.holds(name) != "text":
            return len(future.sample(grid.index(name))) >= min(len(future), 400)
        filled = future.labels(name)[0] >= 0
        return bool(filled.any() if marks_events(grid, name) else filled.all())

    return list(filter(goes_on, candidates))


def _horizon(data: Series) -> int:
    """A horizon: as far as known inputs go, else about a season, up to a tenth of the rows."""
    ends = {recording.id: recording for recording in (*data.recordings, *data.test)}.values()
    if data.known_names:
        return max(1, min(len(end.known) - len(end) for end in ends))
    season = round(data.clock.periods[0]) if data.clock and data.clock.periods else 0
    usual = 2 * season if 0 < season < 12 else season if 0 < season <= 48 else 12
    return max(1, min(usual, data.steps // len(ends) // 10))


def _describe(
    grids: Sequence[Grid], data: Series, layout: Layout, tested: Sequence[str]
) -> dict[str, str]:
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
    used = [*layout.time_columns, *(grids[0].id_columns(layout.id) if layout.id else ()), *tested]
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


def _describe_sequences(data: Sequences) -> dict[str, str]:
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

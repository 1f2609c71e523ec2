"""What `rcx init` finds in a user's files, and the keys that it proposes for them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rcx.config import Config
from rcx.data.base import Sequences, Series
from rcx.data.sequences import Labelled
from rcx.data.table import Table
from rcx.errors import DataError
from rcx.readers.cells import is_empty, plain
from rcx.readers.dates import find_time, read_times
from rcx.readers.files import BINARY, check_file, read_grid
from rcx.readers.gaps import GapError
from rcx.readers.grid import Grid, counted, listing
from rcx.readers.keys import FileKeys
from rcx.readers.labelled import ID_NAMES
from rcx.readers.layout import MOST_CATEGORIES, Layout, free_numbers, marks_events
from rcx.readers.ucr import has_names, split_cells

_HELD_OUT = re.compile(r"(val|valid|validation|test)$|^(val|test)[_ ]", re.IGNORECASE)


@dataclass
class Survey:
    keys: dict[str, Any] = field(default_factory=dict)  # dotted: what the user did not state
    found: dict[str, str] = field(default_factory=dict)  # facts, by their heading


def looks_labelled(path: Path, targets: Sequence[str]) -> bool:
    """Whether a file holds labelled sequences, by its name and its first rows."""
    check_file(path)
    if path.suffix.lower() in (".ts", ".npz"):
        return True
    if path.suffix.lower() in BINARY:
        try:
            grid = read_grid(path, FileKeys())
        except DataError:  # it may need a key, with which the survey reads it
            return False
        columns = [map(str, column[:200].to_pylist()) for column in grid.columns]
        return _has_labels([grid.names, *zip(*columns, strict=True)], targets)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip() for line in islice(file, 200) if line.strip()]
    if any(line.lower().startswith("@data") for line in lines):
        return True
    if not lines:
        return False
    rows = [[plain(cell.strip(' "')) for cell in split_cells(line)] for line in lines]
    if has_names(lines):
        return _has_labels(rows, targets)
    repeated = 2 * len({row[0] for row in rows}) <= len(rows) and "." not in rows[0][0][:-2]
    return len(rows[0]) > 12 and (repeated or path.stem.upper().endswith(("_TRAIN", "_TEST")))


def _has_labels(rows: Sequence[Sequence[str]], targets: Sequence[str]) -> bool:
    """Whether a table has ids or many columns, and its target is text or is named as a label."""
    usual = {"label", "class"}
    asked = {plain(name) for name in targets} or usual
    heads = [[plain(cell) for cell in row] for row in rows[:5]]
    at = max(range(len(heads)), key=lambda row: len(asked.intersection(heads[row])))
    names = heads[at]
    if not (found := asked.intersection(names)) or len(targets) > 1:
        return False
    column = names.index(min(found))
    cells = [row[column] for row in rows[at + 1 :] if len(row) == len(names)]
    text = any(not is_empty(c) for c in cells) and not any(re.search(r"^\W*\d", c) for c in cells)
    return (found <= usual or text) and (len(names) > 12 or bool({*ID_NAMES} & {*names}))


def survey(config: Config) -> Survey:
    if isinstance(config.data, Labelled):
        return _survey_sequences(config.data)
    assert isinstance(config.data, Table)
    source, result = config.data, Survey()
    grids, tests = source.grids()
    horizon = getattr(config.task, "horizon", None)
    keys = _roles(grids[0], source, config.task.kind, horizon)
    try:
        data = source.replace(**keys).series(grids, tests)
    except GapError:
        if "missing" in source.model_fields_set:
            raise
        keys["missing"] = "carry"
        data = source.replace(**keys).series(grids, tests)
    layout = Layout(**data.layout)
    if layout.time:
        keys["time"] = layout.time
    result.keys = {f"data.{key}": value for key, value in keys.items()}
    result.found = _describe(grids, data, layout, [*source.test_inputs, *source.test_targets])
    result.found["gaps"] = _gaps(keys.get("missing"), source.missing, data)
    if config.task.kind == "forecast":
        grid, time = grids[0], layout.time_columns
        names = layout.targets if len(layout.targets) > 1 and layout.missing == "carry" else ()
        if early := [name for name in names[:50] if len(_last_empty(grid, [name], time)) > 1]:
            result.found["check"] = (
                f"the last rows lack {listing(early)}. If the other columns are known ahead, "
                "name what to forecast with --target"
            )
        result.keys["task.horizon"] = horizon or _horizon(data)
        config.task.replace(horizon=result.keys["task.horizon"]).settled(data, data)
    return result


def _roles(grid: Grid, source: Table, task: str, horizon: int | None) -> dict[str, Any]:
    """The columns' roles, in the file's own spelling."""

    def spelt(names: Sequence[str]) -> list[str]:
        return [grid.names[grid.index(name)] for name in grid.find(names)]

    targets, inputs, known = map(spelt, (source.targets, source.inputs, source.known_inputs))
    taken = [*targets, *inputs, *known, *spelt(source.test_inputs), *spelt(source.test_targets)]
    id = spelt(grid.id_columns(source.id) if source.id else [])
    time = [] if source.time is False else spelt(source.time) or find_time(grid, taken + id)
    id = id or _find_id(grid, time, taken)
    taken += [*time, *id]
    measured = [name for name in free_numbers(grid, taken) if _is_measured(grid, name)]
    if not targets:
        targets = measured[-1:] if task == "regress" else measured
        targets = targets or list(free_numbers(grid, taken))
    others = [name for name in measured if name not in targets]
    if task == "regress" and not inputs and not known:
        inputs = others
        if not inputs:
            raise DataError(
                f"{grid.source} has no other column of numbers: name some with --inputs"
            )
    if task == "forecast" and targets and not known:
        unused = [name for name in grid.names if name not in taken and name not in targets]
        unused = [name for name in unused if name in others or _is_category(grid, name)]
        known = _known_ahead(grid, _last_empty(grid, targets, time), inputs or unused, horizon)
        inputs = [name for name in inputs if name not in known]
    keys = {"targets": targets, "inputs": inputs, "known_inputs": known, "id": ",".join(id)}
    return {key: value for key, value in keys.items() if value or getattr(source, key)}


def _is_measured(grid: Grid, name: str) -> bool:
    """Not a row counter, and not a setting written in one cell."""
    some = grid.sample(grid.index(name))
    first = some[:50]
    counts = first in ([str(start + i) for i in range(len(first))] for start in (0, 1))
    return not counts and len(some) > 1


def _is_category(grid: Grid, name: str) -> bool:
    return grid.holds(name) == "text" and len(grid.labels(name)[1]) <= MOST_CATEGORIES


def _find_id(grid: Grid, time: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The one column that makes repeated times distinct, or is named as an id and repeats."""
    free = [n for n in grid.names[:50] if n not in (*time, *taken) and grid.names.count(n) == 1]
    named = grid.first_of(*ID_NAMES)
    if not time:
        return [named] if named in free and 2 * len(grid.labels(named)[1]) <= len(grid) else []
    moments = np.zeros(len(grid), np.int64)
    for part in time:
        codes, texts = grid.labels(part)
        moments = moments * (len(texts) + 1) + codes + 1
    distinct, moments = np.unique(moments, return_inverse=True)
    if len(distinct) > 0.75 * len(grid):
        return []
    most, found = np.bincount(moments).max(), []
    for name in free:
        codes, texts = grid.labels(name)
        # A measurement could make the times distinct too, but not with one value for each series.
        if name == named or grid.holds(name) == "text" or len(texts) == most:
            pairs = np.unique(moments * (len(texts) + 1) + codes + 1)
            if 4 * len(texts) <= len(grid) == len(pairs):
                found.append(name)
    found = [name for name in found if grid.holds(name) == "text" or name == named] or found
    return [named] if named in found else found * (len(found) == 1)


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
    """As far as the known inputs go; else about one season, and a tenth of the rows at most."""
    ends = {recording.id: recording for recording in (*data.recordings, *data.test)}.values()
    if data.known_names:
        return max(1, min(len(end.known) - len(end) for end in ends))
    season = round(data.clock.periods[0]) if data.clock and data.clock.periods else 0
    usual = 2 * season if 0 < season < 12 else season if 0 < season <= 48 else 12
    return max(1, min(usual, sum(map(len, data.recordings)) // len(ends) // 10))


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
    if unused := [name for name in layout.columns if name not in used]:
        found["not used"] = listing(unused)
    if not data.test and (held := [name for name in layout.columns if _HELD_OUT.search(name)]):
        found["note"] = (
            f"if {listing(held)} are test data, say so with data.test_inputs and data.test_targets"
        )
    return found


def _gaps(chosen: str | None, stated: str, data: Series) -> str:
    filled = sum(int(r.filled.any(axis=1).sum()) for r in data.recordings if r.filled is not None)
    if chosen:
        rows = f"{counted(filled, 'row')} without a target" if filled else "some empty cells"
        return f"{rows}, so the config says `missing: carry`"
    return "none" if stated == "error" else f"any are handled by `missing: {stated}`"


def _survey_sequences(source: Labelled) -> Survey:
    result = Survey(found={"gaps": "none"})
    try:
        data = source.load()
    except GapError:
        if "missing" in source.model_fields_set:
            raise
        result = Survey(
            {"data.missing": "carry"}, {"gaps": "some, so the config says `missing: carry`"}
        )
        data = source.replace(missing="carry").load()
    if source.missing != "error":
        result.found["gaps"] = f"any are handled by `missing: {source.missing}`"
    result.keys |= {f"data.{k}": data.layout[k] for k in ("id", "label") if data.layout[k]}
    result.found = _describe_sequences(data) | result.found
    return result


def _describe_sequences(data: Sequences) -> dict[str, str]:
    shortest, longest = data.lengths.min(), data.lengths.max()
    counts = Counter(data.labels.tolist())
    classes = [f"{name!r} ({counts[index]:,})" for index, name in enumerate(data.classes)]
    test = f"{len(data.test):,} to test on" if data.test else "no test file: a stratified split"
    table = data.layout["table"] if not data.layout["wide"] else None
    return {
        "sequences": f"{len(data):,}, and {test}",
        "steps": f"{longest:,}" if shortest == longest else f"{shortest:,} to {longest:,}",
        "channels": listing(table["targets"]) if table else str(data.values.shape[3]),
        "classes": ", ".join(classes[:10]) + (f", ... ({len(classes)})" if classes[10:] else ""),
    }

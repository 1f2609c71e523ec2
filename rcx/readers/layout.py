"""What each of a table's columns is for: settled on the training files, kept with the model."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rcx._runtime.cache import digest
from rcx.errors import DataError
from rcx.readers.cells import plain
from rcx.readers.clock import Clock
from rcx.readers.dates import find_time
from rcx.readers.grid import Grid, counted, listing
from rcx.readers.keys import TableKeys

log = logging.LoggerAdapter(logging.getLogger("rcx"), {"once": True})
MOST_CATEGORIES = 200
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,]* ?\D{0,5}")  # such as $12 or 3.5 kg


class Seen(NamedTuple):
    """Undated rows, which only their values tell from new ones."""

    id: str
    rows: int  # up to the last that has a target
    fingerprint: str
    learnt: int
    final: bool = False  # else the run's split may have left some of them unlearnt

    @classmethod
    def of(cls, id: str, values: np.ndarray, targets: int) -> "Seen":
        rows = int(np.flatnonzero(~np.isnan(values[:, :targets]).all(axis=1)).max(initial=-1)) + 1
        return cls(id, rows, fingerprint(values[:rows]), rows)


def fingerprint(values: np.ndarray) -> str:
    """A short name for some values, by which they are known when they come again."""
    return digest(np.where(np.isnan(values), np.inf, values))[:16]


class Layout(TableKeys):
    """A table's keys with nothing left to work out."""

    columns: tuple[str, ...]  # all of the training file's, in order
    levels: dict[str, tuple[str, ...]]  # each text input's categories
    classes: tuple[str, ...] = ()  # if there are any, the one target is read as an index into them
    usual_separator: str | None = None
    usual_decimal: str | None = None
    usual_date_format: str | None = None
    local: bool | None = None  # see `Times`
    clock: Clock | None = None
    seen: tuple[Seen, ...] = ()
    seen_in_test: tuple[Seen, ...] = ()

    @property
    def fills_gaps(self) -> bool:
        return self.missing in ("carry", "zero")

    @property
    def zone(self) -> str | None:
        """That whose local time the rows keep to, if not UTC's."""
        return self.clock.zone if self.clock else self.timezone if self.local_seasons else None

    @property
    def time_columns(self) -> tuple[str, ...]:
        return self.time or ()

    @property
    def dated(self) -> bool:
        """Whether a time names one row for good. A count of seconds may start again at 0."""
        return self.clock is not None and self.clock.unit != "number"

    @property
    def roles(self) -> tuple[str, ...]:
        """The columns that give channels, in the channels' order."""
        return self.targets + self.inputs + self.known_inputs

    def channels(self, columns: Sequence[str]) -> list[tuple[str, str]]:
        """Each channel's column and name. A text column has one channel per category."""
        return [
            (column, name)
            for column in columns
            for name in ([f"{column}={c}" for c in self.levels.get(column, ())] or [column])
        ]

    def encode(self, grid: Grid, columns: Sequence[str]) -> np.ndarray:
        """(rows, channels), with NaN at empty cells. An unknown category is all zeros."""
        blocks = [np.empty((len(grid), 0))]
        for name in columns:
            if self.classes and name in self.targets:
                blocks.append(self._class_indices(grid, name)[:, None])
                continue
            if name not in self.levels:
                blocks.append(grid.numbers(name)[:, None])
                continue
            codes, texts = grid.labels(name)
            levels = self.levels[name]
            hot = [[plain(text) == level for level in levels] for text in texts]
            if new := [text for text, row in zip(texts, hot, strict=True) if not any(row)]:
                log.info(f"{grid.source}: in {name!r}, the model has never seen {listing(new)}")
            blank = [level == "" if "" in levels else np.nan for level in levels]
            blocks.append(np.array([*hot, blank], float)[codes])
        return np.hstack(blocks)

    def with_classes(self, grids: Sequence[Grid], test_targets: Sequence[str]) -> "Layout":
        """This layout with the classes that occur in these files' target and test columns."""
        if len(self.targets) > 1 or self.missing == "zero":
            raise DataError(
                "name the one column of classes with data.targets"
                if self.targets[1:]
                else "a row without a class has none: use data.missing=carry in place of zero"
            )
        columns = [(self.align(g), name) for g in grids for name in (*self.targets, *test_targets)]
        classes = {class_name(text) for grid, name in columns for text in grid.labels(name)[1]}
        if not 0 < len(classes) <= MOST_CATEGORIES:
            raise DataError(
                f"{grids[0].source}: {self.targets[0]!r} holds {len(classes):,} classes, and 2 to "
                f"{MOST_CATEGORIES} can be learnt. Name another column, or use `regress`"
            )
        return self.replace(classes=sorted(classes, key=class_order))

    def _class_indices(self, grid: Grid, name: str) -> np.ndarray:
        codes, texts = grid.labels(name)
        indices = {label: index for index, label in enumerate(self.classes)}
        for code, text in enumerate(texts):
            if class_name(text) not in indices:
                raise DataError(
                    f"{grid.at(int(np.argmax(codes == code)), name)}: the model has no class "
                    f"{text!r}. Empty such cells, or train again with `rcx run`"
                )
        return np.array([*(indices[class_name(text)] for text in texts), np.nan])[codes]

    def align(self, grid: Grid, *answers: str) -> Grid:
        """A further file. Unnamed columns are the training file's, with or without `answers`."""
        grid = replace(grid, usual_decimal=grid.usual_decimal or self.usual_decimal)
        if grid.named:
            return grid
        others = [name for name in self.columns if name not in answers]
        for names in (self.columns, others):
            if len(names) == len(grid.names):
                return replace(grid, names=names, named=True)
        raise DataError(
            f"{grid.source}, line {grid.lines[0]} has {counted(len(grid.names), 'field')} and no "
            f"names, and the training file had {listing(self.columns, 30)}. "
            "Add a header, or set data.names"
        )


def class_name(text: str) -> str:
    """1.0 and 1.0e+00, as arrays of floats are written, are the class 1."""
    if re.fullmatch(r"-?\d{1,9}\.\d*([eE]\+?\d\d?)?", text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def class_order(name: str) -> tuple[int, float, str]:
    """Numbers by their size, then words."""
    return (0, float(name), name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else (1, 0, name)


def settle(grids: Sequence[Grid], keys: TableKeys, reserved: Sequence[str] = ()) -> Layout:
    """Give the columns their roles. `reserved` ones are not to be taken for anything."""
    grid = grids[0]
    roles = stated_roles(grid, keys, reserved)
    if keys.resample and not roles["time"]:
        raise DataError(f"data.resample needs times: name {grid.source}'s column with data.time")
    if not roles["targets"]:
        refuse_twins(grid)
        roles["targets"] = free_numbers(grid, [*reserved, *chain(*roles.values())])
    if not roles["targets"]:
        raise DataError(
            f"{grid.source} has no column of plain numbers to predict among "
            f"{listing(grid.names)}: name one with data.targets"
        )
    names, role_of = list(grid.names), dict[int, str]()
    for role, columns in roles.items():
        for name in columns:
            index = grid.index(name)
            # A part of the time, such as the hour, may be an input as well.
            if index in role_of and (role != "time" or role_of[index] in ("targets", "id")):
                raise DataError(
                    f"{name!r} is in data.{role_of[index]} and again in data.{role}: "
                    "give each column one role. A forecast always sees its targets' past"
                )
            role_of[index], names[index] = role, name
    coded = {grid.index(name) for name in grid.find(keys.categories)}
    inputs = roles["inputs"] + roles["known_inputs"]
    if unused := coded - {grid.index(name) for name in inputs}:
        raise DataError(f"data.categories: {names[unused.pop()]!r} is not among the inputs")
    levels = {
        name: _levels(grids, name, grid.index(name) in coded)
        for name in inputs
        if grid.index(name) in coded or grid.holds(name) not in ("numbers", "nothing")
    }
    given: dict[str, Any] = {key: getattr(keys, key) for key in TableKeys.model_fields}
    given |= roles | {"id": keys.id, "time": roles["time"] or False}
    amounts = roles["targets"] * (keys.target_type == "numbers") + inputs
    marks = [*(grid.decimal_of(name) for name in amounts if name not in levels), None]
    given |= {"usual_separator": grid.separator, "usual_decimal": marks[0]}
    return Layout(**given, columns=tuple(names), levels=levels)


def stated_roles(
    grid: Grid, keys: TableKeys, reserved: Sequence[str] = ()
) -> dict[str, tuple[str, ...]]:
    """The columns that the keys name, and the time. A pattern takes only those that are left."""
    stated = {key: getattr(keys, key) for key in ("targets", "inputs", "known_inputs")}
    id = grid.id_columns(keys.id) if keys.id else ()
    taken = [*reserved, *id, *filter(grid.has, chain(*stated.values()))]
    time = () if keys.time is False else grid.find(keys.time) or find_time(grid, taken)
    roles: dict[str, tuple[str, ...]] = {}
    for role, names in stated.items():
        roles[role] = grid.find(names, [*taken, *time, *chain(*roles.values())])
    return roles | {"id": id, "time": time}


def refuse_twins(grid: Grid) -> None:
    """Columns of numbers that share a name cannot be among the default targets."""
    single = set(grid.others(()))
    for index, name in enumerate(grid.names):
        if name not in single and grid.holds(index) == "numbers":
            grid.index(name)


def free_numbers(grid: Grid, taken: Sequence[str]) -> tuple[str, ...]:
    """The columns of numbers that have no role yet."""
    numbers = (name for name in grid.others(taken) if grid.holds(name) == "numbers")
    return tuple(name for name in numbers if not grid.is_aside(name))


def _levels(grids: Sequence[Grid], name: str, asked: bool) -> tuple[str, ...]:
    """Sorted, so that a category that comes late does not reorder those that were learnt."""
    levels = sorted({plain(text) for grid in grids for text in grid.labels(name)[1]})
    amounts = [level for level in levels if _AMOUNT.fullmatch(level)]
    if not asked and 2 * len(amounts) > len(levels):
        raise DataError(
            f"{grids[0].source}: the input {name!r} has cells like {listing(amounts, 3)}. Write "
            "them as plain numbers, or if they are categories, name it in data.categories"
        )
    if len(levels) > MOST_CATEGORIES:
        raise DataError(
            f"{grids[0].source}: the input {name!r} has {len(levels):,} different texts, like "
            f"{listing(levels, 3)}; categories may be {MOST_CATEGORIES} at most. "
            "Leave it out, or write its cells as plain numbers"
        )
    said = f"{grids[0].source}: {name!r} is read as the categories {listing(levels)}"
    if marks_events(grids[0], name):
        said += ". Most of its cells are empty, which is a category too, and no gap"
        levels = sorted({"", *levels})
    log.info(said)
    return tuple(levels)


def marks_events(grid: Grid, name: str) -> bool:
    """Whether a column names the few rows on which something happens, such as holidays."""
    return bool(np.mean(grid.labels(name)[0] < 0) > 0.5)

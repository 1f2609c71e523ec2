"""What each of a table's columns is for: settled on the training files, kept with the model."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from rcx._runtime.cache import digest
from rcx.errors import DataError
from rcx.readers.cells import class_name, class_order, plain
from rcx.readers.clock import Clock
from rcx.readers.dates import find_time
from rcx.readers.grid import Grid, counted, listing, log
from rcx.readers.keys import TableKeys

MOST_CATEGORIES = 200
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,]* ?\D{0,5}")  # such as $12 or 3.5 kg
WaitingRows = dict[str, list[list[float | None]]]  # by id: each row's time, then its values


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
    waiting_rows: WaitingRows = Field(default_factory=dict)  # for their bin to be full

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
        return np.column_stack([self._encoded(grid, name) for name in columns])

    def _encoded(self, grid: Grid, name: str) -> np.ndarray:
        if name in self.levels:
            (codes, texts), levels = grid[name].labels, self.levels[name]
            hot = [[plain(text) == level for level in levels] for text in texts]
            if new := [text for text in texts if plain(text) not in levels]:
                log.info(f"{grid.source}: in {name!r}, the model has never seen {listing(new)}")
            blank = [level == "" if "" in levels else np.nan for level in levels]
            return np.array([*hot, blank], float)[codes]
        if not (self.classes and name in self.targets):
            return grid.numbers(name)
        codes, texts = grid[name].labels
        for code, text in enumerate(texts):
            if class_name(text) not in self.classes:
                raise DataError(
                    f"{grid.at(int(np.argmax(codes == code)), name)}: the model has no class "
                    f"{text!r}. Empty such cells, or train again with `rcx run`"
                )
        return np.array([*(self.classes.index(class_name(text)) for text in texts), np.nan])[codes]

    def with_classes(self, grids: Sequence[Grid]) -> "Layout":
        """This layout with the classes that occur in these files."""
        if self.targets[1:]:
            raise DataError("name the one column of classes with data.targets")
        if self.missing == "zero":
            raise DataError("a row without a class has none: use data.missing=carry, and not zero")
        classes = {class_name(text) for grid in grids for text in grid[self.targets[0]].labels[1]}
        if not 0 < len(classes) <= MOST_CATEGORIES:
            raise DataError(
                f"{grids[0].source}: {self.targets[0]!r} holds {len(classes):,} classes, and 2 to "
                f"{MOST_CATEGORIES} can be learnt. Name another column, or use `regress`"
            )
        return self.replace(classes=sorted(classes, key=class_order))

    def align(self, grid: Grid, *answers: str) -> Grid:
        """A further file. Unnamed columns are the training file's, with or without `answers`."""
        grid = replace(grid, usual_decimal=grid.usual_decimal or self.usual_decimal)
        if grid.named:
            return grid
        others = [name for name in self.columns if name not in answers]
        for names in (self.columns, others):
            if len(names) == len(grid.columns):
                return replace(grid, names=names, named=True)
        raise DataError(
            f"{grid.source}, line {grid.lines[0]} has {counted(len(grid.columns), 'field')} and "
            f"no names, and the training file had {listing(self.columns, 30)}. "
            "Add a header, or set data.names"
        )


def settle(grids: Sequence[Grid], reserved: Sequence[str] = ()) -> Layout:
    """Give the columns their roles. `reserved` ones are not to be taken for anything."""
    grid, keys = grids[0], grids[0].keys
    roles = stated_roles(grid, reserved)
    if keys.resample and not roles["time"]:
        raise DataError(f"data.resample needs times: name {grid.source}'s column with data.time")
    roles["targets"] = roles["targets"] or grid.free_numbers([*reserved, *chain(*roles.values())])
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
    coded = {names[grid.index(name)] for name in grid.find(keys.categories)}
    inputs = roles["inputs"] + roles["known_inputs"]
    if unused := coded - set(inputs):
        raise DataError(f"data.categories: {unused.pop()!r} is not among the inputs")
    texts = [n for n in inputs if n in coded or grid[n].kind not in ("numbers", "nothing")]
    levels = {name: _levels(grids, name, name in coded) for name in texts}
    amounts = roles["targets"] * (keys.target_type == "numbers") + inputs
    mark = next((grid.decimal(name) for name in amounts if name not in levels), None)
    given: dict[str, Any] = {key: getattr(keys, key) for key in TableKeys.model_fields}
    given |= roles | {"id": keys.id, "time": roles["time"] or False, "columns": names}
    return Layout(**given, levels=levels, usual_separator=grid.separator, usual_decimal=mark)


def stated_roles(grid: Grid, reserved: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """The columns that the keys name, and the time. A pattern takes only those that are left."""
    keys, id = grid.keys, grid.id_columns(grid.keys.id)
    if not keys.targets:
        grid.refuse_twins()
    stated = {key: getattr(keys, key) for key in ("targets", "inputs", "known_inputs")}
    taken = [*reserved, *id, *filter(grid.has, chain(*stated.values()))]
    time = () if keys.time is False else grid.find(keys.time) or find_time(grid, taken)
    roles: dict[str, tuple[str, ...]] = {}
    for role, names in stated.items():
        roles[role] = grid.find(names, [*taken, *time, *chain(*roles.values())])
    return roles | {"id": id, "time": time}


def _levels(grids: Sequence[Grid], name: str, asked: bool) -> tuple[str, ...]:
    """Sorted, so that a category that comes late does not reorder those that were learnt."""
    levels = sorted({plain(text) for grid in grids for text in grid[name].labels[1]})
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
    if grids[0][name].marks_events:
        said += ". Most of its cells are empty, which is a category too, and no gap"
        levels = sorted({"", *levels})
    log.info(said)
    return tuple(levels)

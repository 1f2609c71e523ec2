"""The config that `rcx init` writes: the task that suits a file, and its keys with comments."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import pandas as pd

from rcx.component import kinds, lookup
from rcx.config import Config, load
from rcx.config.blocks import USUALLY_OPEN
from rcx.config.infer import Facts, survey_sequences, survey_table
from rcx.config.overrides import given
from rcx.config.text import dump
from rcx.data.base import Sequences
from rcx.data.sequences import Labelled
from rcx.data.table import Table
from rcx.errors import ConfigError
from rcx.readers.files import File
from rcx.readers.labelled import ID_NAMES, LABEL_NAMES, find_form
from rcx.readers.ucr import split_cells
from rcx.tasks.series import SeriesTask

_COMMENTS = {
    "data.path": "absolute, or relative to this file",
    "data.inputs": "columns that help; a forecast sees only their past",
    "data.known_inputs": "known ahead, from the last rows, whose targets are empty",
    "data.missing": "at gaps: error, carry (the last known value), skip or zero",
    "data.missing_values": "cells that mean a gap",
    "data.resample": "bins of uneven rows, each dated by its end",
    "data.wide": "each row is a series",
    "data.id": "tells series apart",
    "task.horizon": "steps to forecast past the end, and in each backtest",
    "reservoir": "`auto`, and every key left out, is chosen on the training data",
}


def propose(
    path: Path,
    typed: dict[str, Any],
    task: str | None,
    targets: Sequence[str],
    inputs: Sequence[str],
    horizon: int | None,
    test: Path | None,
) -> tuple[Config, Facts]:
    """A config for a file, with the `typed` keys, and the facts that were found, by heading."""
    typed = ({} if horizon is None else {"task.horizon": horizon}) | typed
    task = task or typed.get("task.kind")

    def configured(source: type[Table | Labelled], typed: dict[str, Any]) -> Any:
        roles = ("targets", "inputs") if source is Table else ("label", "channels")
        stated = dict(zip(roles, map(",".join, (targets, inputs)), strict=True), test_path=test)
        options = {f"data.{key}": value for key, value in stated.items() if value}
        base = {"data": {"kind": source.kind, "path": path}}
        return load(base | {"task": task or _usual_task(source, typed)}, options | typed)

    source, file = _stated_source(task, typed), None
    if source is None:
        reading = {k: v for k, v in typed.items() if k.removeprefix("data.") in Table.model_fields}
        table = configured(Table, reading).data
        file = File(table.path, table)
        whole = _has_number_each(file, targets) if task else _has_class_each(file, targets)
        source = Labelled if whole else Table
    config = configured(source, typed)
    data, horizon = config.data, None
    if source is Labelled:
        keys, facts = survey_sequences(data, file or File(data.path, data.of_table()))
    else:
        keys, facts, horizon = survey_table(data, config.task, file or File(data.path, data))
    keys = {f"data.{key}": value for key, value in keys.items()}
    config = config.override(keys | ({"task.horizon": horizon} if horizon else {}))
    if "reservoir" not in config.model_fields_set or config.reservoir.kind == "esn":
        taken = {*config.reservoir.model_fields_set, *config.reservoir.idle_keys()}
        free = [key for key in USUALLY_OPEN if key.partition(".")[2] not in taken]
        config = config.override(dict.fromkeys(free, "auto"))
    return config, facts


def _bare(typed: dict[str, Any]) -> set[str]:
    return {key.removeprefix("data.").removeprefix("task.") for key in typed}


def _stated_source(task: str | None, typed: dict[str, Any]) -> type[Table | Labelled] | None:
    """The source that alone suits the task, or that alone has one of the keys."""
    types = {cast(Any, each).data_type for each in kinds("task").values() if each.kind == task}
    if task and len(types) < 2:
        return Labelled if Sequences in types else Table
    if "data.kind" in typed:
        return Labelled if typed["data.kind"] == Labelled.kind else Table
    if _bare(typed) & (Table.model_fields.keys() - Labelled.model_fields.keys() | {"horizon"}):
        return Table
    return Labelled if _bare(typed) & Labelled.model_fields.keys() - {*Table.model_fields} else None


def _usual_task(source: type[Table | Labelled], typed: dict[str, Any]) -> str:
    """The source's first task; with inputs to test on, its first that answers from them alone."""
    if _bare(typed) & {"test_inputs", "horizon"} != {"test_inputs"}:
        return source.tasks[0]
    return next(k for k in Table.tasks if not cast(SeriesTask, lookup("task", k)).reads_targets)


def _is_split(file: File) -> bool:
    return file.path.stem.upper().endswith(("_TRAIN", "_TEST"))


def _has_class_each(file: File, targets: Sequence[str]) -> bool:
    """Whether a file holds labelled sequences."""
    if (form := find_form(file)) not in ("table", "tsv"):
        return True
    rows = [split_cells(line.strip()) for line in file.first_lines[:200]] if form == "tsv" else []
    if rows and len(rows[0]) > 12:
        labels = [row[0].strip(' "') for row in rows]
        repeated = 2 * len(set(labels)) <= len(labels) and "." not in labels[0][:-2]
        return repeated or (_is_split(file) and len(set(labels)) < len(labels))
    grid = file.grid
    if file.format == ".arff" and not targets:  # its last attribute, if that is nominal
        return len(grid.names) > 12 and grid.columns[-1].type == "string"
    label = grid.first_of(*targets or ("label", "class"))
    if label is None or len(targets) > 1:
        return False
    is_label = label == grid.first_of("label", "class") or grid[label].kind == "text"
    return is_label and (len(grid.names) > 12 or grid.first_of(*ID_NAMES) is not None)


def _has_number_each(file: File, targets: Sequence[str]) -> bool:
    """Whether a file has a target for each whole sequence, and not for each step."""
    if (form := find_form(file)) != "table":
        return form != "tsv" or _is_split(file)
    grid = file.grid
    id, target = file.keys.id or grid.first_of(*ID_NAMES), grid.first_of(*targets or LABEL_NAMES)
    if id is None or target is None:
        return False
    values = pd.Series(grid.readable(target)).groupby(grid.groups(id)[0])
    return bool(values.nunique().max() == 1)


def check_output(output: Path, inputs: list[Path | None], force: bool) -> None:
    if not output.exists():
        return
    if output.is_dir() or any(p and p.exists() and output.samefile(p) for p in inputs):
        raise ConfigError(f"{output} is your data, or a folder: name a .yaml file with -o")
    if not force:
        raise ConfigError(f"{output} exists: overwrite it with --force, or name another with -o")


def commented(config: Config, output: Path) -> str:
    """The stated keys as YAML, with paths relative to where it will lie."""

    def written(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: written(part) for key, part in value.items()}
        if isinstance(value, tuple | list):
            return [written(part) for part in value]
        if isinstance(value, Path):
            with suppress(ValueError):  # another drive has no relative path
                near = Path(os.path.relpath(value, output.resolve().parent))
                value = near if near.parts.count("..") < 2 else value
            return value.as_posix()
        return value

    tree = written(given(config))
    if not config.readout.model_fields_set and "readout" not in config.model_fields_set:
        del tree["readout"]
    data = {key: value for key, value in tree["data"].items() if value != []}
    tree["data"] = {key: data[key] for key in ("kind", "path", "test_path") if key in data} | data
    comments = {key: f"  # {comment}" for key, comment in _COMMENTS.items()}
    lines = ["# Written by `rcx init`. `rcx list` shows every key."]
    for name in (name for name in type(config).model_fields if tree.get(name, {}) != {}):
        if not isinstance(tree[name], dict):
            lines.append(dump({name: tree[name]}).rstrip())
            continue
        lines.append(f"{name}:{comments.get(name, '')}")
        for key, value in tree[name].items():
            text = dump({name: {key: value}}).rstrip().partition("\n")[2]
            lines.append(text + comments.get(f"{name}.{key}", ""))
    return "\n".join(lines) + "\n"

"""The config that `rcx init` writes: the task that suits a file, and its keys with comments."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from rcx.component import kinds
from rcx.config import Config, load
from rcx.config.blocks import USUALLY_OPEN
from rcx.config.infer import survey
from rcx.config.overrides import given
from rcx.config.text import dump
from rcx.data.base import Sequences
from rcx.errors import ConfigError
from rcx.readers.files import find_format, read_grid
from rcx.readers.keys import FileKeys
from rcx.readers.labelled import ID_NAMES, LABEL_NAMES, find_form
from rcx.readers.ucr import split_cells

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
    file: Path,
    typed: dict[str, Any],
    kind: str | None,
    targets: Sequence[str],
    inputs: Sequence[str],
    horizon: int | None,
    test: Path | None,
) -> tuple[Config, dict[str, str]]:
    """A config for a file, with the `typed` keys, and the facts that were found, by heading."""
    kind = kind or typed.get("task.kind") or _implied_task(typed, horizon)
    kind = kind or ("classify" if _looks_labelled(file, targets, typed) else "forecast")
    types = {task.data_type for task in kinds("task").values() if task.kind == kind}  # type: ignore[attr-defined]
    whole = Sequences in types and (len(types) == 1 or _has_number_each(file, targets, typed))
    stated = {
        "data.test_path": test,
        "data.label" if whole else "data.targets": ",".join(targets),
        "data.channels" if whole else "data.inputs": ",".join(inputs),
        "task.horizon": horizon,
    }
    base = {"data": {"kind": "sequences" if whole else "table", "path": file}, "task": kind}
    config = load(base, {k: v for k, v in stated.items() if v not in (None, "")} | typed)
    result = survey(config)
    keys = {f"data.{key}": value for key, value in result.keys.items()}
    config = config.override(keys | ({"task.horizon": result.horizon} if result.horizon else {}))
    if "reservoir" not in config.model_fields_set or config.reservoir.kind == "esn":
        taken = {*config.reservoir.model_fields_set, *config.reservoir.idle_keys()}
        free = [key for key in USUALLY_OPEN if key.partition(".")[2] not in taken]
        config = config.override(dict.fromkeys(free, "auto"))
    return config, result.found


def _implied_task(typed: dict[str, Any], horizon: int | None) -> str | None:
    """The task that the options imply, if any."""
    keys = {key.removeprefix("data.").removeprefix("task.") for key in typed}
    if horizon is not None or "horizon" in keys:
        return "forecast"
    if keys & {"label", "channels"} or typed.get("data.kind") == "sequences":
        return "classify"
    return "regress" if "test_inputs" in keys else "forecast" if "targets" in keys else None


def _looks_labelled(file: Path, targets: Sequence[str], typed: dict[str, Any]) -> bool:
    """Whether a file holds labelled sequences. Of the `typed` keys, those that read it count."""
    keys = _reading_keys(file, typed)
    form, lines = find_form(keys.path, keys.encoding)
    if form in ("npz", "ts", "recordings"):
        return True
    rows = [split_cells(line.strip()) for line in lines[:200] if line.strip()]
    if form == "tsv" and len(rows[0]) > 12:
        labels = [row[0].strip(' "') for row in rows]
        repeated = 2 * len(set(labels)) <= len(labels) and "." not in labels[0][:-2]
        split = file.stem.upper().endswith(("_TRAIN", "_TEST"))
        return repeated or (split and len(set(labels)) < len(labels))
    grid = read_grid(keys.path, keys)
    if find_format(keys.path) == ".arff" and not targets:  # its last attribute, if that is nominal
        return len(grid.names) > 12 and grid.columns[-1].type == "string"
    label = grid.first_of(*targets or ("label", "class"))
    if label is None or len(targets) > 1:
        return False
    is_label = label == grid.first_of("label", "class") or grid.holds(label) == "text"
    return is_label and (len(grid.names) > 12 or grid.first_of(*ID_NAMES) is not None)


def _has_number_each(file: Path, targets: Sequence[str], typed: dict[str, Any]) -> bool:
    """Whether a regression's file has a target for each whole sequence, and not for each step."""
    stated = {key.removeprefix("data."): value for key, value in typed.items()}
    if "kind" in stated or stated.keys() & {"label", "channels"}:
        return stated.get("kind", "sequences") == "sequences"
    keys = _reading_keys(file, typed)
    form = find_form(keys.path, keys.encoding)[0]
    if form != "table":
        return form != "tsv" or file.stem.upper().endswith(("_TRAIN", "_TEST"))
    grid = read_grid(keys.path, keys)
    id, target = keys.id or grid.first_of(*ID_NAMES), grid.first_of(*targets or LABEL_NAMES)
    if id is None or target is None:
        return False
    values = pd.Series(grid.readable(target)).groupby(grid.groups(id)[0])
    return bool(values.nunique().max() == 1)


def _reading_keys(file: Path, typed: dict[str, Any]) -> Any:
    reading = {k: v for k, v in typed.items() if k.removeprefix("data.") in FileKeys.model_fields}
    return load({"data": {"kind": "table", "path": file, "wide": False}}, reading).data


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

"""`rcx init`."""

import os
import shlex
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcx.cli.options import Pairs, overrides, shared
from rcx.errors import ConfigError

if TYPE_CHECKING:
    from rcx.config import Config

_AUTO = ("units", "leak_rate", "spectral_radius", "input_scaling")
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


class Job(StrEnum):
    forecast = "forecast"
    regress = "regress"
    classify = "classify"
    label = "label"
    detect = "detect"


Columns = list[str] | None


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, sequences, or a folder.")],
    pairs: Pairs = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CONFIG", help="By default FILE's name with .yaml."),
    ] = None,
    target: Annotated[
        Columns, typer.Option(metavar="A,B", help="The columns to predict, or that of the labels.")
    ] = None,
    inputs: Annotated[Columns, typer.Option(metavar="A,B", help="Columns that help.")] = None,
    horizon: Annotated[int | None, typer.Option(metavar="N", help="Steps to forecast.")] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file or folder to test on.")
    ] = None,
    task: Annotated[Job | None, typer.Option(help="By default, what suits the file.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite CONFIG.")] = False,
) -> None:
    """Look at your data, and write a short config for it.

    Examples:
      rcx init sales.csv --target Sales --horizon 12 -o sales.yaml
      rcx init rig.csv --task regress --inputs valve --target level -o rig.yaml
      rcx init X_TRAIN.ts --test X_TEST.ts -o x.yaml
      rcx init digits/train --test digits/test -o digits.yaml
      rcx init sensor.csv --task detect -o sensor.yaml
      rcx init shops.csv id=shop missing=skip -o shops.yaml
    """
    from rcx.cli.output import show, show_json
    from rcx.config import load
    from rcx.config.infer import has_number_each, looks_labelled, survey
    from rcx.store.files import write_text

    output = (output or Path(f"{file.stem or file.resolve().name}.yaml")).expanduser()
    _check_output(output, [file, test], force)
    typed = overrides(pairs)
    kind = task.value if task else typed.get("task.kind") or _job(typed, horizon)
    kind = kind or ("classify" if looks_labelled(file, target or [], typed) else "forecast")
    whole = kind == "classify" or (kind == "regress" and has_number_each(file, target or [], typed))
    stated = {
        "data.test_path": test,
        "data.label" if whole else "data.targets": ",".join(target or []),
        "data.channels" if whole else "data.inputs": ",".join(inputs or []),
        "task.horizon": horizon,
    }
    base = {
        "data": {"kind": "sequences" if whole else "table", "path": file},
        "task": {"kind": kind},
    }
    config = load(base, {k: v for k, v in stated.items() if v not in (None, "")} | typed)
    result = survey(config)
    proposed = {f"data.{key}": value for key, value in result.keys.items()}
    config = config.override(
        proposed | ({"task.horizon": result.horizon} if result.horizon else {})
    )
    if "reservoir" not in config.model_fields_set or config.reservoir.kind == "esn":
        free = set(_AUTO) - config.reservoir.model_fields_set - set(config.reservoir.idle_keys())
        config = config.override({f"reservoir.{key}": "auto" for key in _AUTO if key in free})
    output.parent.mkdir(parents=True, exist_ok=True)
    write_text(output, _commented(config, output))
    if shared().json:
        show_json({"config": str(output), "task": kind, "found": result.found})
        return
    width = max(map(len, result.found))
    show(
        str(file),
        *(f"  {heading:<{width}}  {fact}" for heading, fact in result.found.items()),
        f"Wrote {output}, to {kind}. Next: rcx run {shlex.quote(str(output))}",
    )


def _check_output(output: Path, inputs: list[Path | None], force: bool) -> None:
    if not output.exists():
        return
    if output.is_dir() or any(p and p.exists() and output.samefile(p) for p in inputs):
        raise ConfigError(f"{output} is your data, or a folder: name a .yaml file with -o")
    if not force:
        raise ConfigError(f"{output} exists: overwrite it with --force, or name another with -o")


def _job(typed: dict[str, Any], horizon: int | None) -> str | None:
    """The task that the options imply, if any."""
    keys = {key.removeprefix("data.").removeprefix("task.") for key in typed}
    if horizon is not None or "horizon" in keys:
        return "forecast"
    if keys & {"label", "channels"} or typed.get("data.kind") == "sequences":
        return "classify"
    return "regress" if "test_inputs" in keys else "forecast" if "targets" in keys else None


def _commented(config: "Config", output: Path) -> str:
    """The stated keys as YAML, with paths relative to where it will lie."""
    from rcx.config.overrides import given
    from rcx.config.text import dump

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

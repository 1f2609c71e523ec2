"""Starting a sweep's folder, and making sure that a resumed sweep is still the same one."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from rcx.config.files import load
from rcx.config.overrides import given
from rcx.config.schema import Config
from rcx.config.text import dump
from rcx.data import base as data_base
from rcx.data.base import Data
from rcx.errors import ConfigError, DataError
from rcx.search import request
from rcx.search.files import model_files
from rcx.search.plan import Plan
from rcx.search.table import TrialTable
from rcx.store.files import write_json, write_text
from rcx.store.folders import PLAN

REMEDY = "undo that, or start a new sweep"


def start(folder: Path, plan: Plan, asked: Config, base: Config, data: Data) -> None:
    """Write a new sweep's files. `base` is `asked` with its `auto` keys chosen."""
    stated = to_jsonable_python(
        {key: value for key, value in sorted(given(base).items()) if key != "sweep"}
    )
    digests = {"config": _digest(asked)} | dict(_inputs(plan, base, data))
    plan = plan.replace(stated=stated, digests=digests)
    write_text(folder / "config.yaml", dump(base.to_dict()))
    write_json(folder / PLAN, plan.model_dump(mode="json"))
    TrialTable(plan).write(folder)


def base_config(folder: Path, plan: Plan) -> Config:
    """The config that a sweep's trials start from."""
    base = load(plan.stated)
    # Loaded, not compared as text: a later rcx may have more keys.
    if base.to_dict() != load(folder / "config.yaml").to_dict():
        raise ConfigError(f"{folder / 'config.yaml'} has changed since the sweep began: {REMEDY}")
    return base


def require_same_data(plan: Plan, base: Config, data: Data) -> None:
    """Refuse to go on if what the finished trials read has changed."""
    for name, digest in _inputs(plan, base, data):
        if plan.digests.get(name) not in (digest, ""):
            raise DataError(f"{name} has changed since the sweep began: {REMEDY}")


def require_same_request(
    folder: Path, plan: Plan, source: Path | None, typed: Mapping[str, str], options: dict[str, Any]
) -> None:
    """Refuse to go on if the command, which may be typed again in full, asks for another sweep."""
    trials = {} if plan.search == "grid" else {"trials": plan.points}
    kept = {"search": plan.search, "seeds": plan.seeds, "metric": plan.metric} | trials
    changed = [f"--{name}" for name, value in options.items() if value != kept.get(name)]
    if source or typed.keys() - {"device"}:
        config, again = request.read(source or folder, typed, options, kept)
        if _digest(config) not in (plan.digests.get("config"), _digest(load(plan.stated))):
            raise ConfigError(f"the config has changed since the sweep began: {REMEDY}")
        names = {"keys": "KEY=VALUES", "points": "--trials"}
        changed = [
            names.get(name, f"--{name}")
            for name in ("search", "seeds", "metric", "keys", "points")
            if getattr(again, name) != getattr(plan, name)
        ]
    elif typed and typed["device"] != load(plan.stated).device:
        changed.append("--device")
    if changed:
        raise ConfigError(
            f"{changed[0]} is not what the sweep began with: give --resume alone, "
            "or start a new sweep"
        )


def _digest(config: Config) -> str:
    return hashlib.sha256(json.dumps(config.to_dict(), sort_keys=True).encode()).hexdigest()


def _inputs(plan: Plan, base: Config, data: Data) -> Iterator[tuple[str, str]]:
    """The digests of the data, and of each file that a trial may read; empty if it is absent."""
    yield "the data", data_base.checksum(data)
    values = (v for axis in plan.keys.values() if isinstance(axis, list) for v in axis)
    swept = [Path(value) for value in values if isinstance(value, str)]
    for path in [*model_files(base), *filter(Path.is_absolute, swept)]:
        try:
            with path.open("rb") as file:
                yield str(path), hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            yield str(path), ""

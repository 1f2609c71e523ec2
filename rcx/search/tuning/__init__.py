"""Choosing the settings that a config leaves open, from its training data alone."""

import logging
from pkgutil import resolve_name
from typing import Any

from rcx import experiment
from rcx.config.blocks import USUALLY_OPEN
from rcx.config.schema import Config
from rcx.data.base import Data

log = logging.getLogger("rcx")
_MEMBERS = {"ensemble", "seed"}  # a tuner that picks the members may pick each one's seed


def resolve(config: Config, data: Data) -> Config:
    """The config with its open keys chosen; `config` itself if it has none."""
    free = _free_keys(config) - _member_keys(config)
    if not free and not config.auto:
        return config
    from rcx.search.tuning.search import Search

    base = config.model_copy(update={"auto": ()})
    if config.task.tuner is None:
        return base
    train = experiment.divide(base, data)[0]
    # What `rcx init` leaves open asks for no more than a config without a reservoir does.
    asked = [key for key in config.auto if key not in USUALLY_OPEN or not config.data.from_user]
    search = Search(base, train, free, asked, bool(data.test))
    chosen = search.allowed(resolve_name(config.task.tuner)(search))
    resolved = base.override(chosen)
    unmoved = [key for key in config.auto if key not in chosen.keys() | _member_keys(resolved)]
    _report(search.trials, {key: _value(resolved, key) for key in unmoved} | chosen)
    return resolved


def _free_keys(config: Config) -> frozenset[str]:
    blocks = {name: getattr(config, name) for name in ("task", "reservoir", "readout")}
    unstated = {
        f"{name}.{key}"
        for name, block in blocks.items()
        for key in type(block).model_fields.keys() - block.model_fields_set
    } - config.idle_keys().keys()
    if not config.data.from_user:
        return frozenset(config.auto)
    if "reservoir" not in config.model_fields_set or config.auto:
        return frozenset(unstated | (set() if "ensemble" in config.model_fields_set else _MEMBERS))
    given = getattr(config.reservoir, "weights", None) is not None  # made for the raw values
    return frozenset(() if given else unstated & config.task.open_keys())


def _member_keys(config: Config) -> set[str]:
    return set() if isinstance(config.ensemble, int) else set().union(*config.ensemble)


def _value(config: Config, key: str) -> Any:
    block, _, name = key.partition(".")
    return getattr(getattr(config, block), name)


def _report(trials: int, chosen: dict[str, Any]) -> None:
    members = chosen.get("ensemble", 1)
    shared = chosen if isinstance(members, int) else chosen | {"ensemble": len(members)}
    how = f"in {trials} trials on" if trials else "from the shape of"
    log.info("Chosen %s the training data: %s.", how, _listed(shared))
    for number, keys in enumerate(() if isinstance(members, int) else members, 1):
        log.info("  member %d: %s", number, _listed(keys))


def _listed(keys: dict[str, Any]) -> str:
    return ", ".join(f"{key.rpartition('.')[2]} {value}" for key, value in keys.items())

"""Changing some keys of a config."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rcx._runtime import limits
from rcx.component import PACKAGES, Component, Settings
from rcx.config import fields
from rcx.config.blocks import BLOCKS, Blocks, dotted
from rcx.config.build import C, Tree, anchored, block_of, build, classes
from rcx.config.problems import Inapplicable
from rcx.errors import SettingError
from rcx.reservoirs.recurrent import Recurrent

log = logging.getLogger("rcx")
_ONCE = {"once": True}  # a sweep makes the same change in each trial


def given(config: Blocks) -> Tree:
    """The keys that were stated for a config, without the defaults."""
    tree = {name: getattr(config, name) for name in config.model_fields_set - {"auto"}}
    tree |= {name: _writable(getattr(config, name)) for name in BLOCKS}
    for key in config.auto:
        name, _, field = key.partition(".")
        tree[name][field] = "auto"
    return tree


def _writable(value: Any) -> Any:
    """A shallow copy as a dict or a list; of a block, only its stated keys."""
    if isinstance(value, Settings):
        kind = {"kind": value.kind} if isinstance(value, Component) else {}
        stated = {k for k in value.model_fields_set if not type(value).model_fields[k].exclude}
        return kind | {k: v for k, v in value if k in stated}
    if isinstance(value, dict | None):
        return dict(value or {})
    return list(value) if isinstance(value, list | tuple) else value


def _with_value(node: Any, path: list[str], value: Any, key: str) -> Any:
    """A copy of `node` with `value` at `path`."""
    if not path:
        return value
    node, part = _writable(node), path[0]
    if isinstance(node, dict):
        node[part] = _with_value(node.get(part), path[1:], value, key)
    elif not isinstance(node, list):
        raise SettingError(key, f"there is a single value before .{part}, not a block or a list")
    elif part in map(str, range(len(node))):
        node[int(part)] = _with_value(node[int(part)], path[1:], value, key)
    else:
        raise SettingError(key, f"{part} is not an index of this list, from 0 to {len(node) - 1}")
    return node


def _entries(block: type[Settings], stated: Tree, key: str) -> Any:
    """A key's value, ready to be indexed: `layers: 3` stands for three empty blocks."""
    value = stated.get(key, block.model_fields[key].default if key != "kind" else "")
    counted = isinstance(value, int) and dict in fields.types(block, key)
    return [{}] * min(value, limits.CONFIG_BYTES) if counted else value


def _with_kind(block: Tree, kind: Any) -> Tree:
    """A block under another kind, which has its own defaults for the keys that were unset."""
    return {key: value for key, value in block.items() if value is not None} | {"kind": kind}


def apply(tree: Tree, changes: Mapping[str, Any]) -> tuple[Tree, list[str]]:
    """The tree with the changes written in, and their dotted keys."""
    tree, typed, source = dict(tree), [], block_of(tree, "data").get("kind")
    plain: Tree = {}
    # Kinds go first, since they decide which keys there are.
    for key, value in changes.items():
        name, _, rest = str(key).partition(".")
        if name in BLOCKS and not rest and isinstance(value, dict):
            plain |= {f"{name}.{k}": v for k, v in value.items()}
        else:
            plain[f"{name}.kind" if key in PACKAGES else str(key)] = value
    for name in PACKAGES:
        if (key := f"{name}.kind") in plain:
            tree[name] = _with_kind(block_of(tree, name), plain.pop(key))
            typed.append(key)
    blocks = classes(tree)
    swapped = source not in (None, blocks["data"].kind) and "task.kind" not in typed
    if swapped and blocks["task"].kind not in blocks["data"].tasks:
        tree["task"] = _with_kind(block_of(tree, "task"), blocks["data"].tasks[0])
        log.info("The task is now %s, to suit the data.", tree["task"]["kind"], extra=_ONCE)
        blocks = classes(tree)
    for short, value in plain.items():
        if (key := dotted(short, blocks)) in typed:
            raise SettingError(key, "given twice: keep one")
        typed.append(key)
        home, _, field = key.rpartition(".")
        if home in blocks:
            value = fields.listed(blocks[home], field, value)
        # An ensemble's members and the sweep block hold dotted keys whole.
        path = key.split(".", {"ensemble": 2, "sweep": 1}.get(key.partition(".")[0], -1))
        if path[0] == "ensemble" and len(path) > 2 and "." not in path[2]:
            path[2] = dotted(path[2], blocks)
        if path[0] in BLOCKS:
            tree[path[0]] = block_of(tree, path[0])
            if len(path) > 2:
                tree[path[0]][path[1]] = _entries(blocks[path[0]], tree[path[0]], path[1])
        tree = _with_value(tree, path, value, key)
    return anchored(tree, Path()), typed


def override(config: C, changes: Mapping[str, Any]) -> C:
    """A checked copy of `config` with some keys changed."""
    tree, typed = apply(given(config), changes)

    def drop(key: str) -> bool:
        name, _, field = key.rpartition(".")
        home = tree[name] if name else tree
        if field not in home or any(f"{each}.".startswith(f"{key}.") for each in typed):
            return False
        del home[field]
        return True

    changed = _dropping(lambda: build(type(config), tree), drop)
    if _gives_W(changed) and not _gives_W(config) and drop("reservoir.spectral_radius"):
        # It was stated for a drawn W, and would rescale the one that is given now.
        log.info("Dropped what no longer applies: reservoir.spectral_radius.", extra=_ONCE)
        changed = build(type(config), tree)
    stated = {key.removesuffix(".kind") for key in typed}
    changed.model_fields_set.difference_update(set(BLOCKS) - config.model_fields_set - stated)
    if any(key.partition(".")[0] == "ensemble" for key in typed):
        return with_members(changed)
    return with_members(changed, overridden=typed)


def _gives_W(config: Any) -> bool:
    return isinstance(config.reservoir, Recurrent) and config.reservoir.is_given("W")


def _dropping(attempt: Callable[[], C], drop: Callable[[str], bool]) -> C:
    """Repeat an attempt, each time without the inherited key that did not apply."""
    dropped = []
    while True:
        try:
            config = attempt()
            break
        except Inapplicable as error:
            if not drop(key := error.key):
                raise
            dropped.append(key)
    if dropped:
        log.info("Dropped what no longer applies: %s.", ", ".join(dropped), extra=_ONCE)
    return config


def with_members(config: C, overridden: list[str] | None = None) -> C:
    """Check the keys of an ensemble's members, and make them dotted.

    With `overridden`, the members are inherited: they lose those keys, so that the override takes
    effect, and any that no longer apply.
    """
    if isinstance(config.ensemble, int):
        return config
    base = config.model_copy(update={"ensemble": 1})
    members = []
    for index, keys in enumerate(config.ensemble):
        try:
            members.append(_member(base, dict(keys), overridden))
        except SettingError as error:
            raise SettingError(f"ensemble.{index}.{error.key}", error.problem) from None
    return config.model_copy(update={"ensemble": tuple(members)})


def _member(base: Blocks, keys: Tree, overridden: list[str] | None) -> Tree:
    if overridden is not None:
        prefixes = tuple(f"{key}." for key in overridden)
        keys = {k: v for k, v in keys.items() if not f"{k}.".startswith(prefixes)}

    def drop(key: str) -> bool:
        return overridden is not None and keys.pop(key, keys) is not keys

    member = _dropping(lambda: override(base, keys), drop)
    named = {member.dotted(key): value for key, value in keys.items()}
    for key in named:
        if key.partition(".")[0] not in ("seed", "task", "reservoir", "readout"):
            raise SettingError(key, "all members share this key: set it outside `ensemble`")
    return named

"""From a tree of plain values to a checked `Config`."""

from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from rcx.component import PACKAGES, Settings, kinds, lookup
from rcx.config import fields
from rcx.config.blocks import BLOCKS, Blocks
from rcx.config.problems import Inapplicable, invalid, no_effect, unknown
from rcx.errors import SettingError
from rcx.reservoirs.layered import Layered
from rcx.tasks.split import Split

Tree = dict[str, Any]
S = TypeVar("S", bound=Settings)
C = TypeVar("C", bound=Blocks)

DEFAULT_KINDS = {"reservoir": "esn", "readout": "ridge"}


def block_of(tree: Tree, name: str) -> Tree:
    """A copy of one block's keys. A lone word is its kind."""
    block = tree.get(name)
    if isinstance(block, str) and name in PACKAGES:
        return {"kind": block}
    if not isinstance(block, dict | None):
        raise SettingError(name, "should be a block of keys, each written as `key: value`")
    return dict(block or {})


def classes(tree: Tree) -> dict[str, Any]:
    """The class of each block, and under "" that of the top level."""
    kind = str(block_of(tree, "data").get("kind") or "")
    if not kind or Path(kind).suffix:
        raise SettingError(
            "data.kind",
            f"this key is required, as one of {', '.join(kinds('data'))}. "
            "For a file of your own, `rcx init FILE` writes a config",
        )
    source: Any = lookup("data", kind)
    found = {"": Blocks, "data": source, "split": Split}
    for family, default in ({"task": source.tasks[0]} | DEFAULT_KINDS).items():
        stated = block_of(tree, family).get("kind")
        found[family] = lookup(family, default if stated is None else str(stated))
    # One kind of task may have a class for each type of data, listed as `regress_sequences` is.
    wanted = cast(Any, lookup("task", source.tasks[0])).data_type
    if found["task"].data_type is not wanted:
        name = f"{found['task'].kind}_{wanted.__name__.lower()}"
        found["task"] = kinds("task").get(name, found["task"])
    return found


def anchored(tree: Tree, folder: Path) -> Tree:
    """The tree with its paths made absolute, taking them as relative to `folder`."""
    blocks = classes(tree)
    homes = {name: name for name in BLOCKS} | {"ensemble": "reservoir"}
    return {
        name: fields.anchored(blocks[homes[name]], value, folder) if name in homes else value
        for name, value in tree.items()
    }


def build(cls: type[C], tree: Tree) -> C:
    """Check every key. One that is unknown or idle raises `Inapplicable`."""
    # A misspelt `data` is better reported as such than as missing.
    _refuse_unknown(tree, "", classes({"data": "table"} | tree))
    blocks = classes(tree)
    source, task = blocks["data"], blocks["task"]
    usual: Any = lookup("task", source.tasks[0])
    if task.data_type is not usual.data_type:
        raise Inapplicable(
            "task.kind", f"{source.kind} data suits {' or '.join(source.tasks)}, not {task.kind}"
        )
    values, auto = {"phases": task.default_phases} | tree, []
    for name in BLOCKS:
        block = block_of(tree, name)
        if name in PACKAGES:
            block.pop("kind", None)
        _refuse_unknown(block, name, blocks)
        if name == "data" and "target_type" in source.model_fields:
            block["target_type"] = task.target_type
        if block.get("timezone") and task.looks_ahead:  # other tasks must answer every row
            block.setdefault("local_seasons", True)
        if name in ("task", "reservoir"):
            chosen = [k for k, v in block.items() if isinstance(v, str) and v == "auto"]
            auto += [f"{name}.{key}" for key in chosen]
            block = {key: value for key, value in block.items() if key not in chosen}
        values[name] = validated(blocks[name], block, name)
    config = validated(cls, values | {"auto": tuple(auto)}, "")
    config.model_fields_set.intersection_update(tree)
    _check_phases(config)
    _refuse_idle(config)
    _refuse_idle_in_layers(config.reservoir)
    return config


def _refuse_unknown(block: Tree, name: str, blocks: dict[str, Any]) -> None:
    for key in block:
        if key not in blocks[name].model_fields or (name, key) == ("", "auto"):
            raise unknown(f"{name}.{key}" if name else str(key), blocks)


def validated(block: type[S], given: Tree, name: str) -> S:
    """The block called `name` from its keys, or an error in users' words."""
    given = {k: fields.coerced(block, k, v, f"{name}.{k}".lstrip(".")) for k, v in given.items()}
    try:
        return block.model_validate(given)
    except ValidationError as error:
        raise invalid(error, name, given) from None


def _check_phases(config: Blocks) -> None:
    phases, task = config.phases, config.task
    if wrong := [phase for phase in phases if phase not in task.phases]:
        raise Inapplicable(
            "phases",
            f"the task {task.kind} has no phase {wrong[0]}. "
            f"Its phases are {', '.join(task.phases)}",
        )
    if phases[:1] != ("train",) or len(set(phases)) < len(phases):
        mended = ", ".join(dict.fromkeys(("train", *phases)))
        raise SettingError("phases", f"train comes first, and each phase once: write [{mended}]")


def _refuse_idle(config: Blocks) -> None:
    for dotted, reason in config.idle_keys().items():
        name, _, key = dotted.partition(".")
        block = getattr(config, name)
        if dotted in config.auto or (key in block.model_fields_set and _is_moved(block, key)):
            raise Inapplicable(dotted, no_effect(reason))


def _refuse_idle_in_layers(reservoir: Settings) -> None:
    if not isinstance(reservoir, Layered) or isinstance(reservoir.layers, int):
        return
    for index, (own, layer) in enumerate(zip(reservoir.layers, reservoir.parts(), strict=True)):
        for key, reason in layer.idle_keys().items():
            if key in own and _is_moved(layer, key):
                raise SettingError(f"reservoir.layers.{index}.{key}", no_effect(reason))


def _is_moved(block: Settings, key: str) -> bool:
    default = type(block).model_fields[key].get_default(call_default_factory=True)
    return bool(getattr(block, key) != default)

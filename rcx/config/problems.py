"""Config errors in users' words."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from rcx.component import PACKAGES, Settings, kinds, suggest
from rcx.config.text import scalar
from rcx.errors import SettingError

SEEDS_ALIKE = "Nothing here is random: every seed gives this run."
_SWEEP = re.compile(r"(log:)?[-+.0-9eE]+(:[-+.0-9eE]+){1,2}\Z|[-+.\w]+(,[-+.\w]+)+\Z")


class Inapplicable(SettingError):
    """A key that is unknown here, or can have no effect. It is dropped if it was inherited."""


class WrongType(SettingError):
    """A value of another type than its key takes, such as text for a number."""


def no_effect(reason: str) -> str:
    return f"it has no effect here ({reason}). Leave it out"


def nothing_drawn(key: str) -> SettingError:
    """The error for a key that varies the seed, where the seed draws nothing."""
    return SettingError(key, no_effect("nothing in this reservoir is random"))


def unknown(dotted: str, blocks: Mapping[str, type[Settings]]) -> Inapplicable:
    """The error for a key that its block lacks, with the likeliest remedy."""
    home, _, key = dotted.rpartition(".")
    homes = [name for name in blocks if key in blocks[name].model_fields and key != "auto"]
    here = [f"{name}.{key}".lstrip(".") for name in homes]
    if dotted in here:
        return Inapplicable(dotted, f"in a file, write `{key}:` indented under `{home}:`")
    near = [blocks[home]] if home and home in blocks else blocks.values()
    names = [name for block in near for name in block.model_fields if name != "auto"]
    nearest = suggest(key[:100], [*names, "kind"])
    # Data sources are many, and slow to import: they are searched only for want of a typo.
    families = [home] if home else [name for name in PACKAGES if name != "data" or not nearest]
    others = [
        f"{family}.kind={kind}"
        for family in families
        for kind, component in (kinds(family) if family in PACKAGES else {}).items()
        if key in component.model_fields
    ]
    if here:
        remedy = f" It belongs in another block: {' or '.join(here)}"
    elif others:
        remedy = f" It needs {' or '.join(others)}"
    else:
        remedy = nearest or " `rcx list` shows every key"
    kind = getattr(blocks.get(home), "kind", None)
    owner = f"the {home} kind {kind}" if kind else home or "this config"
    return Inapplicable(dotted, f"{owner} has no such key.{remedy}")


def invalid(error: ValidationError, block: str, given: dict[str, Any]) -> SettingError:
    """Pydantic's complaints about the first wrong key, as one sentence."""
    located = [
        (_path(_location(each, given), given, each["type"]), each) for each in error.errors()
    ]
    # Of a union's alternatives, the one that got furthest into the value was meant.
    path = max((path for path, _ in located if path[:1] == located[0][0][:1]), key=len)
    complaints = [each for where, each in located if where == path]
    dotted, first = ".".join(filter(None, (block, *path))), complaints[0]
    if first["type"] == "missing":
        return SettingError(dotted, "this key is required: add it")
    if first["type"] == "extra_forbidden":
        return SettingError(dotted, "there is no such key. `rcx list` shows every key")
    for each in complaints:
        if each["type"] == "value_error":
            raised = each["ctx"]["error"]  # by a validator
            return raised if isinstance(raised, SettingError) else SettingError(dotted, str(raised))
    wants = " or ".join(dict.fromkeys(_wanted(each["msg"]) for each in complaints))
    value, hint = first["input"], ""
    if isinstance(value, str) and len(value) < 200:
        hint = suggest(value, re.findall(r"'([^']*)'", wants))
        if _SWEEP.match(value):
            hint = " To try several values, use rcx sweep; a decimal takes a point."
        elif scalar(value) != value:
            hint = " Leave out the quotes."
    shown = "null" if value is None else reprlib.repr(value)
    kind = WrongType if first["type"].endswith(("_type", "_parsing")) else SettingError
    return kind(dotted, f"should be {wants}, not {shown}.{hint}")


def _location(complaint: Any, given: dict[str, Any]) -> tuple[int | str, ...]:
    """Where a complaint is. A validator that checks a list's entries does not say which."""
    location = complaint["loc"]
    for key, entries in given.items() if location else ():
        for index, entry in enumerate(entries) if isinstance(entries, list | tuple) else ():
            if isinstance(entry, dict) and entry.get(location[0], entry) is complaint["input"]:
                return (key, index, *location)
    return location


def _path(location: tuple[int | str, ...], value: Any, complaint: str) -> list[str]:
    """The keys and indices in a location, without the names of a union's alternatives."""
    path = []
    for part in location:
        if (isinstance(value, dict) and part in value) or (
            isinstance(value, list | tuple) and isinstance(part, int) and part < len(value)
        ):
            path.append(str(part))
            value = value[part]  # type: ignore[index]
    return [*path, str(location[-1])] if complaint == "missing" else path


def _wanted(message: str) -> str:
    message = re.sub(r"^Input should be |^Input is not |, (unable to|got a) .*", "", message)
    message = re.sub(r"^\w+ should have (.*?)( after validation.*)?$", r"\1 long", message)
    message = re.sub(r"dictionary.*", "block of keys", message)
    return (
        message.replace("a valid integer", "an integer")
        .replace("a valid ", "a ")
        .replace("tuple", "list")
    )

"""Settings as text: YAML files and KEY=VALUE pairs.

PyYAML only parses here. Its own typing follows YAML 1.1, which reads `1e-8` as text, `1:10` as 70
and a column named `NO` as false, and it lets a repeated key replace the first.
"""

import math
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from rcx._runtime import limits
from rcx.errors import ConfigError

# Leading zeros and long exponents mark names, such as 007 or 695e0514.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30}(_[0-9]{3}){0,9})\Z")
_FLOAT = re.compile(
    r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?|[0-9]+[eE][-+]?[0-9]{1,3})\Z"
)
_CONSTANTS = {"~": None, "": None} | {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def scalar(text: str) -> Any:
    """An unquoted word as a number, a truth value, None, or else itself."""
    if _INTEGER.match(text):
        return int(text)
    if _FLOAT.match(text) and math.isfinite(float(text)):
        return float(text)
    return _CONSTANTS.get(text, text)


class Document:
    """One YAML document: its `value`, and the `lines` of its dotted keys."""

    def __init__(self, text: str | bytes, name: str) -> None:
        self.lines: dict[str, int] = {}
        self._name = name
        self._events = yaml.parse(text, Loader=_PARSER)
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, size and height
        self._size = 0  # the characters so far, with aliases written out
        self._deepest = 0
        self.value: Any = None
        try:
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    if self.value is not None:
                        raise self._error(event, "a second document starts here: remove the ---")
                    self.value = self._read(next(self._events), ())
        except yaml.MarkedYAMLError as error:
            # A line that lacks its colon is noticed only on the next.
            mark = error.context_mark if "':'" in str(error.problem) else error.problem_mark
            where = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
            raise ConfigError(
                f"{name}{where}: this is not valid YAML ({error.problem}). Write `key: value`, "
                "line up a block's keys with plain spaces (no tabs), close each bracket, and put "
                "text that holds a colon or a backslash in 'single quotes'"
            ) from None
        except (yaml.YAMLError, UnicodeError):
            raise ConfigError(f"{name}: this is not UTF-8 text: save it as that") from None

    def _error(self, event: Any, problem: str) -> ConfigError:
        return ConfigError(f"{self._name}, line {event.start_mark.line + 1}: {problem}")

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > limits.CONFIG_DEPTH:
            raise self._error(event, f"settings may nest at most {limits.CONFIG_DEPTH} deep")
        if self._size > limits.CONFIG_BYTES:
            raise self._error(
                event, f"with its aliases written out, this passes {limits.CONFIG_BYTES:,} bytes"
            )

    def _read(self, event: Any, path: tuple[str, ...]) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} names no finished &{event.anchor}")
            value, size, height = self._anchors[event.anchor]
            self._grow(event, size, len(path) + height)
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(event, f"the tag {event.tag} is not allowed: write a plain value")
        before, deepest, self._deepest = self._size, self._deepest, 0
        self._grow(event, max(1, len(getattr(event, "value", ""))), len(path))
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._read(item, (*path, str(len(value)))))
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, self._deepest - len(path)
        self._deepest = max(self._deepest, deepest)
        return value

    def _mapping(self, path: tuple[str, ...]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be a plain name")
            dotted = ".".join((*path, event.value))
            if event.value in mapping:
                raise self._error(
                    event, f"{dotted} is already given on line {self.lines[dotted]}: keep one"
                )
            self._grow(event, len(dotted), len(path))
            self.lines[dotted] = event.start_mark.line + 1  # type: ignore[union-attr]
            mapping[event.value] = self._read(next(self._events), (*path, event.value))
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self._error(event, "<< must name a block of keys")
            mapping = other | mapping
        return mapping


class _Writer(yaml.SafeDumper):
    """Quotes the text that either YAML 1.1 or `scalar` would read as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        # Only double quotes can escape a line break.
        text = getattr(self.event, "value", "")
        return super().choose_scalar_style() if text.isprintable() else '"'


_Writer.add_implicit_resolver("tag:yaml.org,2002:float", _FLOAT, list("-+.0123456789"))
_Writer.add_representer(
    list,
    lambda writer, items: writer.represent_sequence(
        "tag:yaml.org,2002:seq", items, flow_style=not any(isinstance(x, dict) for x in items)
    ),
)


def dump(settings: dict[str, Any]) -> str:
    """JSON values as YAML that reads back the same."""
    return yaml.dump(settings, Dumper=_Writer, sort_keys=False, allow_unicode=True, width=100)


def flatten(block: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in block.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def parse_value(text: str, name: str = "the value") -> Any:
    """A value typed on the command line. Only brackets and quotes make it YAML."""
    text = text.strip()
    return Document(text, name).value if text.startswith(("[", "{", '"', "'")) else scalar(text)


def split_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """KEY=VALUE words as a dict, the values still text."""
    found: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals and value):
            raise ConfigError(
                f"{pair!r} is not KEY=VALUE: write it with no spaces, such as leak_rate=0.3, "
                "after the config or the files"
            )
        if key in found:
            raise ConfigError(f"{key}: given twice: keep one")
        found[key] = value
    return found


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE words as overrides."""
    return {key: parse_value(value, key) for key, value in split_pairs(pairs).items()}


def quoted(path: Path) -> str:
    """A path as one word of a command that the user can paste."""
    return shlex.quote(path.as_posix())

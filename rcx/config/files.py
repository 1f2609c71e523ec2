"""Config files: the user's, and those that ship with rcx."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rcx._runtime import limits
from rcx.component import suggest
from rcx.config.build import Tree, anchored, build
from rcx.config.overrides import apply, with_members
from rcx.config.problems import SEEDS_ALIKE, nothing_drawn
from rcx.config.schema import Config
from rcx.config.text import Document, quoted
from rcx.errors import ConfigError, SettingError

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Config


def bundled() -> dict[str, Path]:
    """The configs that ship with rcx, by name: inside an installed package, beside a checkout's."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def locate(source: str | os.PathLike[str]) -> Path:
    """The file that a path, a bundled config's name or a run folder stands for."""
    path, known = Path(source), bundled()
    for candidate in (path / "config.yaml", path):
        # os.path answers False for a name that no file can have, where pathlib raises.
        if os.path.exists(candidate) and not os.path.isdir(candidate):  # noqa: PTH110, PTH112
            return candidate
    if str(source) in known:
        return known[str(source)]
    remedy = "Name one before any KEY=VALUE." if "=" in str(source) else ""
    raise ConfigError(
        f"{source} is neither a config file nor a bundled config.{suggest(path.stem, known)} "
        + (remedy or "`rcx list` names the bundled ones")
    )


def load(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """A checked config from a path, a bundled name or a dict, with dotted or bare keys changed."""
    overrides = overrides or {}
    config = _loaded(source, overrides)
    if "ensemble" in overrides and config.ensemble != 1 and not config.is_random():
        raise nothing_drawn("ensemble")
    if "seed" in overrides and not config.is_random():
        # No error, so that one loop over seeds serves every config.
        logging.getLogger("rcx").warning(SEEDS_ALIKE)
    return config


def _loaded(source: ConfigSource, overrides: Mapping[str, Any]) -> Config:
    if isinstance(source, Config):
        return source.override(overrides)
    if isinstance(source, Mapping):
        return _checked(dict(source), Path(), overrides)
    path = locate(source)
    document = _read(path)
    try:
        return _checked(document.value, path.parent, overrides)
    except SettingError as error:
        key = error.key
        if any(f".{typed}." in f".{key}." or typed.startswith(f"{key}.") for typed in overrides):
            raise
        while key and key not in document.lines:
            key = key.rpartition(".")[0]
        line = f", line {document.lines[key]}" if key else ""
        raise ConfigError(f"{source}{line}: {error}") from None


def _read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            text = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    remedy = f"If it is data, write a config for it with: rcx init {quoted(path)}"
    if len(text) > limits.CONFIG_BYTES:
        raise ConfigError(f"{path}: a config holds at most {limits.CONFIG_BYTES:,} bytes. {remedy}")
    try:
        document = Document(text, str(path))
    except ConfigError as error:
        if path.suffix.lower() in (".yaml", ".yml"):
            raise
        raise ConfigError(f"{error}. {remedy}") from None
    if not isinstance(document.value, dict):
        raise ConfigError(f"{path} holds no settings, such as `data: {{kind: sine}}`. {remedy}")
    return document


def _checked(tree: Tree, folder: Path, overrides: Mapping[str, Any]) -> Config:
    try:
        if "data" in tree:
            tree = anchored(tree, folder)
        config = with_members(build(Config, tree))
    except ConfigError:
        if not overrides or not tree.keys() <= Config.model_fields.keys():
            raise
        # The overrides may complete or mend it. Nothing counts as inherited then.
        return with_members(build(Config, apply(tree, overrides)[0]))
    return config.override(overrides) if overrides else config

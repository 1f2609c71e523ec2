"""Users' components: installed packages, and loose files that a command names.

Importing a plug-in registers what it defines. A config or a model never imports one.
"""

import hashlib
import os
import sys
import tempfile
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from rcx.errors import ConfigError

VARIABLE = "RCX_PLUGINS"  # files, separated as in PATH
PREFIX = "rcx_plugin_"  # of a loose file's module name


@dataclass(frozen=True)
class Plugin:
    """A loose file. Its pickle holds the source, and unpickling imports it, as a worker must."""

    path: Path
    source: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return _import, (str(self.path), self.source)


_imported: dict[str, Plugin] = {}  # by the path on the machine that read the file


def imported() -> tuple[Plugin, ...]:
    """The loose files in use, in the order of their import."""
    return tuple(_imported.values())


def import_files(files: Iterable[str | Path] = ()) -> None:
    """Import the files in RCX_PLUGINS, then `files`."""
    for file in [*filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)), *files]:
        path = Path(os.path.expanduser(file)).resolve()  # noqa: PTH111 (pathlib raises on ~name)
        try:
            source = path.read_bytes()
        except OSError as error:
            raise ConfigError(
                f"the plug-in {file} cannot be read ({error.strerror}): "
                f"give --plugin and {VARIABLE} the path of a Python file"
            ) from None
        _import(str(path), source)


@cache
def import_all() -> None:
    """Import the installed plug-ins, and those in RCX_PLUGINS."""
    from importlib.metadata import entry_points

    for entry in entry_points(group="rcx.components"):
        try:
            entry.load()
        except Exception as error:
            raise ConfigError(
                f"the plug-in {entry.value} cannot be imported ({error}): mend or uninstall it"
            ) from error
    import_files()


def _import(origin: str, source: bytes) -> Plugin:
    plugin = Plugin(Path(origin), source)
    if _imported.get(origin) == plugin:
        return plugin
    path = plugin.path
    if not (os.access(path, os.R_OK) and path.read_bytes() == source):
        # On another machine. Tracebacks and Numba's cache need the source in a file.
        path = Path(_copies().name, path.name)
        path.write_bytes(source)
    # Named by its content: the same in every process, and never another module's name.
    module = ModuleType(f"{PREFIX}{plugin.digest[:16]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that one plug-in can import another
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise ConfigError(
            f"the plug-in {origin}{''.join(lines[-1:])} cannot be imported "
            f"({type(error).__name__}: {error}): mend it"
        ) from error
    _imported[origin] = plugin
    return plugin


@cache
def _copies() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="rcx-plugins-")

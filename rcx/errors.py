"""Errors that users can act on. Each message says what is wrong, where, and the remedy."""

from importlib import import_module
from types import ModuleType


class RcxError(Exception):
    """A failure that the command line reports in one message, with no traceback."""

    exit_code = 1


class ConfigError(RcxError, ValueError):
    """A setting is wrong, or does not suit the data."""

    exit_code = 2


class SettingError(ConfigError):
    """A `ConfigError` about one dotted key."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class DataError(RcxError, ValueError):
    """A data file, an array or a stored run cannot be used as it is."""

    exit_code = 2


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ConfigError(
            f'{purpose} needs {module}: in the rcx checkout, run pip install ".[{extra}]"'
        ) from error

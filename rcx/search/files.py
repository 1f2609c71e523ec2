"""The files that a config names."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from rcx.config.schema import Config


def model_files(config: Config) -> list[Path]:
    """The files that a trial reads beside its data, such as `reservoir.weights`."""
    return sorted(set(paths([value for key, value in config if key != "data"])))


def paths(value: object) -> Iterator[Path]:
    """Every path within a setting, however deep."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel):
        yield from paths(dict(value))
    elif isinstance(value, dict):
        yield from paths(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from paths(item)

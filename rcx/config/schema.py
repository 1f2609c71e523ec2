"""A whole experiment's settings, checked."""

from collections.abc import Mapping
from typing import Any, Self

from rcx.config.blocks import Blocks
from rcx.config.overrides import override


class Config(Blocks):
    """One experiment."""

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with some keys, dotted or bare, changed."""
        return override(self, changes)

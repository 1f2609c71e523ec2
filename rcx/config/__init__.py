"""Configs: reading, overriding and checking them."""

from rcx.config.files import bundled, load
from rcx.config.schema import Config

__all__ = ["Config", "bundled", "load"]

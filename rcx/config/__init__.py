"""Configs: reading, overriding and checking them."""

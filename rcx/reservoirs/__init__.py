"""Reservoirs: descriptions that draw a network's fixed weights."""

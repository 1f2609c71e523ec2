"""Data sources, and the values that they load."""

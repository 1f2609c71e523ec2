"""The compiled loops that make data."""

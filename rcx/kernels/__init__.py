"""Compiled loops. They know arrays, and nothing of the rest of rcx."""

"""The compiled loops that step a network."""

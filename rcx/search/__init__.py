"""Hyperparameter search.

`request` makes a `plan`, whose `points` a `sweep` scores into a `table`, through `evaluate`: here,
on a `pool` of processes or on a `cluster`. `folder` stores a sweep.
"""

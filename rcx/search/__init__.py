"""Hyperparameter search.

`request` makes a `plan`, whose points `search` chooses. A `sweep` scores them into a `table`,
through `evaluate`: here, on a `pool` of processes or on a `cluster`. `folder` stores a sweep.
"""

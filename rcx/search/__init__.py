"""Many trials at once.

`evaluate` scores configs in memory: here, on a `pool` of processes or on a `cluster`. The
`driver` takes a `plan`'s points from a `search` through it, into a folder's `table`.
"""

"""Readers of users' files. All but `keys` and `clock` import slow libraries: import them late.

A table takes four steps, which `series.py` joins:

    files.read_grid      a file of any format, as a `Grid` of named columns
    layout.settle        each column's role, as the `Layout` that the model keeps for further files
    rows.read_rows       numbers and times, as each id's `Rows` in time order
    gaps.to_recordings   the unbroken `Recording`s of a `Series`

`labelled.py` reads sequences, and `stream.py` lines as they arrive.
"""

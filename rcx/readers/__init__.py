"""Readers of users' files. All but `keys` and `clock` import slow libraries: import them late."""

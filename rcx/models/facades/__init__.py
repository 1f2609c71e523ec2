"""The models of the Python API: each keeps a frozen model, and swaps it as it learns."""

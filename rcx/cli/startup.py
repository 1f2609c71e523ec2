"""Keeping the start of a run short."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

import numpy as np


def defer_unused_imports() -> None:
    """SciPy touches every name in NumPy, which imports these: 0.1 s. Let them wait until used."""
    for name in ("f2py", "testing"):
        spec = None if f"numpy.{name}" in sys.modules else find_spec(f"numpy.{name}")
        if spec is not None and spec.loader is not None:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)

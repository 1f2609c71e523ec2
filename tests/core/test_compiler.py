"""Kernels are compiled once, with a word on screen, wherever rcx is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import rcx

PROGRAM = """
import logging, numpy as np, rcx
logging.basicConfig(level=logging.INFO)
weights = rcx.LMS(learning_rate=1.0).start(2, 1)
weights.update(np.ones((1, 2)), np.full((1, 1), 3.0))
print(weights.mean.sum())
"""


def compiled(folder, **variables):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        check=True,
    )
    assert float(done.stdout) == 3
    return "Compiling" in done.stderr


def test_only_the_first_process_compiles(tmp_path):
    assert [compiled(tmp_path, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)] == [True, False]


def test_an_install_with_nowhere_to_write_works(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(rcx.__file__).parent, tmp_path / "rcx", ignore=ignored)
    blocked = tmp_path / "rcx" / "learning" / "__pycache__"
    blocked.touch()  # a file where a folder is wanted stops even root
    assert compiled(tmp_path, NUMBA_CACHE_DIR=blocked, XDG_CACHE_HOME=blocked, HOME=blocked)

"""Kernels are compiled once, with a word on screen, and any fault of their cache is a miss."""

import errno
import importlib.util
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

PROGRAM = """
import logging, numpy as np, rcx
from rcx.network.wiring import wire
logging.basicConfig(level=logging.INFO)
weights = rcx.LMS(learning_rate=1.0).start(2, 1)
weights.update(np.ones((1, 2)), np.full((1, 1), 3.0))
loops = set()
for activation in "relu", "identity":  # each has a stored loop of its own
    net = wire(rcx.ESN(activation=activation, weights=[[0.0]]).build(1, 1, 0))
    loops.add(net.layers[0, 2])
assert len(loops) == 2
print(weights.mean.sum())
"""
KERNELS = """
from rcx._runtime.compiler import call, kernel, part

@kernel
def double(x):
    return 2 * x

@part("f8[::1],")
def count(x):
    if not len(x):
        raise ValueError("nothing to count")
    return len(x)

@kernel
def apply(address, x):
    return call(address, (x,))
"""


def test_only_the_first_process_compiles(tmp_path):
    def compiled():
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM], env=variables, capture_output=True, text=True
        )
        assert float(done.stdout) == 3
        return "Compiling" in done.stderr

    assert [compiled(), compiled()] == [True, False]


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Imports the kernels anew, as another process would."""
    (source := tmp_path / "toy.py").write_text(KERNELS)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def load():
        spec = importlib.util.spec_from_file_location("toy", source)
        monkeypatch.setitem(sys.modules, "toy", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return load


def is_hit(module):
    assert module.double(1.5) == 3
    return bool(module.double.stats.cache_hits)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-40], flipped])
def test_a_damaged_entry_is_a_miss_and_is_mended(fresh, tmp_path, damage):
    assert not is_hit(fresh())
    (entry,) = (tmp_path / "cache" / "kernels").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_hit(fresh()), is_hit(fresh())] == [False, True]


def test_an_entry_that_numba_finds_stale_is_replaced(fresh, tmp_path):
    is_hit(fresh())
    (entry,) = (tmp_path / "cache" / "kernels").iterdir()
    with zipfile.ZipFile(entry) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(entry, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, pickle.dumps("0.1") if name.endswith(".nbi") else content)
    assert [is_hit(fresh()), is_hit(fresh())] == [False, True]


def test_an_edit_is_a_miss(fresh, tmp_path):
    is_hit(fresh())
    (tmp_path / "toy.py").write_text(KERNELS.replace("2 * x", "x + 1.5"))
    assert not is_hit(fresh())


def test_nowhere_to_write(fresh, tmp_path, monkeypatch):
    (tmp_path / "cache").touch()  # a file where a folder is wanted stops even root
    assert not is_hit(fresh())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "cache"))
    assert not is_hit(fresh())


@pytest.mark.parametrize("owner, name", [(zipfile.ZipFile, "write"), (os, "replace")])
def test_a_full_quota(fresh, tmp_path, monkeypatch, owner, name):
    def refuse(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    module = fresh()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(owner, name, refuse)
    assert not is_hit(module)
    assert not list(tmp_path.glob("cache/kernels/*"))


def test_writers_of_different_types_share_no_file(fresh, tmp_path):
    values = [1.5, 2, np.float32(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fresh().double, values))
    assert len(list(tmp_path.glob("cache/kernels/*"))) == 3
    double = fresh().double
    assert [double(value) for value in values] == [3, 4, 6] and not double.stats.cache_misses


def test_a_stored_part_is_called_by_its_address(fresh):
    for hit in (False, True):
        module = fresh()
        assert module.apply(module.count(), np.ones(3)) == 3
        assert bool(module.apply.stats.cache_hits) == hit
    with pytest.raises(ValueError, match="nothing to count"):
        module.apply(module.count(), np.ones(0))

"""Input past a limit is refused with a message, by a process that has little memory and time."""

import json
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from rcx._runtime import limits

CAPPED = """
import contextlib, io, json, resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from rcx.cli import main
answers = {}
for name, words in json.loads(sys.argv[1]).items():
    began = time.process_time()
    with contextlib.redirect_stderr(io.StringIO()) as said:
        code = main(words)
    answers[name] = code, said.getvalue(), time.process_time() - began
print(json.dumps(answers))
"""
SINE = "run sine_online "
CASES = {
    "size": ("run large.yaml", "1,000,000 bytes"),
    "nesting": ("run deep.yaml", "at most 20 deep"),
    "aliases": ("run bomb.yaml", "aliases"),
    "units": (SINE + f"units={limits.UNITS + 1}", "units"),
    "dense weights": (SINE + "units=100000", "GB of memory"),
    "readout": (SINE + "units=100000 density=1e-4 samples=400000", "GB of memory"),
    "states": (SINE + "units=300000 density=1e-5", "features"),
    "features": (SINE + "reservoir.kind=ngrc delays=1000 degree=3", "features"),
    "layers": (SINE + "reservoir.kind=deep layers=1000 units=1000000 density=1e-5", "units|GB"),
    "horizon": (SINE + f"horizon={limits.HORIZON + 1}", "horizon"),
    "rows": (SINE + f"samples={limits.ROWS + 1}", "samples"),
    "trials": ("sweep sine_online seed=0:999:1 units=1:1000:1", "trials"),
    "array header": (SINE + "weights=forged.npz", "forged.npz"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "large.yaml").write_text("#" * limits.CONFIG_BYTES + "\ndata: sine")
    (folder / "deep.yaml").write_text("data: " + "{a: " * 500)
    levels = [f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(12)]
    (folder / "bomb.yaml").write_text("a0: &a0 x\n" + "".join(levels))
    with zipfile.ZipFile(folder / "forged.npz", "w") as archive, archive.open("W.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    commands = json.dumps({name: words.split() for name, (words, _) in CASES.items()})
    # Each thread reserves address space, so the cap would depend on the machine's cores.
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output(
        [sys.executable, "-c", CAPPED, commands], cwd=folder, env=one_thread, timeout=300
    )
    assert not (folder / "runs").exists()
    return json.loads(printed)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", CASES)
def test_refused_quickly(name, answers):
    code, said, seconds = answers[name]
    assert re.search(CASES[name][1], said)
    assert code == 2
    assert seconds < 5

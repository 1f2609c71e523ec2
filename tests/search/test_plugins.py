import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from rcx import plugins
from rcx.cli import main
from rcx.search import pool
from rcx.search.table import TrialTable
from rcx.tasks.metrics import REGISTERED

RUN = ["run", "tiny.yaml", "reservoir=own", "--no-plots"]


def test_a_kind_is_unknown_until_its_file_is_named(plugin, capsys, monkeypatch):
    assert main(RUN) == 2
    assert "'own' is unknown" in (said := capsys.readouterr().err)
    assert "--plugin" in said
    Path("random.py").write_text("import random, own\nrandom.random()")  # shadows no module
    monkeypatch.setenv("RCX_PLUGINS", f"own.py{os.pathsep}")
    assert main(RUN) == 0
    assert main(["--plugin", "random.py", "list", "own"]) == 0


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (None, "bad.py cannot be read"),
        (b"x = 1\nx / 0", "bad.py, line 2 cannot be imported (ZeroDivisionError"),
        (b"x = (", "line 1"),
        (b"raise SystemExit(0)", "SystemExit"),
        (b"\x00\xff", "cannot be imported"),
    ],
)
def test_a_bad_plug_in_is_named(plugin, capsys, source, said):
    if source:
        Path("bad.py").write_bytes(source)
    assert main(["ls", "--plugin", "bad.py"]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("forking", [pool.can_fork, lambda: False], ids=["as found", "spawned"])
def test_a_plug_in_reaches_local_workers(sweep, plugin, monkeypatch, forking):
    monkeypatch.setattr(pool, "can_fork", forking)
    own = sweep("tiny.yaml reservoir=own seed=1:4 --jobs 2 --plugin own.py")
    assert (own.code, own.table) == (0, sweep("tiny.yaml seed=1:4 --jobs 1").table)
    assert len(list(Path().glob("built by *"))) == 3  # two workers, and the refit here


def test_a_sweep_is_resumed_only_with_its_plug_in(sweep, plugin):
    cut = sweep("tiny.yaml washout=5000,5 reservoir=esn,own --fail-fast --jobs 1 --plugin own.py")
    resume = cut.err.partition("To go on: rcx sweep ")[2]
    plugin(extra=1)
    changed = sweep(resume)
    assert (changed.code, "own.py, which is now absent or changed" in changed.err) == (2, True)
    plugin()
    assert [row["status"] for row in sweep(resume).rows] == ["error", "error", "ok", "ok"]


SKILL = """
from rcx.tasks.metrics import mae, metric

@metric(higher_is_better=True)
def skill(rows):
    return -mae(rows)
"""


def test_a_packaged_metric_ranks_a_sweep_and_still_does_once_it_is_gone(sweep, monkeypatch):
    Path("site/skill-1.dist-info").mkdir(parents=True)
    Path("site/skill-1.dist-info/METADATA").write_text("Name: skill\nVersion: 1\n")
    Path("site/skill-1.dist-info/entry_points.txt").write_text("[rcx.components]\ns = rcx_skill")
    Path("site/rcx_skill.py").write_text(SKILL)
    with monkeypatch.context() as patch:
        patch.syspath_prepend("site")
        patch.setattr(plugins, "import_all", cache(plugins.import_all.__wrapped__))
        try:
            done = sweep("tiny.yaml leak_rate=0.1,0.5,0.9 --metric skill --jobs 1")
        finally:
            REGISTERED.pop("skill", None)
            sys.modules.pop("rcx_skill", None)
    best = max(done.rows, key=lambda row: float(row["score"]))
    assert done.metrics["sweep"]["best"]["trial"] == int(best["trial"])
    assert TrialTable.read(done.folder).summary() == done.metrics["sweep"]


SCRIPT = """
import threading, time

import own_metric
import rcx

threading.Thread(target=time.sleep, args=[60], daemon=True).start()  # as in a notebook: no fork
print(list(rcx.sweep("tiny.yaml", {"seed": [1, 2]}, metric="half", jobs=2).trials.score))

@rcx.activation
def soft(z):
    return z / (1 + abs(z))

print(list(rcx.sweep("tiny.yaml", {"activation": "tanh,soft"}, jobs=2).trials.status))
"""


@pytest.mark.slow
def test_what_a_script_imports_or_defines_works_without_forking():
    Path("script.py").write_text(SCRIPT)
    Path("own_metric.py").write_text(
        "from rcx.tasks.metrics import metric\n@metric()\ndef half(rows): return 0.5"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[0.5, 0.5]", "['ok', 'ok']"], done.stderr
    assert done.stderr.count("one by one") == 1

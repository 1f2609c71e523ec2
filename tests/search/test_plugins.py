import os
from pathlib import Path

import pytest

from rcx.cli import main
from rcx.search import pool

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

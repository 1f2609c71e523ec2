import csv
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from sweep_scores import TINY

from rcx import component, experiment, plugins
from rcx.cli import main
from rcx.config import load


@pytest.fixture
def tiny():
    return load(TINY)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tiny.yaml").write_text(json.dumps(TINY))


OWN = """
import os
from pathlib import Path

from rcx.reservoirs.esn import ESN


class Own(ESN):
    kind = "own"

    def build(self, *sizes):
        Path(f"{FOLDER}/built by {os.getpid()}").touch()
        return ESN(units=self.units + EXTRA).build(*sizes)
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Writes own.py, whose reservoir `own` has `extra` more units. It is forgotten afterwards."""
    reservoirs = component.kinds("reservoir")
    monkeypatch.setitem(component._registered, "reservoir", reservoirs)
    monkeypatch.setattr(plugins, "_imported", {})
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(extra=0):
        Path("own.py").write_text(f"{OWN}\nFOLDER, EXTRA = {str(tmp_path)!r}, {extra}\n")

    write()
    return write


@dataclass
class Ended:
    code: int
    out: str
    err: str
    folder: Path | None  # the newest

    @property
    def rows(self):
        with (self.folder / "trials.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    @property
    def table(self):
        return (self.folder / "trials.csv").read_text(encoding="utf-8")

    @property
    def metrics(self):
        return json.loads((self.folder / "metrics.json").read_text())


@pytest.fixture
def sweep(capsys):
    """Runs `rcx sweep` on the words of a line, in this process."""

    def run(line, plots=False):
        code = main(["sweep", *line.split(), *([] if plots else ["--no-plots"])])
        plans = sorted(Path().glob("runs/2*/sweep.json"), key=lambda path: path.stat().st_mtime_ns)
        return Ended(code, *capsys.readouterr(), plans[-1].parent if plans else None)

    return run


@pytest.fixture
def validations(monkeypatch):
    """The configs validated in this process. A test may put a function in `.instead`."""

    class Seen(list):
        instead = staticmethod(experiment.validate)

    seen = Seen()

    def validate(config, data):
        seen.append(config)
        return seen.instead(config, data)

    monkeypatch.setattr(experiment, "validate", validate)
    return seen

"""Whatever stops a command, finished work is kept, and nothing half-done passes as whole."""

import contextlib
import csv
import errno
import itertools
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import rcx
from rcx.cli import main
from rcx.store import folders, runs

RUN = ["run", "sine_online", "units=20", "--no-plots"]
RUNS = Path("runs")
KILLS = int(os.environ.get("RCX_KILLS", 100))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start(words, preamble=""):
    program = f"{preamble}\nfrom rcx.cli import main\nraise SystemExit(main())"
    return subprocess.Popen([sys.executable, "-c", program, *words], stdout=subprocess.DEVNULL)


def finished():
    return [folder for folder in folders.listing(RUNS) if (folder / "metrics.json").exists()]


def contents(kept):
    return {
        path: path.read_bytes() for folder in kept for path in folder.rglob("*") if path.is_file()
    }


def assert_sound(before):
    assert {path: path.read_bytes() for path in before} == before
    for folder in folders.listing(RUNS):
        if (folder / "metrics.json").exists() or not (folder / "sweep.json").exists():
            assert runs.read(folders.resolve_run(folder)).predictions
            assert (folders.resolve_run(folder) / "log.txt").exists()
            rcx.load(folder)
    assert folders.resolve(RUNS / "latest") in finished()
    assert main(["ls"]) == 0


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "free some space"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_a_fault_at_any_write_leaves_nothing_behind(fault, code, said, monkeypatch, capsys):
    main(RUN)
    before, names = contents(finished()), set(RUNS.iterdir())
    for failing in itertools.count():
        calls = itertools.count()

        def fsync(descriptor, calls=calls, failing=failing):
            if next(calls) == failing:
                raise fault

        monkeypatch.setattr(os, "fsync", fsync)
        if (outcome := main(RUN)) == 0:
            break
        assert (outcome, said in capsys.readouterr().err) == (code, True)
        assert set(RUNS.iterdir()) == names
    assert failing > 5
    assert_sound(before)


def test_a_run_outlives_its_figures(monkeypatch, capsys):
    monkeypatch.setattr("rcx.report.figures.draw", lambda *args: 1 / 0)
    assert main(RUN[:-1]) == 0
    assert "figures failed" in capsys.readouterr().err
    assert_sound({})


def test_a_read_only_folder_is_reported_before_the_work(monkeypatch, capsys):
    RUNS.mkdir(0o555)
    if os.access(RUNS, os.W_OK):
        pytest.skip("this user may write anywhere")
    monkeypatch.setattr("rcx.experiment.run", lambda *args: pytest.fail("the work began"))
    assert main(RUN) == 1
    assert "--runs-dir" in capsys.readouterr().err


def test_a_run_that_dies_while_saving_is_not_listed():
    main(RUN)
    before = contents(finished())
    assert start(RUN, "import os; os.fsync = lambda file: os._exit(9)").wait() == 9
    assert len(folders.listing(RUNS)) == 1
    assert main(RUN) == 0
    assert_sound(before)


def test_ctrl_c_within_a_callback_is_not_lost():
    callback = """
import ctypes, signal, rcx.experiment
interrupted = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))
rcx.experiment.run = lambda *args: interrupted()
"""
    assert start(RUN, callback).wait() == 130


def test_eight_runs_at_once_make_eight_whole_folders():
    rcx.run("sine_online", {"units": 20})  # compiles once for all
    processes = [start([*RUN, f"seed={seed}"]) for seed in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    assert sorted(runs.read_config(folder)["seed"] for folder in finished()) == list(range(8))
    assert_sound({})


def killed_repeatedly(words):
    """Kill a command and its workers at random moments, and check the folders after each."""
    for _ in range(2):  # the first time may compile
        began = time.monotonic()
        assert start(words).wait() == 0
    seconds, chance = time.monotonic() - began, random.Random(0)
    for _ in range(KILLS):
        before, process = contents(finished()), start(words)
        # Mostly late, since a command starts with imports and ends with its writes.
        time.sleep(chance.triangular(0, 1.05 * seconds, 0.9 * seconds))
        for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
        assert_sound(before)
        yield


@pytest.mark.slow
def test_run_killed_at_random():
    for _ in killed_repeatedly([*RUN, "samples=50000", "periods=400"]):
        assert len({(folder / "predictions.csv").read_bytes() for folder in finished()}) == 1


@pytest.mark.slow
def test_update_killed_at_random():
    rows = [f"{step},{np.sin(step / 5)}\n" for step in range(20_000)]
    Path("old.csv").write_text("step,y\n" + "".join(rows[:500]))
    Path("new.csv").write_text("step,y\n" + "".join(rows[500:]))
    Path("c.yaml").write_text(
        "data: {kind: table, path: old.csv, time: step, targets: y}\n"
        "reservoir: {units: 20}\nphases: [train, online]"
    )
    assert main(["run", "c.yaml", "--no-plots"]) == 0
    [first] = finished()
    for _ in killed_repeatedly(["update", str(first), "new.csv", "--no-plots"]):
        updates = set(finished()) - {first}
        assert len({(folder / "predictions.csv").read_bytes() for folder in updates}) == 1


STREAMS = """
import os, sys
from rcx.cli import main
from rcx.store import live

main(["update", "runs/latest", "all.csv", "--no-plots", "--json", "--runs-dir", "whole"])
live.CHECKPOINT_EVERY, live.CHUNK = 0.005, 100
for line in sys.stdin:  # a fork for each line spares each stream the imports
    if child := os.fork():
        print("started", child, flush=True)
        os.waitpid(child, 0)
        print("ended", flush=True)
    else:
        sys.stdin, sys.stdout = open("new.csv"), open(os.devnull, "w")
        os._exit(main(["update", "latest", "-", "--no-plots", "--quiet"]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_stream_killed_at_random_and_resumed():
    """Each stream goes on from what the last kill left. They learn what one update does."""
    rows = [f"{step},{np.sin(step / 5) ** 3}\n" for step in range(500 + 200 * KILLS)]
    Path("old.csv").write_text("step,y\n" + "".join(rows[:500]))
    Path("all.csv").write_text("step,y\n" + "".join(rows))
    Path("c.yaml").write_text(
        "data: {kind: table, path: old.csv, time: step, targets: y}\nreservoir: {units: 20}\n"
        "readout: {kind: bayesian, ridge: 0.01}\nphases: [train, online]"
    )
    assert main(["run", "c.yaml", "--no-plots"]) == 0
    chance, reached = random.Random(0), [500]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STREAMS], **pipes) as streams:
        for _ in range(KILLS):
            Path("new.csv").write_text("".join(rows[reached[-1] - 5 : reached[-1] + 190]))
            before = folders.resolve("latest")
            print(file=streams.stdin, flush=True)
            child = int(next(line for line in streams.stdout if "started" in line).split()[1])
            while folders.follow(RUNS / "latest") == before and psutil.pid_exists(child):
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.15))
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            assert streams.stdout.readline() == "ended\n"
            assert_sound({})
            reached.append(rcx.load("runs/latest").frozen().checkpoints[""].step)
            assert main(["prune", "--yes"]) == 0
    assert 0 < np.diff(reached).min() < 190  # each kept some rows, and not all ran to the end
    assert main(["update", "latest", "all.csv", "--no-plots"]) == 0
    (ours,), (whole,) = (rcx.load(f"{each}/latest").frozen().members for each in (RUNS, "whole"))
    np.testing.assert_allclose(ours.weights.mean, whole.weights.mean, atol=1e-6)


def trials(folder):
    """The score of each trial whose line is whole."""
    text = (folder / "trials.csv").read_text() if (folder / "trials.csv").exists() else ""
    rows = csv.DictReader(text.split("\n")[:-1])
    return {row["trial"]: float(row["score"]) for row in rows}


@pytest.mark.slow
def test_sweep_killed_at_random_and_resumed():
    words = ["sweep", "sine_online", "leak_rate=0.1:0.9", "seed=0:9", "units=60", "--no-plots"]
    for _ in killed_repeatedly(words):
        whole = trials(finished()[0])
        for folder in set(folders.listing(RUNS)) - set(finished()):
            kept = trials(folder)
            assert main(["sweep", "--resume", str(folder), "--no-plots", "--jobs", "1"]) == 0
            assert trials(folder).items() >= kept.items()
            assert trials(folder) == pytest.approx(whole)

"""Against a real `dask scheduler` and two `dask worker` processes, on loopback alone."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import sweep_scores

import rcx
from rcx import plugins
from rcx.search import cluster as dask_workers
from rcx.search.evaluate import Evaluator
from rcx.search.table import TrialTable

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, its process, and those of the workers."""
    home = tmp_path / "cluster"
    home.mkdir()
    folders = [Path(sweep_scores.__file__).parent, Path(rcx.__file__).parents[1]]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    with ExitStack() as stack:

        def start(*words):
            command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command, cwd=home, env=environment, **quiet)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0", "--scheduler-file", "address.json")
        while not ((file := home / "address.json").exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        alone = ["--no-nanny", "--nthreads", "1", "--local-directory", "."]
        workers = [start("worker", address, *alone) for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, scheduler, workers


def after(trials, action, monkeypatch):
    append = TrialTable.append

    def appending(table, trial, folder):
        append(table, trial, folder)
        if len(table.trials) == trials:
            action()

    monkeypatch.setattr(TrialTable, "append", appending)


def test_a_cluster_needs_no_shared_files_and_outlives_a_worker(sweep, cluster, tiny, monkeypatch):
    address, scheduler, workers = cluster
    weights = Path("weights.npz").resolve()
    rcx.run(tiny).model.save(weights)
    Path("y.csv").write_text("y\n" + "".join(f"{step % 7 + step % 3}\n" for step in range(300)))
    Path("own.yaml").write_text(
        "data: {kind: table, path: y.csv}\nreservoir: {weights: weights.npz}"
    )

    own = rcx.config.load("own.yaml")
    data = own.data.load()
    Path("y.csv").rename("away.csv")
    with Evaluator(own.data, data, sweep_scores.weights_seen, scheduler=address) as evaluator:
        path, content = evaluator.map([own])[0].value
    assert (path != str(weights), content) == (True, weights.read_bytes())
    with Evaluator(own.data, data, sweep_scores.whereabouts, scheduler=address) as evaluator:
        seen = [each.value for each in evaluator.map([own.override({"seed": s}) for s in range(8)])]
    assert {(each["pid"], each["steps"]) for each in seen} == {(w.pid, 300) for w in workers}
    Path("away.csv").rename("y.csv")

    line = "own.yaml leak_rate=0.1:1:0.05 ridge=1e-6,1e-2"
    local = sweep(f"{line} --jobs 1")
    with monkeypatch.context() as patch:
        after(6, workers[0].kill, patch)
        remote = sweep(f"{line} --scheduler {address}")
    assert workers[0].wait(10) != 0
    assert (remote.code, remote.table) == (0, local.table)

    with monkeypatch.context() as patch:
        patch.setattr(dask_workers, "CONNECT_SECONDS", 1)
        after(6, scheduler.kill, patch)
        cut = sweep(f"{line} --scheduler {address}")
    assert (cut.code, "scheduler is gone" in cut.err, "Traceback" in cut.err) == (1, True, False)
    assert (sweep(f"--resume {cut.folder} --jobs 1").code, cut.table) == (0, local.table)


def test_a_plug_in_travels_to_the_workers_and_so_does_its_next_version(sweep, cluster, plugin):
    address, _, workers = cluster
    for extra in (0, 3, 0):
        plugin(extra)
        plugins.import_files(["own.py"])
        Path("own.py").unlink()
        remote = sweep(f"tiny.yaml reservoir=own seed=1:4 ensemble=2 --scheduler {address}")
        local = sweep(f"tiny.yaml units={12 + extra} seed=1:4 ensemble=2 --jobs 1")
        assert (remote.code, remote.table) == (0, local.table)
    assert all(Path(f"built by {worker.pid}").exists() for worker in workers)


def test_an_address_with_no_scheduler_is_refused(sweep, monkeypatch):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ended = sweep(f"tiny.yaml seed=1,2 --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert (ended.code, ended.folder) == (2, None)
    assert "no Dask scheduler answers" in ended.err

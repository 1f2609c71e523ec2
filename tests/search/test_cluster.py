"""Against a real `dask scheduler` and `dask worker` processes, on loopback alone."""

import json
import logging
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
    """The scheduler's address and process, and a function that starts workers."""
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

        def add(count, threads=1, wait=True):
            alone = ["--no-nanny", "--nthreads", str(threads), "--local-directory", "."]
            workers = [start("worker", address, *alone) for _ in range(count)]
            if wait:
                with distributed.Client(address, set_as_default=False) as client:
                    client.wait_for_workers(count, timeout=120)
            return workers

        scheduler = start("scheduler", "--port", "0", "--scheduler-file", "address.json")
        while not ((file := home / "address.json").exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        yield address, scheduler, add


def after(trials, action, monkeypatch):
    append = TrialTable.append

    def appending(table, *rest):
        append(table, *rest)
        if len(table.trials) == trials:
            action()

    monkeypatch.setattr(TrialTable, "append", appending)


def test_a_cluster_needs_no_shared_files_and_outlives_a_worker(sweep, cluster, tiny, monkeypatch):
    address, scheduler, add = cluster
    workers = add(2)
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
    address, _, add = cluster
    workers = add(2)
    for extra in (0, 3, 0):
        plugin(extra)
        plugins.import_files(["own.py"])
        Path("own.py").unlink()
        remote = sweep(f"tiny.yaml reservoir=own seed=1:4 ensemble=2 --scheduler {address}")
        local = sweep(f"tiny.yaml units={12 + extra} seed=1:4 ensemble=2 --jobs 1")
        assert (remote.code, remote.table) == (0, local.table)
    assert all(Path(f"built by {worker.pid}").exists() for worker in workers)


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 3])
def test_a_trial_that_kills_workers_costs_two_and_is_blamed_alone(cluster, tiny, threads):
    address, _, add = cluster
    workers = add(3, threads)
    ridges = [1, 2, 4, 5, 6, 7, 8, 9, 10]
    configs = [tiny.override({"ridge": ridge, "seed": ridge // 3}) for ridge in ridges]
    configs += [tiny.override({"ridge": 1, "seed": seed}) for seed in range(4, 16)]
    with Evaluator(tiny.data, tiny.data.load(), sweep_scores.dying, scheduler=address) as evaluator:
        outcomes = evaluator.map(configs)
    assert [outcome.value for outcome in outcomes] == [1, None, *ridges[2:], *[1] * 12]
    assert outcomes[1].error.startswith("its worker died twice")
    assert [worker.poll() for worker in workers].count(9) == 2


@pytest.mark.slow
def test_a_sweep_with_no_worker_left_says_so_and_goes_on_with_the_next(sweep, cluster, monkeypatch):
    address, _, add = cluster
    workers = []

    def heard(record):  # a worker joins only once the sweep has asked for one
        if "has no workers" in record.getMessage() and record.levelno == logging.WARNING:
            workers.extend(add(1, wait=False))
        return True

    line = "tiny.yaml leak_rate=0.1:1:0.1"
    local = sweep(f"{line} --jobs 1")
    monkeypatch.setattr(logging.getLogger("rcx"), "filters", [heard])
    after(3, lambda: workers[0].kill(), monkeypatch)
    remote = sweep(f"{line} --scheduler {address} --quiet")
    assert (remote.code, remote.table, remote.err.count("has no workers")) == (0, local.table, 2)


def test_an_address_with_no_scheduler_is_refused(sweep, monkeypatch):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ended = sweep(f"tiny.yaml seed=1,2 --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert (ended.code, ended.folder) == (2, None)
    assert "no Dask scheduler answers" in ended.err

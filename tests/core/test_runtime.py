"""What clusters ask of a process: to answer heartbeats, and to keep to its memory and cores."""

import threading
import time

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from rcx._runtime import limits, linalg, threads
from rcx.errors import ConfigError

GB = 10**9


@pytest.fixture(params=["quick", "past 32 bits"])
def route(request, monkeypatch):
    if request.param != "quick":
        monkeypatch.setattr(linalg, "_LONGEST", 0)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (7, 7), (60, 9), (9, 60), (70, 50)])
def test_decompositions_agree_with_numpy(route, shape):
    a = np.random.default_rng(0).normal(size=shape)
    left, values, right = linalg.svd(a)
    np.testing.assert_allclose(values, np.linalg.svd(a, compute_uv=False))
    np.testing.assert_allclose(left * values @ right, a, atol=1e-12)
    values, vectors = linalg.eigh(np.triu(a.T @ a))
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a.T @ a), atol=1e-11)
    np.testing.assert_allclose(vectors * values @ vectors.T, a.T @ a, atol=1e-11)


@pytest.mark.parametrize("decompose", [linalg.svd, linalg.eigh])
def test_other_threads_run_during_a_decomposition(decompose):
    a, beats = np.random.default_rng(0).normal(size=(800, 800)), 0
    decompose(a[:2, :2])
    (worker := threading.Thread(target=decompose, args=[a])).start()
    while worker.is_alive():
        time.sleep(0.0005)
        beats += 1
    assert beats > 10


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


VERSION_2 = {  # the job has the limit, and its step none
    "membership": "0::/job/step",
    "job/step/memory.max": "max",
    "job/memory.max": GB,
    "job/memory.current": 9 * GB // 10,
    "job/memory.stat": f"anon 1\nactive_file {GB // 10}\ninactive_file {GB // 10}",
}
VERSION_1 = {  # a container sees its own group as the root
    "membership": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc",
    "memory/memory.limit_in_bytes": GB,
    "memory/memory.usage_in_bytes": 9 * GB // 10,
    "memory/memory.stat": f"total_inactive_file {GB // 5}",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_containers_memory_limit_counts(cgroups, files):
    cgroups(files)
    limits.require_memory(0.29 * GB, "this", "do less")
    with pytest.raises(ConfigError, match=r"0\.3 GB is free: do less"):
        limits.require_memory(0.4 * GB, "this", "do less")


@pytest.mark.parametrize("job", [{"MEM_PER_NODE": 200}, {"MEM_PER_CPU": 100, "CPUS_ON_NODE": 2}])
def test_a_slurm_jobs_memory_limit_counts(cgroups, monkeypatch, job):
    assert limits.free_memory() > 200 * 2**20
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert limits.free_memory() < 200 * 2**20


def test_kernels_keep_to_a_limit_when_blas_is_out_of_sight(monkeypatch):
    monkeypatch.setattr(threads, "blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setenv(threads.ACCELERATE, "6")
    with threads.limited(2):
        assert threads.count() == 2
        assert threads.each(lambda _: threads.count(), range(2)) == [1, 1]
    assert threads.count() == 6

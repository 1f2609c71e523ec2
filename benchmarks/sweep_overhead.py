"""What a sweep spends on a trial beside the trial itself: here, in a pool, and on Dask.

Each trial does nothing and shares nothing, but is configured, sent, answered and written to
trials.csv. Run it with: python -m benchmarks.sweep_overhead
"""

import tempfile
import time
from pathlib import Path

from distributed import LocalCluster

from rcx.search import request
from rcx.search.evaluate import Evaluator
from rcx.search.sweep import Sweep
from rcx.search.table import TrialTable

TRIALS = 1000


def nothing(config, data):
    return {"status": "ok", "nrmse": 1.0}


def milliseconds(**where):
    base, plan = request.read("sine_online", {"seed": f"1:{TRIALS}:1"}, {})
    data = base.data.load()
    with Evaluator(base.data, data, nothing, **where) as evaluator:
        evaluator.map([base.override({"seed": seed}) for seed in range(8)])  # workers import rcx
        times = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                trials = list(Sweep(TrialTable(plan), base, data, evaluator, Path(folder)).run())
                times.append(time.perf_counter() - start)
            assert [trial.status for trial in trials] == ["ok"] * TRIALS
    return sorted(times)[1] / TRIALS * 1000


def main():
    print(f"--jobs 1     {milliseconds(jobs=1):.2f} ms a trial")
    print(f"--jobs 2     {milliseconds(jobs=2):.2f} ms a trial")
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": no_dashboard}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        print(f"--scheduler  {milliseconds(scheduler=cluster.scheduler_address):.2f} ms a trial")


if __name__ == "__main__":
    from benchmarks.sweep_overhead import main as importable  # workers must find `nothing`

    importable()

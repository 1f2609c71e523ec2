"""Run the bundled benchmark configs over their seeds, and print a Markdown table of results.

Settings were chosen on seeds from 100 up; this uses seeds from 0. It exits with 1 if a median
misses its target or a run diverges.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import rcx
from rcx import config
from rcx.diagnose import memory_curve

SETTLING = 10  # steps after a change of frequency that are not judged
SHORTEST = 30  # steps that are enough to tell a frequency


class Diverged(Exception):
    pass


class Benchmark(NamedTuple):
    config: str
    measure: str
    score: Callable[[str, dict], float]  # of a config with overrides
    style: str
    at_least: float | None = None
    at_most: float | None = None
    seeds: int = 10
    overrides: dict | None = None

    def meets(self, value):
        return (self.at_least or -np.inf) <= value <= (self.at_most or np.inf)

    @property
    def target(self):
        if self.at_least and self.at_most:
            return f"{self.at_least:{self.style}} to {self.at_most:{self.style}}"
        if self.at_least:
            return f"at least {self.at_least:{self.style}}"
        return f"at most {self.at_most:{self.style}}" if self.at_most else "none"


def run(name, overrides):
    result = rcx.run(name, overrides)
    if result.metrics["status"] != "ok":
        raise Diverged(result.metrics["message"])
    return result


def metric(phase, key):
    return lambda name, overrides: run(name, overrides).metrics["phases"][phase][key]


def frequency(signal):
    """The frequency, in cycles a step, of the sine that fits `signal` best, to 0.05%."""
    candidates = np.geomspace(0.02, 0.45, 3200)
    angles = 2 * np.pi * np.outer(candidates, np.arange(len(signal)))
    bases = np.linalg.qr(np.stack([np.sin(angles), np.cos(angles)], axis=2))[0]
    return candidates[np.argmax(np.linalg.norm(signal @ bases, axis=1))]


def worst_frequency_error(asked, made):
    """The largest relative error of the output's frequency over the input's held segments."""
    segments = np.split(np.arange(len(asked)), np.flatnonzero(np.diff(asked)) + 1)
    held = [rows[SETTLING:] for rows in segments if len(rows) >= SETTLING + SHORTEST]
    return max(abs(frequency(made[rows]) / asked[rows[0]] - 1) for rows in held)


def frequency_error(name, overrides):
    result = run(name, overrides)
    made = result.predictions["test"].prediction
    return worst_frequency_error(result.plot_data["drive"][:, 0], made[:, 0])


def memory_capacity(name, overrides):
    settings = config.load(name, overrides)
    return memory_curve(settings.reservoir, settings.seed).sum()


VALID_TIME = "valid time, in Lyapunov times", metric("closed_loop", "valid_time"), ".1f"
ACCURACY = "test accuracy", metric("test", "accuracy"), ".2%"
BENCHMARKS = [
    Benchmark("lorenz", *VALID_TIME, at_least=30),
    Benchmark("lorenz_ngrc", *VALID_TIME, at_least=4, seeds=1),  # nothing in it is random
    Benchmark("kuramoto_sivashinsky", *VALID_TIME, at_least=8),
    Benchmark("kuramoto_sivashinsky_large", *VALID_TIME, at_least=8, seeds=1),
    Benchmark(
        "mackey_glass",
        "NRMSE at step 84",
        metric("closed_loop", "nrmse_at_horizon"),
        ".1e",
        at_most=3e-5,
    ),
    Benchmark("narma10", "test NRMSE", metric("test", "nrmse"), ".2g", at_most=0.06),
    Benchmark("frequency_generator", "worst frequency error", frequency_error, ".2%", at_most=0.02),
    Benchmark("deep_memory", "memory capacity, 10 x 100 units", memory_capacity, ".1f"),
    Benchmark(
        "deep_memory",
        "memory capacity, 1 x 1,000 units",
        memory_capacity,
        ".1f",
        overrides={"layers": 1, "units": 1000},
    ),
    Benchmark("mnist_columns", *ACCURACY, at_least=0.84, at_most=0.89, seeds=3),
    Benchmark("mnist", *ACCURACY, at_least=0.987, seeds=3),
    Benchmark("mnist_large", *ACCURACY, at_least=0.992, seeds=3),
]


def report(benchmark):
    """Print a benchmark's row; returns whether it met its target."""
    values, seconds = [], []
    for seed in range(benchmark.seeds):
        start = time.perf_counter()
        try:
            overrides = {"seed": seed, **(benchmark.overrides or {})}
            values.append(benchmark.score(benchmark.config, overrides))
        except (Diverged, rcx.RcxError) as error:
            print(f"{benchmark.config}, seed {seed}: {error}", file=sys.stderr)
            values.append(np.nan)
        seconds.append(time.perf_counter() - start)
    low, median, high = (f"{v:{benchmark.style}}" for v in np.quantile(values, [0, 0.5, 1]))
    met = benchmark.meets(np.median(values))
    cells = [
        f"`{benchmark.config}`",
        benchmark.measure,
        median if met else f"{median} (MISSED)",
        f"{low} to {high}" if benchmark.seeds > 1 else "",
        benchmark.target,
        f"{np.median(seconds):.1f} s",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return met


def main(arguments=None):
    known = list(dict.fromkeys(benchmark.config for benchmark in BENCHMARKS))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", help=f"some of {', '.join(known)}; by default all")
    chosen = parser.parse_args(arguments).configs or known
    if unknown := [name for name in chosen if name not in known]:
        parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    print("| config | measure | median | range over seeds | target | time per seed |")
    print("| --- | --- | --- | --- | --- | --- |")
    met = [report(benchmark) for benchmark in BENCHMARKS if benchmark.config in chosen]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

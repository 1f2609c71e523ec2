"""Times rcx beside its peers: `python -m benchmarks.speed [PATTERN]` prints a Markdown table.

Without PATTERN it times the core rows, and with "all" every row. Any other is a regular expression
that picks rows by their name and units, such as "fit 500".
"""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

from benchmarks.speed.cases import CASES, CORE
from rcx._runtime.threads import blas

PEERS = {
    "rclib": ("with_rclib", {}),
    "rclib, 1 thread": ("with_rclib", {"OMP_NUM_THREADS": "1"}),
    "ReservoirPy": ("with_reservoirpy", {}),
    "ReservoirPy JAX": ("with_reservoirpy", {"BACKEND": "jax"}),
}
COLUMNS = "work units rcx peer fastest ratio target errors MB BLAS"


def timed(module, environment, case, rival):
    """A contender's time, peak memory and error; None if it cannot compete."""
    command = [sys.executable, "-m", "benchmarks.speed.worker", module, str(CASES.index(case))]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*command, str(rival)], env=os.environ | environment, start_new_session=True, **options
    ) as worker:
        try:
            out, err = worker.communicate()
        finally:
            # A contender that is cut short leaves children, which would slow the next one.
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
    if worker.returncode and "Timeout (" not in err:
        reason = err.strip().rpartition("\n")[2][:200]
        print(f"{module} {environment} fails {case.name}: {reason}", file=sys.stderr)
    return None if worker.returncode else json.loads(out.splitlines()[-1])


def peers(case):
    """The results of the peers that can compete, by name."""
    results = {}
    # The likely winner goes first, so that the others can be cut short.
    likely = "ReservoirPy" if case.work in ("fit", "sweep") and case.units > 100 else "rclib"
    if "density" in case.keys or case.work == "image_columns":
        likely = "ReservoirPy JAX"
    for name, (module, environment) in sorted(PEERS.items(), key=lambda peer: peer[0] != likely):
        if case.work == "sweep" and "OMP_NUM_THREADS" in environment:
            continue  # its trials have one thread each already
        best = min((result["seconds"] for result in results.values()), default=300)
        if result := timed(module, environment, case, best):
            results[name] = result
    return results


def blas_share(case, seconds):
    """The share of a plain fit's time that its Gram product alone takes at BLAS's best."""
    if case.work != "fit" or case.keys or not 500 <= case.units <= case.steps:
        return ""
    return f"{timed('blas', {}, case, 300)['seconds'] / seconds:.0%}"


def compared(case, ours, faults):
    """A row's cells from `peer` on."""
    theirs = peers(case)
    if not theirs:
        faults.append(f"{case.name}: no peer's result")
        return []
    name, peer = min(theirs.items(), key=lambda item: item[1]["seconds"])
    ratio = peer["seconds"] / ours["seconds"]
    # No contender may fail at the task, and rcx may not buy its speed with error.
    errors = {name: result["error"] for name, result in (theirs | {"rcx": ours}).items()}
    worse = ours["error"] > 1.5 * peer["error"] + 0.01
    if worse or not all(error < 0.5 for error in errors.values()):
        faults.append(f"{case.name} at {case.units} units: incomparable errors {errors}")
    return [
        f"{peer['seconds']:.3g}",
        name,
        f"{ratio:.1f}" + " (missed)" * (ratio < case.target),
        f"{case.target:g}",
        f"{ours['error']:.2g} / {peer['error']:.2g}",
        f"{ours['peak'] / 1e6:.0f} / {peer['peak'] / 1e6:.0f}",
        blas_share(case, ours["seconds"]),
    ]


def unrivalled(case, ours, faults):
    """The same cells, where the target is a time."""
    if not ours["error"] < 0.5:
        faults.append(f"{case.name}: an error of {ours['error']}")
    target = f"{case.limit:g} s" + " (missed)" * (ours["seconds"] > case.limit)
    return ["", "", "", target, f"{ours['error']:.2g}", f"{ours['peak'] / 1e6:.0f}", ""]


def main():
    pattern = " ".join(sys.argv[1:])
    matching = [case for case in CASES if re.search(pattern, f"{case.name} {case.units}")]
    kernels = {f"{pool['internal_api']} {pool.get('architecture')}" for pool in blas().info()}
    print(f"BLAS: {', '.join(kernels)}\n")
    print("| " + " | ".join(COLUMNS.split()) + " |\n" + "| --- " * len(COLUMNS.split()) + "|")
    faults = []
    for case in {"": CORE, "all": CASES}.get(pattern, matching):
        if case.work.startswith("image") and "RCX_DATA" not in os.environ:
            print(f"{case.name} needs RCX_DATA, the folder that holds MNIST/raw", file=sys.stderr)
        elif ours := timed("ours", {}, case, 300):
            cells = [case.name, f"{case.units:,}" * bool(case.units), f"{ours['seconds']:.3g}"]
            cells += (unrivalled if case.limit else compared)(case, ours, faults)
            print("| " + " | ".join(cells) + " |", flush=True)
        else:
            faults.append(f"{case.name}: no result")
    return "\n".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main())

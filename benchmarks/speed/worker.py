"""Times one contender on one case: `worker MODULE CASE SECONDS` prints one line of JSON.

SECONDS is the best time of a peer so far: a call that takes much longer ends the process.
"""

import faulthandler
import json
import resource
import statistics
import sys
import time
from importlib import import_module

from benchmarks.speed.cases import CASES
from benchmarks.speed.shared import Later, Unsupported

ENOUGH = 0.7  # seconds of repeats, once there are three
LONG = 4.0  # a call this long is timed once, if it is a peer's or has no peer


def measure(work, rival, once_if_long):
    """The median after a warm-up. A contender well behind the `rival`'s time is not repeated."""
    times, errors = [], []
    while len(times) < 4 or (sum(times[1:]) < ENOUGH and len(times) < 26):
        # The spare second lets JAX compile.
        faulthandler.dump_traceback_later(1.25 * rival + 1, exit=True)
        start = time.perf_counter()
        error = work()
        times.append(time.perf_counter() - start)
        faulthandler.cancel_dump_traceback_later()
        errors = errors or [error]  # the first: online learners go on learning in the repeats
        if (once_if_long and times[-1] > LONG) or min(times[1:], default=0) > 1.5 * rival:
            break
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return {
        "seconds": statistics.median(times[1:] or times),
        "peak": max(each.ru_maxrss for each in usage) * (1 if sys.platform == "darwin" else 1024),
        "error": errors[0]() if isinstance(errors[0], Later) else errors[0],
    }


if __name__ == "__main__":
    contender, case = import_module(f"benchmarks.speed.{sys.argv[1]}"), CASES[int(sys.argv[2])]
    try:
        if not hasattr(contender, case.work):
            raise Unsupported
        work = getattr(contender, case.work)(case)
        print(json.dumps(measure(work, float(sys.argv[3]), sys.argv[1] != "ours" or case.limit)))
    except Unsupported:
        print("null")

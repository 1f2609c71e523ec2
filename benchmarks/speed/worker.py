"""Times one contender on one case: `worker MODULE CASE SECONDS` prints one line of JSON.

A call that takes more than SECONDS ends the process, since a faster peer is already known.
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

ENOUGH = 1.0  # seconds of repeats, once there are three
LONG = 8.0  # a call this long is timed once: warming up changes it little


def measure(work, patience):
    times, errors = [], []
    while len(times) < 4 or (sum(times[1:]) < ENOUGH and len(times) < 26):
        faulthandler.dump_traceback_later(patience, exit=True)
        start = time.perf_counter()
        error = work()
        times.append(time.perf_counter() - start)
        faulthandler.cancel_dump_traceback_later()
        errors = errors or [error]  # the first: online learners go on learning in the repeats
        if times[-1] > LONG:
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
        print(json.dumps(measure(getattr(contender, case.work)(case), float(sys.argv[3]))))
    except Unsupported:
        print("null")

"""Scoring functions that worker processes can import."""

import os
import time

from rcx._runtime import threads

TINY = {
    "data": {"kind": "sine", "samples": 300, "periods": 9, "noise": 0.01},
    "split": {"train": 200, "validation": 60},
    "task": {"washout": 10},
    "reservoir": {"units": 12},
    "readout": {"ridge": 1e-4},
    "phases": ["train", "open_loop"],
}


def whereabouts(config, data):
    return {"pid": os.getpid(), "threads": threads.count(), "steps": len(data.recordings[0])}


def slowly(config, data):
    time.sleep(0.2)
    return os.getpid()


def dying(config, data):
    """The ridge 2 always kills its process, and 3 raises."""
    time.sleep(0.1)  # so that neighbours are running too, and earlier answers have left
    if config.readout.ridge == 2:
        os._exit(9)
    if config.readout.ridge == 3:
        raise ZeroDivisionError("on purpose")
    return config.readout.ridge


def weights_seen(config, data):
    return str(config.reservoir.weights), config.reservoir.weights.read_bytes()

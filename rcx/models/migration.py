"""From the tree of an earlier model format to today's."""

from typing import Any

import numpy as np

from rcx.models import ragged

Tree = dict[str, Any]
_STATE = {
    "x": "x",
    "queue": "queue",
    "last_output": "echo",
    "memory": "memory",
    "backlog": "backlog",
}


def from_1(tree: Tree) -> Tree:
    """In format 1, each member held all that the members share, and a bookmark for each id."""
    members = tree["members"]
    first = members[0]
    if "classes" in first:
        return {
            "kind": "classes",
            "members": [
                member | {"kind": "pooled", "bank": None, "learnt": None} for member in members
            ],
            "stats": first["usual"],
            "classes": first["classes"],
            "sharpness": [member["sharpness"] for member in members],
            "offsets": np.zeros(len(first["classes"])),
        }
    return {
        "kind": "series",
        "members": [m | {"kind": "reservoir", "preprocessor": _codec(m["codec"])} for m in members],
        "stats": first["usual"],
        "washout": first["washout"],
        "input_names": first["names"][0],
        "target_names": first["names"][1],
        "median": False,
        "naive_errors": [[], []],
        "states": [_states([m["state"], *(b["state"] for b in m["bookmarks"])]) for m in members],
        "checkpoints": _checkpoints(members),
    }


def _codec(codec: Tree | None) -> Tree | None:
    sides = ("inputs", "targets")
    if codec is None:
        return None
    return (
        codec | {s: {"mean": codec[s][0], "scale": codec[s][1]} for s in sides} | {"limits": None}
    )


def _states(states: list[Tree]) -> Tree:
    kept = {new: ragged.pack([state[old] for state in states]) for new, old in _STATE.items()}
    return kept | dict.fromkeys(("effects", "known"), ragged.pack([None] * len(states)))


def _checkpoints(members: list[Tree]) -> Tree:
    marks = members[0]["bookmarks"]
    tails = [_tail(members, index) for index in range(len(marks))]
    starts = [mark["step"] - len(tail["targets"]) for mark, tail in zip(marks, tails, strict=True)]
    names = ("targets", "inputs", "known", "filled", "times")
    return {name: ragged.pack([tail[name] for tail in tails]) for name in names} | {
        "ids": [mark["id"] for mark in marks],
        "starts": np.array(starts, np.int64),
        "washouts": np.array([mark["washout"] for mark in marks], np.int64),
        "running": np.array([mark["step"] >= 0 for mark in marks], bool),
        "margins": ragged.pack([mark["margins"] for mark in marks]),
    }


def _tail(members: list[Tree], index: int) -> Tree:
    """An id's last rows. Only a forecast kept any, and only of the channels that it predicts."""
    first, mark = members[0], members[0]["bookmarks"][index]
    targets, channels = len(first["usual"]["mean"]), len(first["names"][0])
    values = mark["state"]["carried"]
    if values is None:
        values, filled = np.zeros((1, targets)), np.ones((1, targets), bool)
    else:
        queues = [member["bookmarks"][index]["state"]["queue"] for member in members]
        filled, channels = np.isnan(np.sum(queues, axis=0))[:, :targets], channels - values.shape[1]
    return {
        "targets": values[:, :targets],
        "inputs": values[:, targets:],
        "known": np.full((len(values), channels), np.nan),
        "filled": filled,
        "times": None if mark["time"] is None else np.full(len(values), _time(mark["time"])),
    }


def _time(text: str) -> float | np.datetime64:
    try:
        return float(text)
    except ValueError:
        return np.datetime64(text.rstrip("Z"), "us")

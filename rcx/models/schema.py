"""The stored form of every model, as trees of arrays and JSON values.

Each stored name is spelt out here or, for a member, in member_schema.py. A new kind adds a pair of
functions, and a row to the table at the file's end.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rcx.data.base import Recording
from rcx.models import ragged
from rcx.models.base import FittedModel, Learner
from rcx.models.classes import ClassModel
from rcx.models.detector import DetectorModel, Normal
from rcx.models.detector_kernels import BLOCKS, WATCH
from rcx.models.member_schema import (
    MEMBER_KINDS,
    Kinds,
    Tree,
    check_weights,
    pack_learner,
    pack_scaler,
    unpack_learner,
    unpack_scaler,
)
from rcx.models.numbers import NumberModel
from rcx.models.predictor import Predictor, State
from rcx.models.series import Checkpoint, SeriesModel
from rcx.preprocessing.running import MOMENTS


def pack(model: FittedModel[Learner]) -> Tree:
    members = [pack_learner(member) | _pack_own(member) for member in model.members]
    return {"members": members, "stats": pack_scaler(model.target_stats)} | _pack_own(model)


def unpack(tree: Tree, layout: Tree, device: str) -> FittedModel[Learner]:
    members = tuple(_unpack_own(each, unpack_learner(each, device)) for each in tree["members"])
    for member, each in zip(members, tree["members"], strict=True):
        for weights in each["weights"].get("parts", [each["weights"]]):
            check_weights(member, weights)
    shared = {"members": members, "target_stats": unpack_scaler(tree["stats"]), "layout": layout}
    return _unpack_own(tree, shared)


def _pack_own(value: FittedModel[Learner] | Learner) -> Tree:
    name = next(name for name, kind in _KINDS.items() if kind[0] is type(value))
    return {"kind": name} | _KINDS[name][1](value)


def _unpack_own(tree: Tree, shared: Tree) -> Any:
    kind, _, unpack_fields = _KINDS[tree["kind"]]
    return kind(**shared, **unpack_fields(tree, shared))


def _pack_states(states: Sequence[State]) -> Tree:
    return {
        "x": ragged.pack([state.x for state in states]),
        "queue": ragged.pack([state.queue for state in states]),
        "last_output": ragged.pack([state.last_output for state in states]),
        "memory": ragged.pack([state.memory for state in states]),
        "backlog": ragged.pack([state.backlog for state in states]),
        "effects": ragged.pack([state.effects for state in states]),
        "known": ragged.pack([state.known for state in states]),
    }


def _unpack_states(tree: Tree, member: Predictor) -> list[State]:
    names = ("x", "queue", "last_output", "memory", "backlog", "effects", "known")
    rows: Any = zip(*(ragged.unpack(tree[name]) for name in names), strict=True)
    states, shape = [State(*row) for row in rows], member.start().x.shape
    if any(state.x.shape != shape for state in states):
        raise ValueError("its states do not suit its network")
    return states


def _pack_series(model: SeriesModel) -> Tree:
    """Each member's states are the one that Python goes on from, then one for each id."""
    points = list(model.checkpoints.values())
    tails = [point.tail for point in points]
    states = [
        _pack_states([own, *(point.states[index] if point.states else own for point in points)])
        for index, own in enumerate(model.states)
    ]
    checkpoints = {
        "ids": list(model.checkpoints),
        "starts": np.array([tail.start for tail in tails], np.int64),
        "washouts": np.array([point.washout for point in points], np.int64),
        "running": np.array([bool(point.states) for point in points], bool),
        "margins": ragged.pack([point.margins for point in points]),
        "targets": ragged.pack([tail.targets for tail in tails]),
        "inputs": ragged.pack([tail.inputs for tail in tails]),
        "known": ragged.pack([tail.known for tail in tails]),
        "filled": ragged.pack([tail.filled for tail in tails]),
        "times": ragged.pack([tail.times for tail in tails]),
    }
    return {
        "washout": model.washout,
        "input_names": model.input_names,
        "target_names": model.target_names,
        "median": model.median,
        "naive_errors": [list(model.naive_errors), np.array([*model.naive_errors.values()])],
        "states": states,
        "checkpoints": checkpoints,
    }


def _unpack_series(tree: Tree, shared: Tree) -> Tree:
    members = zip(tree["states"], shared["members"], strict=True)
    current, *states = zip(*(_unpack_states(*each) for each in members), strict=True)
    stored, checkpoints = tree["checkpoints"], {}
    names = ("targets", "inputs", "known", "filled", "times", "margins")
    columns = [ragged.unpack(stored[name]) for name in names]
    columns += [stored[name].tolist() for name in ("starts", "washouts", "running")]
    rows: Any = zip(stored["ids"], states, *columns, strict=True)
    for id, own, targets, inputs, known, filled, times, margins, start, washout, running in rows:
        tail = Recording(targets, inputs, known, filled, times, id, start)
        checkpoints[id] = Checkpoint(tail, own if running else (), washout, margins)
    names = ("washout", "input_names", "target_names")  # type: ignore[assignment]
    own = {"states": current, "checkpoints": checkpoints, "median": tree["median"]}
    own["naive_errors"] = dict(zip(*tree["naive_errors"], strict=True))
    return {name: tree[name] for name in names} | own


def _pack_detector(model: DetectorModel) -> Tree:
    normals = [
        {"id": id, "moments": own.moments, "watches": own.watches, "weights": own.readout.pack()}
        for id, own in model.normals.items()
    ]
    return _pack_series(model) | {"threshold": model.threshold, "normals": normals}


def _unpack_detector(tree: Tree, shared: Tree) -> Tree:
    member, normals = shared["members"][0], {}
    wanted = [(MOMENTS, (member.channels,)), (WATCH, (member.outputs,))]
    for own in tree["normals"]:
        arrays = own["moments"], own["watches"]
        check_weights(member, own["weights"])
        if [(array.dtype, array.shape) for array in arrays] != wanted:
            raise ValueError("its records do not suit its channels")
        counts = np.r_[arrays[0]["rows"], arrays[1]["rows"], arrays[1]["blocks"]]
        if counts.min() < 0 or arrays[1]["blocks"].max() > BLOCKS:
            raise ValueError("its counts are out of range")
        normals[own["id"]] = Normal(*arrays, type(member.weights)(**own["weights"]))
    return _unpack_series(tree, shared) | {"threshold": tree["threshold"], "normals": normals}


def _pack_classes(model: ClassModel) -> Tree:
    return {"classes": model.classes, "sharpness": model.sharpness, "offsets": model.offsets}


def _unpack_classes(tree: Tree, shared: Tree) -> Tree:
    if any(len(member.weights.tally) != 1 + len(tree["classes"]) for member in shared["members"]):
        raise ValueError("its weights do not suit its classes")
    offsets = tree["offsets"]
    return {"classes": tree["classes"], "sharpness": tuple(tree["sharpness"]), "offsets": offsets}


_KINDS: Kinds = {
    "series": (SeriesModel, _pack_series, _unpack_series),
    "detector": (DetectorModel, _pack_detector, _unpack_detector),
    "numbers": (
        NumberModel,
        lambda model: {"margin": model.margin},
        lambda tree, _: {"margin": tree["margin"]},
    ),
    "classes": (ClassModel, _pack_classes, _unpack_classes),
    **MEMBER_KINDS,
}

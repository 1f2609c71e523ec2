"""The stored form of every model, as trees of arrays and JSON values.

Each stored name is spelt out here, so that renaming a field in Python changes no file. A new kind
of model or member adds a pair of functions, and a row to `_KINDS`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rcx.component import lookup
from rcx.data.base import Recording
from rcx.learning.windows import WindowWeights
from rcx.models import ragged
from rcx.models.base import Blueprint, FittedModel, Learner
from rcx.models.classes import ClassModel
from rcx.models.delay_line_kernels import TAPS, Signal, Units
from rcx.models.delay_lines import FILTERS, RESONATORS, TEMPLATES, DelayLines
from rcx.models.detector import DetectorModel, Normal
from rcx.models.detector_kernels import BLOCKS, WATCH
from rcx.models.direct.correction import Correction
from rcx.models.direct.forecaster import DirectForecaster, unscaled
from rcx.models.direct.reader import Reader
from rcx.models.integrator import Integrator
from rcx.models.local import LocalModel
from rcx.models.numbers import NumberModel
from rcx.models.pooled import Learnt, PooledModel
from rcx.models.pooling import Pooling
from rcx.models.predictor import Predictor, State
from rcx.models.reservoir import PLAIN, ReservoirModel
from rcx.models.series import Checkpoint, SeriesModel
from rcx.network import files
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.boxcox import BoxCox
from rcx.preprocessing.effects import Effects
from rcx.preprocessing.filter import Filter
from rcx.preprocessing.preprocessor import Preprocessor
from rcx.preprocessing.running import MOMENTS
from rcx.preprocessing.scaler import Scaler

Tree = dict[str, Any]


def pack(model: FittedModel[Learner]) -> Tree:
    members = [_pack_learner(member) | _pack_own(member) for member in model.members]
    return {"members": members, "stats": _pack_scaler(model.target_stats)} | _pack_own(model)


def unpack(tree: Tree, layout: Tree, device: str) -> FittedModel[Learner]:
    members = tuple(_unpack_own(each, _unpack_learner(each, device)) for each in tree["members"])
    for member, each in zip(members, tree["members"], strict=True):
        for weights in each["weights"].get("parts", [each["weights"]]):
            _check_weights(member, weights)
    shared = {"members": members, "target_stats": _unpack_scaler(tree["stats"]), "layout": layout}
    return _unpack_own(tree, shared)


def _pack_own(value: FittedModel[Learner] | Learner) -> Tree:
    name = next(name for name, kind in _KINDS.items() if kind[0] is type(value))
    return {"kind": name} | _KINDS[name][1](value)


def _unpack_own(tree: Tree, shared: Tree) -> Any:
    kind, _, unpack_fields = _KINDS[tree["kind"]]
    return kind(**shared, **unpack_fields(tree, shared))


def _pack_scaler(scaler: Scaler) -> Tree:
    return {"mean": scaler.mean, "scale": scaler.scale}


def _unpack_scaler(tree: Tree) -> Scaler:
    return Scaler(tree["mean"], tree["scale"])


def _pack_learner(member: Learner) -> Tree:
    reservoir, readout, seed, _ = member.blueprint
    return {
        "reservoir": reservoir.model_dump(mode="json"),
        "readout": readout.model_dump(mode="json"),
        "seed": seed,
        "fitted": member.fitted,
        "network": files.pack(member.network),
        "weights": member.weights.pack(),
    }


def _unpack_learner(tree: Tree, device: str) -> Tree:
    def component(family: str) -> Any:
        keys = dict(tree[family])
        return lookup(family, keys.pop("kind"))(**keys)

    blueprint = Blueprint(component("reservoir"), component("readout"), tree["seed"], device)
    kind, stored = type(blueprint.readout.start(1, 1)), tree["weights"]  # a plug-in's class too
    parts = [kind(**part) for part in stored.get("parts", [stored])]
    weights = WindowWeights(parts, stored["owns"]) if "parts" in stored else parts[0]
    network = files.unpack(tree["network"])
    return {
        "blueprint": blueprint,
        "network": network,
        "weights": weights,
        "fitted": tree["fitted"],
    }


def _check_weights(member: Learner, stored: Tree) -> None:
    """Kernels check no bounds, so the shapes that they rely on are checked here."""
    outputs = len(stored.get("tally", member.weights.tally)) - 1
    wanted = {"mean": (member.width, outputs), "factor": (member.width + outputs,) * 2}
    if any(stored[name].shape != shape for name, shape in wanted.items() if name in stored):
        raise ValueError("its weights' shapes disagree")


def _pack_reservoir(member: ReservoirModel) -> Tree:
    steps = member.preprocessor
    if not isinstance(steps, Preprocessor):
        return {"lead": member.lead, "preprocessor": None}
    power = steps.power
    filters = [
        {"trend": each.trend, "seasons": each.seasons, "variances": each.variances}
        for each in steps.filters
    ]
    preprocessor = {
        "inputs": _pack_scaler(steps.inputs),
        "targets": _pack_scaler(steps.targets),
        "power": {"exponent": power.exponent, "knee": power.knee, "floor": power.floor},
        "filters": filters,
        "bounds": steps.bounds,
        "limits": steps.limits,
    }
    return {"lead": member.lead, "preprocessor": preprocessor}


def _unpack_reservoir(tree: Tree, shared: Tree) -> Tree:
    if (steps := tree["preprocessor"]) is None:
        return {"lead": tree["lead"], "preprocessor": PLAIN}
    power = steps["power"]
    preprocessor = Preprocessor(
        _unpack_scaler(steps["inputs"]),
        _unpack_scaler(steps["targets"]),
        BoxCox(power["exponent"], power["knee"], power["floor"]),
        [Filter(each["trend"], each["seasons"], each["variances"]) for each in steps["filters"]],
        steps["bounds"],
        steps.get("limits"),
    )
    return {"lead": tree["lead"], "preprocessor": preprocessor}


_BANK = "trend", "seasons", "powers", "variances", "lags", "stride"
_EFFECTS = "relative", "centre", "scale", "limits", "knots", "proportional", "shared"
_CORRECTION = "naive", "reliance", "typical", "widths", "shapes"


def _pack_direct(member: DirectForecaster) -> Tree:
    def named(value: object, names: Sequence[str]) -> Tree | None:
        return None if value is None else {name: getattr(value, name) for name in names}

    reader = member.reader
    return {
        "bank": named(reader.bank, _BANK),
        "effects": named(reader.effects, _EFFECTS),
        "correction": named(member.correction, _CORRECTION),
        "traits": reader.traits,
        "channels": [member.channels, member.outputs],
    }


def _unpack_direct(tree: Tree, shared: Tree) -> Tree:
    (channels, outputs), correction = tree["channels"], Correction(**tree["correction"])
    parts = Bank(**tree["bank"]), tree["effects"] and Effects(**tree["effects"])
    return {
        "lead": 1,
        "preprocessor": unscaled(channels, outputs),
        "reader": Reader(
            shared["network"], *parts, outputs, len(correction.widths), tree["traits"]
        ),
        "correction": correction,
        "known_inputs": channels - outputs,
    }


def _pack_local(member: LocalModel) -> Tree:
    return _pack_reservoir(member) | {"reads": member.reads}


def _unpack_local(tree: Tree, shared: Tree) -> Tree:
    if tree["reads"].shape != (len(shared["weights"].owns), shared["network"].channels):
        raise ValueError("its windows do not suit its network")
    return _unpack_reservoir(tree, shared) | {"reads": tree["reads"]}


def _pack_pooled(member: PooledModel) -> Tree:
    pooling = member.pooling
    # The sequences stand in for the posterior's summary.
    weights = {k: v for k, v in member.weights.pack().items() if k not in ("rows", "factor")}
    learnt = member.learnt and dict(
        zip(("values", "lengths", "targets"), member.learnt, strict=True)
    )
    return ({"weights": weights} if learnt else {}) | {
        "learnt": learnt,
        "bank": member.bank and _pack_bank(member.bank),
        "views": member.views,
        "scaler": _pack_scaler(member.scaler),
        "change_scale": member.change_scale,
        "pooling": {
            "pool": pooling.pool,
            "segments": pooling.segments,
            "reset": pooling.reset,
            "bidirectional": pooling.bidirectional,
            "washout": pooling.washout,
            "precision": pooling.precision,
        },
    }


def _unpack_pooled(tree: Tree, shared: Tree) -> Tree:
    keys = tree["pooling"]
    others = (keys[key] for key in ("segments", "reset", "bidirectional", "washout", "precision"))
    bank, learnt = tree.get("bank"), tree.get("learnt")
    bank = bank and _unpack_bank(bank, tree["views"] * shared["network"].channels)
    lines = len(bank.lines) if bank else 0
    if (
        learnt
        and not 0 < learnt["lengths"].min() <= learnt["lengths"].max() <= learnt["values"].shape[2]
    ):
        raise ValueError("its sequences' lengths do not suit them")
    return {
        "bank": bank,
        "learnt": learnt and Learnt(learnt["values"], learnt["lengths"], learnt["targets"]),
        "views": tree["views"],
        "scaler": _unpack_scaler(tree["scaler"]),
        "change_scale": tree["change_scale"],
        "pooling": replace(Pooling(tuple(keys["pool"]), *others), delay_lines=lines),
    }


_SIGNAL = ("mix", "lag", "rectified", "window", "spacing", "padded")
_UNITS = {
    "weights": (TAPS, FILTERS + TEMPLATES),
    "thresholds": (FILTERS,),
    "poles": (2, RESONATORS),
}


def _pack_bank(bank: DelayLines) -> Tree:
    """Each field of the lines as one array, with a row for each line."""
    columns = zip(*((*signal, *units) for signal, units in bank.lines), strict=True)
    return {
        "scaler": _pack_scaler(bank.scaler),
        "feature_scaler": _pack_scaler(bank.feature_scaler),
        "lines": dict(zip((*_SIGNAL, *_UNITS), map(np.array, columns), strict=True)),
    }


def _unpack_bank(tree: Tree, channels: int) -> DelayLines:
    stored = tree["lines"]
    shaped = all(stored[k].shape[1:] == v for k, v in (_UNITS | {"mix": (channels,)}).items())
    if (
        not shaped
        or min(stored["lag"].min() + 1, stored["window"].min(), stored["spacing"].min()) < 1
    ):
        raise ValueError("its delay lines are not whole")
    signals = map(Signal, stored["mix"], *(stored[name].tolist() for name in _SIGNAL[1:]))
    lines = list(zip(signals, map(Units, *(stored[name] for name in _UNITS)), strict=True))
    return DelayLines(_unpack_scaler(tree["scaler"]), lines, _unpack_scaler(tree["feature_scaler"]))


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
    rows: Any = zip(*(ragged.unpack(tree[name]) for name in names if name in tree), strict=True)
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
    own = {"states": current, "checkpoints": checkpoints, "median": tree.get("median", False)}
    own["naive_errors"] = dict(zip(*tree.get("naive_errors", ()), strict=True))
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
        _check_weights(member, own["weights"])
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
    offsets = tree.get("offsets", np.zeros(len(tree["classes"])))
    return {"classes": tree["classes"], "sharpness": tuple(tree["sharpness"]), "offsets": offsets}


# By stored name: the class, its own fields to a tree, and back, given the shared fields.
_KINDS: dict[str, tuple[type, Callable[[Any], Tree], Callable[[Tree, Tree], Tree]]] = {
    "series": (SeriesModel, _pack_series, _unpack_series),
    "detector": (DetectorModel, _pack_detector, _unpack_detector),
    "numbers": (
        NumberModel,
        lambda model: {"margin": model.margin},
        lambda tree, _: {"margin": tree["margin"]},
    ),
    "classes": (ClassModel, _pack_classes, _unpack_classes),
    "reservoir": (ReservoirModel, _pack_reservoir, _unpack_reservoir),
    "direct": (DirectForecaster, _pack_direct, _unpack_direct),
    "integrator": (Integrator, _pack_reservoir, _unpack_reservoir),
    "local": (LocalModel, _pack_local, _unpack_local),
    "pooled": (PooledModel, _pack_pooled, _unpack_pooled),
}

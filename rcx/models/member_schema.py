"""The stored form of each kind of member: one network, its weights, and what else it holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rcx.component import lookup
from rcx.learning.windows import WindowWeights
from rcx.models.base import Blueprint, Learner
from rcx.models.delay_line_kernels import TAPS, Signal, Units
from rcx.models.delay_lines import FILTERS, RESONATORS, TEMPLATES, DelayLines
from rcx.models.direct.correction import Correction
from rcx.models.direct.forecaster import DirectForecaster, unscaled
from rcx.models.direct.reader import Reader
from rcx.models.integrator import Integrator
from rcx.models.local import LocalModel
from rcx.models.pooled import Learnt, PooledModel
from rcx.models.pooling import Pooling
from rcx.models.reservoir import PLAIN, ReservoirModel
from rcx.network import files
from rcx.preprocessing.bank import Bank
from rcx.preprocessing.boxcox import BoxCox
from rcx.preprocessing.effects import Effects
from rcx.preprocessing.filter import Filter
from rcx.preprocessing.preprocessor import Preprocessor
from rcx.preprocessing.scaler import Scaler

Tree = dict[str, Any]
# By stored name: the class, its own fields to a tree, and back, given the shared fields.
Kinds = dict[str, tuple[type, Callable[[Any], Tree], Callable[[Tree, Tree], Tree]]]


def pack_scaler(scaler: Scaler) -> Tree:
    return {"mean": scaler.mean, "scale": scaler.scale}


def unpack_scaler(tree: Tree) -> Scaler:
    return Scaler(tree["mean"], tree["scale"])


def pack_learner(member: Learner) -> Tree:
    reservoir, readout, seed, _ = member.blueprint
    return {
        "reservoir": reservoir.model_dump(mode="json"),
        "readout": readout.model_dump(mode="json"),
        "seed": seed,
        "fitted": member.fitted,
        "network": files.pack(member.network),
        "weights": member.weights.pack(),
    }


def unpack_learner(tree: Tree, device: str) -> Tree:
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


def check_weights(member: Learner, stored: Tree) -> None:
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
        "inputs": pack_scaler(steps.inputs),
        "targets": pack_scaler(steps.targets),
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
        unpack_scaler(steps["inputs"]),
        unpack_scaler(steps["targets"]),
        BoxCox(power["exponent"], power["knee"], power["floor"]),
        [Filter(each["trend"], each["seasons"], each["variances"]) for each in steps["filters"]],
        steps["bounds"],
        steps["limits"],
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
        "scaler": pack_scaler(member.scaler),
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
    bank, learnt = tree["bank"], tree["learnt"]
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
        "scaler": unpack_scaler(tree["scaler"]),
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
        "scaler": pack_scaler(bank.scaler),
        "feature_scaler": pack_scaler(bank.feature_scaler),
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
    return DelayLines(unpack_scaler(tree["scaler"]), lines, unpack_scaler(tree["feature_scaler"]))


MEMBER_KINDS: Kinds = {
    "reservoir": (ReservoirModel, _pack_reservoir, _unpack_reservoir),
    "direct": (DirectForecaster, _pack_direct, _unpack_direct),
    "integrator": (Integrator, _pack_reservoir, _unpack_reservoir),
    "local": (LocalModel, _pack_local, _unpack_local),
    "pooled": (PooledModel, _pack_pooled, _unpack_pooled),
}

"""Models in .npz files: arrays under their names, and one JSON text, `meta`, for the rest.

The first member's network and weights stand at the top level (`W`, `W_in`, `bias`, `mean`, ...),
so the file also serves as a reservoir's `weights`; other names are paths such as `state/x`.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rcx._runtime import npz
from rcx._runtime.device import find
from rcx.component import lookup
from rcx.errors import ConfigError, DataError
from rcx.models.classifier import Classifier
from rcx.models.ensemble import Ensemble
from rcx.models.model import Model
from rcx.models.pooling import Pooling
from rcx.models.state import Bookmark, State
from rcx.network import files
from rcx.preprocessing.filter import Filter
from rcx.preprocessing.preprocessor import BoxCox, Preprocessor, Scaler

FORMAT = 1


def save(model: Any, path: Path) -> None:
    if not all(member.is_trained for member in model.members):
        raise ConfigError("the model has learnt nothing yet: call fit or update before save")
    arrays: dict[str, np.ndarray] = {}

    def extract(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            name = name.removeprefix("/0/").removeprefix("network/").removeprefix("weights/")
            arrays[name.lstrip("/")] = value
            return {"array": name.lstrip("/")}
        if isinstance(value, dict):
            return {key: extract(part, f"{name}/{key}") for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [extract(part, f"{name}/{index}") for index, part in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    members = extract([_pack(member) for member in model.members], "")
    meta = {"format": FORMAT, "layout": model.layout, "members": members}
    npz.write(path, arrays | {"meta": np.array(json.dumps(meta))})


def load(path: Path, device: str = "cpu") -> Any:
    """The `Model`, `Classifier` or `Ensemble` in a file, whichever device it was fitted on."""
    find(device)
    arrays = npz.read(Path(path))

    def insert(value: dict[str, Any]) -> Any:
        return arrays[value["array"]] if list(value) == ["array"] else value

    try:
        meta = json.loads(str(arrays["meta"]))
        if meta["format"] > FORMAT:
            raise DataError(
                f"{path} has format {meta['format']}, newer than this rcx's {FORMAT}: upgrade rcx"
            )
        members = [_unpack(p) for p in json.loads(json.dumps(meta["members"]), object_hook=insert)]
        for member in members:
            member.layout, member.device = meta["layout"], device
        return Ensemble(members) if len(members) > 1 else members[0]
    except (DataError, ConfigError):
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise DataError(
            f"{path} is not a whole rcx model ({error!r}): copy it again, or repeat its run"
        ) from error


def _pack(model: Model | Classifier) -> dict[str, Any]:
    parts = {
        "reservoir": model.reservoir.model_dump(mode="json"),
        "readout": model.readout.model_dump(mode="json"),
        "seed": model.seed,
        "fitted": model.fitted,
        "usual": model.usual._asdict(),
        "network": files.pack(model.network),
        "weights": model.weights.pack(),
    }
    if isinstance(model, Classifier):
        return parts | {
            "classes": model.classes,
            "views": model.views,
            "scaler": model.scaler._asdict(),
            "pooling": asdict(model.pooling),
            "change_scale": model.change_scale,
            "sharpness": model.sharpness,
        }
    return parts | {
        "lead": model.lead,
        "washout": model.washout,
        "names": [model.input_names, model.target_names],
        "codec": asdict(model.preprocessor)
        if isinstance(model.preprocessor, Preprocessor)
        else None,
        "state": model.state._asdict(),
        "bookmarks": [
            {"id": id, **mark._asdict(), "state": mark.state._asdict()}
            for id, mark in model.bookmarks.items()
        ],
    }


def _unpack(parts: dict[str, Any]) -> Model | Classifier:
    described: list[Any] = []
    for family in ("reservoir", "readout"):
        keys = dict(parts[family])
        described.append(lookup(family, keys.pop("kind"))(**keys))
    model = (Classifier if "classes" in parts else Model)(described[0], described[1], parts["seed"])
    model.network, model.fitted = files.unpack(parts["network"]), parts["fitted"]
    model.usual = Scaler(**parts["usual"])
    model.weights = type(model.readout.start(1, 1))(**parts["weights"])  # a plug-in's class too
    if isinstance(model, Classifier):
        model.classes, model.views = parts["classes"], parts["views"]
        model.change_scale = parts["change_scale"]
        model.scaler, model.sharpness = Scaler(**parts["scaler"]), parts["sharpness"]
        model.pooling = Pooling(**parts["pooling"] | {"pool": tuple(parts["pooling"]["pool"])})
        _check(model, parts["weights"], len(model.classes), [])
        return model
    model.lead, model.washout = parts["lead"], parts["washout"]
    model.input_names, model.target_names = parts["names"]
    model.outputs, model.state = model.weights.mean.shape[1], State(**parts["state"])
    if preprocessor := parts["codec"]:
        scalers = {name: Scaler(*preprocessor[name]) for name in ("inputs", "targets")}
        filters = [Filter(**each) for each in preprocessor["filters"]]
        model.preprocessor = Preprocessor(
            **preprocessor
            | scalers
            | {"power": BoxCox(**preprocessor["power"]), "filters": filters}
        )
    for mark in parts["bookmarks"]:
        id = mark.pop("id")
        model.bookmarks[id] = Bookmark(**mark | {"state": State(**mark["state"])})
    states = [model.state, *(mark.state for mark in model.bookmarks.values())]
    _check(model, parts["weights"], model.outputs, states)
    return model


def _check(
    model: Model | Classifier, weights: dict[str, Any], outputs: int, states: list[State]
) -> None:
    """Kernels check no bounds, so the shapes that they rely on are checked here."""
    size = model.width + outputs
    wanted = {"mean": (model.width, outputs), "tally": (1 + outputs,), "factor": (size, size)}
    agree = all(weights[name].shape == shape for name, shape in wanted.items() if name in weights)
    if not agree or any(state.x.shape != (model.network.units,) for state in states):
        raise ValueError("its arrays' shapes disagree")

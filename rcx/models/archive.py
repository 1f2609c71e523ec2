"""Models in .npz files: arrays under their names, and one JSON text, `meta`, for the rest.

The first member's network and weights stand at the top level (`W`, `W_in`, `bias`, `mean`, ...),
so the file also serves as a reservoir's `weights`; other names are paths such as `stats/mean`.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from rcx._runtime import npz
from rcx._runtime.device import find
from rcx.errors import ConfigError, DataError
from rcx.models import migration, schema
from rcx.models.base import FittedModel, Learner

FORMAT = 2


def save(model: FittedModel[Learner], path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}

    def extract(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            for top in ("/members/0/network/", "/members/0/weights/", "/"):
                name = name.removeprefix(top)
            arrays[name] = value
            return {"array": name}
        if isinstance(value, dict):
            return {key: extract(part, f"{name}/{key}") for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [extract(part, f"{name}/{index}") for index, part in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    meta = {"format": FORMAT, "layout": model.layout, **extract(schema.pack(model), "")}
    npz.write(path, arrays | {"meta": np.array(json.dumps(meta))})


def load(path: Path, device: str = "cpu") -> FittedModel[Learner]:
    """The model in a file, whichever device it was fitted on."""
    find(device)
    arrays = npz.read(Path(path))

    def insert(value: dict[str, Any]) -> Any:
        return arrays[value["array"]] if list(value) == ["array"] else value

    try:
        meta = json.loads(str(arrays["meta"]))
        if (format := meta.pop("format")) > FORMAT:
            raise DataError(
                f"{path} has format {format}, newer than this rcx's {FORMAT}: upgrade rcx"
            )
        layout = meta.pop("layout")  # apart, since a column may be named `array`
        parts = json.loads(json.dumps(meta), object_hook=insert)
        return schema.unpack(migration.from_1(parts) if format == 1 else parts, layout, device)
    except (DataError, ConfigError):
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise DataError(
            f"{path} is not a whole rcx model ({error!r}): copy it again, or repeat its run"
        ) from error

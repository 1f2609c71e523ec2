"""A run folder, opened to go on from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rcx import config as configs
from rcx.config import Config
from rcx.data.base import Data, Series
from rcx.errors import ConfigError
from rcx.models import archive
from rcx.models.base import FittedModel, Learner
from rcx.readers.keys import FileKeys
from rcx.record import Predictions, SeriesPredictions
from rcx.store import lineage, runs
from rcx.tasks.base import Phase
from rcx.tasks.metrics import Scores

_READING = {*FileKeys.model_fields, "timezone", "duplicates", "resample"}  # of tables
_READING |= {"wide", "label", "channels_first"}  # of sequences
_LEARNING = {"readout.forgetting", "task.online_input"}


@dataclass(frozen=True)
class Saved:
    folder: Path
    config: Config
    model: FittedModel[Learner]
    reading: dict[str, Any]  # the keys that were typed for the new file
    learnt_test: bool  # the model has learnt the run's test data too
    origin: str  # the run that trained it
    learning: bool
    resume: bool | None  # whether new rows go on from the saved state; None lets their times tell

    @property
    def phase(self) -> Phase:
        return "online" if self.learning else self.config.task.default_phases[1]

    @property
    def horizon(self) -> int | None:
        return getattr(self.config.task, "horizon", None)

    def score(self, rows: Predictions, data: Data) -> Scores:
        """The metrics of new rows. A seasonal baseline would need the season before `data`."""
        seen = replace(data, clock=None) if isinstance(data, Series) else data
        if isinstance(rows, SeriesPredictions) and rows.warming is not None:
            rows = replace(rows, truth=np.where(rows.warming[:, None], np.nan, rows.truth))
        return self.config.task.score(self.model, self.phase, rows, [seen])


def open_run(
    folder: Path, overrides: Mapping[str, Any], learning: bool, resume: bool | None
) -> Saved:
    """Only keys that read a file, or that act after training, may be overridden."""
    settings = runs.read_config(folder)
    # A model does not depend on the device that fitted it, which this machine may lack.
    config = configs.load(settings, {"device": overrides.get("device", "cpu")})
    model = archive.load(folder / "model.npz", config.device)
    learnt_test = (folder / "forecast.csv").exists() or "online" in config.phases
    reading = {k: v for k, v in overrides.items() if k.removeprefix("data.") in _READING}
    others = {config.dotted(k): v for k, v in overrides.items() if k not in reading}
    free = {"task.horizon", "device", *(f"task.{key}" for key in config.task.adjustable)}
    if fixed := others.keys() - free - (_LEARNING if learning else set()):
        raise ConfigError(
            f"{min(fixed)}: the model is trained, so this key can have no effect. "
            f"To train it again, use: rcx run {folder} {min(fixed)}=..."
        )
    # The phases that make these keys count.
    needed = {"online": learning, "closed_loop": "task.horizon" in others}
    phases = [p for p, wanted in needed.items() if wanted and p in config.task.phases]
    config = config.override({"phases": list(dict.fromkeys([*config.phases, *phases]))} | others)
    if "readout.forgetting" in others:
        model = model.with_forgetting(others["readout.forgetting"])
    kind = "table" if config.task.data_type is Series else "sequences"
    source = configs.load({"data": {"kind": kind, "path": "-"}}, reading).data
    typed = {key: getattr(source, key) for key in source.model_fields_set & _READING}
    return Saved(
        folder, config, model, typed, learnt_test, lineage.origin(folder), learning, resume
    )

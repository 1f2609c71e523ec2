"""Whole experiments from Python: what the command line calls too."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rcx import config as configs
from rcx import experiment, plugins
from rcx._runtime.device import find
from rcx.config.files import ConfigSource
from rcx.data.table import Table
from rcx.errors import ConfigError
from rcx.search import tuning
from rcx.store import folders, predictions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from rcx.models.facades.classifier import Classifier
    from rcx.models.facades.ensemble import Ensemble
    from rcx.models.facades.model import Model

log = logging.getLogger("rcx")


class Result(experiment.Result):
    """A run's `metrics`, `predictions`, `config` and `model`. A notebook shows its figures."""

    @property
    def forecast(self) -> "pd.DataFrame":
        """The steps past the data's end, with the columns of forecast.csv."""
        if self.future is None:
            raise ConfigError("only a table with a `horizon` is forecast past its end: set one")
        return _frame(self.future.columns, self.future.time_name)

    def frame(self) -> "pd.DataFrame":
        """Every phase's predictions, with the columns of predictions.csv."""
        phases = self.predictions.items()
        blocks = (block for phase, rows in phases for block in predictions.blocks(phase, rows))
        columns = map(np.concatenate, zip(*blocks, strict=True))
        names = predictions.names(self.predictions["train"])
        return _frame(zip(names, columns, strict=True), "time")

    def figures(self) -> dict[str, "Figure"]:
        """The run's Matplotlib figures, by name."""
        from rcx.report.figures import figures

        return figures(self)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from rcx.report.tables import results

        display(results(self).__rich__(), *self.figures().values())
        if "message" in self.metrics:
            log.error("%s", self.metrics["message"])

    def __repr__(self) -> str:
        from rcx.report.text import verdict

        phases = "; ".join(f"{phase}: {verdict(self, phase)}" for phase in self.predictions)
        return f"<Result {self.metrics['status']}; {phases}>"


def _frame(columns: Iterable[tuple[str, np.ndarray]], time: str) -> "pd.DataFrame":
    """A DataFrame whose times are numbers or dates again; in UTC, if they have offsets."""
    import pandas as pd

    frame = pd.DataFrame(dict(columns))
    if time in frame:
        try:
            frame[time] = pd.to_numeric(frame[time])
        except ValueError:
            zoned = pd.Timestamp(frame[time].iloc[0]).tzinfo is not None
            frame[time] = pd.to_datetime(frame[time], format="ISO8601", utc=zoned)
    return frame


def run(
    config: ConfigSource | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    table: Any = None,
    seeds: int = 1,
    device: str | None = None,
) -> Result:
    """Run one experiment, and write nothing.

    `config` is a path, a bundled config's name or a dict; `overrides` has dotted or bare keys.
    `table`, a pandas DataFrame, takes the place of the file in `data.path`; it needs no config.
    With `seeds`, `metrics["seeds"]` holds each metric's median and spread over so many reservoirs.
    `device`, "cpu" or "cuda", overrides the config's.
    """
    known = isinstance(config, str | os.PathLike | Mapping | configs.Config | None)
    if not known or not isinstance(overrides, Mapping | None):
        raise ConfigError(
            "run takes a config's name, path or dict, then a dict of overrides, and a DataFrame "
            'by name: rcx.run("sales.yaml", {"leak_rate": 0.3}, table=frame)'
        )
    source = folders.follow(config) if isinstance(config, str | os.PathLike) else config or {}
    overrides = dict(overrides or {})
    if device is not None:
        overrides["device"] = device
    if table is not None:
        overrides |= {"data.kind": "table", "data.path": "DataFrame"}
    plugins.import_files()  # a metric is never looked up by name, so nothing else would
    settings = configs.load(source, overrides)
    find(settings.device)  # before the data takes time to load
    if settings.sweep is not None:
        log.info("The config's sweep block is ignored: `rcx sweep` runs it.")
    reader = settings.data
    data = reader.series(*reader.grids(table)) if isinstance(reader, Table) else reader.load()
    settings = tuning.resolve(settings, data)
    result = experiment.run(settings, data)
    if seeds != 1:
        from rcx.search.seeds import over_seeds

        spread = over_seeds(settings, data, seeds, result.metrics)
        result = replace(result, metrics=result.metrics | {"seeds": spread})
    return Result(**vars(result))


def load(path: str | os.PathLike[str], *, device: str = "cpu") -> "Model | Classifier | Ensemble":
    """The model of a run folder, of a sweep's winner, or in a model.npz."""
    from rcx.models import archive
    from rcx.models.facades.ensemble import facade_of

    file = folders.follow(path)
    if not (file.is_file() or file.suffix == ".npz"):
        file = folders.resolve_run(path) / "model.npz"
    return facade_of(archive.load(file, device))

"""Whole experiments from Python: what the command line calls too."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rcx import config as configs
from rcx import experiment, tune
from rcx.config.files import ConfigSource
from rcx.data.table import Table
from rcx.device import find
from rcx.store import folders

if TYPE_CHECKING:
    from rcx.models.model import Model

log = logging.getLogger("rcx")


class Result(experiment.Result):
    """A run's `metrics`, `predictions`, `config` and `model`. A notebook shows its figures."""

    def figures(self) -> dict[str, Any]:
        """The run's Matplotlib figures, by name."""
        from rcx.report.figures import figures

        return figures(self)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from rcx.report.tables import results

        display(results(self).__rich__(), *self.figures().values())

    def __repr__(self) -> str:
        return f"Result(metrics={self.metrics})"


def run(
    config: ConfigSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    table: Any = None,
    seeds: int = 1,
    device: str | None = None,
) -> Result:
    """Run one experiment, and write nothing.

    `config` is a path, a bundled config's name or a dict; `overrides` has dotted or bare keys.
    `table`, a pandas DataFrame, takes the place of the file in `data.path`.
    With `seeds`, `metrics["seeds"]` holds each metric's median and spread over so many reservoirs.
    `device`, "cpu" or "cuda", overrides the config's.
    """
    source = folders.follow(config) if isinstance(config, str | os.PathLike) else config
    if device is not None:
        overrides = {**(overrides or {}), "device": device}
    if table is not None:
        overrides = {**(overrides or {}), "data.kind": "table", "data.path": "DataFrame"}
    settings = configs.load(source, overrides)
    find(settings.device)  # before the data takes time to load
    if settings.sweep is not None:
        log.info("The config's sweep block is ignored: `rcx sweep` runs it.")
    reader = settings.data
    data = reader.series(*reader.grids(table)) if isinstance(reader, Table) else reader.load()
    settings = tune.resolve(settings, data)
    result = experiment.run(settings, data)
    if seeds != 1:
        from rcx.sweep.seeds import over_seeds

        spread = over_seeds(settings, data, seeds, result.metrics)
        result = replace(result, metrics=result.metrics | {"seeds": spread})
    return Result(**vars(result))


def load(path: str | os.PathLike[str], *, device: str = "cpu") -> "Model":
    """The model of a run folder, of a sweep's winner, or in a model.npz."""
    from rcx.models import archive

    file = folders.follow(path)
    if not (file.is_file() or file.suffix == ".npz"):
        file = folders.resolve_run(path) / "model.npz"
    return archive.load(file, device)

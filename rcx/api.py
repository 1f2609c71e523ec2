"""Whole experiments from Python: what the command line calls too."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rcx import config as configs
from rcx import experiment, plugins
from rcx._runtime.device import find
from rcx.config.files import ConfigSource
from rcx.data.base import Data, Source
from rcx.data.table import Table
from rcx.errors import ConfigError, RcxError
from rcx.search import tuning
from rcx.store import folders, predictions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from rcx.models.facades.classifier import Classifier
    from rcx.models.facades.ensemble import Ensemble
    from rcx.models.facades.model import Model
    from rcx.search.table import TrialTable

log = logging.getLogger("rcx")


class Result(experiment.Result):
    """A run's `metrics`, `predictions`, `config` and `model`. A notebook shows its figures."""

    @property
    def forecast(self) -> "pd.DataFrame":
        """The steps past the data's end, with the columns of forecast.csv."""
        if self.future is None:
            raise ConfigError("only a table with a `horizon` is forecast past its end: set one")
        return _frame(self.future, self.future.time_name)

    def frame(self) -> "pd.DataFrame":
        """Every phase's predictions, with the columns of predictions.csv."""
        return _frame(self.predictions, "time")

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


class SweepResult:
    """A sweep's `trials`, `best` run and `metrics`. A notebook shows its table and figures."""

    def __init__(self, table: "TrialTable", metrics: dict[str, Any], best: Result | None) -> None:
        self._table, self.metrics, self._best = table, metrics, best

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial, with the columns of trials.csv."""
        import pandas as pd

        return pd.DataFrame(self._table.rows())

    @property
    def best(self) -> Result:
        """The winner, refitted and tested. `metrics["sweep"]["best"]` has its swept values."""
        if self._best is None:
            raise RcxError(self.metrics["message"])
        return self._best

    def figures(self) -> dict[str, "Figure"]:
        """The sweep's Matplotlib figures, by name."""
        from rcx.report.landscape import figures

        return figures(self._table)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from rcx.report.sweep import best_points

        display(best_points(self._table).__rich__(), *self.figures().values())

    def __repr__(self) -> str:
        from rcx.report.sweep import headline

        best = self.metrics["sweep"]["best"]
        return f"<SweepResult {headline(self._table.plan)}; best: {best and best['values']}>"


def _frame(rows: predictions.Rows, time: str) -> "pd.DataFrame":
    """A DataFrame whose times are numbers or dates again; in UTC, if they have offsets."""
    import pandas as pd

    names, blocks = predictions.table(rows)
    columns = map(np.concatenate, zip(*blocks, strict=True))
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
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
    usage = 'rcx.run("sales.yaml", {"leak_rate": 0.3}, table=frame)'
    settings = configs.load(*_request(config, overrides, table, device, usage))
    find(settings.device)  # before the data takes time to load
    if settings.sweep is not None:
        log.info("The config's sweep block is ignored: `rcx sweep` runs it.")
    data = _read(table, settings.data)
    settings = tuning.resolve(settings, data)
    result = experiment.run(settings, data)
    if seeds != 1:
        from rcx.search.seeds import over_seeds

        spread = over_seeds(settings, data, seeds, result.metrics)
        result = replace(result, metrics=result.metrics | {"seeds": spread})
    return Result(**vars(result))


def sweep(
    config: ConfigSource | None = None,
    values: Mapping[str, Any] | None = None,
    *,
    table: Any = None,
    search: str | None = None,
    trials: int | None = None,
    seeds: int | None = None,
    metric: str | None = None,
    test_all: bool | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
) -> SweepResult:
    """Rank many settings on validation data, test the winner, and write nothing.

    `values` has, for each dotted or bare key, a list or the text that `rcx sweep` takes, such as
    "0.1:0.9". `config`, `table` and `device` are as for `run`; the rest are the command's options.
    """
    from rcx.search import request
    from rcx.search.remarks import remarks
    from rcx.search.sweep import start

    request.check_workers(jobs, scheduler)
    usage = 'rcx.sweep("sine_online", {"leak_rate": "0.1:0.9"}, seeds=3)'
    options = {"search": search, "trials": trials, "seeds": seeds, "metric": metric}
    options["test_all"] = test_all
    base, plan = request.read(*_request(config, values, table, device, usage), options)
    with start(base, plan, jobs, scheduler, partial(_read, table)) as running:
        list(running.run())
        best, metrics = running.refit()
    for remark in remarks(running.table, running.base, metrics) if best else ():
        log.warning("%s", remark)
    return SweepResult(running.table, metrics, Result(**vars(best)) if best else None)


def _request(
    config: ConfigSource | None,
    keys: Mapping[str, Any] | None,
    table: Any,
    device: str | None,
    usage: str,
) -> tuple[ConfigSource, dict[str, Any]]:
    """The config to load, and the keys to change in it."""
    known = isinstance(config, str | os.PathLike | Mapping | configs.Config | None)
    if not known or not isinstance(keys, Mapping | None):
        raise ConfigError(
            "give a config's name, path or dict, then a dict of keys, and a DataFrame "
            f"by name: {usage}"
        )
    plugins.import_files()  # each time: RCX_PLUGINS, or a file in it, may have changed
    keys = dict(keys or {}) | ({} if device is None else {"device": device})
    if table is not None:
        keys |= {"data.kind": "table", "data.path": "DataFrame"}
    return folders.follow(config) if isinstance(config, str | os.PathLike) else config or {}, keys


def _read(table: Any, source: Source) -> Data:
    return source.load(table) if isinstance(source, Table) else source.load()


def load(path: str | os.PathLike[str], *, device: str = "cpu") -> "Model | Classifier | Ensemble":
    """The model of a run folder, of a sweep's winner, or in a model.npz."""
    from rcx.models import archive
    from rcx.models.facades.ensemble import facade_of

    file = folders.follow(path)
    if not (file.is_file() or file.suffix == ".npz"):
        file = folders.resolve_run(path) / "model.npz"
    return facade_of(archive.load(file, device))

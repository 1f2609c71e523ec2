"""The forecasting competitions, each as one untouched long table, beside AutoETS."""

import os
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import rcx
from benchmarks.compare.forecasts import heading, row


class Competition(NamedTuple):
    name: str
    file: str
    spacing: str
    season: int  # MASE's lag, which AutoETS is told and rcx is not
    published: float  # the best mean MASE: in autogluon/fev's results, or of M4's winner

    def read(self, folder, part):
        """A row of the file is an id, then its values."""
        lines = Path(folder, f"{self.file}_{part}.csv").read_text().splitlines()
        return [np.array([float(cell) for cell in line.split(",")[1:] if cell]) for line in lines]

    def table(self, series):
        times = pd.date_range("1950-01-01", periods=max(map(len, series)), freq=self.spacing)
        lengths = [len(values) for values in series]
        return pd.DataFrame(
            {
                "unique_id": np.repeat([f"s{index:04}" for index in range(len(series))], lengths),
                "ds": np.concatenate([times[:length] for length in lengths]),
                "y": np.concatenate(series),
            }
        )


SETS = (
    Competition("M3 yearly", "m3_yearly", "YS", 1, 2.610),
    Competition("M3 quarterly", "m3_quarterly", "QS", 4, 1.119),
    Competition("M3 monthly", "m3_monthly", "MS", 12, 0.829),
    Competition("Tourism quarterly", "tourism_quarterly", "QS", 4, 1.597),
    Competition("Tourism monthly", "tourism_monthly", "MS", 12, 1.429),
    Competition("M4 hourly", "m4_hourly", "h", 24, 0.893),
)
# With no input, the reservoir's state says nothing; with such a ridge, nor does any readout.
ABLATIONS = {"no reservoir": {"input_scaling": 0}, "filters alone": {"ridge": 1e12}}


class Trial:
    def __init__(self, competition, folder):
        train, lag = competition.read(folder, "train"), competition.season
        self.competition, self.table = competition, competition.table(train)
        self.truth = np.array(competition.read(folder, "test"))
        self.scale = np.array([[np.abs(y[lag:] - y[:-lag]).mean()] for y in train])

    def rcx(self, **keys):
        """The forecast and its bounds, from a whole run with its backtest; and the seconds."""
        tree = {"data": {"id": "unique_id"}, "task": {"horizon": self.truth.shape[1]}}
        tree["reservoir"] = {"units": "auto"}  # as `rcx init` writes it
        started = time.perf_counter()
        forecast = rcx.run(tree, keys, table=self.table).forecast
        seconds = time.perf_counter() - started
        return [
            forecast[name].to_numpy().reshape(self.truth.shape) for name in ("y", "y_low", "y_high")
        ], seconds

    def ets(self):
        """Its forecast alone, on every core, with no backtest and no intervals; and the seconds."""
        from statsforecast import StatsForecast
        from statsforecast.models import AutoETS

        competition = self.competition
        peer = StatsForecast([AutoETS(competition.season)], competition.spacing, os.cpu_count())
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            forecast = peer.forecast(df=self.table, h=self.truth.shape[1])
        return forecast["AutoETS"].to_numpy().reshape(
            self.truth.shape
        ), time.perf_counter() - started

    def mase(self, forecast):
        return np.mean(np.abs(forecast - self.truth) / self.scale)

    def interval_scores(self, low, high):
        """The coverage, and the mean scaled interval score."""
        outside = (low - self.truth).clip(0) + (self.truth - high).clip(0)
        return np.mean(outside == 0), np.mean((high - low + 40 * outside) / self.scale)


def report(folder):
    """Print the scores on the official test rows, and the times."""
    trials = [Trial(competition, folder) for competition in SETS]
    trials[1].rcx()  # compiles the kernels, if need be
    names = "series", "rcx", "best published", "AutoETS", "coverage", "MSIS"
    heading("mean MASE", *names, "rcx's time", "AutoETS's time")
    for trial in trials:
        ((forecast, low, high), seconds), (theirs, their_seconds) = trial.rcx(), trial.ets()
        coverage, msis = trial.interval_scores(low, high)
        errors = trial.mase(forecast), trial.competition.published, trial.mase(theirs)
        row(
            trial.competition.name,
            f"{len(forecast):,}",
            *(f"{error:.3f}" for error in errors),
            *(f"{coverage:.1%}", f"{msis:.1f}", f"{seconds:.1f} s", f"{their_seconds:.1f} s"),
        )


def ablate(folder):
    """Print the mean MASE with each part taken out."""
    heading("mean MASE", "rcx", *ABLATIONS)
    for trial in (Trial(competition, folder) for competition in SETS):
        errors = (trial.mase(trial.rcx(**keys)[0][0]) for keys in ({}, *ABLATIONS.values()))
        row(trial.competition.name, *(f"{error:.3f}" for error in errors))

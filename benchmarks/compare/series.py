"""The series on which forecasts are compared: real files, and generated ones of many kinds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from rcx import config


@dataclass(frozen=True)
class Case:
    name: str
    data: dict  # the config's data block
    horizon: int
    season: int = 1  # what the peers and the seasonal naive forecast are told; rcx is not

    def windows(self, rows):
        """How many horizons are tested: a quarter of the rows, from 3 to 30 windows."""
        return int(np.clip(rows // 4 // self.horizon, 3, 30))


def real(folder):
    def table(file, **keys):
        return {"kind": "table", "path": str(Path(folder, file)), **keys}

    names = ["Date", "Year", "CO2", "Trend", "Days", "Spread", "Error"]
    co2 = {"names": names, "time": "Date", "targets": "CO2"}
    return [
        Case("airline passengers", table("airline-passengers.csv"), 12, 12),
        Case("sunspots", table("monthly-sunspots.csv"), 24, 12),
        Case("Melbourne minima", table("daily-min-temperatures.csv", missing="carry"), 30, 365),
        Case("CO2, monthly", table("co2-mm-mlo.csv", **co2), 12, 12),
        Case("CO2, weekly", table("co2-weekly.csv", missing="carry"), 26, 52),
        Case("ETTh1 `OT`", table("ETTh1.csv", targets="OT"), 24, 24),
        Case("Beijing PM2.5", table("pollution.csv", targets="pm2.5", missing="carry"), 24, 24),
        Case("Santa Fe laser", table("santafe-laser.txt"), 50),
        Case("gas furnace `CO2`", table("gas-furnace.csv", targets="CO2"), 6),
    ]


def generated(folder, seed):
    """Writes each series into `folder`. Those without a spacing have no time column."""
    cases = []
    for index, (name, values, spacing, horizon, season) in enumerate(_kinds(seed)):
        table = pd.DataFrame({"value": values})
        if spacing:
            table.insert(0, "time", pd.date_range("1990-01-01", periods=len(values), freq=spacing))
        path = Path(folder, f"generated-{seed}-{index}.csv")
        table.to_csv(path, index=False)
        cases.append(Case(name, {"kind": "table", "path": str(path)}, horizon, season))
    return cases


def _kinds(seed):
    """(name, values, spacing, horizon, season)"""
    rng = np.random.default_rng(seed)

    def noise(rows, *memory):
        return lfilter([1], [1, *(-np.array(memory))], rng.normal(size=rows + 200))[200:]

    def walk(rows):
        return noise(rows).cumsum()

    def season(rows, period, harmonics):
        k = np.arange(1, harmonics + 1)
        angles = 2 * np.pi * (np.outer(np.arange(rows), k) / period + rng.random(harmonics))
        return np.sin(angles) @ (rng.uniform(0.5, 1.5, harmonics) / k)

    def chaos(kind, rows):
        source = config.load({"data": {"kind": kind, "samples": rows, "seed": seed}}).data
        return source.load().recordings[0].targets[:, 0]

    def ramp(rows, rise):
        return np.linspace(0, rise, rows)

    yield "trend", 50 + ramp(60, 30) + 2 * noise(60, 0.4), "YS", 4, 1
    yield (
        "trend, quarterly season",
        40 + ramp(80, 20) + 4 * season(80, 4, 2) + noise(80),
        "QS",
        4,
        4,
    )
    growth = ramp(180, 1.2) + 0.015 * walk(180) + 0.2 * season(180, 12, 4) + 0.03 * noise(180)
    yield "growing season", 100 * np.exp(growth), "MS", 12, 12
    turning = 0.3 * noise(300, 0.95).cumsum()
    yield "turning trend, season", 500 + turning + 6 * season(300, 12, 3) + noise(300), "MS", 6, 12
    changing = (1 + 0.04 * walk(360)) * season(360, 12, 2) + 0.04 * walk(360) * season(360, 12, 3)
    yield "changing season", 20 + 3 * changing + noise(360), "MS", 12, 12
    yearly = 100 + ramp(400, 20) + 10 * season(400, 52.18, 3) + 3 * noise(400, 0.5)
    yield "weeks with a yearly season", yearly, "W", 8, 52
    both = 8 * season(1500, 7, 3) + 15 * season(1500, 365.25, 2) + 0.3 * walk(1500)
    yield "days with two seasons", 200 + both + 4 * noise(1500, 0.5), "D", 14, 7
    load = (3 + season(20_000, 24, 4)) * (1 + 0.25 * season(20_000, 168, 3))
    yield "hours with two seasons", 10 + load + 0.15 * noise(20_000, 0.9), "h", 24, 24
    yield "undated season", ramp(500, 4) + 2 * season(500, 17, 3) + noise(500), None, 12, 17
    shifts = (6 * noise(600) * (rng.random(600) < 0.015)).cumsum()
    yield "level shifts", 50 + shifts + noise(600), "D", 10, 1
    yield "random walk", 100 + walk(1000), "B", 10, 1
    yield "random walk with drift", 100 + ramp(200, 60) + walk(200), None, 5, 1
    yield "white noise", 10 + noise(300), None, 7, 1
    rate = np.exp(1.5 + 0.5 * season(700, 7, 2) + 0.08 * noise(700, 0.95))
    yield "counts", rng.poisson(rate), "D", 14, 7
    yield "intermittent counts", rng.poisson(3, 400) * (rng.random(400) < 0.3), "D", 7, 1
    yield "noisy cycle", noise(800, 1.85, -0.95), None, 12, 1
    yield "Mackey-Glass, 2% noise", chaos("mackey_glass", 3000) + 0.005 * noise(3000), None, 50, 1
    yield "Lorenz x, 1% noise", chaos("lorenz", 5000) + 0.08 * noise(5000), None, 40, 1

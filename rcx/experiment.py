"""One experiment, from a config and its data to a result. Nothing here writes a file."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rcx._runtime.progress import track
from rcx.config.schema import Config
from rcx.data.base import Data, Series, checksum
from rcx.errors import ConfigError
from rcx.models.ensemble import Ensemble
from rcx.record import Record
from rcx.streams import spawn
from rcx.tasks.base import Blueprint, Task, Trial
from rcx.tasks.metrics import Metrics

FORMAT = 1


@dataclass(frozen=True)
class Result(Record):
    model: Any = None
    checksum: str = ""  # of the data


@np.errstate(over="ignore", invalid="ignore")  # divergence is reported as a status
def run(config: Config, data: Data | None = None) -> Result:
    """Train, then run every other phase from the same trained model and state."""
    seconds: dict[str, float] = {}
    with _timed(seconds, "data"):
        data = config.data.load() if data is None else data
        train, test = divide(config, data)
    config = settled(config, data, train)
    task, predictions = config.task, {}
    if len(config.phases) > 1 and not _size(test):
        raise ConfigError("the split leaves no samples to test: lower `split.train`")
    with _timed(seconds, "train"):
        model = trained = fit(config, train)
        task.calibrate(trained, train)
        predictions["train"] = task.apply(trained.fork(), "train", train)
    for phase in config.phases[1:]:
        with _timed(seconds, phase):
            moved = trained.fork()
            predictions[phase] = _tested(task, moved, phase, test)
        if phase == "online" and not task.failure(predictions[phase]):
            model = moved
    with _timed(seconds, "conclusion"):
        trial = Trial(data, train, test, config.split, partial(fit, config), trained, predictions)
        predictions, model, future, plot_data = task.conclude(trial, model)

    outcomes = predictions | ({} if future is None else {"the forecast": future.rows})
    failures = [f"{name} {why}" for name, rows in outcomes.items() if (why := task.failure(rows))]
    metrics = {
        **verdict(next(iter(failures), None)),
        "phases": {
            phase: task.score(trained, phase, rows, [train] if phase == "train" else [train, test])
            for phase, rows in predictions.items()
        },
        "model": describe(trained),
        "seconds": seconds,
    }
    return Result(
        config.to_dict(), metrics, predictions, future, plot_data or {}, model, checksum(data)
    )


@np.errstate(over="ignore", invalid="ignore")
def validate(config: Config, data: Data) -> Metrics:
    """The last phase's metrics on the validation data, with a `status`. No test value is read."""
    train, test = divide(config, data)
    kept, validation = config.split.hold_out(train, config.data.seed)
    config = settled(config, data, kept)
    task = config.task.for_validation(validation, test)
    phase = config.phases[-1] if len(config.phases) > 1 else task.default_phases[1]
    model = fit(config, kept)
    rows = _tested(task, model, phase, validation, intervals=False)
    status = "diverged" if task.failure(rows) else "ok"
    return task.score(model, phase, rows, [kept, validation]) | {"status": status}


def verdict(failure: str | None) -> dict[str, Any]:
    """How a result's metrics begin."""
    status = {"status": "diverged", "message": failure} if failure else {"status": "ok"}
    return {"format": FORMAT} | status


def divide(config: Config, data: Any) -> tuple[Any, Any]:
    """The training and the test data."""
    return config.split.divide(data, config.data.seed)


def settled(config: Config, data: Data, train: Data) -> Config:
    """The config with the defaults that depend on the data filled in."""
    return config.model_copy(update={"task": config.task.settled(data, train)})


def members(config: Config) -> list[Config]:
    """The config of each model in the ensemble. The first keeps the seed."""
    if config.ensemble == 1:
        return [config]
    own = [{}] * config.ensemble if isinstance(config.ensemble, int) else config.ensemble
    seeds = [config.seed, *(spawn(config.seed, f"member {i}") for i in range(1, len(own)))]
    return [
        config.override({"seed": seed, **keys, "ensemble": 1})
        for seed, keys in zip(seeds, own, strict=True)
    ]


def fit(config: Config, train: Data) -> Any:
    """The model, or the ensemble, that a settled config describes, trained."""
    models = [
        each.task.train(Blueprint(each.reservoir, each.readout, each.seed, each.device), train)
        for each in track(members(config), "Training the ensemble")
    ]
    for model in models:
        model.layout = train.layout
    return Ensemble(models) if len(models) > 1 else models[0]


def describe(model: Any) -> dict[str, Any]:
    """What was fitted, by the first member."""
    first = model.members[0]
    return {
        "members": len(model.members),
        "units": first.network.units,
        "features": first.width,
        "fitted": first.fitted,
        "ridge": getattr(first.weights, "ridge", None),
        "noise_std": [float(s) if s < float("inf") else None for s in first.weights.noise],
    }


def _tested(task: Task, model: Any, phase: str, data: Data, intervals: bool = True) -> Any:
    rows = task.apply(model, phase, data, intervals=intervals)
    if not len(rows.id):
        raise ConfigError(
            f"nothing is left to score in {phase}: a recording that does not follow on from the "
            f"training data starts with a washout of {model.members[0].washout}; lower `washout`"
        )
    return rows


def _size(data: Data) -> int:
    return len(data.recordings) if isinstance(data, Series) else len(data)


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - start, 4)

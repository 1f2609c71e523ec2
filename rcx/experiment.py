"""One experiment, from a config and its data to a result. Nothing here writes a file."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rcx._runtime import cache
from rcx._runtime.progress import track
from rcx.config.schema import Config
from rcx.data.base import Data, Series, checksum
from rcx.errors import ConfigError
from rcx.models.base import Blueprint, FittedModel, Learner
from rcx.record import Predictions, Record
from rcx.streams import spawn
from rcx.tasks.base import Run
from rcx.tasks.metrics import Scores
from rcx.tasks.validation import Trainer

if TYPE_CHECKING:
    from rcx.models.facades.classifier import Classifier
    from rcx.models.facades.ensemble import Ensemble
    from rcx.models.facades.model import Model

FORMAT = 1


@dataclass(frozen=True)
class Result(Record):
    fitted: FittedModel[Learner] = field(kw_only=True)  # the model that a run saves
    checksum: str = ""  # of the data

    @cached_property
    def model(self) -> "Model | Classifier | Ensemble":
        """The fitted model, as `rcx.load` would give it."""
        from rcx.models.facades.ensemble import facade_of

        return facade_of(self.fitted)


@np.errstate(over="ignore", invalid="ignore")  # divergence is reported as a status
def run(config: Config, data: Data | None = None) -> Result:
    """Train, then run every other phase from the same trained model and state."""
    seconds: dict[str, float] = {}
    with _timed(seconds, "data"):
        data = config.data.annotated(config.data.load() if data is None else data)
        train, test = divide(config, data)
    config = settled(config, train)
    task, predictions = config.task, {}
    if len(config.phases) > 1 and not _size(test):
        raise ConfigError("the split leaves no samples to test: lower `split.train`")
    # Sequences are dear to read, and both the solver and the scores read them. Members would
    # each leave a summary in the cache, so an ensemble reads them again.
    once = not isinstance(train, Series) and config.ensemble == 1
    with _timed(seconds, "train"), cache.sharing() if once else nullcontext():
        model = trained = task.calibrated(fit(config, train), train)
        predictions["train"] = task.apply(trained, "train", train)[0]
    for phase in config.phases[1:]:
        with _timed(seconds, phase):
            predictions[phase], moved = task.apply(trained, phase, test)
        if phase == "online" and not task.failure(predictions[phase]):
            model = moved
    with _timed(seconds, "conclusion"):
        end = task.conclude(Run(data, train, test, trainer(config), trained, predictions), model)

    outcomes = {**end.predictions, **({"the forecast": end.future.rows} if end.future else {})}
    failures = (f"{name} {why}" for name, rows in outcomes.items() if (why := task.failure(rows)))
    metrics = {
        **verdict(next(failures, None)),
        "phases": {
            phase: task.score(
                trained,
                phase,
                rows,
                [train] if phase == "train" else [train, test],
                **end.baselines.get(phase, {}),
            )
            for phase, rows in end.predictions.items()
        },
        "model": trained.describe(),
        "seconds": seconds,
    }
    record = config.to_dict(), metrics, dict(end.predictions), end.future, end.plot_data or {}
    return Result(*record, checksum(data), fitted=end.model)


@np.errstate(over="ignore", invalid="ignore")
def validate(config: Config, data: Data) -> Scores:
    """The last phase's metrics on the validation data, with a `status`. No test value is read."""
    train, test = divide(config, data)
    task, phase = config.task, config.task.judged_phase(config.phases)

    def predict(model: FittedModel[Learner], held: Data) -> Predictions:
        return task.for_validation(held, test).apply(model, phase, held, intervals=False)[0]

    done = trainer(config).validate(train, predict)
    judge, seen = task.for_validation(done.held, test), [done.kept, done.held]
    status = "diverged" if task.failure(done.predictions) else "ok"
    return judge.score(done.model, phase, done.predictions, seen) | {"status": status}


def verdict(failure: str | None) -> dict[str, Any]:
    """How a result's metrics begin."""
    status = {"status": "diverged", "message": failure} if failure else {"status": "ok"}
    return {"format": FORMAT} | status


def divide(config: Config, data: Any) -> tuple[Any, Any]:
    """The training and the test data, if they suit the task."""
    data = config.data.annotated(data)
    train, test = config.task.splitter(config.split).divide(data, config.data.seed)
    config.task.check(data, train)
    return train, test


def settled(config: Config, train: Data) -> Config:
    """The config with the defaults that depend on the training data filled in."""
    return config.model_copy(update={"task": config.task.settled(train)})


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


def fit(config: Config, train: Data) -> FittedModel[Learner]:
    """The model that a config describes, with all its members trained."""
    parts = [
        each.task.train(Blueprint(each.reservoir, each.readout, each.seed, each.device), train)
        for each in track(members(settled(config, train)), "Training the ensemble")
    ]
    return parts[0] if len(parts) == 1 else parts[0].joined(parts)


def trainer(config: Config) -> Trainer[Any, Any]:
    return Trainer(partial(fit, config), config.task.splitter(config.split), config.data.seed)


def _size(data: Data) -> int:
    return len(data.recordings) if isinstance(data, Series) else len(data)


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - start, 4)

"""Running a sweep: its trials, then the winner's refit. The command and `rcx.sweep` share it."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rcx import experiment
from rcx._runtime.device import find
from rcx.config.schema import Config
from rcx.data.base import Data
from rcx.errors import ConfigError, DataError, import_extra
from rcx.search import tuning
from rcx.search.batch import Outcome, Score
from rcx.search.evaluate import Evaluator, Loader
from rcx.search.plan import Plan, Point
from rcx.search.points import numbered
from rcx.search.request import configure
from rcx.search.seeds import summary
from rcx.search.table import TRIALS, VALIDATION, Trial, TrialTable, describe
from rcx.store.files import write_text
from rcx.tasks.metrics import MEMORY

log = logging.getLogger("rcx")

NO_RESULT = {"format": experiment.FORMAT, "status": "failed", "phases": {}, "seconds": {}}


@dataclass
class Sweep:
    """`base` is the config that each trial changes. With a `folder`, trials are kept there."""

    table: TrialTable
    base: Config
    data: Data
    evaluator: Evaluator
    folder: Path | None = None
    seconds: float = 0.0  # spent on trials

    def run(self) -> Generator[Trial, None, None]:
        """Run the trials that the table lacks, and yield each once it is in the table."""
        table, started = self.table, time.perf_counter()
        for points in numbered(table, self.base.seed):
            for number in points.keys() & table.trials.keys():
                if table.trials[number].point != points[number]:
                    raise DataError(
                        f"{self.folder}: trial {number} in {TRIALS} is not the one that this "
                        "search makes, so the file or a library has changed: start a new sweep"
                    )
            missing = {n: point for n, point in points.items() if n not in table.trials}
            for number, outcome in self._outcomes(missing):
                trial = _trial(number, points[number], outcome, table.plan)
                self._report(number, points[number], outcome)
                table.append(trial, self.folder, outcome.lost)
                yield trial
        self.seconds = round(time.perf_counter() - started, 4)

    def _report(self, number: int, point: Point, outcome: Outcome) -> None:
        """Say that a trial failed, and keep its traceback; or else drop that of an earlier try."""
        file = self.folder and self.folder / "errors" / f"trial-{number}.txt"
        if outcome.error:
            log.warning("%s", said := f"Trial {number} ({describe(point)}) failed: {outcome.error}")
            if file:
                file.parent.mkdir(exist_ok=True)
                write_text(file, f"{said}\n\n{outcome.trace}")
        elif file and number in self.table.plan.retried:
            file.unlink(missing_ok=True)

    def _outcomes(self, points: dict[int, Point]) -> Iterator[tuple[int, Outcome]]:
        configs = {}
        for number, point in points.items():
            try:
                configs[number] = configure(self.base, point)
            except ConfigError as error:  # each value is right, but not beside the others
                yield number, Outcome.failure(error)
        numbers = list(configs)
        for index, outcome in self.evaluator.stream(list(configs.values())):
            yield numbers[index], outcome

    def best_config(self) -> Config | None:
        """The winner's config, with its first usable seed: the luckiest one would flatter it."""
        if (winner := self.table.winner()) is None:
            return None
        return configure(self.base, winner.usable[0].point)

    def refit(self) -> tuple[experiment.Result | None, dict[str, Any]]:
        """The winner's full run, if a trial is usable, and the sweep's metrics.json."""
        self.evaluator.close()  # its memory is better spent on the winner
        if config := self.best_config():
            best = experiment.run(config, self.evaluator.load(config.data))
            best = replace(best, metrics=best.metrics | self._winner_over_seeds(config))
            metrics = best.metrics
        else:
            causes = (trial.message for _, trial in sorted(self.table.trials.items()))
            cause = next(
                filter(None, causes), "all diverged: try a larger ridge or a smaller radius"
            )
            best, metrics = None, NO_RESULT | {"message": f"no trial is usable: {cause}"}
        seconds = metrics["seconds"] | {"trials": self.seconds}
        return best, metrics | {"seconds": seconds, "sweep": self.table.summary()}

    def _winner_over_seeds(self, config: Config) -> dict[str, Any]:
        """`seeds`, as after `rcx run --seeds`, if each of the winner's seeds was tested."""
        plan, winner = self.table.plan, self.table.ranking[0]
        if not (plan.test_all and plan.seeds > 1):
            return {}
        runs = []
        for trial in winner.trials:
            phases: dict[str, dict[str, float]] = defaultdict(dict)
            for column, value in trial.metrics.items():
                phase, _, name = column.partition(".")
                phases[phase][name] = value
            last = phases[config.phases[-1]]
            scored = bool(last) if plan.metric == MEMORY else plan.metric in last
            runs.append({"status": "ok" if scored else "diverged", "phases": phases})
        seeds = [trial.point["seed"] for trial in winner.trials]
        return {"seeds": summary(seeds, runs, config.phases)}


@contextmanager
def start(
    config: Config,
    plan: Plan,
    jobs: int | None = None,
    scheduler: str | None = None,
    load: Loader = lambda source: source.load(),
) -> Iterator[Sweep]:
    """A new sweep, with its workers. Whatever can be refused is refused before any work."""
    if plan.search == "tpe":
        import_extra("optuna", "search", "--search tpe")
    find(config.device)
    data = load(config.data)
    if not any(key.startswith(("data.", "split.")) for key in plan.keys):
        # A split that does not fit the data would fail every trial alike.
        config.split.hold_out(experiment.divide(config, data)[0], config.data.seed)
    with Evaluator(config.data, data, scorer(plan), jobs, scheduler, load) as workers:
        yield Sweep(TrialTable(plan), _in_one_unit(_tuned(config, plan, data), plan), data, workers)


def _in_one_unit(base: Config, plan: Plan) -> Config:
    """If only some trials' data would know its Lyapunov exponent, all count valid time in steps."""
    if "data.lyapunov_exponent" in plan.keys or base.data.lyapunov_exponent is not None:
        return base
    known = set()
    for key, axis in plan.keys.items():
        if not key.startswith("data."):
            continue
        # A range may hold the one value for which it is known, which is the base's if any.
        own = getattr(base.data, key.removeprefix("data."), None)
        for value in axis if isinstance(axis, list) else (axis.low, axis.high, own):
            with suppress(ConfigError):  # its trials will say so
                known.add(configure(base, {key: value}).data.known_exponent is not None)
    if len(known) < 2:
        return base
    log.info("Valid time is in steps, as the Lyapunov exponent is not known for every trial.")
    return base.override({"data.lyapunov_exponent": 0})


def _tuned(config: Config, plan: Plan, data: Data) -> Config:
    """The config with its `auto` keys chosen, while the swept ones are held at middle values."""
    middle = {
        key: values[len(values) // 2]
        for key, values in zip(plan.keys, map(plan.values, plan.keys), strict=True)
        if key.startswith(("task.", "reservoir.", "readout.")) and not key.endswith(".kind")
    }
    held = config
    with suppress(ConfigError):  # the middles may not suit each other
        held = configure(config, middle)
    resolved = tuning.resolve(held, data)
    return config if resolved is held and not config.auto else resolved


def scorer(plan: Plan) -> Score:
    return partial(_score, plan.metric, plan.test_all)


def _score(metric: str, test_all: bool, config: Config, data: Data) -> dict[str, Any]:
    """A trial's metrics in validation; with `test_all`, under `tested` its full run's outcome."""
    scores: dict[str, Any] = experiment.validate(config, data)
    if metric == MEMORY:  # a reservoir has that, whether or not its closed loop diverges
        from rcx.diagnose import capacities

        scores = scores if scores["status"] == "ok" else {"status": "ok"}
        scores[MEMORY] = capacities(config, data).memory_capacity
    if test_all:
        try:
            scores["tested"] = Outcome(experiment.run(config, data).metrics["phases"])
        except Exception as error:  # whatever happens on the test data must not move the ranking
            scores["tested"] = Outcome.failure(error)
    return scores


def _trial(number: int, point: Point, outcome: Outcome, plan: Plan) -> Trial:
    if outcome.error:
        return Trial(number, point, "error", message=outcome.error[:1000])
    tested = outcome.value.get("tested", Outcome())
    phases = {VALIDATION: outcome.value} | (tested.value or {}) if plan.all_metrics else {}
    metrics = {
        f"{phase}.{name}": float(value)
        for phase, scores in phases.items()
        for name, value in scores.items()
        if isinstance(value, float) and math.isfinite(value)
    }
    score, status = outcome.value.get(plan.metric), "ok"
    message = f"the test failed: {tested.error}"[:1000] if tested.error else ""
    if outcome.value["status"] != "ok" or not math.isfinite(score or 0):
        score, status = None, "diverged"
    elif score is None:
        message = f"{plan.metric} is undefined on this validation data"
    return Trial(number, point, status, None if score is None else float(score), message, metrics)

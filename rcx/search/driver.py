"""Running a plan's trials, and keeping each in the sweep's folder as it ends."""

import logging
import math
from collections.abc import Generator, Iterator
from pathlib import Path

from rcx.config.schema import Config
from rcx.errors import ConfigError, DataError
from rcx.search import ranking, search
from rcx.search.batch import Outcome
from rcx.search.evaluate import Evaluator
from rcx.search.plan import Plan, Point
from rcx.search.request import configure
from rcx.search.table import TRIALS, Standing, Trial, TrialTable, text
from rcx.store.files import write_text

log = logging.getLogger("rcx")


def rounds(table: TrialTable, seed: int) -> Iterator[dict[int, Point]]:
    """Each round's trials by number, with their values of the plan's columns."""
    plan, number = table.plan, 1
    seeds = [{"seed": seed + more} for more in range(plan.seeds)] if plan.seeds > 1 else [{}]

    def losses() -> dict[int, float]:
        return {point.index: ranking.loss(plan.metric, point.score) for point in table.ranking()}

    for points in search.rounds(plan, seed, losses):
        trials = dict(enumerate((point | each for point in points for each in seeds), number))
        number += len(trials)
        yield trials


def run(
    folder: Path, table: TrialTable, base: Config, evaluator: Evaluator
) -> Generator[Trial, None, None]:
    """Run the trials that the table lacks. Each is on disk by the time it is yielded."""
    table.write(folder)  # without a row that was cut short
    for points in rounds(table, base.seed):
        for number in points.keys() & table.trials.keys():
            if table.trials[number].cells != _cells(points[number]):
                raise DataError(
                    f"{folder / TRIALS}: trial {number} is not the one that this search makes, so "
                    "the file or a library has changed: start a new sweep"
                )
        missing = {number: point for number, point in points.items() if number not in table.trials}
        for number, outcome in _outcomes(missing, base, evaluator):
            trial = _judged(number, points[number], outcome, table.plan)
            if outcome.error:
                _report(folder, number, points[number], outcome)
            table.append(trial, folder)
            yield trial
    table.write(folder)


def winning_config(winner: Standing, base: Config, plan: Plan) -> Config:
    """The winner's config, with its first usable seed: the luckiest one would flatter it."""
    seed = {"seed": int(winner.usable[0].cells[-1])} if plan.seeds > 1 else {}
    return configure(base, winner.values | seed)


def describe(point: Point) -> str:
    """A point as it would be typed."""
    return " ".join(f"{key}={text(value)}" for key, value in point.items())


def _outcomes(
    points: dict[int, Point], base: Config, evaluator: Evaluator
) -> Iterator[tuple[int, Outcome]]:
    configs = {}
    for number, point in points.items():
        try:
            configs[number] = configure(base, point)
        except ConfigError as error:  # each value is right, but not beside the others
            yield number, Outcome.failure(error)
    numbers = list(configs)
    for index, outcome in evaluator.stream(list(configs.values())):
        yield numbers[index], outcome


def _cells(point: Point) -> tuple[str, ...]:
    return tuple(map(text, point.values()))


def _judged(number: int, point: Point, outcome: Outcome, plan: Plan) -> Trial:
    if outcome.error:
        return Trial(number, _cells(point), "error", message=outcome.error[:1000])
    status, score = outcome.value["status"], outcome.value.get(plan.metric)
    if status != "ok" or not math.isfinite(score or 0):
        return Trial(number, _cells(point), "diverged")
    if score is None:
        message = f"{plan.metric} is undefined on this validation data"
        return Trial(number, _cells(point), "ok", message=message)
    return Trial(number, _cells(point), "ok", float(score))


def _report(folder: Path, number: int, point: Point, outcome: Outcome) -> None:
    headline = f"Trial {number} ({describe(point)}) failed: {outcome.error}"
    (folder / "errors").mkdir(exist_ok=True)
    write_text(folder / "errors" / f"trial-{number}.txt", f"{headline}\n\n{outcome.trace}")
    log.warning("%s", headline)
    log.debug("%s", outcome.trace)

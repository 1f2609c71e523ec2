"""How much a config's results owe to the draw of its reservoir."""

import logging
from collections.abc import Sequence
from typing import Any

from rcx import experiment
from rcx._runtime import limits
from rcx.config.problems import SEEDS_ALIKE
from rcx.config.schema import Config
from rcx.data.base import Data
from rcx.errors import ConfigError, RcxError
from rcx.search.evaluate import Evaluator
from rcx.search.plan import spread
from rcx.tasks.metrics import about


def over_seeds(config: Config, data: Data, count: int, first: dict[str, Any]) -> dict[str, Any]:
    """`seeds` in metrics.json, over `count` seeds from the config's, whose metrics are `first`."""
    if not 1 <= count <= limits.TRIALS:
        raise ConfigError(f"seeds: should be from 1 to {limits.TRIALS:,}, not {count}")
    if not config.is_random():
        logging.getLogger("rcx").warning(SEEDS_ALIKE)
    seeds, runs = list(range(config.seed, config.seed + count)), [first]
    configs = [config.override({"seed": seed}) for seed in seeds[1:]]
    with Evaluator(config.data, data, _metrics) as evaluator:
        for other, outcome in zip(configs, evaluator.map(configs, "Seeds"), strict=True):
            if outcome.error:
                raise RcxError(f"seed {other.seed}: {outcome.error}")
            runs.append(outcome.value)
    return summary(seeds, runs, config.phases)


def summary(seeds: list[int], runs: list[dict[str, Any]], phases: Sequence[str]) -> dict[str, Any]:
    """Each metric's median, quartiles and values, from each seed's `status` and `phases`."""
    return {
        "count": len(seeds),
        "seeds": seeds,
        "diverged": sum(run["status"] == "diverged" for run in runs),
        "phases": {
            phase: _spreads([run["phases"].get(phase, {}) for run in runs]) for phase in phases
        },
    }


def _metrics(config: Config, data: Data) -> dict[str, Any]:
    return experiment.run(config, data).metrics


def _spreads(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    names = (name for run in runs for name, value in run.items() if isinstance(value, float))
    values = {name: [run.get(name) for run in runs] for name in dict.fromkeys(names)}
    return {
        name: spread(each, about(name).higher_is_better) | {"values": each}
        for name, each in values.items()
    }

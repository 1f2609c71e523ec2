"""From what the user asked for to a checked plan. Nothing has run yet, and no folder exists."""

import contextlib
import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from rcx._runtime import limits
from rcx.component import PACKAGES, Settings, suggest
from rcx.config import fields
from rcx.config.build import validated
from rcx.config.files import ConfigSource, load, locate
from rcx.config.problems import Inapplicable, WrongType, nothing_drawn
from rcx.config.schema import Config
from rcx.config.text import flatten
from rcx.errors import ConfigError, SettingError
from rcx.search import values
from rcx.search.plan import Axes, Plan, Point, Search, size
from rcx.search.values import Range
from rcx.tasks.metrics import MEMORY, about, of_points

RANDOM_POINTS = 50
COMBINATIONS = 200  # settings of the other keys beside which a value may fail before it is refused


class Options(Settings):
    """The keys of a `sweep:` block that are not swept."""

    search: Search = "grid"
    trials: PositiveInt | None = None
    seeds: PositiveInt = 1
    metric: str | None = None
    test_all: bool = False


def check_workers(jobs: int | None, scheduler: str | None) -> None:
    """Refuse a number of processes that is impossible, or means nothing."""
    if jobs is not None and scheduler:
        raise SettingError("jobs", "a cluster's workers set how many trials run at once: drop it")
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise SettingError("jobs", f"should be 1 or more, not {jobs!r}. By default, one a core")


def read(
    source: ConfigSource,
    typed: Mapping[str, Any],
    options: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
) -> tuple[Config, Plan]:
    """The base config and the plan. What is typed, and not None, wins over the `sweep:` block."""
    options = {name: value for name, value in options.items() if value is not None}
    asked = {key: values.parse(key, text) for key, text in typed.items()}
    try:
        base = load(source, _fixed(asked))
    except WrongType as error:
        # A range in another notation, such as 0.1-0.9, has passed for a single value.
        raise ConfigError(f"{error} To sweep it, {values.FORMS}") from None
    block = flatten(base.sweep or {})
    written = {name: block.pop(name) for name in Options.model_fields if name in block}
    chosen = validated(Options, {**(defaults or {}), **written, **options}, "")
    stored = {key: values.parse(f"sweep.{key}", given) for key, given in block.items()}
    variants = _with_each_kind(base, stored | asked)
    asked = _dotted(asked, variants, Path())
    folder = Path() if isinstance(source, Mapping | Config) else locate(source).parent
    stored = _dotted(stored, variants, folder)
    stored = {key: axis for key, axis in stored.items() if key not in asked}
    base = base.override(_fixed(stored)) if _fixed(stored) else base
    axes = {key: axis for key, axis in (stored | asked).items() if key not in _fixed({key: axis})}
    return base, _plan(base, axes, chosen)


def configure(base: Config, point: Point, needed: str = "") -> Config:
    """A point's config. A key is left out where the point's other values make it meaningless."""
    while True:
        try:
            return base.override(point)
        except Inapplicable as error:
            if error.key not in point or error.key == needed:
                raise
            point = {key: value for key, value in point.items() if key != error.key}


def _fixed(axes: Axes) -> dict[str, Any]:
    """The keys with one value, which are plain overrides."""
    return {key: axis[0] for key, axis in axes.items() if isinstance(axis, list) and len(axis) == 1}


def _with_each_kind(base: Config, axes: Axes) -> list[Config]:
    """The base, and the same with each swept kind, which brings keys of its own."""
    variants = [base]
    for key, axis in axes.items():
        if key.removesuffix(".kind") in PACKAGES and isinstance(axis, list):
            for kind in axis:
                with contextlib.suppress(ConfigError):  # reported when the values are checked
                    variants.append(base.override({key: kind}))
    return variants


def _dotted(axes: Axes, variants: list[Config], folder: Path) -> Axes:
    """The axes under their dotted keys, with paths taken as relative to `folder`."""
    named: Axes = {}
    for short, axis in axes.items():
        config = next((each for each in variants if _has_key(each, short)), variants[0])
        key = config.dotted(f"{short}.kind" if short in PACKAGES else short)
        if key in named:
            raise ConfigError(f"{key}: given twice: keep one")
        block = config.blocks().get(key.partition(".")[0])
        if block and isinstance(axis, list):
            axis = fields.anchored(type(block), axis, folder, key.rpartition(".")[2])
            axis = [str(value) if isinstance(value, Path) else value for value in axis]
        named[key] = axis
    return named


def _has_key(config: Config, key: str) -> bool:
    with contextlib.suppress(ConfigError):
        return bool(config.dotted(key))
    return False


def _plan(base: Config, axes: Axes, options: Options) -> Plan:
    search, trials, seeds, metric = options.search, options.trials, options.seeds, options.metric
    if not axes:
        raise ConfigError(
            "there is nothing to sweep: give a key several values, such as leak_rate=0.1:0.9"
        )
    if trials and search == "grid":
        raise ConfigError("trials: a grid tries every point: add --search random or --search tpe")
    if seeds > 1 and "seed" in axes:
        raise ConfigError("seed: it is swept, and --seeds repeats each point over seeds: keep one")
    ends = {k: a if isinstance(a, list) else [a.low, a.high] for k, a in axes.items()}
    for key, axis in axes.items():
        if isinstance(axis, Range):
            whole = all(
                type(_checked_value(_config_with(base, ends, key, end), key)) is int
                for end in ends[key]
            )
            if whole:
                axis = replace(axis, low=int(axis.low), high=int(axis.high), whole=True)
            axes[key] = axis.grid(key) if search == "grid" or axis.step else axis
    points = size(axes) if search == "grid" else min(size(axes), trials or RANDOM_POINTS)
    if points * seeds > limits.TRIALS:
        raise ConfigError(
            f"this sweep has {points * seeds:,} trials, and the limit is {limits.TRIALS:,}: "
            "try fewer values, or a sample of them with --search random --trials 200"
        )
    phases, is_random = set(), False
    for key in axes:
        for value in ends[key]:
            config = _config_with(base, ends, key, value)
            if key in config.auto:
                raise ConfigError(f"{key}: auto cannot be one of the values: leave it out")
            if options.test_all and len(config.phases) == 1:
                raise ConfigError("test_all: `phases` has nothing after train: add a test phase")
            metric = _checked_metric(metric, config)
            phases.add(config.task.judged_phase(config.phases))
            is_random |= config.is_random()
    seeded = [key for key in axes if key in ("seed", "ensemble")]
    if seeded and not is_random:
        raise nothing_drawn(seeded[0])
    # Trials that differ only in the readout then have neighbouring numbers.
    keys = dict(sorted(axes.items(), key=lambda item: item[0].startswith("readout.")))
    phase = phases.pop() if len(phases) == 1 else "last_phase"
    asked = options.model_dump(include={"search", "seeds", "test_all"})
    return Plan(keys=keys, points=points, metric=metric, phase=phase, all_metrics=True, **asked)


def _config_with(base: Config, ends: dict[str, list[Any]], key: str, value: Any) -> Config:
    """A config in which `key` takes `value`, beside values of the others that allow it."""
    others = [other for other in ends if other != key]
    combinations = itertools.product(*(ends[other] for other in others))
    errors = []
    for chosen in itertools.islice(combinations, COMBINATIONS):
        point = dict(zip(others, chosen, strict=True))
        try:
            return configure(base, point | {key: value}, needed=key)
        except SettingError as error:
            errors.append(error)
    raise next((error for error in errors if error.key == key), errors[0])


def _checked_value(config: Config, key: str) -> Any:
    """A key's value once it is checked, which shows whether the key takes integers."""
    value: Any = config.to_dict()
    path = key.split(".", 2 if key.startswith("ensemble.") else -1)
    for part in path:
        value = value[int(part)] if isinstance(value, list) else (value or {}).get(part)
    return value


def _checked_metric(metric: Any, config: Config) -> str:
    """The metric that ranks trials like `config`: the one asked for, or the task's usual one."""
    measures = of_points(config.task.metrics(config.task.judged_phase(config.phases)))
    known = [*(name for name in measures if about(name).ranks), MEMORY]
    if metric is not None and metric not in known:
        raise ConfigError(
            f"metric: the validation of this task's last phase has no {metric!r} to rank by."
            f"{suggest(str(metric), known)} It has {', '.join(known)}"
        )
    return metric or known[0]

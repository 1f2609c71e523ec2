"""Score many configs, doing no work twice. Nothing here touches a folder."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import Self

from rcx import component, plugins
from rcx._runtime import progress
from rcx.config.schema import Config
from rcx.data.base import Data, Source
from rcx.errors import ConfigError
from rcx.network.activations import ACTIVATIONS
from rcx.search.batch import Lost, Outcome, Score, TrialGroup
from rcx.search.cluster import Cluster
from rcx.search.pool import Pool, can_fork
from rcx.tasks.metrics import REGISTERED

log = logging.getLogger("rcx")

Loader = Callable[[Source], Data]

# Work left, in seconds, that repays starting workers: forked, or with imports of their own.
WORTH_FORKING, WORTH_SPAWNING = 0.3, 4.0
WARM_UP = 2.0  # seconds of the first batch that may be imports, and so say nothing of the rest
UNIT_STEP = 1e-8  # seconds that a trial takes, at the least, for each unit and step
SMALLEST_PART = 16  # trials; a batch is not cut finer, since each part finds the states again
# These only scale drawn weights, so trials that differ in nothing else are kept side by side.
SCALES = {"leak_rate", "spectral_radius", "input_scaling", "bias_scaling", "feedback_scaling"}


class Evaluator:
    """Scores configs, keeping its workers from call to call until its `with` block ends.

    `data` is what `source` loads; a config with another source gets its own from `load`. `score`
    must be picklable. With `jobs` unset, work starts in this process and moves to all cores once
    enough of it is left.
    """

    def __init__(
        self,
        source: Source,
        data: Data,
        score: Score,
        jobs: int | None = None,
        scheduler: str | None = None,
        load: Loader = lambda source: source.load(),
    ) -> None:
        from joblib import cpu_count

        self._score, self._read = score, load
        self._given = self._loaded = repr(source), data
        self._cores = cpu_count()  # unlike os.cpu_count, heeds affinity and containers' quotas
        self._jobs = jobs or self._cores
        self._batch_seconds: float | None = None  # seconds per batch, as last seen in this process
        self._issued = 0
        self._workers: Pool | Cluster | None = None
        self._modules = _user_modules()
        if "__main__" in self._modules and (scheduler or not can_fork()):
            problem = "workers cannot import what a notebook or a script defines"
            remedy = f"move it to a file, and name that in {plugins.VARIABLE}"
            if scheduler:
                raise ConfigError(f"{problem}: {remedy}")
            if jobs and jobs > 1:
                log.warning("Trials run one by one, since %s: %s.", problem, remedy)
            self._jobs = 1
        elif scheduler:
            self._workers = Cluster(scheduler)
        elif jobs and jobs > 1:
            self._workers = Pool(jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the workers."""
        workers, self._workers = self._workers, None
        if workers:
            workers.close()

    def map(self, configs: Sequence[Config], description: str = "Trials") -> list[Outcome]:
        """The outcomes in the order of `configs`."""
        counted = zip(progress.track(configs, description), self.stream(configs), strict=True)
        outcomes = dict(answer for _, answer in counted)
        return [outcomes[index] for index in range(len(configs))]

    def stream(self, configs: Sequence[Config]) -> Generator[tuple[int, Outcome], None, None]:
        """Each config's index and outcome, as soon as it is known."""
        # Ids are never used again, because a cluster may repeat an answer late.
        first, self._issued = self._issued, self._issued + len(configs)
        waiting = dict(enumerate(configs, first))
        batches = deque(self._batches(waiting))
        while waiting:
            for event in self._advance(batches):
                answers = _recover(event, waiting, batches) if isinstance(event, Lost) else [event]
                for trial, outcome in answers:
                    if waiting.pop(trial, None) is not None:
                        yield trial - first, outcome

    def _batches(self, configs: dict[int, Config]) -> Iterator[TrialGroup]:
        """Group configs that share their states, and order the groups by data and weights."""
        groups: dict[str, list[int]] = defaultdict(list)
        for trial, config in configs.items():
            groups[repr([value for key, value in config if key != "readout"])].append(trial)
        # The number of threads changes the rounding, so it must not depend on `jobs`.
        parts = sum(max(1, len(group) // SMALLEST_PART) for group in groups.values())
        threads, loose = max(1, self._cores // max(1, parts)), plugins.imported()
        for group in sorted(groups.values(), key=lambda group: _weights_key(configs[group[0]])):
            cuts = max(1, min(self._jobs // len(groups), len(group) // SMALLEST_PART))
            for cut in range(cuts):
                part = {trial: configs[trial] for trial in group[cut::cuts]}
                source = repr(configs[group[0]].data)
                yield TrialGroup(loose, self._modules, part, self._score, threads, source)

    def _advance(self, batches: deque[TrialGroup]) -> Iterator[tuple[int, Outcome] | Lost]:
        """Start one more batch if there is room for it, or else wait for the workers."""
        if self._workers and not (batches and self._workers.has_room(batches[0])):
            yield from self._workers.receive()
            return
        batch = batches.popleft()
        config = next(iter(batch.configs.values()))
        try:
            data = self.load(config.data)
        except Exception as error:
            yield from ((trial, Outcome.failure(error)) for trial in batch.configs)
            return
        if not self._workers and self._is_worth_a_pool(config, data, len(batches) + 1):
            self._workers = Pool(self._jobs)
        if self._workers:
            self._workers.submit(batch, data)
            return
        start = time.perf_counter() + (WARM_UP if self._batch_seconds is None else 0)
        yield from batch.run(data)
        self._batch_seconds = time.perf_counter() - start

    def load(self, source: Source) -> Data:
        """A source's data. The given source's and the last other one's are kept."""
        if repr(source) == self._given[0]:
            return self._given[1]
        if repr(source) != self._loaded[0]:
            self._loaded = repr(source), self._read(source)
        return self._loaded[1]

    def _is_worth_a_pool(self, config: Config, data: Data, batches: int) -> bool:
        if min(self._jobs, batches) == 1 or config.device != "cpu":
            return False
        least = UNIT_STEP * data.steps * getattr(config.reservoir, "units", 0)
        left = max(least, self._batch_seconds or 0) * batches
        return left > (WORTH_FORKING if can_fork() else WORTH_SPAWNING)


def _user_modules() -> set[str]:
    """The modules that define a user's components, activations and metrics, bar loose files."""
    measures = (metric.measure for metric in REGISTERED.values() if metric.measure)
    defined = [*component.registered(), *ACTIVATIONS.values(), *measures]
    names = (str(each.__module__) for each in defined)
    return {name for name in names if not name.startswith(("rcx.", plugins.PREFIX))}


def _weights_key(config: Config) -> tuple[str, int, str]:
    shape = [value for key, value in config.reservoir if key not in SCALES]
    return repr(config.data), config.seed, repr(shape)


def _recover(
    lost: Lost, waiting: dict[int, Config], batches: deque[TrialGroup]
) -> list[tuple[int, Outcome]]:
    """Queue a dead worker's trials again, and return those that have failed for good.

    The one that was running becomes a suspect. Only if it kills a worker alone is it blamed.
    """
    batch = lost.batch
    rest = {trial: waiting[trial] for trial in batch.configs if trial in waiting}
    if not rest:
        return []
    running = next(iter(rest))
    if batch.suspect and lost.started:
        error = f"its worker died twice ({lost.cause}); if memory ran out, --resume with fewer jobs"
        return [(running, Outcome(error=error, lost=True))]
    log.warning("A worker died (%s); its trials run again", lost.cause)
    suspect = replace(batch, configs={running: rest.pop(running)}, suspect=True)
    batches.extendleft([replace(batch, configs=rest), suspect] if rest else [suspect])
    return []

"""Score many configs, doing no work twice. Nothing here touches a folder."""

import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Self

from rcx import plugins
from rcx._runtime import progress
from rcx.config.schema import Config
from rcx.data.base import Data, Series, Source
from rcx.search.batch import Lost, Outcome, Score, TrialGroup, Workers
from rcx.search.pool import Pool, can_fork

log = logging.getLogger("rcx")

# Work left, in seconds, that repays starting workers: forked, or with imports of their own.
WORTH_FORKING, WORTH_SPAWNING = 0.3, 4.0
WARM_UP = 2.0  # seconds of the first batch that may be imports, and so say nothing of the rest
UNIT_STEP = 1e-8  # seconds that a trial takes, at the least, for each unit and step
SMALLEST_PART = 16  # trials; a batch is not cut finer, since each part finds the states again
# These only scale drawn weights, so trials that differ in nothing else are kept side by side.
SCALES = {"leak_rate", "spectral_radius", "input_scaling", "bias_scaling", "feedback_scaling"}


class Evaluator:
    """Scores configs, keeping its workers from call to call until its `with` block ends.

    `data` is what `source` loads; a config with another source gets its own. `score` must be
    picklable, and is `experiment.validate` by default. With `jobs` unset, work starts in this
    process and moves to all cores once enough of it is left.
    """

    def __init__(
        self,
        source: Source,
        data: Data,
        score: Score | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        from joblib import cpu_count

        self._score = score or _validate
        self._given = self._loaded = repr(source), data
        self._cores = cpu_count()  # unlike os.cpu_count, heeds affinity and containers' quotas
        self._jobs = jobs or self._cores
        self._pace: float | None = None  # seconds per batch, as last seen in this process
        self._issued = 0
        self._workers: Workers | None = None
        if scheduler:
            from rcx.search.cluster import Cluster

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
        # Tickets are never used again, because a cluster may repeat an answer late.
        first, self._issued = self._issued, self._issued + len(configs)
        waiting = dict(enumerate(configs, first))
        batches = deque(self._batches(waiting))
        deaths: Counter[int] = Counter()
        while waiting:
            for news in self._advance(batches):
                answers = (
                    _recover(news, waiting, deaths, batches) if isinstance(news, Lost) else [news]
                )
                for ticket, outcome in answers:
                    if waiting.pop(ticket, None) is not None:
                        yield ticket - first, outcome

    def _batches(self, configs: dict[int, Config]) -> Iterator[TrialGroup]:
        """Group configs that share their states, and order the groups by data and weights."""
        groups: dict[str, list[int]] = defaultdict(list)
        for ticket, config in configs.items():
            groups[repr([value for key, value in config if key != "readout"])].append(ticket)
        # The number of threads changes the rounding, so it must not depend on `jobs`.
        parts = sum(max(1, len(group) // SMALLEST_PART) for group in groups.values())
        threads = max(1, self._cores // max(1, parts))
        for group in sorted(groups.values(), key=lambda group: _draws(configs[group[0]])):
            cuts = max(1, min(self._jobs // len(groups), len(group) // SMALLEST_PART))
            for cut in range(cuts):
                part = {ticket: configs[ticket] for ticket in group[cut::cuts]}
                yield TrialGroup(
                    plugins.imported(), part, self._score, threads, repr(configs[group[0]].data)
                )

    def _advance(self, batches: deque[TrialGroup]) -> Iterator[tuple[int, Outcome] | Lost]:
        """Start one more batch if there is room for it, or else wait for the workers."""
        if self._workers and not (batches and self._workers.has_room()):
            yield from self._workers.receive()
            return
        batch = batches.popleft()
        config = next(iter(batch.configs.values()))
        try:
            data = self._load(config.data)
        except Exception as error:
            yield from ((ticket, Outcome.failure(error)) for ticket in batch.configs)
            return
        if not self._workers and self._repays_a_pool(config, data, len(batches) + 1):
            self._workers = Pool(self._jobs)
        if self._workers:
            self._workers.submit(batch, data)
            return
        start = time.perf_counter() + (WARM_UP if self._pace is None else 0)
        yield from batch.run(data)
        self._pace = time.perf_counter() - start

    def _load(self, source: Source) -> Data:
        if repr(source) == self._given[0]:
            return self._given[1]
        if repr(source) != self._loaded[0]:
            self._loaded = repr(source), source.load()
        return self._loaded[1]

    def _repays_a_pool(self, config: Config, data: Data, batches: int) -> bool:
        if min(self._jobs, batches) == 1 or config.device != "cpu":
            return False
        steps = sum(map(len, data.recordings)) if isinstance(data, Series) else data.lengths.sum()
        least = UNIT_STEP * steps * getattr(config.reservoir, "units", 0)
        left = max(least, self._pace or 0) * batches
        return left > (WORTH_FORKING if can_fork() else WORTH_SPAWNING)


def _validate(config: Config, data: Data) -> dict:
    from rcx import experiment

    return experiment.validate(config, data)


def _draws(config: Config) -> tuple[str, int, str]:
    shape = [value for key, value in config.reservoir if key not in SCALES]
    return repr(config.data), config.seed, repr(shape)


def _recover(
    lost: Lost, waiting: dict[int, Config], deaths: Counter[int], batches: deque[TrialGroup]
) -> list[tuple[int, Outcome]]:
    """Queue a dead worker's trials again. One that was running at two deaths has failed."""
    rest = {ticket: waiting[ticket] for ticket in lost.batch.configs if ticket in waiting}
    if not rest:
        return []
    suspect, failed = next(iter(rest)), []
    deaths[suspect] += 1
    if deaths[suspect] == 1:
        log.warning("A worker died (%s); its trials run again", lost.cause)
    else:
        del rest[suspect]
        error = f"its worker died twice ({lost.cause}); if memory ran out, run fewer at once"
        failed.append((suspect, Outcome(error=error)))
    if rest:
        batches.appendleft(replace(lost.batch, configs=rest))
    return failed

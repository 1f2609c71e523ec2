"""What there is to show of a run's or a sweep's folder."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rcx._runtime import npz
from rcx.errors import ConfigError, RcxError
from rcx.report import sweep
from rcx.report.tables import TextTable, results
from rcx.search.table import TrialTable
from rcx.store import folders, runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Stored:
    """A run, or a sweep with its winner's settings. It may be `unfinished` or `damaged`."""

    name: str
    config: Mapping[str, Any]
    metrics: Mapping[str, Any]
    folder: Path = Path()
    lyapunov_per_step: float | None = None  # if given, its valid times are shown in steps

    @classmethod
    def read(cls, folder: Path) -> Self:
        whole, best = folder.resolve(), folder / "best"
        name = f"{whole.parent.name}/best" if folders.is_sweep(whole.parent) else whole.name
        metrics: dict[str, Any] = {"status": "unfinished", "phases": {}, "sweep": {}}
        if folders.is_finished(folder) or not folders.is_sweep(folder):
            metrics = runs.read_metrics(folder)
        return cls(name, runs.read_config(best if best.is_dir() else folder), metrics, folder)

    @property
    def run(self) -> Path:
        """The folder of the run itself, which a sweep may lack."""
        return self.folder / "best" if "sweep" in self.metrics else self.folder

    @cached_property
    def trials(self) -> TrialTable | None:
        return TrialTable.read(self.folder) if "sweep" in self.metrics else None

    @property
    def trouble(self) -> str:
        """What went wrong, if anything."""
        if self.metrics["status"] == "unfinished":
            return f"This sweep is unfinished. To go on: {folders.resume_command(self.folder)}"
        return self.metrics.get("message", "")

    def as_json(self) -> dict[str, Any]:
        return {**self.metrics, "run": self.folder, "config": self.config}

    @property
    def phase(self) -> str:
        """The phase that a run is judged by: its last."""
        return next(reversed(self.metrics["phases"]), "")

    @property
    def seeds(self) -> int:
        return self.metrics.get("seeds", {}).get("count", 1)

    def spread(self, phase: str) -> Mapping[str, Mapping[str, Any]]:
        """Each metric's `median`, `low` and `high` over the seeds; nothing with one seed."""
        return self.metrics.get("seeds", {}).get("phases", {}).get(phase, {})

    @cached_property
    def phases(self) -> dict[str, dict[str, Any]]:
        """Each phase's metrics: their medians, where the run has seeds."""
        phases = {
            phase: scores | {name: each["median"] for name, each in self.spread(phase).items()}
            for phase, scores in self.metrics["phases"].items()
        }
        for scores in phases.values():
            if self.lyapunov_per_step and scores.get("valid_time"):
                scores["valid_time"] = round(scores["valid_time"] / self.lyapunov_per_step, 1)
        return phases

    @property
    def scores(self) -> Mapping[str, Any]:
        return self.phases.get(self.phase, {})

    def tables(self) -> dict[str, TextTable]:
        """A sweep's best trials, and the results."""
        found = {"best_trials": sweep.best_points(self.trials)} if self.trials else {}
        if self.run.is_dir():
            found["results"] = results(runs.read_summary(self.run))
        return found

    def figures(
        self, names: Sequence[str] = (), phases: Sequence[str] = (), band: bool = True
    ) -> "dict[Path, Figure]":
        """A sweep's figures and a run's, or those named, by their paths without a suffix."""
        from rcx.report import figures, landscape

        drawn = {self.folder: landscape.figures(self.trials)} if self.trials else {}
        if self.run.is_dir():
            drawn[self.run] = figures.figures(figures.excerpt(runs.read(self.run), phases, band))
        found = {home / "plots" / name: each[name] for home, each in drawn.items() for name in each}
        known = [path.name for path in found]
        if unknown := [name for name in names if name not in known]:
            raise ConfigError(f"--figure: there is no {unknown[0]!r}. There are {', '.join(known)}")
        return {path: figure for path, figure in found.items() if path.name in (names or known)}


def every(runs_dir: Path) -> list[Stored]:
    """Every run and sweep in a folder, oldest first."""
    found = []
    for folder in folders.listing(runs_dir):
        try:
            found.append(Stored.read(folder))
        except RcxError as error:  # one bad folder must not hide the others
            logging.getLogger("rcx").warning("%s", error)
            found.append(Stored(folder.name, {}, {"status": "damaged", "phases": {}}, folder))
    return in_one_unit(found)


def in_one_unit(entries: list[Stored]) -> list[Stored]:
    """If some count their valid time in steps, all do."""
    timed = [e for e in entries if any(s.get("valid_time") for s in e.phases.values())]
    rates = {entry.folder: _lyapunov_per_step(entry.run) for entry in timed}
    if all(rates.values()):
        return entries
    return [replace(entry, lyapunov_per_step=rates.get(entry.folder)) for entry in entries]


def _lyapunov_per_step(run: Path) -> float | None:
    with suppress(RcxError, StopIteration):  # it has no exponent, or is damaged
        stored = npz.read(run / "exhibits.npz", lambda name: name.endswith("lyapunov_per_step"))
        return float(next(iter(stored.values())))
    return None

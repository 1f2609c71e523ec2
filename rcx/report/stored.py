"""What there is to show of a run's or a sweep's folder."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rcx._runtime import npz
from rcx.errors import ConfigError, RcxError
from rcx.report import listing, sweep
from rcx.report.tables import TextTable, results
from rcx.search.table import TrialTable
from rcx.store import folders, runs
from rcx.store.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger("rcx")
UNFINISHED: dict[str, Any] = {"status": "unfinished", "phases": {}, "sweep": {}}
DAMAGED: dict[str, Any] = {"status": "damaged", "phases": {}}


class Stored:
    """A folder. A sweep's settings and results are its winner's, if it has one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._is_sweep = folder, folders.is_sweep(folder)
        run = folder / "best" if self._is_sweep else folder
        self._run = run if run.is_dir() else None
        self._unfinished = self._is_sweep and not folders.is_finished(folder)
        self._metrics = UNFINISHED if self._unfinished else runs.read_metrics(folder)
        self._config = runs.read_config(self._run or folder)

    def entry(self) -> listing.Entry:
        whole = self.folder.resolve()
        name = f"{whole.parent.name}/best" if folders.is_sweep(whole.parent) else whole.name
        return listing.Entry(name, self._config, self._metrics, self.folder)

    def trouble(self) -> str:
        """What went wrong, if anything."""
        if self._unfinished:
            return f"This sweep is unfinished. To go on: {folders.resume_command(self.folder)}"
        return self._metrics.get("message", "")

    def tables(self) -> dict[str, TextTable]:
        """A sweep's best trials; the results; the settings."""
        found = {}
        if self._is_sweep:
            found["best_trials"] = sweep.best_points(TrialTable.read(self.folder))
        if self._run:
            found["results"] = results(runs.read_summary(self._run))
        return found | {"settings": listing.settings(self._config)}

    def main_table(self) -> TextTable:
        """What a paper would print: every point of a sweep, or a run's results."""
        if self._is_sweep:
            return sweep.all_points(TrialTable.read(self.folder))
        return results(runs.read_summary(self.folder))

    def figures(
        self, names: Sequence[str] = (), phases: Sequence[str] = (), band: bool = True
    ) -> "dict[Path, Figure]":
        """A sweep's figures and a run's, or those named, by their paths without a suffix."""
        from rcx.report import landscape
        from rcx.report.figures import figures
        from rcx.report.printing import excerpt

        drawn = {}
        if self._is_sweep:
            drawn[self.folder] = landscape.figures(TrialTable.read(self.folder))
        if self._run:
            drawn[self._run] = figures(excerpt(runs.read(self._run), phases, band))
        found = {home / "plots" / name: each[name] for home, each in drawn.items() for name in each}
        known = [path.name for path in found]
        if unknown := [name for name in names if name not in known]:
            raise ConfigError(f"--figure: there is no {unknown[0]!r}. There are {', '.join(known)}")
        return {path: figure for path, figure in found.items() if path.name in (names or known)}

    def write_page(self, figures: "dict[str, Figure]") -> Path:
        from rcx.report.page import page

        tables, path = self.tables(), self.folder / "report.html"
        last = {"settings": tables.pop("settings")}
        write_text(path, page(self.entry().name, {**tables, **figures, **last}, self.trouble()))
        return path


def entries(runs_dir: Path) -> list[listing.Entry]:
    """Every run and sweep in a folder, oldest first."""
    found = []
    for folder in folders.listing(runs_dir):
        try:
            found.append(Stored(folder).entry())
        except RcxError as error:  # one bad folder must not hide the others
            log.warning("%s", error)
            found.append(listing.Entry(folder.name, {}, DAMAGED, folder))
    return in_one_unit(found)


def in_one_unit(entries: list[listing.Entry]) -> list[listing.Entry]:
    """If some count their valid time in steps, all do."""
    timed = [e for e in entries if any(s.get("valid_time") for s in e.phases.values())]
    rates = {entry.folder: _lyapunov_per_step(entry) for entry in timed}
    if all(rates.values()):
        return entries
    return [replace(entry, lyapunov_per_step=rates.get(entry.folder)) for entry in entries]


def _lyapunov_per_step(entry: listing.Entry) -> float | None:
    run = entry.folder / "best" if "sweep" in entry.metrics else entry.folder
    with suppress(RcxError, StopIteration):  # it has no exponent, or is damaged
        stored = npz.read(run / "exhibits.npz", lambda name: name.endswith("lyapunov_per_step"))
        return float(next(iter(stored.values())))
    return None


def overlaid(entries: Sequence[listing.Entry]) -> "Figure | None":
    """The predictions of several runs in one figure, if they are of the same data."""
    from rcx.report.overlay import MOST_RUNS, overlay

    if len(entries) > MOST_RUNS:
        log.info("Only the first %d runs are overlaid.", MOST_RUNS)
    pairs = zip(listing.labels(entries), entries[:MOST_RUNS], strict=False)
    figure = overlay({label: runs.read(entry.folder) for label, entry in pairs})
    if figure is None:
        log.info("Nothing is overlaid: that takes series or classes, tested on the same data.")
    return figure

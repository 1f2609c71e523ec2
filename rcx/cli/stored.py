"""What there is to show of a run's or a sweep's folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rcx.report import listing, sweep
from rcx.report.tables import TextTable, results
from rcx.search.table import TrialTable
from rcx.store import folders, runs
from rcx.store.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNFINISHED: dict[str, Any] = {"status": "unfinished", "phases": {}, "sweep": {}}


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
        return listing.Entry(name, self._config, self._metrics)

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
        self, phases: Sequence[str] = (), band: bool = True
    ) -> "Iterator[tuple[Path, dict[str, Figure]]]":
        """A sweep's figures and a run's, each with the folder that they belong to."""
        from rcx.report import landscape
        from rcx.report.figures import figures
        from rcx.report.printing import excerpt

        if self._is_sweep:
            yield self.folder, landscape.figures(TrialTable.read(self.folder))
        if self._run:
            yield self._run, figures(excerpt(runs.read(self._run), phases, band))

    def write_page(self, figures: "dict[str, Figure]") -> Path:
        from rcx.report.page import page

        grids, path = self.tables(), self.folder / "report.html"
        last = {"settings": grids.pop("settings")}
        write_text(path, page(self.entry().name, {**grids, **figures, **last}, self.trouble()))
        return path

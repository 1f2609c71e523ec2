"""Where results go: stdout, and the run folder."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rcx.cli.messages import transcript
from rcx.cli.options import shared
from rcx.errors import RcxError
from rcx.store import folders
from rcx.store.files import inert, to_json, write_text

if TYPE_CHECKING:
    from rcx.experiment import Result

log = logging.getLogger("rcx")


def show(*renderables: Any) -> None:
    """Print Rich tables, or text as it is."""
    for each in renderables:
        if isinstance(each, str):
            print(inert(each))
        else:
            from rich.console import Console

            Console(markup=False, emoji=False, highlight=False).print(each)


def spaced(*renderables: Any) -> list[Any]:
    """Those that are not empty, with blank lines between."""
    return [part for each in renderables if each for part in ("", each)][1:]


def show_json(value: dict[str, Any]) -> None:
    """Print one strict JSON object."""
    print(to_json(value))


def present(value: dict[str, Any], *renderables: Any) -> None:
    """Print a command's result: `value` with --json, and else the rest."""
    if shared().json:
        show_json(value)
    else:
        show(*renderables)


@contextmanager
def optional_figures(plots: Path) -> Iterator[Path]:
    """Go on without the figures if they fail: the numbers are worth more."""
    try:
        yield plots
    except Exception as error:
        shutil.rmtree(plots, ignore_errors=True)
        log.warning("The figures failed (%s): `rcx plot` tries again.", error, exc_info=True)


def fill(result: "Result", folder: Path, plots: bool = True) -> None:
    """Write a run's files, figures and log into a folder."""
    from rcx.store import runs

    runs.write(result, folder, shared().command, shared().started)
    if plots and shared().plots:
        from rcx.report.figures import draw

        with optional_figures(folder / "plots") as place:
            draw(result, place)
    log.debug("Finished: %s.", result.metrics.get("message", result.metrics["status"]))
    write_text(folder / "log.txt", transcript())


def finish(result: "Result", name: str) -> None:
    """Save a result as the `latest` run, and print it. A run that diverged exits with 1."""
    from rcx.report.tables import results

    try:
        folder = folders.create(shared().runs_dir, name, partial(fill, result), shared().started)
        folders.mark_latest(folder)
    except OSError:
        if not shared().json:
            show(results(result))  # a full disk need not cost the user the scores
        raise
    present(result.metrics | {"run": folder}, results(result), f"Saved in {folder}")
    if result.metrics["status"] != "ok":
        raise RcxError(result.metrics["message"])

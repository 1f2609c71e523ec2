"""Naming, publishing and finding the folders of runs and sweeps."""

import itertools
import os
import re
import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from rcx import plugins
from rcx._runtime.atomic import flush, temporary
from rcx.errors import DataError, RcxError
from rcx.store.files import write_text

LATEST, PLAN = "latest", "sweep.json"
DATED = re.compile(r"[\d-]{10}T[\d-]{8}_(.+?)(-\d+)?")


def require_writable(runs_dir: Path) -> None:
    """Fail before the work, rather than after it, if its results could not be kept."""
    nearest = next(path for path in (runs_dir, *runs_dir.absolute().parents) if path.exists())
    try:
        (probe := temporary(nearest / "probe")).mkdir()
        probe.rmdir()
    except OSError as error:
        raise RcxError(
            f"nothing can be written in {nearest} ({error.strerror}): choose another --runs-dir"
        ) from None


def _reserve(runs_dir: Path, name: str, started: datetime) -> tuple[Path, Path]:
    """A new hidden draft, and the name that it holds. Making the draft is the lock."""
    runs_dir.mkdir(parents=True, exist_ok=True)
    stem = f"{started:%Y-%m-%dT%H-%M-%S}_" + re.sub(r"[^\w-]+", "_", name)[:50]
    for count in itertools.count(1):
        folder = runs_dir / (stem if count == 1 else f"{stem}-{count}")
        draft = runs_dir / f".{folder.name}.partial"
        try:
            draft.mkdir()
        except FileExistsError:
            continue
        if not folder.exists():
            break
        draft.rmdir()
    return draft, folder


def title(config: Path) -> str:
    """What to call a config's runs: its own name, or that of the run or sweep that it is from."""
    home = config.absolute().parent
    home = home.parent if is_sweep(home.parent) else home
    if dated := DATED.fullmatch(home.name):
        return dated[1]
    return home.name if is_finished(home) else config.stem


def _publish(draft: Path, folder: Path, fill: Callable[[Path], object]) -> Path:
    try:
        fill(draft)
        for path in draft.rglob("*"):
            if path.is_file():
                flush(path)
        draft.rename(folder)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(folder)) from error
    finally:
        # After the rename, the draft's name may be another process's lock.
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def create(
    runs_dir: Path, name: str, fill: Callable[[Path], object], started: datetime | None = None
) -> Path:
    """A new dated folder. It appears at once, with all that `fill` wrote into its draft."""
    return _publish(*_reserve(runs_dir, name, started or datetime.now()), fill)


def replace(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Like `create`, for a folder whose name is fixed, such as a sweep's `best`."""
    if folder.exists():
        remove(folder)
    (draft := temporary(folder)).mkdir()
    return _publish(draft, folder, fill)


def remove(folder: Path) -> None:
    shutil.rmtree(folder.rename(temporary(folder)))  # out of sight before it is incomplete


def mark_latest(folder: Path) -> None:
    """Point `latest` at a folder beside it: a relative link, or else a file with its name."""
    latest = folder.with_name(LATEST)
    if latest.is_dir() and not latest.is_symlink():
        # A copy that followed links left a real folder here, which is not ours to delete.
        latest.rename(latest.with_name(f"{LATEST}-copy-{os.urandom(2).hex()}"))
    link = temporary(latest)
    try:
        link.symlink_to(folder.name, target_is_directory=True)
        link.replace(latest)
    except OSError:
        link.unlink(missing_ok=True)
        if latest.is_symlink():  # Windows renames nothing over a link to a folder
            latest.unlink(missing_ok=True)
        write_text(latest, folder.name + "\n")


def follow(path: str | os.PathLike[str]) -> Path:
    """The path with any `latest` in it replaced by the name of the folder that it stands for."""
    followed = Path()
    for part in Path(os.path.expanduser(path)).parts:  # noqa: PTH111 (pathlib raises on ~name)
        followed /= part
        if part == LATEST and followed.is_symlink():
            followed = followed.parent / followed.readlink()
        elif part == LATEST and followed.is_file():
            with followed.open(encoding="utf-8", errors="replace") as file:
                followed = followed.parent / file.readline(255).strip()
    return followed


def resolve(run: str | os.PathLike[str], runs_dir: Path = Path("runs")) -> Path:
    """The folder of a run or a sweep, from its path or its name in `runs_dir`."""
    for candidate in (follow(run), follow(runs_dir / run)):
        if (candidate / "config.yaml").is_file():
            return candidate
    if Path(run).name == LATEST:
        raise DataError(f"{run} names no run: make one first, such as with: rcx run sine_online")
    raise DataError(f"{run} is not the folder of a run or a sweep: `rcx ls` lists them")


def is_sweep(folder: Path) -> bool:
    return (folder / PLAN).is_file()


def is_finished(folder: Path) -> bool:
    return (folder / "metrics.json").exists()


def resume_command(folder: Path) -> str:
    from rcx.config.text import quoted  # slow to import, and `rcx --help` needs this module

    files = "".join(f" --plugin {quoted(plugin.path)}" for plugin in plugins.imported())
    return f"rcx sweep --resume {quoted(folder)}{files}"


def resolve_run(run: str | os.PathLike[str], runs_dir: Path = Path("runs")) -> Path:
    """Like `resolve`, but a sweep stands for its winner."""
    folder = resolve(run, runs_dir)
    if not is_sweep(folder):
        return folder
    if not is_finished(folder):
        raise DataError(f"the sweep {folder} is unfinished: {resume_command(folder)}")
    if not (folder / "best").is_dir():
        raise DataError(f"the sweep {folder} has no winner, since no trial was usable")
    return folder / "best"


def listing(runs_dir: Path) -> list[Path]:
    """The runs and sweeps in a folder, oldest first, unfinished sweeps included."""
    folders = [path.parent for path in runs_dir.glob("[!.]*/config.yaml")]
    return sorted(
        (folder for folder in folders if not folder.name.startswith(LATEST)),
        key=lambda folder: (folder.name[:19], (folder / "config.yaml").stat().st_mtime_ns),
    )

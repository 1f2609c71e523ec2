"""A run and the updates that descend from it: one process at a time adds to them; old ones go."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rcx._runtime.lock import exclusive
from rcx.errors import DataError
from rcx.store import folders
from rcx.store.files import read_json
from rcx.store.runs import read_config, read_metrics


def origin(folder: Path) -> str:
    """The name of the run, or the sweep, that trained a folder's model."""
    whole = folder.resolve()
    own = whole.parent.name if folders.is_sweep(whole.parent) else whole.name
    return read_json(folder / "metrics.json").get("update", {}).get("origin", own)


def name(folder: Path) -> str:
    """What to call a folder's updates."""
    return folders.title(folder / "config.yaml").removesuffix("_update") + "_update"


@contextmanager
def held(run: str, runs_dir: Path) -> Iterator[Path]:
    """The folder of a run, which no other process can update until the block ends."""
    first = origin(folder := folders.resolve_run(run, runs_dir))
    folders.require_writable(runs_dir)
    runs_dir.mkdir(parents=True, exist_ok=True)
    with exclusive(runs_dir / f".{Path(first).name}.lock") as mine:
        # An update that ended just now may have moved `latest` on.
        if not mine or folders.resolve_run(run, runs_dir) != folder:
            raise DataError(
                f"another update of {first} is running, and one would lack the other's rows. "
                "Try again when it has ended, or to keep both, choose another --runs-dir"
            )
        yield folder


def outdated(runs_dir: Path, keep: int) -> list[Path]:
    """The finished runs and sweeps that are not among the newest `keep` of their kind.

    One that was renamed stays, as does one that a link or a kept run's config names.
    """
    found = [folder for folder in folders.listing(runs_dir) if not folder.is_symlink()]
    newer, old = Counter[str](), set()
    for folder in reversed(found):
        with suppress(DataError):  # what cannot be read is left alone
            if dated := folders.DATED.fullmatch(folder.name):
                newer[kind := f"{dated[1]} {_kind(folder)}"] += 1
                if newer[kind] > keep:
                    old.add(folder)
    links = [path for path in runs_dir.glob("*") if path.is_symlink()]
    links.append(folders.follow(runs_dir / folders.LATEST))
    named = {part for link in links for part in link.resolve().parts}
    waiting = [folder for folder in found if folder not in old or folder.name in named]
    while waiting:
        old.discard(folder := waiting.pop())
        words = re.findall(r"[\w-]+", (folder / "config.yaml").read_text("utf-8", "replace"))
        waiting += old & {runs_dir / word for word in words}
    return [folder for folder in found if folder in old]


def _kind(folder: Path) -> object:
    """Beside its name, what a newer folder must share with this one to stand in for it."""
    trained = read_metrics(folder).get("update", {}).get("origin")
    return folders.is_sweep(folder), trained, read_config(folder)["data"].get("path")

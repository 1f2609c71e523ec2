"""Fetching an image set's files with torchvision, which knows their addresses and checksums."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from rcx.errors import ConfigError, DataError, import_extra

PATIENCE = 20.0  # seconds of silence after which a mirror is given up


def download(dataset: str, names: Sequence[str], folder: Path, mirror: str | None) -> None:
    """Fetch some files of torchvision's `dataset`. Only whole, checked files reach `folder`."""
    by_hand = f"put {', '.join(names)} into {folder}"
    try:
        datasets = import_extra("torchvision.datasets", "torch", f"Downloading {dataset}")
    except ConfigError as error:
        raise ConfigError(f"{error}. Or {by_hand}") from error
    published = getattr(datasets, dataset)
    checksums = dict(published.resources)
    mirrors = [mirror] if mirror else published.mirrors

    def fetch(name: str, scratch: Path) -> None:
        faults = []
        for address in mirrors:
            url = f"{address.rstrip('/')}/{name}"
            logging.getLogger("rcx").info("Downloading %s", url)
            try:
                return datasets.utils.download_url(url, scratch, name, checksums[name])
            except (OSError, HTTPException, RuntimeError, ValueError) as error:
                faults.append(f"{url}: {error}")
        raise DataError(
            f"{dataset} could not be downloaded ({'; '.join(faults)}). "
            f"Set data.mirror to another address, or {by_hand}"
        )

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".download-") as scratch, _timeouts():
            for name in names:
                fetch(name, Path(scratch))
                (Path(scratch) / name).replace(folder / name)
    except OSError as error:
        raise DataError(
            f"{dataset} cannot be saved in {folder} ({error}): set data.root to another folder"
        ) from error


@contextmanager
def _timeouts() -> Iterator[None]:
    """torchvision takes no timeout, and would wait for ever on a mirror that stalls."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(PATIENCE)
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)

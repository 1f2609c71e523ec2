"""Workers of a Dask cluster. They share no file system with the client: all they need travels."""

import io
import logging
import pickle
import queue
import tempfile
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rcx.data.base import Data
from rcx.errors import ConfigError, RcxError, import_extra
from rcx.search.batch import Lost, Outcome, TrialGroup
from rcx.search.files import model_files

log = logging.getLogger("rcx")

CONNECT_SECONDS = 10
BACKLOG = 2  # batches per worker thread: one to run, and one ready while the answer travels


class Cluster:
    """A client of the scheduler at `address`. Workers may come and go."""

    def __init__(self, address: str) -> None:
        self._dask = import_extra("distributed", "cluster", "--scheduler")
        try:
            self._client = self._dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise ConfigError(
                f"no Dask scheduler answers at {address} ({error}): give the address that "
                "`dask scheduler` prints, such as tcp://127.0.0.1:8786"
            ) from error
        self._topic = f"rcx-{uuid.uuid4().hex}"
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._client.subscribe_topic(self._topic, lambda event: self._news.put(event[1]))
        self._running: dict[Any, tuple[TrialGroup, str | None]] = {}  # by future, with its worker
        self._data: dict[str, Any] = {}
        self._files: dict[Path, Any] = {}
        self._threads: dict[str, int] = {}  # by worker
        self._counted = 0.0
        self._count_workers()
        if not self._threads:
            log.info("%s has no workers yet; waiting for them", address)

    def has_room(self) -> bool:
        self._count_workers()
        return len(self._running) < BACKLOG * sum(self._threads.values())

    def submit(self, batch: TrialGroup, data: Data) -> None:
        if batch.source not in self._data:
            self._data = {batch.source: self._send(data)}
        paths = [path for path in model_files(next(iter(batch.configs.values()))) if path.is_file()]
        for path in set(paths) - set(self._files):
            self._files[path] = self._send(path.read_bytes())
        # Left alone, Dask would give every batch to the one worker that holds the data.
        load = Counter(worker for _, worker in self._running.values())
        worker = min(self._threads, key=lambda name: load[name] / self._threads[name])
        future = self._client.submit(
            _run,
            self._topic,
            _pack(batch, paths),
            self._data[batch.source],
            [self._files[path] for path in paths],
            pure=False,
            workers=[worker],
            allow_other_workers=True,
        )
        self._running[future] = batch, worker
        future.add_done_callback(self._news.put)

    def receive(self) -> Iterator[tuple[int, Outcome] | Lost]:
        try:
            news = self._news.get(timeout=1)
        except queue.Empty:
            return
        if isinstance(news, bytes):
            yield pickle.loads(news)
            return
        batch, _ = self._running.pop(news)
        if news.status == "cancelled":
            raise RcxError("the Dask scheduler is gone, or has cancelled the trials")
        error = news.exception() if news.status == "error" else None
        if isinstance(error, self._dask.KilledWorker):
            yield Lost(batch, f"last at {error.last_worker.address}")
        elif error is not None:
            raise RcxError(
                f"the cluster cannot run trials ({type(error).__name__}: {error}): "
                "the scheduler and every worker need the same rcx and plug-ins as this machine"
            ) from error

    def close(self) -> None:
        self._client.close()

    def _count_workers(self) -> None:
        if time.monotonic() - self._counted < 1:
            return
        try:
            self._threads = self._client.nthreads()
        except (OSError, AttributeError, RuntimeError) as error:
            raise RcxError("the Dask scheduler is gone") from error
        self._counted = time.monotonic()

    def _send(self, value: Any) -> Any:
        """A future of `value`. Unlike a scattered one, it survives the workers that hold it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)


def _pack(batch: TrialGroup, paths: list[Path]) -> bytes:
    """Pickle a batch with each of `paths` replaced by its position, for `_run` to fill in."""

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return paths.index(value) if isinstance(value, Path) and value in paths else None

    packed = io.BytesIO()
    Packer(packed).dump(batch)
    return packed.getvalue()


def _run(topic: str, packed: bytes, data: Data, files: list[bytes]) -> None:
    """Run a batch on a worker. Outcomes go back as events, so none waits for the batch's end."""
    from distributed import get_worker

    worker = get_worker()
    with tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, position: int) -> Path:
                return Path(folder, f"{position}.npz")

        for position, content in enumerate(files):
            Path(folder, f"{position}.npz").write_bytes(content)
        for answer in Unpacker(io.BytesIO(packed)).load().run(data):
            worker.log_event(topic, pickle.dumps(answer))

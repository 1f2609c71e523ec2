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

log = logging.getLogger("rcx")

CONNECT_SECONDS = 10
POLL_SECONDS = 1.0  # between two counts of the workers
STARTED_SECONDS = 0.2  # lets a worker's message leave before a suspect trial can kill it


class Cluster:
    """A client of the scheduler at `address`. Workers may come and go.

    Each batch is tied to one worker with a free thread. Left to itself, Dask would queue batches
    on the worker that holds the data, blame them all for its death, and rerun them unseen.
    """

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
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()  # messages and ended futures
        self._client.subscribe_topic(self._topic, lambda event: self._events.put(event[1]))
        self._running: dict[Any, tuple[TrialGroup, str]] = {}  # by future, with its worker
        self._started: set[str] = set()  # what workers said as they began a suspect
        self._data: dict[str, Any] = {}
        self._files: dict[Path, Any] = {}
        self._threads: dict[str, int] = {}  # by worker
        self._counted = 0.0
        self._count_workers()

    def has_room(self, batch: TrialGroup) -> bool:
        return self._free_worker(batch) is not None

    def _free_worker(self, batch: TrialGroup) -> str | None:
        busy = Counter(worker for _, worker in self._running.values())
        reserved = {worker for other, worker in self._running.values() if other.suspect}
        free = (
            worker
            for worker, threads in self._threads.items()
            if worker not in reserved
            and busy[worker] < min(threads, 1 if batch.suspect else threads)
        )
        return min(free, key=busy.__getitem__, default=None)

    def submit(self, batch: TrialGroup, data: Data) -> None:
        if batch.source not in self._data:
            self._data = {batch.source: self._send(data)}
        paths = list(filter(Path.is_file, next(iter(batch.configs.values())).model_files()))
        for path in set(paths) - set(self._files):
            self._files[path] = self._send(path.read_bytes())
        worker, key = self._free_worker(batch) or "", f"trials-{uuid.uuid4().hex}"
        future = self._client.submit(
            _run,
            self._topic,
            f"{key} started" if batch.suspect else None,
            _pack(batch, paths),
            self._data[batch.source],
            [self._files[path] for path in paths],
            key=key,
            workers=[worker],
        )
        self._running[future] = batch, worker
        future.add_done_callback(self._events.put)

    def receive(self) -> Iterator[tuple[int, Outcome] | Lost]:
        """Wait for an outcome or a loss. There is none when only a worker has become free."""
        self._count_workers()
        try:
            event = self._events.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return
        if isinstance(event, bytes):
            yield pickle.loads(event)
        elif isinstance(event, str):
            self._started.add(event)
        elif event in self._running:
            yield from self._ended(event)

    def _ended(self, future: Any) -> Iterator[Lost]:
        """Account for a batch that is done, or whose worker is gone."""
        batch, worker = self._running.pop(future)
        if future.status == "cancelled":
            raise RcxError("the Dask scheduler is gone, or has cancelled the trials")
        error = future.exception() if future.status == "error" else None
        if isinstance(error, self._dask.KilledWorker):
            self._data, self._files = {}, {}  # Dask may have given up on these too
        elif error is not None:
            raise RcxError(
                f"the cluster cannot run trials ({type(error).__name__}: {error}): the scheduler "
                "and every worker need the same rcx and installed plug-ins as this machine"
            ) from error
        if future.status != "finished":
            future.cancel()
            yield Lost(batch, f"at {worker}", f"{future.key} started" in self._started)

    def close(self) -> None:
        self._client.close()

    def _count_workers(self) -> None:
        if time.monotonic() - self._counted < POLL_SECONDS:
            return
        try:
            threads = self._client.run_on_scheduler(_usable_threads)
        except (OSError, AttributeError, RuntimeError) as error:
            raise RcxError("the Dask scheduler is gone") from error
        except ImportError as error:
            raise RcxError(
                f"the Dask scheduler needs the same rcx as this machine ({error})"
            ) from error
        if not any(threads.values()) and (any(self._threads.values()) or not self._counted):
            log.warning(
                "%s has no workers that can run trials: waiting for one to join. "
                "Ctrl-C stops the sweep, and keeps its finished trials.",
                self._client.scheduler.address,
            )
        self._threads, self._counted = threads, time.monotonic()
        for future, (_, worker) in self._running.items():
            if worker not in threads:
                self._events.put(future)  # behind the outcomes that the worker did send

    def _send(self, value: Any) -> Any:
        """A future of `value`. Unlike a scattered one, it survives the workers that hold it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)


def _usable_threads(dask_scheduler: Any) -> dict[str, int]:
    """Each worker's threads; 0 while it is paused for want of memory, or closing."""
    workers = dask_scheduler.workers.items()
    return {name: each.nthreads * (each.status.name == "running") for name, each in workers}


def _pack(batch: TrialGroup, paths: list[Path]) -> bytes:
    """Pickle a batch with each of `paths` replaced by its position, for `_run` to fill in."""

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return paths.index(value) if isinstance(value, Path) and value in paths else None

    packed = io.BytesIO()
    Packer(packed).dump(batch)
    return packed.getvalue()


def _run(topic: str, started: str | None, packed: bytes, data: Data, files: list[bytes]) -> None:
    """Run a batch on a worker. Outcomes go back as events, so none waits for the batch's end."""
    from distributed import get_worker

    worker = get_worker()
    if started:
        worker.log_event(topic, started)
        time.sleep(STARTED_SECONDS)
    with tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, position: int) -> Path:
                return Path(folder, f"{position}.npz")

        for position, content in enumerate(files):
            Path(folder, f"{position}.npz").write_bytes(content)
        for answer in Unpacker(io.BytesIO(packed)).load().run(data):
            worker.log_event(topic, pickle.dumps(answer))

"""Spreads samples over any `concurrent.futures.Executor`, in batches, with a bounded number under way."""

import os
import pickle
import tempfile
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from dspsim.api.data_sets.attempts import Setup
from dspsim.api.data_sets.dask_cluster import Cluster, dask_client, lost_cluster
from dspsim.api.data_sets.threads import DaemonThreads
from dspsim.api.data_sets.worker import Done, digest, run_batch
from dspsim.errors import Error, ErrorCode, invalid

_BATCH_SECONDS = 0.05  # long enough to hide a scheduler's cost for each task
_BATCH_SAMPLES = 256
_BATCH_BYTES = 1 << 21
_LOOK_SECONDS = 0.5


class _Task(NamedTuple):
    future: "Future[Done | None]"
    batch: list[bytes]
    deliveries: int  # how often the program had been sent when this was submitted


def map_on_executor(setup: Setup, samples: Iterable[Any], executor: Executor) -> Generator[Any, None, None]:
    source, tasks, size, delivered = _Batches(samples), deque[_Task](), 1, 0
    with ExitStack() as stack:
        stack.callback(lambda: [task.future.cancel() for task in tasks])
        workers = _Workers(executor, setup, stack)
        broken: Exception | None = None
        while True:
            try:
                if broken is None:
                    workers.look()
                while broken is None and len(tasks) < workers.window and (batch := source.take(size)):
                    tasks.append(workers.submit(batch))
            except Exception as error:  # what has finished is handed out first
                broken = error
            if not tasks:
                break
            try:
                done = workers.wait(tasks)
            except (Exception, CancelledError) as error:
                broken = error
                break
            if done is None and broken is not None:
                break
            if done is None:
                continue
            count = len(tasks.popleft().batch)
            by_time = _BATCH_SECONDS * count / max(done.seconds, 1e-6)
            by_bytes = _BATCH_BYTES * count / max(_nbytes(done.results), 1)
            size = max(1, int(min(by_time, by_bytes, 2 * size, _BATCH_SAMPLES)))
            delivered += count
            yield from done.results
    if broken is not None:
        raise workers.failure(broken, delivered) from broken
    if source.failure is not None:
        raise source.failure


class _Batches:
    """Pickles each sample as it comes, since an iterable may hand out the same array again with new contents."""

    def __init__(self, samples: Iterable[Any]) -> None:
        self._samples: Iterator[Any] = iter(samples)
        self.failure: Exception | None = None  # of the iterable itself

    def take(self, count: int) -> list[bytes]:
        batch: list[bytes] = []
        total = 0
        try:
            for sample in self._samples:
                batch.append(_pickled(sample))
                total += len(batch[-1])
                if len(batch) >= count or total >= _BATCH_BYTES:
                    break
        except Exception as error:
            self.failure, self._samples = error, iter(())
        return batch


class _Workers:
    """Gets the program to each worker once, though an Executor has no way to address one.

    Dask's client can address them. Other workers on this machine read it from a file. If any worker answers that it
    lacks it, it goes with one task for each. Threads get the object itself, and so a user's kernels and not copies.
    """

    def __init__(self, executor: Any, setup: Setup, stack: ExitStack) -> None:
        self._local_setup = setup if isinstance(executor, ThreadPoolExecutor | DaemonThreads) else None
        payload = os.urandom(16) if self._local_setup else pickle.dumps(setup)  # threads need only a key
        self._executor, self._payload, self._key = executor, payload, digest(payload)
        self._path, self._deliveries, self._owed, self._next_look = None, 0, 0, 0.0
        self._cluster = None
        self._count = getattr(executor, "_max_workers", 0) or os.cpu_count() or 1
        if client := dask_client(executor):
            self._executor = executor if client is not executor else client.get_executor(pure=False)
            self._cluster = Cluster(client, self._key, payload)
        elif not self._local_setup:
            with suppress(OSError):  # in a folder, since Windows lets no other process open a temporary file
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dspsim-", ignore_cleanup_errors=True))
                path = Path(folder, "program")
                path.write_bytes(payload)
                self._path = str(path)

    @property
    def window(self) -> int:
        return 2 * self._count + 2

    def look(self, at_once: bool = False) -> None:
        """Follows the workers of a cluster. Raises if it is lost."""
        if self._cluster and (at_once or time.monotonic() >= self._next_look):
            self._deliveries += self._cluster.welcome_workers()
            self._count, self._next_look = self._cluster.threads, time.monotonic() + _LOOK_SECONDS

    def submit(self, batch: list[bytes]) -> _Task:
        payload: bytes | Setup | None = self._local_setup
        if self._owed:
            payload, self._owed, self._deliveries = self._payload, self._owed - 1, self._deliveries + 1
        return _Task(self._executor.submit(run_batch, self._key, self._path, payload, batch), batch, self._deliveries)

    def wait(self, tasks: deque[_Task]) -> Done | None:
        """The first task's results, or None if it is time to look at the workers again."""
        task = tasks[0]
        try:
            task.future.exception(_LOOK_SECONDS)  # on Windows, Ctrl-C is noticed only after a wait has ended
        except TimeoutError:
            return None
        if (done := task.future.result()) is None:
            self.look(at_once=True)
            if not self._owed and task.deliveries == self._deliveries:  # or it may have been sent the program since
                self._owed = self._count
            tasks[0] = self.submit(task.batch)
        return done

    def failure(self, error: BaseException, delivered: int) -> Error:
        if self._cluster:
            with suppress(Exception):
                self.look(at_once=True)  # tasks may hear of a lost scheduler before the client does
            if self._cluster.is_lost:
                return lost_cluster(delivered)
        cause = f"the executor failed after {delivered} sample(s): {type(error).__name__}: {str(error)[:500]}"
        return Error(ErrorCode.Internal, cause)


def _pickled(sample: Any) -> bytes:
    try:
        return pickle.dumps(sample, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        return pickle.dumps(invalid(f"the sample cannot be sent to a worker: {error}"))


def _nbytes(value: Any) -> int:
    return sum(map(_nbytes, value)) if isinstance(value, list | tuple) else int(getattr(value, "nbytes", 64))

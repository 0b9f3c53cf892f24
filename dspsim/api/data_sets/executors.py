"""Spreads samples over any `concurrent.futures.Executor`, in batches, with a bounded number under way."""

import os
import pickle
import tempfile
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from dspsim.api.data_sets.attempts import Setup
from dspsim.api.data_sets.worker import Done, digest, run_batch
from dspsim.errors import Error, ErrorCode, invalid

_BATCH_SECONDS = 0.05  # long enough to hide a scheduler's cost for each task
_BATCH_SAMPLES = 256
_BATCH_BYTES = 1 << 21


class _Task(NamedTuple):
    future: "Future[Done | None]"
    batch: list[bytes]
    deliveries: int  # how often the program had been sent when this was submitted


def map_on_executor(setup: Setup, samples: Iterable[Any], executor: Executor) -> Generator[Any, None, None]:
    source, tasks, size, delivered = _Batches(samples), deque[_Task](), 1, 0
    with ExitStack() as stack:
        stack.callback(lambda: [task.future.cancel() for task in tasks])
        workers = _Workers(executor, pickle.dumps(setup), stack)
        broken: Exception | None = None
        while True:
            while broken is None and len(tasks) < workers.window and (batch := source.take(size)):
                try:
                    tasks.append(workers.submit(batch))
                except Exception as error:  # what has finished is handed out first
                    broken = error
            if not tasks:
                break
            try:
                done = workers.wait(tasks[0])
            except (Exception, CancelledError) as error:
                broken = error
                break
            count = len(tasks.popleft().batch)
            by_time = _BATCH_SECONDS * count / max(done.seconds, 1e-6)
            by_bytes = _BATCH_BYTES * count / max(_nbytes(done.results), 1)
            size = max(1, int(min(by_time, by_bytes, 2 * size, _BATCH_SAMPLES)))
            delivered += count
            yield from done.results
    if broken is not None:
        cause = f"the executor failed after {delivered} sample(s): {type(broken).__name__}: {str(broken)[:500]}"
        raise Error(ErrorCode.Internal, cause) from broken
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

    Dask holds it as a task's result, which it copies to each worker and remakes if they are lost. Other workers on
    this machine read it from a file. If any other answers that it lacks it, it goes with one task for each worker.
    """

    def __init__(self, executor: Any, payload: bytes, stack: ExitStack) -> None:
        self._executor, self._payload, self._key = executor, payload, digest(payload)
        self._path, self._held, self._deliveries, self._owed = None, None, 0, 0
        client = getattr(executor, "_client", executor)
        if type(client).__module__.startswith("distributed."):
            self._executor = executor if client is not executor else client.get_executor(pure=False)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would not outlive a worker
                self._held = client.submit(bytes, payload, pure=False)
            count = sum(client.nthreads().values())
        else:
            count = getattr(executor, "_max_workers", 0)
            with suppress(OSError):
                file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="dspsim-"))  # noqa: SIM115
                file.write(payload)
                file.flush()
                self._path = file.name
        self._count = count or os.cpu_count() or 1
        self.window = 2 * self._count + 2

    def submit(self, batch: list[bytes]) -> _Task:
        payload = self._held
        if self._owed:
            payload, self._owed, self._deliveries = self._payload, self._owed - 1, self._deliveries + 1
        return _Task(self._executor.submit(run_batch, self._key, self._path, payload, batch), batch, self._deliveries)

    def wait(self, task: _Task) -> Done:
        while (done := task.future.result()) is None:
            if not self._owed and task.deliveries == self._deliveries:  # or it may have been sent the program since
                self._owed = self._count
            task = self.submit(task.batch)
        return done


def _pickled(sample: Any) -> bytes:
    try:
        return pickle.dumps(sample, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        return pickle.dumps(invalid(f"the sample cannot be sent to a worker: {error}"))


def _nbytes(value: Any) -> int:
    return sum(map(_nbytes, value)) if isinstance(value, list | tuple) else int(getattr(value, "nbytes", 64))

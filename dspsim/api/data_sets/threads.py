"""The threads of `--jobs`."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any


class DaemonThreads(Executor):
    """Python waits for a `ThreadPoolExecutor`'s calls before it exits. These it abandons, so Ctrl-C acts at once."""

    def __init__(self, count: int) -> None:
        self._max_workers = count  # named as in the standard executors, where the window of batches looks for it
        self._started = 0
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._calls.put((future, partial(function, *args, **kwargs)))
        if self._started < self._max_workers:
            Thread(target=self._work, daemon=True).start()
            self._started += 1
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """Never waits. Each thread ends once the calls that were not cancelled are done."""
        for _ in range(self._started):
            self._calls.put(None)

    def _work(self) -> None:
        for future, call in iter(self._calls.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)

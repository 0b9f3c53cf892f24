"""Who may run at the same time: methods on one memory take turns, and so do all users' kernels."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from dspsim.errors import Error, ErrorCode


class Turns:
    """A lock that is free in the child of a fork, where the thread that held it does not exist."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        _ALL_TURNS.add(self)

    def next(self) -> "threading.Lock":
        """The lock to take. A user's kernel may not wait for it, since its holder may be waiting for that kernel."""
        if self.lock.locked() and USER_CODE.is_running_here():
            raise Error(ErrorCode.InvalidState, "a kernel cannot call a method that is running")
        return self.lock


class UserCode:
    """One user's kernel runs at a time, because C kernels for devices often keep their scratch memory in statics."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._thread: int | None = None

    def is_running_here(self) -> bool:
        return self._thread == threading.get_ident()

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._lock:
            outer, self._thread = self._thread, threading.get_ident()
            try:
                yield
            finally:
                self._thread = outer

    def free(self) -> None:
        self._lock, self._thread = threading.RLock(), None


USER_CODE = UserCode()
_ALL_TURNS = WeakSet[Turns]()


def _free_all() -> None:
    USER_CODE.free()
    for turns in _ALL_TURNS:
        turns.lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_free_all)

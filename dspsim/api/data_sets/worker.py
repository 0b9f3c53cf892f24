"""What runs on an executor's workers. Each keeps the last few programs that it was sent."""

import hashlib
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from dspsim.api.data_sets.attempts import Setup, attempt

_KEPT = 4
_setups: dict[str, Setup] = {}
_lock = threading.Lock()
_thread = threading.local()


class Done(NamedTuple):
    results: list[Any]
    seconds: float


def digest(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()


def run_batch(key: str, path: str | None, payload: bytes | Setup | None, batch: list[bytes]) -> Done | None:
    """`payload`, or the file at `path`, is the pickled setup whose digest is `key`. None asks to be sent it.

    In the caller's own process, `payload` is the setup itself.
    """
    functions: dict[str, Callable[[Any], Any]] = _thread.__dict__.setdefault("functions", {})
    if key not in functions:
        setup = payload if callable(payload) else _setup(key, path, payload)
        if setup is None:
            return None
        _keep(functions, key, setup())
    start = time.perf_counter()
    results = [attempt(functions[key], pickle.loads(sample)) for sample in batch]
    return Done(results, time.perf_counter() - start)


def keep_setup(key: str, payload: bytes) -> None:
    _setup(key, None, payload)


def _setup(key: str, path: str | None, payload: bytes | None) -> Setup | None:
    with _lock:
        if key not in _setups:
            if payload is None and path is not None:
                with suppress(OSError), open(path, "rb") as file:
                    payload = file.read()
            if payload is None or digest(payload) != key:
                return None
            _keep(_setups, key, pickle.loads(payload))
        return _setups[key]


def _keep(cache: dict[str, Any], key: str, value: Any) -> None:
    cache[key] = value
    if len(cache) > _KEPT:
        del cache[next(iter(cache))]

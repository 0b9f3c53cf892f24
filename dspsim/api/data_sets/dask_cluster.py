"""What a Dask cluster needs beyond an Executor's interface: its workers come and go, and so may its scheduler."""

from typing import Any

from dspsim.api.data_sets.worker import keep_setup
from dspsim.errors import Error, ErrorCode

_ANSWER_SECONDS = 60


def dask_client(executor: Any) -> Any:
    """The client that `executor` is or belongs to. None for any other executor."""
    client = getattr(executor, "_client", executor)
    return client if type(client).__module__.startswith("distributed.") else None


class Cluster:
    """Sends the program straight to each worker. As a task's result, it would draw all tasks to its holder."""

    def __init__(self, client: Any, key: str, payload: bytes) -> None:
        self._client, self._key, self._payload = client, key, payload
        self._threads: dict[str, int] = {}
        self._silent = False

    @property
    def threads(self) -> int:
        return sum(self._threads.values())

    @property
    def is_lost(self) -> bool:
        return self._silent or self._client.status != "running"

    def welcome_workers(self) -> bool:
        """Gives the program to those that have joined since the last call, and says whether there were any."""
        try:
            if self.is_lost:
                raise ConnectionError
            known, self._threads = self._threads, self._client.nthreads(callback_timeout=_ANSWER_SECONDS)
            if joined := [address for address in self._threads if address not in known]:
                # A worker that fails here either is gone, or asks for the program and fails where it can be reported.
                self._client.run(keep_setup, self._key, self._payload, workers=joined, on_error="ignore")
        except OSError:
            self._silent = True
            raise
        return bool(joined)


def lost_cluster(delivered: int) -> Error:
    cause = "its scheduler has stopped or cannot be reached, or the client was closed"
    return Error(ErrorCode.AccessFailed, f"the Dask cluster was lost after {delivered} sample(s): {cause}")

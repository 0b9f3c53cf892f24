"""Applies any per-sample function to a stream of samples, in order and in bounded memory."""

from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any

from dspsim.api.data_sets.attempts import Setup, attempt
from dspsim.errors import invalid

if TYPE_CHECKING:
    from concurrent.futures import Executor


def map_samples(
    setup: Setup, samples: Iterable[Any], executor: "Executor | None" = None, frames: bool = False
) -> Generator[Any, None, None]:
    """Yields a result or an `Error` for each sample. A sample that is itself an `Error` is passed through.

    `setup` is called here and now in any case, so that a program that cannot load fails at once.
    """
    if executor is not None and frames:
        raise invalid("consecutive frames depend on each other, so they cannot be spread over workers")
    if executor is not None and not hasattr(executor, "submit"):
        raise invalid(f"expected a concurrent.futures.Executor, found {type(executor).__name__}")
    function = setup()
    if executor is None:
        return (attempt(function, sample) for sample in samples)
    from dspsim.api.data_sets.executors import map_on_executor

    return map_on_executor(setup, samples, executor)

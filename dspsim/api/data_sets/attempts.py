"""The function that is applied to each sample, and one application of it."""

from collections.abc import Callable
from typing import Any

from dspsim.errors import Error

# Makes the per-sample function, once in each thread that needs it. For an executor it must be picklable.
Setup = Callable[[], Callable[[Any], Any]]


def attempt(function: Callable[[Any], Any], sample: Any) -> Any:
    if isinstance(sample, Error):
        return sample
    try:
        return function(sample)
    except Error as error:
        return error

"""Runs a method over many samples, here or on an executor's workers. Private, but for `dspsim.run_samples`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dspsim.api.data_sets.frames import Carry, Feeder, carry_argument
from dspsim.api.data_sets.mapping import map_samples
from dspsim.api.method import interpreter_of
from dspsim.api.program import Program, executable_of
from dspsim.errors import Error, invalid
from dspsim.targets.allowed import Allow, allowed_defects

if TYPE_CHECKING:
    from concurrent.futures import Executor


def run_samples(
    program: Program,
    samples: Iterable[Any],
    *,
    method: str | None = None,
    target: str = "generic",
    threads: int | None = None,
    frames: bool = False,
    executor: "Executor | None" = None,
    errors: Literal["raise", "yield"] = "raise",
    allow: Allow = (),
    carry: Mapping[Any, Any] | None = None,
) -> Iterator[Any]:
    """Yields each sample's list of outputs, in order, and reads only a bounded way ahead.

    A sample is a list of inputs, or one array. Each starts from the method's initial state, unless `frames` makes
    them consecutive. A bad sample's `Error` is raised after all earlier results, or yielded in place of its outputs.
    `carry` gives outputs to inputs of the next frame, as in {1: 1}. Samples may leave those inputs out, for zeros.
    """
    if not isinstance(program, Program):
        raise invalid(f"expected a program from dspsim.load, found {type(program).__name__}")
    if not isinstance(errors, str) or errors not in ("raise", "yield"):
        raise invalid(f"errors must be 'raise' or 'yield', found {errors!r}")
    if not isinstance(frames, int | np.bool_):
        raise invalid(f"frames must be True or False, found {type(frames).__name__}")
    if isinstance(samples, str | bytes) or not (hasattr(samples, "__iter__") or hasattr(samples, "__getitem__")):
        raise invalid(f"expected an iterable of samples, found {type(samples).__name__}")
    pairs = carry_argument(executable_of(program).method(method), carry, frames)
    setup = partial(runner, program, method, target, threads, frames, allowed_defects(allow), pairs)
    results = map_samples(setup, samples, executor, frames)

    def numbered() -> Iterator[Any]:
        with closing(results):
            for number, result in enumerate(results):
                if isinstance(result, Error):
                    result.prefixed(f"sample {number}: ")
                    if errors == "raise":
                        raise result
                yield result

    return numbered()


def runner(
    program: Program,
    name: str | None,
    target: str,
    threads: int | None,
    frames: bool,
    allow: Allow = (),
    carry: Carry = (),
) -> Callable[[Any], list[Any]]:
    method = program.load_method(name, target, threads, allow=allow)
    feeder = Feeder(interpreter_of(method), frames, carry)

    def run(sample: Any) -> list[Any]:
        outputs = method.execute(feeder.inputs(sample if isinstance(sample, list | tuple) else [sample]))
        feeder.keep(outputs)
        return outputs

    return run

"""Times each kernel call of a method on this host."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.kernel import Call
from dspsim.runtime.interpreter import Interpreter

_SECONDS = 1.0  # without a number of runs, stop after this long or this many
_MOST_RUNS = 1000


class KernelTime(NamedTuple):
    instructions: tuple[int, ...]  # those whose work it does; none for a copy that the optimiser added
    kernel: str
    path: str
    seconds: float  # the median over the runs
    operations: int
    bytes: int  # read and written


def profile(interpreter: Interpreter, inputs: Sequence[Any], runs: int | None) -> tuple[list[KernelTime], int]:
    """In execution order, with the number of runs. In a loop, a call's figures are the sums over its repeats."""
    samples: dict[BoundCalls, list[Any]] = {}
    repeats: dict[BoundCalls, int] = {}
    done = 0

    def timed(bound: BoundCalls) -> None:
        if bound not in repeats:
            samples.setdefault(bound, []).append(np.zeros(len(bound.owners) + 1))
        repeats[bound] = repeats.get(bound, 0) + 1
        if (failed := bound.plan.run_timed(samples[bound][-1])) >= 0:
            bound.fail(failed)

    interpreter.execute(inputs)  # makes the plan and touches its memory
    deadline = perf_counter() + _SECONDS
    while done < (runs or _MOST_RUNS) and (runs or not done or perf_counter() < deadline):
        repeats.clear()
        interpreter.reset()
        interpreter.execute_with(inputs, timed)
        done += 1
    return [row for bound, count in repeats.items() for row in _rows(bound, np.median(samples[bound], 0), count)], done


def _rows(bound: BoundCalls, seconds: Any, repeats: int) -> list[KernelTime]:
    steps: dict[int, tuple[Call, list[int]]] = {}
    for index, call in enumerate(bound.owners):
        steps.setdefault(id(call), (call, []))[1].append(index)
    return [
        KernelTime(
            tuple(sorted(set(call.instructions))),
            type(call.kernel).__name__,
            " + ".join(dict.fromkeys(bound.plan.steps[index].path for index in indices)),
            float(seconds[indices].sum()),
            repeats * call.kernel.operations(call.inputs, call.outputs),
            repeats * sum(min(op.nbytes, op.end - op.offset) for op in (*call.inputs, *call.outputs)),
        )
        for call, indices in steps.values()
    ]

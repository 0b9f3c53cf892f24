"""`diff` and `verify` as per-sample functions, for data sets.

A verdict is slow to make, so after the first sample one is made only where some bit differs. The others give None.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

from dspsim.analysis.diff import diff
from dspsim.analysis.repeated_trace import RepeatedTrace
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.verify import verify
from dspsim.api.program import Program
from dspsim.errors import Error
from dspsim.kernels.operand import Storage
from dspsim.program.dtypes import UINT8, Array
from dspsim.program.records import Placement, TensorSpec
from dspsim.runtime.method import Method

SampleJudge = Callable[[Any], Verdict | None]


def diff_samples(program: Program, against: str, frames: bool, options: dict[str, Any]) -> SampleJudge:
    """A sample is the inputs. With `frames`, both targets start each one from the state of `against`."""
    ours, theirs = (program.load_method(options["method"], target, 1) for target in (options["target"], against))
    traces, calls = [RepeatedTrace(theirs), RepeatedTrace(ours)], count()

    def judge(inputs: Sequence[Any]) -> Verdict | None:
        start = _starting_point(program, theirs, frames)
        for arena, storage in ours._memory.arenas.items():
            np.copyto(_bytes(storage), _bytes(theirs._memory.arenas[arena]))
        try:
            same = _same(*(trace.results(inputs) for trace in traces))
        except Error:
            same = False  # `diff` says on which target
        return diff(start, inputs, against=against, **options) if not next(calls) or not same else None

    return judge


def verify_samples(program: Program, threads: int | None, frames: bool, options: dict[str, Any]) -> SampleJudge:
    """A sample is the inputs and the expected outputs. Outputs that the files leave out are not arrays there."""
    method, calls = program.load_method(options["method"], options["target"], threads), count()

    def judge(sample: tuple[Sequence[Any], Sequence[Any]]) -> Verdict | None:
        inputs, given = sample
        start = _starting_point(program, method, frames)
        outputs = method.execute(inputs)
        expected = [e if isinstance(e, np.ndarray | np.generic) else o for e, o in zip(given, outputs, strict=True)]
        needed = not next(calls) or not _same(expected, outputs)
        return verify(start, inputs, expected=expected, **options) if needed else None

    return judge


def _starting_point(program: Program, method: Method, frames: bool) -> Program:
    """Readies `method` for the next sample, and gives a program whose method starts in the same state."""
    if not frames:
        method.reset()
        return program
    arenas = [
        TensorSpec(UINT8, (storage.nbytes,), (0,), placement=Placement(arena, 0), data=_bytes(storage).copy())
        for arena, storage in method._memory.arenas.items()
    ]
    spec = method._spec._replace(values=[*method._spec.values, *arenas])  # later initial values overwrite earlier ones
    resumed = Program(program._spec._replace(methods=[spec]))
    resumed._constants = program._constants
    return resumed


def _bytes(storage: Storage) -> Array:
    assert storage.data is not None
    return storage.data


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    first, second = np.asarray(first), np.asarray(second)
    return bool((first.dtype, first.shape, first.tobytes()) == (second.dtype, second.shape, second.tobytes()))

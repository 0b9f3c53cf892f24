"""`dspsim.reduce`: cuts one instruction out of a method, as a program of its own."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import EXACT, in_memory_order
from dspsim.analysis.diagnose.explain import explain
from dspsim.analysis.evidence.gather import EvidenceOptions, Expected, TraceSource, gather
from dspsim.analysis.evidence.memory_dumps import After, ArenaDumps, TensorDumps
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.replay.lockstep import Replay
from dspsim.analysis.subject import Subject
from dspsim.api.program import Program, executable_of
from dspsim.errors import Site, invalid, memory_errors_reported
from dspsim.formats.files import PathLike, PathOrBytes
from dspsim.formats.guard import inputs_protected, refuse_if_input
from dspsim.formats.tensors.outputs import write_outputs
from dspsim.program.records import (
    MethodSpec,
    OperatorCall,
    Placement,
    ProgramSpec,
    ReferenceList,
    TensorList,
    TensorSpec,
    Value,
)
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.sequence.saving import save_program
from dspsim.targets.allowed import Allow, allowed_defects
from dspsim.targets.target import Target

_ALIGNMENT = 16


def reduce(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] | None = None,
    *,
    path: PathLike,
    instruction: int | None = None,
    etdump: PathOrBytes | None = None,
    debug_buffer: PathOrBytes | None = None,
    log: PathOrBytes | None = None,
    expected: Expected | None = None,
    trace: TraceSource | None = None,
    tensor: TensorDumps | None = None,
    arena: ArenaDumps | None = None,
    after: After | None = None,
    method: str | None = None,
    target: str = "generic",
    allow: Allow = (),
) -> list[str]:
    """Writes a .json, .pte or .h program that holds the instruction's inputs as constants. Returns the files written.

    With evidence, as `verify` takes it, those inputs are the device's, the instruction defaults to the first that
    differs, and the device's results go to NAME.observed.npz. Inputs that the generic kernel computed, in the
    place of a known defect of the target, are an error unless `allow` names it.
    """
    options = EvidenceOptions(etdump, debug_buffer, log, expected, trace, tensor, arena, after)
    return write_case(program, inputs, path, instruction, options, method, target, allow)[1]


def write_case(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] | None,
    path: PathLike,
    instruction: int | None,
    options: EvidenceOptions,
    method: str | None,
    target: str,
    allow: Allow,
) -> tuple[Site, list[str]]:
    """As `reduce`, but it also says which instruction was cut out."""
    if not isinstance(path, str | os.PathLike):
        raise invalid(f"path must be the name of the file to write, found {type(path).__name__}")
    executable = executable_of(program)
    chosen = executable.target(target)
    with memory_errors_reported(), np.errstate(all="ignore"), inputs_protected(executable.files):
        if options.any_given:
            subject, evidence = gather(executable, method, inputs, options, chosen, allow)
        elif instruction is None:
            raise invalid("name the instruction to cut out, or give evidence that shows which one differs")
        else:
            subject = Subject(executable, executable.method(method), allowed=allowed_defects(allow)).comparable()
            evidence = Evidence("", "", [Run(checked_inputs(subject.spec, () if inputs is None else inputs))])
        observed_path = os.path.splitext(path)[0] + ".observed.npz"
        refuse_if_input(observed_path)  # now, or the case would be written without it
        replay, prepared = _replayed_until(Judge(subject, evidence), chosen, instruction)
        _refuse_inputs_of_a_stand_in(replay, prepared)
        files = save_program(path, ProgramSpec([_Cut(replay.interpreter, prepared).method()]), executable.operators)
        observed = replay.observed(prepared)
        if observed and all(isinstance(values, np.ndarray) for values in observed):
            write_outputs(observed_path, observed)
            files.append(observed_path)
        return prepared.site, files


def _replayed_until(judge: Judge, target: Target, instruction: int | None) -> tuple[Replay, Prepared]:
    """Stops just before the chosen execution."""
    run, step = _choose(judge, target, instruction)
    for number, replay in enumerate(judge.replays(target, EXACT, explain)):
        for index, prepared in enumerate(replay):
            if (number, index) == (run, step):
                return replay, prepared
    raise AssertionError("a replay took another path than the one before it")


def _refuse_inputs_of_a_stand_in(replay: Replay, prepared: Prepared) -> None:
    sources = replay.unchecked_before(prepared)
    for step in replay.steps:
        if step.defect and not step.allowed and step.instruction in sources:
            cause = f"the inputs of {prepared.site} come from {step.site}, where {step.defect.cause}"
            raise invalid(f"{cause}. To go past it on the generic kernel: --allow {step.defect.rule}")


def _choose(judge: Judge, target: Target, instruction: int | None) -> tuple[int, int]:
    """The run and the step of the first execution that differs, or failing that of the instruction's first."""
    first = None
    for run, replay in enumerate(judge.replays(target, EXACT, explain)):
        for _ in replay:
            pass
        for index, step in enumerate(replay.steps):
            if instruction in (None, step.instruction) and step.status == "mismatch":
                return run, index
            if step.instruction == instruction and first is None:
                first = run, index
    if instruction is None:
        raise invalid("the evidence blames no single instruction; name the one to cut out")
    if first is None:
        raise invalid(f"the method runs no kernel at instruction {instruction!r}; `dspsim inspect` lists them")
    return first


class _Cut:
    """Builds a method of one instruction, whose arguments are copies of the values that they have now."""

    def __init__(self, interpreter: Interpreter, prepared: Prepared) -> None:
        self._interpreter, self._prepared = interpreter, prepared
        self._values: list[Value] = []
        self._results: list[int] = []
        self._arena_size = 0

    def method(self) -> MethodSpec:
        operator, original = self._prepared.operator, self._interpreter.spec.instructions[self._prepared.instruction]
        assert isinstance(original, OperatorCall)
        if not self._prepared.context.calls:
            raise invalid(f"{self._prepared.site} computes no tensor of its own")
        results = operator.result_names
        named = operator.name_arguments(original.args).items()
        args = {name: self._add(index, name in results, name == operator.mutates) for name, index in named}
        returned = args[results[0]] if len(results) == 1 else self._append(TensorList(tuple(self._results)))
        call = OperatorCall(operator.name, tuple(args.values()) if operator.primitive else (*args.values(), returned))
        return MethodSpec("forward", self._values, (), tuple(self._results), [call], (0, self._arena_size))

    def _add(self, index: int, is_result: bool, is_mutated: bool) -> int:
        original, value = self._interpreter.spec.values[index], self._interpreter.value(index)
        if isinstance(original, ReferenceList):
            items = [item if item < 0 else self._add(item, is_result, is_mutated) for item in original.items]
            return self._append(type(original)(tuple(items)))
        if not isinstance(value, Tensor):
            return self._append(original if isinstance(value, list) else value)
        tensor = TensorSpec(value.dtype, value.shape, value.dim_order)
        if is_mutated or not is_result:
            tensor = tensor._replace(data=in_memory_order(value.view.array(), value.dim_order).view(np.uint8).copy())
        if not is_result and isinstance(original, TensorSpec):  # a kernel that reads past a constant must find the same
            tensor = tensor._replace(following=original.following)
        if is_result:
            tensor = tensor._replace(placement=Placement(1, self._arena_size))
            self._arena_size += -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT
            self._results.append(len(self._values))
        return self._append(tensor)

    def _append(self, value: Value) -> int:
        self._values.append(value)
        return len(self._values) - 1

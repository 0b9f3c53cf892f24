"""Turns each kind of file that comes back from a device into evidence."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import Absent, BoardCheck, Checksum, Observation
from dspsim.analysis.evidence.endings import logged_failure
from dspsim.analysis.evidence.fingerprints import inputs_fingerprint, program_fingerprint
from dspsim.analysis.evidence.printed import precision, printed_outputs
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.errors import Error, invalid
from dspsim.formats.device.console_log import ConsoleLog, LoggedRun
from dspsim.formats.device.etdump import Dump, LostTensor
from dspsim.formats.device.trace import TraceEntry
from dspsim.formats.files import PathLike
from dspsim.formats.tensors.reading import match_sources, read_source
from dspsim.program.dtypes import Array, describe
from dspsim.program.records import MethodSpec, OperatorCall, TensorSpec, TestSet
from dspsim.runtime.inputs import all_ones, checked_inputs, converted
from dspsim.runtime.operator import Operator
from dspsim.runtime.values import flattened
from dspsim.sequence.restarts import with_restarts

FAKE_QUANTIZATION = "come from PyTorch's fake quantization and need not match in every bit"


class Sources:
    """`test_sets` are the method's bundled ones. `inputs` are those that the user gave, checked, or None."""

    def __init__(
        self,
        spec: MethodSpec,
        operators: Mapping[str, Operator],
        test_sets: Sequence[TestSet],
        inputs: list[Any] | None,
    ) -> None:
        self._spec, self._operators, self._inputs = spec, operators, inputs
        self.test_sets = test_sets
        self._has_inputs = any(isinstance(spec.values[index], TensorSpec) for index in spec.inputs)

    def etdump(self, dumped: Dump) -> Evidence:
        evidence = Evidence("the ETDump", "device", [], consecutive=True)
        if not dumped.runs:
            raise invalid("the ETDump holds no values; the runner must set a debug buffer and a debug level")
        for dump in dumped.runs:
            run = self._run(evidence, dump.test_set or 0)
            run.failure = dumped.failure
            run.inputs_assumed = self._inputs is None and self._has_inputs and not self.test_sets
            for instruction, name in dump.kernels.items():
                self._call(evidence, instruction, name)
            logged = defaultdict(list)
            for instruction, value in dump.results:
                logged[instruction].append(value)
            for instruction, values in logged.items():
                indices = self._results(evidence, instruction)
                if not indices or len(values) % len(indices):  # which of them is missing cannot be told
                    reason = f"the dump has {len(values)} of its results, of {len(indices)} in each execution"
                    run.results[instruction, 0].append(Absent(reason))
                    continue
                for count, value in enumerate(values):
                    index = count % len(indices)
                    run.results[instruction, index].append(self._dumped(evidence, value, indices[index]))
            if len(dump.outputs) == len(self._spec.outputs):
                pairs = enumerate(zip(dump.outputs, self._spec.outputs, strict=True))
                run.outputs = {place: self._dumped(evidence, value, index) for place, (value, index) in pairs}
            elif len(dump.outputs) > len(self._spec.outputs):
                raise evidence.foreign(f"it has {len(dump.outputs)} outputs, and the method {len(self._spec.outputs)}")
            if any(isinstance(value, LostTensor) for value in (*dump.outputs, *(value for _, value in dump.results))):
                run.gap = "the debug buffer ends before the last tensor"
            elif len(dump.outputs) < len(self._spec.outputs):
                run.gap = "the ETDump lacks the outputs, which the runtime logs once the method has ended"
        return evidence

    def log(self, log: ConsoleLog) -> Evidence:
        evidence = Evidence("the log", "device", [])
        for arena, size in log.arena_sizes.items():
            ours = self._spec.arena_sizes[arena] if arena < len(self._spec.arena_sizes) else 0
            if size != ours:
                raise evidence.foreign(f"its planned buffer {arena - 1} has {size:,} bytes, and the method's {ours:,}")
        if not any(logged.has_values for logged in log.runs):
            failure = logged_failure(self._spec, log.runs[0]) if log.runs else None
            why = f"; {failure}" if failure else ""
            raise invalid(
                f"the log holds no output values in a form that dspsim reads and no checksums of a golden header{why}"
            )
        evidence.precision = precision(log)
        for logged in log.runs:
            run = self._run(evidence, 0)
            run.failure, run.checksummed = logged_failure(self._spec, logged), logged.is_golden
            if logged.is_golden and not (logged.ended or logged.outputs):
                run.gap = self._unseen_end(logged)
            self._add_checksums(evidence, run, logged)
            run.outputs = printed_outputs(self._spec, evidence, logged)
        return evidence

    def trace(
        self, steps: Sequence[TraceEntry], outputs: list[Any], inputs: list[Any] | None, made_by: str
    ) -> Evidence:
        evidence = Evidence("the trace", "trace", [])
        if made_by:
            evidence.description += f" of {made_by}"
        if self._inputs is None and inputs is not None:
            try:
                self._inputs = checked_inputs(self._spec, inputs)
            except Error as error:
                raise evidence.foreign(error.message) from None
        run = self._run(evidence, 0, needs_inputs=True)
        for step in steps:
            self._call(evidence, step.instruction, step.operator)
            count = len(self._results(evidence, step.instruction))
            if len(step.outputs) != count:
                raise evidence.foreign(f"instruction {step.instruction} has {count} result(s), not {len(step.outputs)}")
            for index, value in enumerate(step.outputs):
                run.results[step.instruction, index].append(_observation(value))
        run.outputs = dict(enumerate(map(_observation, flattened(outputs))))
        return evidence

    def expected(self, given: Sequence[Any]) -> Evidence:
        """Paths, or a value for each output."""
        evidence = Evidence("the expected outputs", "expected", [], of_outputs=True)
        run = self._run(evidence, 0, needs_inputs=True)
        specs = self._spec.output_specs
        if given and all(isinstance(item, str | os.PathLike) for item in given):
            paths: Sequence[PathLike] = given
            sources = match_sources(paths, specs, "output", self._spec.name, self._spec.output_names)
            notes: set[str] = set()
            values = {place: read_source(source, specs[place], notes) for place, source in sources.items()}
            evidence.notes += [f"Expected outputs: {note}." for note in sorted(notes)]
        elif len(given) == len(specs):
            values = dict(enumerate(given))
        else:
            raise invalid(f"method {self._spec.name!r} has {len(specs)} output(s), but {len(given)} are expected")
        run.outputs = {place: _expected(value, specs[place], place) for place, value in values.items()}
        return evidence

    def debugger(self) -> Evidence:
        """A run of which nothing is known yet, for `MemoryDumps` to add to."""
        evidence = Evidence("the dumped memory", "device", [])
        self._run(evidence, 0)
        return evidence

    def bundled(self, test_sets: Sequence[TestSet]) -> Evidence:
        evidence = Evidence("the bundled outputs", "bundled", [], of_outputs=True)
        evidence.notes.append(f"The bundled outputs {FAKE_QUANTIZATION}.")
        specs = self._spec.output_specs
        for test_set in test_sets:
            pairs = enumerate(zip(test_set.expected, specs, strict=False))
            outputs = {place: _expected(value, spec, place) for place, (value, spec) in pairs}
            evidence.runs.append(Run(checked_inputs(self._spec, test_set.inputs), outputs=outputs))
        return evidence

    def _run(self, evidence: Evidence, test_set: int, needs_inputs: bool = False) -> Run:
        """Adds a run, and says which inputs it has unless the user gave them."""
        inputs, note = self._inputs, None
        if inputs is None and self.test_sets:
            if test_set >= len(self.test_sets):
                raise evidence.foreign(f"it ran test set {test_set}, and the program has {len(self.test_sets)}")
            inputs = checked_inputs(self._spec, self.test_sets[test_set].inputs)
            note = f"Inputs: bundled test set {test_set}."
        elif inputs is None:
            if needs_inputs and self._has_inputs:
                raise invalid(f"give the inputs that produced {evidence.description}, with -i or inputs=")
            inputs, note = all_ones(self._spec), "Inputs: all ones, as the stock runners use. Give others with -i."
        if note and self._has_inputs and note not in evidence.notes:
            evidence.notes.append(note)
        evidence.runs.append(Run(inputs))
        return evidence.runs[-1]

    def _call(self, evidence: Evidence, instruction: int, name: str | None = None) -> OperatorCall:
        """`name` is the operator that the evidence has there. An ETDump leaves out its namespace."""
        instructions = self._spec.instructions
        if not 0 <= instruction < len(instructions):
            raise evidence.foreign(f"it has instruction {instruction}, and the method has {len(instructions)} in all")
        call = instructions[instruction]
        if not isinstance(call, OperatorCall):
            raise evidence.foreign(f"it has a result for instruction {instruction}, which calls no kernel")
        if name is not None and name not in (call.operator, call.operator.partition("::")[2]):
            raise evidence.foreign(f"its instruction {instruction} is {name[:200]!r}, and the method's {call.operator}")
        return call

    def _results(self, evidence: Evidence, instruction: int) -> list[int]:
        call = self._call(evidence, instruction)
        return self._operators[call.operator].result_indices(self._spec, call)

    def _dumped(self, evidence: Evidence, value: Any, index: int) -> Observation:
        if not isinstance(value, LostTensor):
            return _observation(value)
        spec = self._spec.values[index]
        if (
            not isinstance(spec, TensorSpec)
            or spec.dtype != value.dtype
            or not (spec.dynamism or spec.shape == value.shape)
        ):
            raise evidence.foreign(f"it has a tensor {describe(*value)} where the method has none")
        return Absent("the debug buffer ends before it")

    def _add_checksums(self, evidence: Evidence, run: Run, logged: LoggedRun) -> None:
        if logged.fingerprints:
            forms = self._spec, with_restarts(self._spec, self._operators)  # earlier releases converted without these
            if logged.fingerprints[0] not in map(program_fingerprint, forms):
                raise evidence.foreign("its golden header was made for another one")
            if logged.fingerprints[1] != inputs_fingerprint(self._spec, run.inputs):
                raise invalid("the log's golden header was made for other inputs; give the same as to `dspsim golden`")
        for instruction, index, value, accepted, golden, outside in logged.checksums:
            if index >= len(self._results(evidence, instruction)):
                raise evidence.foreign(f"instruction {instruction} has no result {index}")
            board_check = None if golden is None else BoardCheck(golden, outside)
            run.results[instruction, index].append(Checksum(value, accepted, board_check))

    def _unseen_end(self, logged: LoggedRun) -> str | None:
        """Without an end marker, only the checksum of the last kernel shows that the method ended."""
        later = self._spec.instructions[logged.checksums[-1].instruction + 1 :] if logged.checksums else ()
        if any(isinstance(call, OperatorCall) and not self._operators[call.operator].primitive for call in later):
            return "a log of version 1 has no end marker, and its header has no checksum of the last instruction"
        return None


def _observation(value: Any) -> Observation:
    if value is None or isinstance(value, str | list):
        return Absent("it is not a number")
    return np.asarray(value)


def _expected(value: Any, spec: Any, place: int) -> Observation:
    if isinstance(value, Absent):
        return value
    if not isinstance(spec, TensorSpec | int | float):
        return Absent("it is not a number")
    return fitted(value, spec, f"expected output {place}")


def fitted(value: Any, spec: TensorSpec | int | float, name: str) -> Array:
    """With the type of `spec`, and with its shape if that is what a flat or squeezed array means."""
    try:
        array = converted(value, spec.dtype if isinstance(spec, TensorSpec) else np.asarray(spec).dtype)
    except Error as error:
        raise error.prefixed(f"{name}: ") from None
    shape = spec.shape if isinstance(spec, TensorSpec) else ()
    lacks_only_unit_sizes = [size for size in shape if size != 1] == [size for size in array.shape if size != 1]
    return array.reshape(shape) if lacks_only_unit_sizes or array.shape == (prod(shape),) else array

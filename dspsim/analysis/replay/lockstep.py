"""Runs a method beside the evidence of another run, and gives each instruction the other run's own inputs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dspsim.analysis.bounds.rules import Bound, bound_of
from dspsim.analysis.comparison.differences import (
    Absent,
    BoardCheck,
    Checksum,
    Observation,
    Printed,
    Tolerance,
    compare,
    crc32,
    differing,
    reproduces,
)
from dspsim.analysis.comparison.maps import difference_maps
from dspsim.analysis.diagnose.case import Allowance, Case
from dspsim.analysis.diagnose.damaged_outputs import DAMAGED_OUTPUT
from dspsim.analysis.diagnose.explain import Diagnosis
from dspsim.analysis.diagnose.places import MemoryMap
from dspsim.analysis.diagnose.trial import Trial
from dspsim.analysis.evidence.endings import is_checksummed, run_failure
from dspsim.analysis.evidence.opaque import is_opaque, take_results
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.analysis.replay.origins import Origin, Origins, instructions_in
from dspsim.analysis.report.records import OPAQUE, Candidate, Comparison, Explanation, KnownDefect
from dspsim.analysis.subject import Subject
from dspsim.errors import Site, invalid
from dspsim.program.dtypes import Array, describe
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Axes, Layout
from dspsim.runtime.values import array_of, dim_order_of, flattened

Explainer = Callable[[Case], Diagnosis]
_UNKNOWN_INPUTS = "it depends on the method's inputs, which were not given, and all ones do not reproduce it"
_ACCEPTED = "the board found this checksum right, so its line is damaged or the header was made for another target"
_TAKEN = "opaque: its results were taken from the evidence"


class Replay:
    """`origins` belongs to the interpreter's memory, and carries over from run to run with it."""

    def __init__(
        self,
        interpreter: Interpreter,
        subject: Subject,
        origins: Origins,
        evidence: Evidence,
        run: Run,
        tolerance: Tolerance,
        explain: Explainer | None = None,
    ) -> None:
        self.interpreter, self._subject = interpreter, subject
        self.steps: list[Comparison] = []
        self.outputs: list[Comparison] = []
        self.executions = Counter[int]()  # by instruction
        self.implied_outputs: dict[int, Array] = {}  # those that the evidence has only as an instruction's result
        self.covers_outputs = True  # each was compared in full, by itself or as an instruction's result
        self._due: list[tuple[Site, bool]] = []  # each checksum that a golden header prints, and whether it came back
        self._unknown_opaque: Site | None = None  # the first whose results the evidence lacks
        self._origins, self._evidence, self._run = origins, evidence, run
        self._added = subject.executable.operators.added
        self._tolerance, self._explain = tolerance, explain
        self._output_diagnoses: dict[tuple[int, int | None], Diagnosis] = {}  # by output and its writer
        self._unused_bounds: dict[Tensor, Bound] = {}  # of results that can be compared only as the method's outputs
        self._last_prepared: dict[int | None, Prepared] = {}  # by instruction
        self._memory, self._allowance = MemoryMap(interpreter.arena_of, subject.executable.spec.file), Allowance()

    def __iter__(self) -> Iterator[Prepared]:
        """Yields each instruction before it runs."""
        interpreter, doubt = self.interpreter, _UNKNOWN_INPUTS if self._run.inputs_assumed else None
        for prepared in interpreter.walk(self._run.inputs):
            if not self.steps:
                for number, value in enumerate(map(interpreter.value, interpreter.spec.inputs)):
                    if isinstance(value, Tensor):
                        self._origins.record(value, Origin(doubt=doubt, is_input=True))
                        self._memory.note_input(value, number)
            yield prepared
            self._last_prepared[prepared.instruction] = prepared
            self._note_due_checksums(prepared)
            self.steps.append(self._opaque_step(prepared) if is_opaque(prepared) else self._step(prepared))
            self.executions[prepared.instruction] += 1
        values = flattened(interpreter.outputs())
        self.outputs = [self._output(index, value) for index, value in enumerate(values)]

    def observed(self, prepared: Prepared) -> list[Observation]:
        """What is known of the results of the instruction that is about to run."""
        execution = self.executions[prepared.instruction]
        found = [self._run.result(prepared.instruction, index, execution) for index in range(len(prepared.outputs))]
        return [self._evidence.absence(prepared.operator) if item is None else item for item in found]

    def unchecked_before(self, prepared: Prepared) -> tuple[int, ...]:
        """The instructions that fed the one which is about to run, since the device's values were last known."""
        return instructions_in(self._origins.feeding(prepared).unchecked)

    @property
    def failure(self) -> str | None:
        """Once it has ended: why the run cannot pass, whatever its values."""
        failure = run_failure(self._run, self._due)
        if failure is None and self._unknown_opaque:
            lack = f"the values of the opaque {self._unknown_opaque} are not in {self._evidence.description}"
            return f"{lack}, so nothing that depends on them can be checked"
        return failure

    def _note_due_checksums(self, prepared: Prepared) -> None:
        for index, result in enumerate(prepared.outputs if self._run.checksummed else ()):
            if is_checksummed(self.interpreter, prepared, result):
                found = self._run.result(prepared.instruction, index, self.executions[prepared.instruction])
                self._due.append((prepared.site, found is not None))

    def _opaque_step(self, prepared: Prepared) -> Comparison:
        at, results = prepared.instruction, prepared.outputs
        origin, reason = Origin(at, is_opaque=True), _TAKEN
        if not take_results(self.interpreter, prepared, self._evidence, self._run, self.executions[at]):
            self._unknown_opaque = self._unknown_opaque or prepared.site
            doubt = f"it depends on the opaque instruction {at}, whose values are unknown"
            origin, reason = Origin(at, unchecked=1 << at, doubt=doubt, is_void=True), "opaque: its values are unknown"
        for result in results:
            self._origins.record(result, origin)
        return Comparison(prepared.site, OPAQUE, _types(results), len(results), reason=reason)

    def _step(self, prepared: Prepared) -> Comparison:
        results, observed, origin = prepared.outputs, self.observed(prepared), self._origins.feeding(prepared)
        step = Comparison(prepared.site, prepared.context.label.value, _types(results), len(results))
        step.registered = prepared.operator.registered or prepared.operator.name in self._added
        if prepared.defect:
            step.defect = KnownDefect(prepared.defect.rule, prepared.defect.cause)
            step.allowed = prepared.defect.rule in self._subject.allowed
        written: list[Tensor] = results if prepared.context.calls else []
        stale = [self._memory.note_write(tensor, prepared.instruction) for tensor in written if self._explain]
        bound = bound_of(prepared, self._subject.executable.operators) if self._tolerance.approximate else None
        self.interpreter.run(prepared)
        origin = self._beside_golden_values(step, results, observed, origin)
        self._judge(step, results, observed, origin, bound)
        for index, result in enumerate(written):
            self._unused_bounds.pop(result, None)
            if bound and isinstance(observed[index], Absent):
                self._unused_bounds[result] = bound._replace(intervals=[bound.intervals[index]])

        known: list[Any] = list(observed)
        if step.status == "mismatch" and self._explain:
            step.explanation, reproduced, step.bits, step.candidates = self._diagnose(prepared, observed, stale, origin)
            if reproduced:
                known = [other if _board_check(other) else ours for ours, other in zip(reproduced, known, strict=True)]
        elif step.status == "unchecked" and self._explain and not origin.doubt:
            self._diagnose_outputs(prepared, stale, origin)

        doubt = self._doubt_late_dump(step)
        for result, values in zip(results, known, strict=True):
            if isinstance(result, Tensor) and not result.raw.constant and (written or not isinstance(values, Absent)):
                settled = self._settle(step, result, values, origin)
                self._origins.record(result, settled._replace(doubt=doubt) if doubt else settled)
        return step

    def _doubt_late_dump(self, step: Comparison) -> str | None:
        """A result that was saved later may have been right when it was written, and when its readers read it."""
        at, found = step.instruction, step.explanation
        if step.status != "mismatch" or at is None:
            return None
        stop = min(self._run.dumped_after.get((at, difference.result), at) for difference in step.differences)
        if stop <= at or (found and found.explained and found.cause != DAMAGED_OUTPUT):
            return None
        if found and found.explained:
            step.explanation = Candidate(found.cause, False, found.text, found.targets)
            step.candidates = (step.explanation,)
        step.reason = f"it was dumped only after instruction {stop}, so it may have been right, and overwritten by then"
        return f"it depends on the result of instruction {at}, which may have been overwritten after it was read"

    def _beside_golden_values(
        self, step: Comparison, results: Sequence[Any], observed: Sequence[Observation], origin: Origin
    ) -> Origin:
        """A board's own check counts only if its golden values are the simulation's."""
        checks = [
            (result, check) for result, other in zip(results, observed, strict=True) if (check := _board_check(other))
        ]
        if all(check.golden == crc32(array_of(result), dim_order_of(result)) for result, check in checks):
            return origin
        if not any(earlier.status == "mismatch" for earlier in self.steps):
            cause = f"its values for {step.site} are not those of {self.interpreter.target.name}"
            raise invalid(
                f"the log's golden header was made for another target: {cause}. Give the same as to `dspsim golden`"
            )
        doubt = f"at instruction {step.instruction}, the board went on from golden values that a mismatch has outdated"
        return origin._replace(doubt=origin.doubt or doubt, is_void=True)

    def _settle(self, step: Comparison, result: Tensor, known: Observation, source: Origin) -> Origin:
        """Puts the other run's values in the result's place, if they are known."""
        assert step.instruction is not None
        origin = Origin(step.instruction, source.scale)
        if isinstance(known, np.ndarray):
            np.copyto(result.view.array(), known)
        elif _board_check(known) and not source.is_void:
            pass  # the board went on from the same values as the simulation
        elif isinstance(known, Absent) or (source.doubt and step.status == "unchecked"):
            origin = origin._replace(
                unchecked=source.unchecked | 1 << step.instruction, doubt=source.doubt, is_void=source.is_void
            )
        elif step.status == "mismatch":
            origin = origin._replace(doubt=f"it depends on instruction {step.instruction}, whose values are unknown")
        return origin

    def _judge(
        self,
        item: Comparison,
        values: Sequence[Any],
        observed: Sequence[Observation],
        origin: Origin,
        bound: Bound | None,
    ) -> None:
        item.scale, item.bound = origin.scale, bound.name if bound else ""
        absent = [other.reason for other in observed if isinstance(other, Absent)]
        for index, (value, other) in enumerate(zip(values, observed, strict=True)):
            if isinstance(other, Absent):
                continue
            ours = array_of(value)
            self._evidence.check_fits(ours, other, str(item.site) if item.output is None else f"output {item.output}")
            interval = bound.intervals[index] if bound else None
            if difference := compare(ours, other, dim_order_of(value), origin.scale, self._tolerance, interval):
                if isinstance(other, np.ndarray) and self._explain:
                    maps = difference_maps(ours, other, differing(ours, other), self._axes(item, ours.ndim))
                    difference = replace(difference, maps=maps)
                item.differences.append(replace(difference, result=index))
                if (check := _board_check(other)) and check.outside:
                    item.reason = f"the board found {check.outside:,} of its elements outside their bound"
                elif check and bound is None:
                    item.reason = "the board found it within its bound, which counts only with --approximate"
                elif isinstance(other, Checksum) and other.accepted:
                    item.reason = _ACCEPTED
            if isinstance(other, Printed) and len(other.values) < ours.size:
                item.reason = f"the log shows only {len(other.values)} of the {ours.size:,} values"
        if origin.is_void:
            item.reason, item.differences = origin.doubt or "", []
        elif any(difference.failing != 0 for difference in item.differences):
            if origin.doubt:
                item.reason, item.differences = origin.doubt, []
            else:
                item.status = "mismatch"
                item.suspects = tuple(i for i in instructions_in(origin.unchecked) if i != item.instruction)
        elif absent:
            item.reason = absent[0]
        else:
            item.status = "tolerated" if item.differences else "match"

    def _axes(self, item: Comparison, rank: int) -> Axes:
        prepared = self._last_prepared.get(item.instruction)
        return prepared.operator.traits.result_axes(prepared.given, rank) if prepared else Layout.UNKNOWN.axes(rank)

    def _diagnose(
        self, prepared: Prepared, observed: list[Observation], stale: list[Array], origin: Origin
    ) -> Diagnosis:
        """Hypotheses need the memory as it was before the instruction, so the stale bytes are put back meanwhile."""
        assert self._explain is not None
        simulated = [array_of(result).copy() for result in prepared.outputs]
        for result, values in zip(prepared.outputs, stale, strict=False):
            np.copyto(array_of(result), values)
        case = Case(
            Trial(prepared, self._subject.executable.operators),
            simulated,
            observed,
            stale,
            dim_orders=[dim_order_of(result) for result in prepared.outputs],
            reads_inputs=origin.is_input,
            reads_state=origin.is_state,
            defect=prepared.defect.cause if prepared.defect else None,
            memory=self._memory,
            inputs_known=not origin.unchecked,
            allowance=self._allowance,
        )
        diagnosis = self._explain(case)
        for result, values in zip(prepared.outputs, simulated[: len(stale)], strict=False):
            np.copyto(array_of(result), values)
        return diagnosis

    def _diagnose_outputs(self, prepared: Prepared, stale: list[Array], origin: Origin) -> None:
        """Evidence of the method's outputs alone can still explain the instruction that writes one."""
        outputs = flattened(self.interpreter.outputs())
        places = [
            next((i for i, output in enumerate(outputs) if output is result), None) for result in prepared.outputs
        ]
        observed = [Absent("") if place is None else self._run.output(place) for place in places]
        for place, result, other in zip(places, prepared.outputs, observed, strict=True):
            if not self._evidence.fits(array_of(result), other):
                return
            if place is not None and not reproduces(array_of(result), other, dim_order_of(result)):
                diagnosis = self._diagnose(prepared, observed, stale, origin._replace(is_input=False))
                if diagnosis.explanation.fits or not origin.unchecked:
                    self._output_diagnoses[place, prepared.instruction] = diagnosis._replace(reproduced=None)

    def _output(self, index: int, value: Any) -> Comparison:
        origin = self._origins.of([value]) if isinstance(value, Tensor) else Origin()
        writer = next((step for step in reversed(self.steps) if step.instruction == origin.instruction), None)
        site = None if origin.instruction is None else self.interpreter.spec.site(origin.instruction)
        item = Comparison(site, writer.label if writer else "", _types([value]), output=index)
        observed = self._run.output(index)
        self._judge(
            item, [value], [observed], origin, self._unused_bounds.get(value) if isinstance(value, Tensor) else None
        )
        if isinstance(observed, Absent) and writer and writer.status != "unchecked":
            item.reason += f", but checked as the result of instruction {writer.instruction}"
            if isinstance(self._run.result(writer.instruction or 0, 0, 0), np.ndarray):
                self.implied_outputs[index] = array_of(value).copy()
        elif origin.is_opaque and item.status != "mismatch":
            item.status, item.reason = "unchecked", _TAKEN
        elif item.reason and not isinstance(value, str | None):
            self.covers_outputs = False
        if item.status == "mismatch":
            if diagnosis := self._output_diagnoses.get((index, origin.instruction)):
                item.explanation, item.candidates = diagnosis.explanation, diagnosis.candidates
            fits = item.explanation and item.explanation.fits
            if not fits and writer and writer.status != "unchecked" and not origin.unchecked:
                text = f"it is not what the same evidence gives for instruction {writer.instruction}, which wrote it"
                item.explanation = Explanation("overwritten", False, text)
        return item


def _board_check(observed: Observation) -> BoardCheck | None:
    return observed.board_check if isinstance(observed, Checksum) else None


def _types(values: Sequence[Any]) -> str:
    first = [describe(v.dtype, v.shape) if isinstance(v, Tensor) else type(v).__name__ for v in values[:1]]
    return f"{first[0]} +{len(values) - 1}" if len(values) > 1 else "".join(first)

"""What `check` finds by running the method: on one sample, and summed over many."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dspsim.analysis.checks.accesses import accesses_of
from dspsim.analysis.checks.flow import Flow
from dspsim.analysis.checks.instructions import findings_for, non_finite
from dspsim.analysis.checks.loops import LoopRun
from dspsim.analysis.checks.saturation import SaturationCounter
from dspsim.analysis.checks.severities import failure, finding
from dspsim.analysis.diagnose.trial import Trial
from dspsim.analysis.report.findings import Finding
from dspsim.analysis.subject import Subject
from dspsim.api.data_sets.frames import Carry, Feeder, completed
from dspsim.api.program import Program
from dspsim.errors import Error, Site, memory_errors_reported
from dspsim.program.records import Shape, TensorSpec
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor


@dataclass
class RunFindings:
    """What one sample showed."""

    findings: list[Finding] = field(default_factory=list)
    saturation: SaturationCounter = field(default_factory=SaturationCounter)
    notes: list[str] = field(default_factory=list)


class RunChecker:
    """Takes a sample's inputs. `unswept` are the instructions that could not be looked at without any."""

    def __init__(
        self,
        program: Program,
        method: str,
        target: str,
        unswept: frozenset[int],
        frames: bool,
        carry: Carry,
        runs: bool,
    ) -> None:
        subject = Subject.of(program, method)
        self._spec, self._table = subject.spec, subject.executable.operators
        self._unswept, self._carry = unswept, carry
        self._interpreter = subject.load(subject.executable.target(target), past_defects=True) if runs else None
        self._feeder = Feeder(self._interpreter, frames, carry) if self._interpreter else None
        self._accesses = accesses_of(self._spec, self._table)
        flow = Flow(self._spec, self._accesses)
        self._loops = LoopRun(self._spec, self._accesses, flow) if flow.loops else None

    def __call__(self, sample: Sequence[Any]) -> RunFindings:
        given = self._feeder.inputs(sample) if self._feeder else completed(self._spec, self._carry, sample)
        inputs, run = checked_inputs(self._spec, given), RunFindings()
        for number, (index, value) in enumerate(zip(self._spec.inputs, inputs, strict=True)):
            run.findings += self._past_bound(None, f"input {number}", index, np.shape(value))
        if self._interpreter is not None:
            with memory_errors_reported(), np.errstate(all="ignore"):
                self._run(inputs, run)
        return run

    def _run(self, inputs: list[Any], run: RunFindings) -> None:
        interpreter, unswept = self._interpreter, set(self._unswept)
        assert interpreter is not None and self._feeder is not None
        if self._loops and (endless := self._loops.findings(interpreter, inputs, interpreter.save_state())):
            run.findings += endless
            run.notes.append("The method was not run on inputs on which a loop cannot end.")
            return
        within_bounds = not run.findings  # past that, all later shapes follow
        try:
            for prepared in interpreter.walk(inputs):
                if prepared.defect:
                    run.findings.append(failure(prepared.site, prepared.defect))
                if prepared.instruction in unswept:
                    unswept.remove(prepared.instruction)
                    run.findings += findings_for(prepared, self._table, lambda operand: operand.constant)
                if within_bounds and (past := self._results_past_bounds(prepared)):
                    run.findings += past
                    within_bounds = False
                run.findings += non_finite(prepared, lambda operand: True)
                run.saturation.add(prepared.site, Trial(prepared, self._table))
                interpreter.run(prepared)
            self._feeder.keep()
        except Error as error:
            run.findings.append(failure(error.site, error))
            place = f" at instruction {error.site.instruction}" if error.site else ""
            run.notes.append(f"The run on the inputs ended{place}.")

    def _results_past_bounds(self, prepared: Prepared) -> list[Finding]:
        results = zip(self._accesses[prepared.instruction].results, prepared.outputs, strict=False)
        tensors = [(index, value) for index, value in results if isinstance(value, Tensor)]
        return [
            item
            for index, value in tensors
            for item in self._past_bound(prepared.site, "its result", index, value.shape)
        ]

    def _past_bound(self, site: Site | None, name: str, index: int, shape: Shape) -> Iterator[Finding]:
        """The runtime compares only the number of elements, but an export's bounds hold for each dimension."""
        tensor = self._spec.values[index]
        if isinstance(tensor, TensorSpec) and tensor.dynamism and len(shape) == len(tensor.shape):
            for dimension, (size, bound) in enumerate(zip(shape, tensor.shape, strict=True)):
                if size > bound:
                    message = (
                        f"dimension {dimension} of {name} is {size}, past its bound of {bound}; the runtime accepts "
                        "that, since the elements fit, but the program was not exported for it"
                    )
                    details = {"value": index, "dimension": dimension, "size": size, "bound": bound}
                    yield finding(site, "dimension-past-bound", message, **details)


class RunTotals:
    """It does not grow with the samples: of a rule at one place, it keeps the first sample's findings."""

    def __init__(self) -> None:
        self.samples = 0
        self.saturation = SaturationCounter()
        self.notes: dict[str, None] = {}
        self._first: dict[tuple[int | None, str], tuple[int, list[Finding]]] = {}
        self._counts = Counter[tuple[int | None, str]]()

    def add(self, number: int, run: RunFindings) -> None:
        self.samples += 1
        self.saturation.merge(run.saturation)
        self.notes |= dict.fromkeys(run.notes)
        self._counts.update({(item.instruction, item.rule) for item in run.findings})
        for item in run.findings:
            first, items = self._first.setdefault((item.instruction, item.rule), (number, []))
            if first == number and item not in items:
                items.append(item)

    def findings(self, is_data_set: bool, known: Collection[tuple[int | None, str, str]]) -> Iterator[Finding]:
        """`known` has the instruction, the rule and the message of those that need no inputs."""
        for key, (first, items) in self._first.items():
            for item in items:
                if (*key, item.message) in known:
                    continue
                if is_data_set:
                    message = f"in sample {first}, {item.message} ({self._counts[key]:,} of {self.samples:,} samples)"
                    details = item.details | {"sample": first, "samples": self._counts[key]}
                    item = finding(item.site, item.rule, message, **details)
                yield item
        yield from self.saturation.findings()

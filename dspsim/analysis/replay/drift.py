"""Lets the simulation run by itself, so that each instruction inherits all the differences before it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from dspsim.analysis.comparison.differences import compare
from dspsim.analysis.evidence.opaque import is_opaque, take_results
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.analysis.report.records import Comparison, VerdictRecord
from dspsim.program.dtypes import Array
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.values import array_of, dim_order_of, flattened


def measure_drift(
    interpreter: Interpreter, evidence: Evidence, run: Run, verdict: VerdictRecord, implied: Mapping[int, Array]
) -> None:
    """Sets the `drift` of each step and output. `implied` are outputs that the evidence has only as results."""
    steps: dict[int | None, list[Comparison]] = {}
    for step in verdict.steps:
        steps.setdefault(step.instruction, []).append(step)
    executions = Counter[int]()

    def measure(item: Comparison, value: object, observed: object) -> None:
        if item.drift is None and isinstance(observed, np.ndarray) and evidence.fits(array_of(value), observed):
            item.drift = compare(array_of(value), observed, dim_order_of(value), item.scale, verdict.tolerance)

    for prepared in interpreter.walk(run.inputs):
        at, execution = prepared.instruction, executions[prepared.instruction]
        executions[at] += 1
        if is_opaque(prepared):
            take_results(interpreter, prepared, evidence, run, execution)
        interpreter.run(prepared)
        for step in steps.get(at, [])[execution : execution + 1]:
            for index, result in enumerate(prepared.outputs):
                measure(step, result, run.result(at, index, execution))
    for index, (item, value) in enumerate(zip(verdict.outputs, flattened(interpreter.outputs()), strict=False)):
        measure(item, value, implied.get(index, run.output(index)))

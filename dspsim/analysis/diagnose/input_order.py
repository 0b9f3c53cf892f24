"""An input that the firmware filled in another layout. Outputs alone can show that, with one more run for each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import reproduces
from dspsim.analysis.diagnose.explain import BY_CHANCE, FEW, summed_up
from dspsim.analysis.diagnose.hypotheses import order_words, other_orders, reinterpreted
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.analysis.report.records import Candidate
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.subject import Subject
from dspsim.errors import Error
from dspsim.runtime.values import array_of, dim_order_of, flattened
from dspsim.targets.target import Target

_MOST_RUNS = 24


def explain_by_input_order(verdict: Verdict, subject: Subject, evidence: Evidence, target: Target) -> None:
    """Gives the mismatching outputs that cause, if it reproduces all outputs of the only run."""
    wrong = [item for item in verdict.outputs if item.status == "mismatch"]
    run, *others = evidence.runs
    if (
        others
        or run.results
        or not any(item.suspects or not (item.explanation and item.explanation.fits) for item in wrong)
    ):
        return
    if not (fitting := list(_fitting_orders(subject, run, target))):
        return
    is_few = sum(item.difference.count or 0 for item in wrong if item.difference) <= FEW
    for item in wrong:
        own = [item.explanation] if item.explanation and item.explanation.explained else item.candidates
        causes = [Candidate("layout", False, text) for text in fitting]
        causes += [Candidate(other.cause, False, other.text, other.targets) for other in own]
        item.explanation = summed_up(causes, [BY_CHANCE] if is_few else [])
        item.candidates = tuple(causes) if item.explanation.candidate else ()


def _fitting_orders(subject: Subject, run: Run, target: Target) -> Iterator[str]:
    interpreter = subject.load(target, past_defects=True)
    start, runs = interpreter.save_state(), 0
    for number, (index, value) in enumerate(zip(subject.spec.inputs, run.inputs, strict=True)):
        if not isinstance(value, np.ndarray):
            continue
        own = dim_order_of(interpreter.value(index))
        for order in other_orders(value.shape, own):
            fed = reinterpreted(value, order, own)
            if np.array_equal(fed, value) or (runs := runs + 1) > _MOST_RUNS:
                continue
            interpreter.restore_state(start)
            try:
                outputs = flattened(interpreter.execute([*run.inputs[:number], fed, *run.inputs[number + 1 :]]))
            except Error:
                continue
            if _reproduces(outputs, flattened(interpreter.outputs()), run):
                yield f"input {number} was filled {order_words(order)}, which is not its layout"


def _reproduces(outputs: list[Any], tensors: list[Any], run: Run) -> bool:
    pairs = enumerate(zip(outputs, tensors, strict=True))
    return all(reproduces(array_of(ours), run.output(place), dim_order_of(tensor)) for place, (ours, tensor) in pairs)

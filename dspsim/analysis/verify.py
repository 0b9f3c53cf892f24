"""`dspsim.verify`: compares a simulated run with what came back from a device."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from dspsim.analysis.builds.search import BuildSearch
from dspsim.analysis.comparison.differences import EXACT, Tolerance
from dspsim.analysis.diagnose.explain import FEW, explain
from dspsim.analysis.diagnose.input_order import explain_by_input_order
from dspsim.analysis.evidence.gather import EvidenceOptions, Expected, TraceSource, gather, same_inputs
from dspsim.analysis.evidence.memory_dumps import After, ArenaDumps, TensorDumps
from dspsim.analysis.evidence.next_dump import next_dump
from dspsim.analysis.evidence.opaque import Opaque
from dspsim.analysis.evidence.places import placed_calls
from dspsim.analysis.evidence.runs import Evidence
from dspsim.analysis.evidence.sources import FAKE_QUANTIZATION, Sources
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.report.records import Comparison
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.report.wording import extent
from dspsim.analysis.subject import Subject
from dspsim.api.program import Program, executable_of
from dspsim.errors import Error, invalid, memory_errors_reported
from dspsim.formats.files import PathOrBytes
from dspsim.ops.table import OperatorTable
from dspsim.targets.allowed import Allow
from dspsim.targets.target import Target


def verify(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] | None = None,
    *,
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
    atol: float = 0,
    rtol: float = 0,
    lsb: float = 0,
    allow: Allow = (),
    opaque: Opaque = (),
    approximate: bool = False,
) -> Verdict:
    """Compares a run on `target` with one kind of evidence, or without any with a .bpte's own outputs.

    `etdump`, `debug_buffer` and `log` are paths or bytes. `expected` is a list of the outputs, or the files that hold
    them. `trace` is a trace file, or the records of `Method.trace`. Evidence that checks nothing is an `Error`.
    `tensor` maps instructions to their results, and `arena` arenas to their bytes `after` an instruction, as a debugger
    saved them. They stand alone, or add to the other evidence.
    `allow` names known defects of the target that the generic kernel may stand in for, and `opaque` operators whose
    results are to be taken from the evidence. With `approximate`, an operator whose bits depend on a maths library or
    a compiler passes within its own bound, and all others stay exact.
    """
    executable, tolerance = executable_of(program), Tolerance(atol, rtol, lsb, approximate)
    chosen = executable.target(target)
    options = EvidenceOptions(etdump, debug_buffer, log, expected, trace, tensor, arena, after)
    with memory_errors_reported(), np.errstate(all="ignore"):
        subject, evidence = gather(executable, method, inputs, options, chosen, allow, opaque)
        verdict = verdict_against(subject, evidence, chosen, tolerance, mention_bundled=options.any_given)
        if options.any_given and (len(evidence.runs) == 1 or not evidence.consecutive):
            run = evidence.runs[0]
            with suppress(Error):  # left to itself, the simulation may fail where the replay did not
                verdict.next_dump = next_dump(verdict, run, cache(partial(placed_calls, subject, chosen, run.inputs)))
        return verdict


def verdict_against(
    subject: Subject, evidence: Evidence, target: Target, tolerance: Tolerance, mention_bundled: bool = True
) -> Verdict:
    """The verdict of `verify`, for one call and for each sample of a data set alike."""
    judge = Judge(subject, evidence)
    search = BuildSearch(judge, subject, evidence, target)
    matching_targets = search.matching_targets
    verdict = judge.verdict(target, tolerance, partial(explain, likely_targets=matching_targets))
    if _candidates_add_up(verdict) and matching_targets():
        verdict = judge.verdict(target, tolerance, partial(explain, likely_targets=matching_targets, confirmed=True))
    if verdict.failure:
        return verdict
    _refuse_if_empty_or_inconsistent(verdict, evidence)
    if any(item.differences for item in (*verdict.steps, *verdict.outputs)):
        verdict.matching_targets = matching_targets()
        verdict.closest_build = None if verdict.matching_targets else search.closest_build(verdict)
        if not verdict.matching_targets:
            explain_by_input_order(verdict, subject, evidence, target)
        verdict.notes += _other_target_note(verdict) + _other_export_note(verdict, subject.executable.operators)
    if mention_bundled:
        verdict.notes += _bundled_note(subject, target, evidence)
    return verdict


def unexplained_verdict(subject: Subject, evidence: Evidence, target: Target, tolerance: Tolerance) -> Verdict:
    """For evidence of the outputs alone: the statuses of `verdict_against`, with no search for a cause or a build."""
    verdict = Judge(subject, evidence).verdict(target, tolerance, None)
    if not verdict.failure:
        _refuse_if_empty_or_inconsistent(verdict, evidence)
    return verdict


def _candidates_add_up(verdict: Verdict) -> bool:
    """Whether a target is only a candidate somewhere, though the mismatches together are more than chance would fit."""
    found = [(item.explanation, item.difference) for item in verdict.mismatches if item.explanation and item.difference]
    elements = sum(difference.count or (FEW + 1 if why.explained else 1) for why, difference in found)
    return len(found) > 1 and elements > FEW and any(why.candidate and why.targets for why, _ in found)


def _refuse_if_empty_or_inconsistent(verdict: Verdict, evidence: Evidence) -> None:
    items = [*verdict.outputs, *verdict.steps]
    if all(item.status == "unchecked" for item in items):
        reasons = dict.fromkeys(item.reason for item in (verdict.steps if evidence.runs[0].results else items))
        raise invalid(f"nothing could be checked against {evidence.description}: {'; '.join(list(reasons)[:2])}")
    garbled = sum(map(_is_garbled, verdict.steps))
    checked = len(verdict.steps) - verdict.counts["unchecked"]
    if evidence.consecutive and garbled >= 4 and garbled > 2 / 3 * checked:
        cause = f"at {garbled} of {checked} instructions, most values are far off. Is it from another run or program?"
        raise invalid(f"the debug buffer does not belong to this ETDump: {cause}")


def _is_garbled(step: Comparison) -> bool:
    found, why = step.difference, step.explanation
    unexplained = why is not None and not why.fits and why.cause != "last-bits"
    return unexplained and found is not None and (found.failing or 0) > found.elements / 2 and (found.steps or 0) > 8


def _other_target_note(verdict: Verdict) -> list[str]:
    """A real device seldom matches any target in full, since its approximate operators have their own last bits."""
    explained = Counter(name for item in verdict.mismatches if item.explanation for name in item.explanation.targets)
    if verdict.matching_targets or verdict.closest_build or not explained:
        return []
    name, count = explained.most_common(1)[0]
    if count == 1:
        return []
    return [f"{name} explains {count} of the {len(verdict.mismatches)} mismatches. Try --target {name}."]


def _other_export_note(verdict: Verdict, operators: OperatorTable) -> list[str]:
    checked = [step for step in verdict.steps if step.status != "unchecked"]
    layers = [step for step in checked if operators[step.operator].traits.is_weighted_layer]
    if len(layers) > 1 and all(map(_is_garbled, layers)):
        return ["Every layer with weights is far off. Was the device flashed with another export of this network?"]
    return []


def _bundled_note(subject: Subject, target: Target, evidence: Evidence) -> list[str]:
    inputs = evidence.runs[0].inputs
    test_sets = subject.executable.test_sets(subject.spec)
    test_sets = [item for item in test_sets if item.expected and same_inputs(inputs, item.inputs)]
    if not test_sets:
        return []
    try:
        bundled = Sources(subject.spec, {}, (), None).bundled(test_sets[:1])
        outputs = Judge(subject, bundled).verdict(target, EXACT, None).outputs
    except Error as error:
        return [f"The bundled outputs could not be compared: {error}"]
    if any(item.status == "unchecked" for item in outputs):
        return []
    found = [f"in output {item.output}, {extent(item.difference)}" for item in outputs if item.difference]
    here = "; ".join(found[:3]) or "they equal the simulation's"
    return [f"Not counted: the bundled outputs, which {FAKE_QUANTIZATION}. Here, {here}."]

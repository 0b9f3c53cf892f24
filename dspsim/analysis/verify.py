"""`dspsim.verify`: compares a simulated run with what came back from a device."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import EXACT, Tolerance, differing
from dspsim.analysis.diagnose.explain import explain
from dspsim.analysis.evidence.runs import Evidence
from dspsim.analysis.evidence.sources import FAKE_QUANTIZATION, Sources
from dspsim.analysis.machines import as_program, new_machine
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.report.verdict import Comparison, Verdict
from dspsim.analysis.report.wording import extent
from dspsim.api.program import PathOrBytes, Program, _read
from dspsim.errors import Error, invalid, memory_errors_reported
from dspsim.formats.device.console_log import read_console_log
from dspsim.formats.device.etdump import read_etdump
from dspsim.formats.device.trace import is_trace, read_trace
from dspsim.formats.files import PathLike
from dspsim.program.records import TestSet
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.method import TraceStep

Expected = PathLike | Sequence[Any]
TraceSource = PathLike | Sequence[TraceStep]
_LAYER = re.compile("linear|fully_connected|conv")


def verify(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] | None = None,
    *,
    etdump: PathOrBytes | None = None,
    debug_buffer: PathOrBytes | None = None,
    log: PathOrBytes | None = None,
    expected: Expected | None = None,
    trace: TraceSource | None = None,
    method: str | None = None,
    target: str = "generic",
    atol: float = 0,
    rtol: float = 0,
    lsb: float = 0,
) -> Verdict:
    """Compares a run on `target` with one kind of evidence, or without any with a .bpte's own outputs.

    `etdump`, `debug_buffer` and `log` are paths or bytes. `expected` is a list of the outputs, or the files that hold
    them. `trace` is a trace file, or the records of `Method.trace`. Evidence that checks nothing is an `Error`.
    """
    program, tolerance = as_program(program), Tolerance(atol, rtol, lsb)
    with memory_errors_reported(), np.errstate(all="ignore"):
        name, evidence = gather(program, inputs, etdump, debug_buffer, log, expected, trace, method, target)
        judge = Judge(program, name, evidence)
        matching_targets = cache(partial(judge.matching_targets, target))
        verdict = judge.verdict(target, tolerance, partial(explain, likely_targets=matching_targets))
        _refuse_if_empty_or_inconsistent(verdict, evidence)
        if any(item.differences for item in (*verdict.steps, *verdict.outputs)):
            verdict.matching_targets = matching_targets()
            verdict.notes += _other_target_note(verdict) + _other_export_note(verdict)
        if any(source is not None for source in (etdump, log, expected, trace)):
            verdict.notes += _bundled_note(program, name, target, evidence)
        return verdict


def gather(
    program: Program,
    inputs: Sequence[Any] | None,
    etdump: PathOrBytes | None,
    debug_buffer: PathOrBytes | None,
    log: PathOrBytes | None,
    expected: Expected | None,
    trace: TraceSource | None,
    method: str | None,
    target: str,
) -> tuple[str, Evidence]:
    """The method's name, and the evidence."""
    if (etdump is None) != (debug_buffer is None):
        raise invalid("an ETDump and its debug buffer go together: the one describes the tensors, the other holds them")
    if sum(source is not None for source in (etdump, log, expected, trace)) > 1:
        raise invalid("give only one of an ETDump, a log, expected outputs and a trace")
    if isinstance(expected, str | os.PathLike):
        expected = [expected]
    if expected is not None and not isinstance(expected, list | tuple):
        raise invalid(f"expected must be a list of the outputs, or a path; found {type(expected).__name__}")
    if expected and len(expected) == 1 and isinstance(expected[0], str | os.PathLike) and is_trace(expected[0]):
        trace, expected = expected[0], None
    console = None if log is None else read_console_log(_read(log)[0].decode("utf-8", "replace"))
    saved = read_trace(trace) if isinstance(trace, str | os.PathLike) else None
    named = console.method if console else saved.method if saved else None
    if named is not None and (named not in program.method_names or method not in (None, named)):
        raise invalid(f"the {'log' if console else 'trace'} is of another method, {named[:200]!r}")

    machine = new_machine(program, method or named, target)
    spec = machine.spec
    given = None if inputs is None else checked_inputs(spec, inputs)
    sources = Sources(spec, machine.operators, program._spec.test_sets, given)
    if etdump is not None and debug_buffer is not None:
        return spec.name, sources.etdump(read_etdump(_read(etdump)[0], _read(debug_buffer)[0]))
    if console is not None:
        return spec.name, sources.log(console)
    if saved is not None:
        if given is not None and not _same(given, saved.inputs):
            raise invalid("the trace was made from other inputs; it holds its own, so give none")
        return spec.name, sources.trace(saved.steps, saved.outputs, saved.inputs, repr(saved.target[:40])[1:-1])
    if trace is not None:
        if not isinstance(trace, list | tuple) or not all(isinstance(step, TraceStep) for step in trace):
            raise invalid("trace must be a path, or a list of the records that Method.trace returns")
        return spec.name, sources.trace(trace, [], None, "")
    if expected is not None:
        return spec.name, sources.expected(expected)
    test_sets = [item for item in sources.test_sets if item.expected and (given is None or _same(given, item.inputs))]
    if not test_sets:
        raise invalid(
            "there is nothing to compare with: give --etdump and --debug-buffer, --log, --expected or --trace"
        )
    return spec.name, sources.bundled(test_sets)


def _same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    pairs = [(np.asarray(a), np.asarray(b)) for a, b in zip(first, second, strict=False) if isinstance(a, np.ndarray)]
    alike = all((a.dtype, a.shape) == (b.dtype, b.shape) and not differing(a, b).any() for a, b in pairs)
    return alike and len(first) == len(second)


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
    unexplained = why is not None and not why.explained and why.cause != "last-bits"
    return unexplained and found is not None and (found.failing or 0) > found.elements / 2 and (found.steps or 0) > 8


def _other_target_note(verdict: Verdict) -> list[str]:
    """A real device seldom matches any target in full, since its approximate operators have their own last bits."""
    explained = Counter(name for item in verdict.mismatches if item.explanation for name in item.explanation.targets)
    if verdict.matching_targets or not explained:
        return []
    name, count = explained.most_common(1)[0]
    return [f"{name} explains {count} of the {len(verdict.mismatches)} mismatches. Try --target {name}."] * (count > 1)


def _other_export_note(verdict: Verdict) -> list[str]:
    layers = [step for step in verdict.steps if step.status != "unchecked" and _LAYER.search(step.operator)]
    note = "Every layer with weights is far off. Was the device flashed with another export of this network?"
    return [note] * (len(layers) > 1 and all(map(_is_garbled, layers)))


def _bundled_note(program: Program, method: str, target: str, evidence: Evidence) -> list[str]:
    inputs = evidence.runs[0].inputs
    test_sets: list[TestSet] = [
        item
        for item in program._spec.test_sets
        if item.method == method and item.expected and _same(inputs, item.inputs)
    ]
    if not test_sets:
        return []
    try:
        bundled = Sources(program._method_spec(method), {}, (), None).bundled(test_sets[:1])
        outputs = Judge(program, method, bundled).verdict(target, EXACT, None).outputs
    except Error as error:
        return [f"The bundled outputs could not be compared: {error}"]
    found = [f"in output {item.output}, {extent(item.difference)}" for item in outputs if item.difference]
    here = "; ".join(found[:3]) or "they equal the simulation's"
    return [f"Not counted: the bundled outputs, which {FAKE_QUANTIZATION}. Here, {here}."]

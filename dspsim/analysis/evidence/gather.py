"""Reads the evidence that a caller names, and finds the method that it is of."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import differing
from dspsim.analysis.evidence.memory_dumps import After, ArenaDumps, MemoryDumps, TensorDumps
from dspsim.analysis.evidence.opaque import Opaque, with_opaque
from dspsim.analysis.evidence.places import placed_calls
from dspsim.analysis.evidence.runs import Evidence
from dspsim.analysis.evidence.sources import Sources
from dspsim.analysis.subject import Subject
from dspsim.api.executable import Executable
from dspsim.api.method import TraceStep
from dspsim.errors import invalid
from dspsim.formats.device.etdump import read_etdump
from dspsim.formats.device.runner_logs import read_log
from dspsim.formats.device.trace import is_trace, read_trace
from dspsim.formats.files import PathLike, PathOrBytes, read_path_or_bytes
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.memory import block_sizes
from dspsim.targets.allowed import Allow, allowed_defects
from dspsim.targets.target import Target
from dspsim.text.words import MOST_LISTED

Expected = PathLike | Sequence[Any]
TraceSource = PathLike | Sequence[TraceStep]


class EvidenceOptions(NamedTuple):
    """As `verify` and `reduce` take them."""

    etdump: PathOrBytes | None
    debug_buffer: PathOrBytes | None
    log: PathOrBytes | None
    expected: Expected | None
    trace: TraceSource | None
    tensor: TensorDumps | None = None
    arena: ArenaDumps | None = None
    after: After | None = None

    @property
    def any_given(self) -> bool:
        return any(source is not None for source in self)

    @property
    def has_memory(self) -> bool:
        return any(source is not None for source in (self.tensor, self.arena, self.after))


def gather(
    executable: Executable,
    method: str | None,
    inputs: Sequence[Any] | None,
    options: EvidenceOptions,
    target: Target,
    allow: Allow = (),
    opaque: Opaque = (),
) -> tuple[Subject, Evidence]:
    """Without any option, the evidence is a bundled program's own outputs. A debugger's dumps add to any other."""
    subject, evidence = _recorded(executable, method, inputs, options, allow, opaque)
    if options.has_memory:
        dumps = MemoryDumps(subject.spec, placed_calls(subject, target, evidence.runs[0].inputs))
        if options.tensor is not None:
            dumps.read_tensors(options.tensor)
        if options.arena is not None or options.after is not None:
            dumps.read_arenas(options.arena, options.after)
        dumps.add_to(evidence)
    return subject, evidence


def _recorded(
    executable: Executable,
    method: str | None,
    inputs: Sequence[Any] | None,
    options: EvidenceOptions,
    allow: Allow,
    opaque: Opaque,
) -> tuple[Subject, Evidence]:
    etdump, debug_buffer, log, expected, trace, *_ = options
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
    console = None if log is None else read_log(read_path_or_bytes(log)[0].decode("utf-8-sig", "replace"))
    saved = read_trace(trace) if isinstance(trace, str | os.PathLike) else None
    named = console.method if console else saved.method if saved else None
    if named is not None and (named not in executable.method_names or method not in (None, named)):
        raise invalid(f"the {'log' if console else 'trace'} is of another method, {named[:200]!r}")

    spec = executable.method(method or named)
    subject = with_opaque(Subject(executable, spec, allowed=allowed_defects(allow)).comparable(), opaque)
    executable = subject.executable
    executable.check_loadable(spec)
    given = None if inputs is None else checked_inputs(spec, inputs)
    sources = Sources(spec, executable.operators, executable.test_sets(spec), given)
    if etdump is not None and debug_buffer is not None:
        return subject, sources.etdump(read_etdump(read_path_or_bytes(etdump)[0], read_path_or_bytes(debug_buffer)[0]))
    if console is not None:
        return subject, sources.log(console)
    if saved is not None:
        if given is not None and not same_inputs(given, saved.inputs):
            raise invalid("the trace was made from other inputs; it holds its own, so give none")
        evidence = sources.trace(saved.steps, saved.outputs, saved.inputs, repr(saved.target[:40])[1:-1])
        if saved.state is not None:
            sizes = [block.size for block in saved.state]
            if block_sizes(spec) not in (sizes, sizes[:-1]):  # a last block may hold variables
                raise evidence.foreign("the memory that its frame starts from has other arenas")
            subject = subject._replace(state=saved.state)
            evidence.notes.append(f"This is frame {saved.frame}, from the state that the trace holds.")
        if saved.allowed:
            rules = ", ".join(repr(rule[:80])[1:-1] for rule in saved.allowed[:MOST_LISTED])
            evidence.description += f" (made with --allow {rules})"
        return subject, evidence
    if trace is not None:
        if not isinstance(trace, list | tuple) or not all(isinstance(step, TraceStep) for step in trace):
            raise invalid("trace must be a path, or a list of the records that Method.trace returns")
        return subject, sources.trace(trace, [], None, "")
    if expected is not None:
        return subject, sources.expected(expected)
    if options.has_memory:
        return subject, sources.debugger()
    test_sets = [
        item for item in sources.test_sets if item.expected and (given is None or same_inputs(given, item.inputs))
    ]
    if not test_sets:
        raise invalid(
            "there is nothing to compare with: give --etdump and --debug-buffer, --log, --expected or --trace,"
            " or a debugger's --tensor or --arena"
        )
    return subject, sources.bundled(test_sets)


def same_inputs(first: Sequence[Any], second: Sequence[Any]) -> bool:
    pairs = [(np.asarray(a), np.asarray(b)) for a, b in zip(first, second, strict=False) if isinstance(a, np.ndarray)]
    alike = all((a.dtype, a.shape) == (b.dtype, b.shape) and not differing(a, b).any() for a, b in pairs)
    return alike and len(first) == len(second)

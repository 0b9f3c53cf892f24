"""`dspsim.check`: finds trouble in a program before it is flashed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dspsim.analysis.checks.accesses import accesses_of
from dspsim.analysis.checks.budget import NOT_BUDGETED, over_budget
from dspsim.analysis.checks.flow import Flow
from dspsim.analysis.checks.instructions import findings_for
from dspsim.analysis.checks.loops import LoopRun, loops_without_exit
from dspsim.analysis.checks.lost_biases import LostBiases
from dspsim.analysis.checks.memory import memory_findings
from dspsim.analysis.checks.registration import unregistered_operators
from dspsim.analysis.checks.releases import release_findings
from dspsim.analysis.checks.runs import RunChecker, RunTotals
from dspsim.analysis.checks.severities import failure, finding, severities
from dspsim.analysis.report.findings import Finding, Findings
from dspsim.analysis.subject import Subject
from dspsim.api.data_sets.attempts import Setup
from dspsim.api.data_sets.frames import Carry
from dspsim.api.program import Program, load
from dspsim.errors import Error, invalid, memory_errors_reported
from dspsim.formats.files import PathOrBytes
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.loading import check_loadable
from dspsim.runtime.sweep import Sweep
from dspsim.targets.allowed import Allow, allowed_rules
from dspsim.text.words import numbered

if TYPE_CHECKING:
    from concurrent.futures import Executor

Budget = int | Mapping[int, int] | None


def check(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] | None = None,
    *,
    method: str | None = None,
    target: str = "generic",
    budget: Budget = None,
    strict: bool = False,
    allow: Allow = (),
    samples: Iterable[Any] | None = None,
    frames: bool = False,
    executor: "Executor | None" = None,
) -> Findings:
    """Errors are certainly wrong on `target`, and warnings may be. With `inputs`, it also runs the method.

    `budget` is the bytes that all arenas together may take, or the bytes of each arena by its number, from 1.
    With `strict`, warnings fail too. `allow` silences rules. `samples` are many lists of inputs, which are streamed:
    each from the initial state, perhaps on an `executor`, or as `frames` each from the state that the last one left.
    """
    if samples is None and (frames or executor is not None):
        raise invalid("frames and executor need samples")
    if samples is not None and (inputs is not None or not isinstance(samples, Iterable)):
        raise invalid("give either inputs, or samples as an iterable of lists of inputs")
    loaded = program if isinstance(program, Program) else load(program)
    examination = Examination(loaded, method, target, budget, strict, allow)
    if inputs is not None:
        given = checked_inputs(examination.subject.spec, inputs)
        examination.totals.add(0, examination.setup(frames=False)()(given))
    if samples is not None:
        from dspsim.api.data_sets.mapping import map_samples

        lists = ([sample] if isinstance(sample, np.ndarray) else sample for sample in samples)
        with closing(map_samples(examination.setup(frames), lists, executor, frames)) as results:
            for number, result in enumerate(results):
                if isinstance(result, Error):
                    raise result.prefixed(f"sample {number}: ")
                examination.totals.add(number, result)
        if not examination.totals.samples:
            raise invalid("there are no samples")
    return examination.report(is_data_set=samples is not None)


class Examination:
    """Looks at the program alone when it is made. The caller may then run `setup` on samples, and add to `totals`."""

    def __init__(
        self, program: Program, method: str | None, target: str, budget: Budget, strict: bool, allow: Allow
    ) -> None:
        self._allowed = allowed_rules(allow, severities())
        self._program, self._target_name, self._strict = program, target, bool(strict)
        self.subject = Subject.of(program, method)
        self.totals = RunTotals()
        spec, executable = self.subject.spec, self.subject.executable
        self._choice, table = executable.choice(target), executable.operators
        named = spec.operator_names
        check_loadable(spec, named, table.why_missing)  # an unknown operator is a finding here, and no reason to stop
        self._notes = [NOT_BUDGETED] if budget or budget == 0 else []
        with memory_errors_reported(), np.errstate(all="ignore"):
            interpreter = executable.interpreter(spec, self._choice.target, past_defects=True)
            sweep, accesses = interpreter.sweep(), accesses_of(spec, table)
            flow = Flow(spec, accesses)
            endless = list(loops_without_exit(spec, flow))
            if flow.loops and not endless and not (loops := LoopRun(spec, accesses, flow)).needs_inputs:
                endless = loops.findings(interpreter, None)
                self._notes += loops.notes
            self._found = [
                *over_budget(spec, budget),
                *memory_findings(spec, accesses, flow, executable),
                *endless,
                *self._swept(interpreter, sweep),
                *release_findings(self.subject, interpreter.target),
            ]
        self._unswept = frozenset(sweep.skipped)
        self._why_not_run = ""
        if not all(name in table for name in named):
            self._why_not_run = "an operator is unknown"
        elif endless:
            self._why_not_run = "a loop cannot end"

    def setup(self, frames: bool, carry: Carry = ()) -> Setup:
        """Makes the function that takes one sample's inputs. It can be pickled for workers."""
        names = self.subject.spec.name, self._target_name
        return partial(RunChecker, self._program, *names, self._unswept, frames, carry, runs=not self._why_not_run)

    def report(self, is_data_set: bool = False) -> Findings:
        spec, target, totals = self.subject.spec, self._choice.target, self.totals
        found = {(item.instruction, item.rule, item.message): item for item in self._found}
        for item in totals.findings(is_data_set, known=found.keys()):
            found[item.instruction, item.rule, item.message] = item
        ordered = sorted(found.values(), key=lambda item: -1 if item.instruction is None else item.instruction)
        notes = [*self._notes, *totals.notes]
        if totals.samples and self._why_not_run:
            notes.append(f"The method was not run on the inputs, since {self._why_not_run}.")
        if self._unswept and (self._why_not_run or not totals.samples):
            notes.append(f"Not checked, since it takes inputs: {numbered('instruction', self._unswept)}.")
        elif self._unswept and not target.release_is_known:
            skipped = numbered("instruction", self._unswept)
            notes.append(f"Not compared with other releases, since it takes inputs: {skipped}.")
        return Findings(
            spec.name,
            target.name,
            [item for item in ordered if item.rule not in self._allowed],
            list(spec.arena_sizes[1:]),
            totals.saturation.totals(),
            notes,
            self._strict,
            [item for item in ordered if item.rule in self._allowed],
            target.release.name,
            self._choice.words,
        )

    def _swept(self, interpreter: Interpreter, sweep: Sweep) -> Iterator[Finding]:
        build, table = interpreter.target.name, self.subject.executable.operators
        biases, unregistered = LostBiases(self.subject.spec), unregistered_operators(interpreter)
        for site, prepared, defect, refusal in sweep:
            if site.operator not in table:
                yield finding(site, "unknown-operator", table.why_missing(site.operator))
            elif site.operator in unregistered:
                message = f"a stock {build} build does not register it, so yours must, or the method won't load"
                yield finding(site, "unregistered-operator", message)
            yield from (failure(site, error) for error in (defect, refusal) if error)
            if prepared is not None:
                yield from findings_for(prepared, table, sweep.is_known)
            if site.operator in table:
                yield from biases.findings(site, interpreter, sweep.is_known)

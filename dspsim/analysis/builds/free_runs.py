"""Runs a whole method on many builds, for evidence of its outputs alone. The builds share what they compute alike."""

from collections.abc import Hashable
from typing import NamedTuple

from dspsim.analysis.builds.variants import base_of
from dspsim.analysis.comparison.differences import reproduces
from dspsim.analysis.evidence.opaque import is_opaque
from dspsim.analysis.evidence.runs import Evidence
from dspsim.analysis.releases import computation_of
from dspsim.analysis.subject import Subject
from dspsim.errors import Error
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array
from dspsim.program.records import OperatorCall, TensorSpec
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.machine import DataNeededError, Prepared
from dspsim.runtime.traits import Effect
from dspsim.runtime.values import array_of, dim_order_of, flattened
from dspsim.targets.operators import operators_for
from dspsim.targets.target import Target

_FEWEST_INSTRUCTIONS = 3  # fewer are replayed as quickly, and without a copy of the memory


class WrongRun(NamedTuple):
    asked: frozenset[str]  # the build traits that some instruction asked about
    computations: tuple[Hashable, ...]


class _Variant(NamedTuple):
    """An instruction on one core and release, in each build that has these `traits` of those `asked` about."""

    asked: frozenset[str]
    traits: frozenset[str]
    computation: Hashable
    bound: BoundCalls


class FreeRuns:
    """It serves straight methods of static shapes, whose instructions can be prepared again in any order."""

    def __init__(self, subject: Subject, evidence: Evidence, target: Target) -> None:
        self._evidence, self._run, self._table = evidence, evidence.runs[0], subject.executable.operators
        self._interpreter = subject.load(target, past_defects=True)
        self._instructions = list(self._interpreter.walk(self._run.inputs))  # none runs, so the memory is at its start
        self._start = self._interpreter.save_state()
        self._variants: dict[tuple[Target, int], list[_Variant]] = {}  # by core and release, and instruction
        self._bound: dict[tuple[int, Hashable], BoundCalls] = {}  # by instruction and computation
        self._is_wrong: dict[tuple[BoundCalls, ...], bool] = {}

    @classmethod
    def of(cls, subject: Subject, evidence: Evidence, target: Target) -> "FreeRuns | None":
        spec, run = subject.spec, evidence.runs[0]
        is_static = not any(isinstance(value, TensorSpec) and value.dynamism for value in spec.values)
        is_straight = all(isinstance(instruction, OperatorCall) for instruction in spec.instructions)
        is_worthwhile = len(spec.instructions) >= _FEWEST_INSTRUCTIONS
        if run.results or run.inputs_assumed or not (is_static and is_straight and is_worthwhile):
            return None
        try:
            runs = cls(subject, evidence, target)
        except Error:
            return None
        views = [item.outputs[0] for item in runs._instructions if item.operator.traits.effect is Effect.VIEW]
        return runs if len(set(views)) == len(views) and not any(map(is_opaque, runs._instructions)) else None

    def wrong_run(self, build: Target) -> WrongRun | None:
        """None unless the build is sure to give other outputs than the evidence has."""
        try:
            base = base_of(build)
            variants = [self._variant(prepared, build, base) for prepared in self._instructions]
            steps = tuple(variant.bound for variant in variants)
            if steps not in self._is_wrong:
                self._is_wrong[steps] = self._gives_other_outputs(steps)
        except (Error, DataNeededError):
            return None
        if not self._is_wrong[steps]:
            return None
        asked = frozenset[str]().union(*(variant.asked for variant in variants))
        return WrongRun(asked, tuple(variant.computation for variant in variants))

    def _variant(self, prepared: Prepared, build: Target, base: Target) -> _Variant:
        known = self._variants.setdefault((base, prepared.instruction), [])
        for variant in known:
            if build.build_traits & variant.asked == variant.traits:
                return variant
        operator = operators_for(build, self._table)[prepared.operator.name]
        call = self._interpreter.spec.instructions[prepared.instruction]
        assert isinstance(call, OperatorCall)
        context = KernelRuntimeContext(build, operator.label, prepared.instruction, _constant)
        operator.form_for(call.args).prepare(context, prepared.given)
        key = prepared.instruction, computation_of(context).calls
        if key not in self._bound:
            self._bound[key] = BoundCalls(context.calls)
        asked = frozenset(context.changed_by)
        known.append(_Variant(asked, build.build_traits & asked, key[1], self._bound[key]))
        return known[-1]

    def _gives_other_outputs(self, steps: tuple[BoundCalls, ...]) -> bool:
        self._interpreter.restore_state(self._start)
        for bound in steps:
            bound.run()
        for place, value in enumerate(flattened(self._interpreter.outputs())):
            ours, theirs = array_of(value), self._run.output(place)
            if self._evidence.fits(ours, theirs) and not reproduces(ours, theirs, dim_order_of(value)):
                return True
        return False


def _constant(operand: Operand) -> Array:
    if not operand.constant:
        raise DataNeededError(operand)
    return operand.array()

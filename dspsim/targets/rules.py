"""How a target differs from the host kernels, as three tables, and the code that follows them.

The operator's own function checks the arguments and emits its calls. A row then rewrites the one call that computes.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

from dspsim.errors import DefectError, ErrorCode
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.program.dtypes import DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.tensor import Tensor
from dspsim.targets.target import Label

GENERIC_KERNEL = "the generic kernel"


class Invocation:
    """One call of an operator, as a table's conditions see it. Indexing gives an argument by name."""

    def __init__(self, ctx: KernelRuntimeContext, operator: Operator, arguments: Mapping[str, Any]) -> None:
        self.ctx, self.name, self.arguments = ctx, operator.name, arguments
        self.row: Route  # the one that applies
        self.call: Call  # the call that computes, once the operator's function has run
        self.following: list[Call] = []  # calls that a rewrite needs after it

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    @property
    def source(self) -> Tensor:
        return tensors_in(self.arguments.values())[0]

    @property
    def dtype(self) -> DType:
        return self.source.dtype

    @property
    def kernel(self) -> Any:
        return self.call.kernel

    def is_one_of(self, operators: "Patterns") -> bool:
        return matches(self.name, operators)

    def change(self, **parameters: Any) -> None:
        self.call = self.call._replace(kernel=replace(self.kernel, **parameters))

    def change_requantization(self, **parameters: Any) -> None:
        self.change(requantization=self.kernel.requantization._replace(**parameters))

    def emit(self) -> None:
        for call in (self.call, *self.following):
            self.ctx.emit(call.kernel, call.inputs, call.outputs)


Patterns = tuple[str, ...]  # of operator names without their namespace, with * as in a shell
Condition = Callable[[Invocation], object]


def matches(name: str, operators: Patterns) -> bool:
    return any(fnmatchcase(name.partition("::")[2], pattern) for pattern in operators)


class Route(NamedTuple):
    """Which code runs. The first row that fits a call applies, and an operator's last row is its usual one."""

    operators: Patterns
    when: str  # `condition` in words
    condition: Condition | None  # it sees only arguments, which nothing has checked yet
    runs: str
    rounding: str = ""  # its name in docs/arithmetic.md
    label: Label | None = None  # or that of the generic kernel
    rewrite: Callable[[Invocation], None] | None = None  # emits what runs in the place of `case.call`
    arguments: Callable[[Invocation], Mapping[str, Any]] | None = None  # what the operator's function gets instead


class DefectRule(NamedTuple):
    """A call on which the target's code writes nothing, aborts, leaves its memory or overflows."""

    rule: str
    operators: Patterns
    condition: Condition  # false, or true, or words for what was found
    cause: str
    way_around: str = ""
    early: bool = False  # looked for before the operator's function runs; the others only where a row rewrites


class OddityRule(NamedTuple):
    """An odd but defined result, which is computed and remarked on."""

    rule: str
    operators: Patterns
    condition: Condition
    effect: str
    way_around: str = ""
    rewrite: Callable[[Invocation], None] | None = None  # changes `case.call` before the row's does


class Overrides(NamedTuple):
    rows: tuple[Route, ...]
    defects: tuple[DefectRule, ...] = ()
    oddities: tuple[OddityRule, ...] = ()
    on_host: bool = True  # if not, another compiler builds the generic kernels, and no recording is of that build

    def applied_to(self, operator: Operator) -> Operator:
        label = Label.MODELLED if operator.label == Label.RECORDED and not self.on_host else operator.label
        rows = tuple(row for row in self.rows if matches(operator.name, row.operators))
        if not rows:
            return replace(operator, label=label, note=f"runs on {GENERIC_KERNEL}")
        if rows[-1].condition is not None:
            rows += (Route((), "", None, GENERIC_KERNEL),)
        rows = tuple(row._replace(label=row.label or label) for row in rows)
        *others, usual = rows
        exceptions = [f"{row.label} if {row.when}" for row in others if row.label != usual.label]
        defects = tuple(defect for defect in self.defects if matches(operator.name, defect.operators))
        oddities = tuple(oddity for oddity in self.oddities if matches(operator.name, oddity.operators))
        varies = any(row.runs != usual.runs for row in others)
        note = "; ".join([f"{'usually ' * varies}runs on {usual.runs}", *exceptions])
        override = partial(_prepare, Overrides(rows, defects, oddities))
        return replace(operator, label=usual.label or label, note=note, override=override)


def _prepare(own: Overrides, ctx: KernelRuntimeContext, operator: Operator, arguments: dict[str, Any]) -> Any:
    """`own` has only this operator's entries."""
    case = Invocation(ctx, operator, arguments)
    case.row = row = next(row for row in own.rows if row.condition is None or row.condition(case))
    ctx.label, ctx.note = row.label or ctx.label, f"runs on {row.runs}"
    _refuse_defects(case, own, early=True)
    result = operator.function(ctx, **{**arguments, **(row.arguments(case) if row.arguments else {})})
    calls, position = ctx.calls, _computing(ctx.calls)
    if row.rewrite is None or position is None:
        return result

    ctx.calls, case.call = calls[:position], calls[position]
    _refuse_defects(case, own, early=False)
    for oddity in own.oddities:
        if found := oddity.condition(case):
            ctx.note_oddity(oddity.rule, _sentence(found, oddity.effect, oddity.way_around))
            if oddity.rewrite:
                oddity.rewrite(case)
    row.rewrite(case)
    ctx.calls += calls[position + 1 :]
    return result


def _computing(calls: list[Call]) -> int | None:
    """The other calls only move data for it. There is none for an empty output."""
    return next((position for position, call in enumerate(calls) if not isinstance(call.kernel, Copy)), None)


def _refuse_defects(case: Invocation, own: Overrides, early: bool) -> None:
    for defect in own.defects:
        if defect.early == early and (found := defect.condition(case)):
            message = f"on {case.ctx.target.name}, {_sentence(found, defect.cause, defect.way_around)}"
            raise DefectError(ErrorCode.InvalidArgument, message, defect.rule)


def _sentence(found: object, cause: str, way_around: str) -> str:
    return cause + (f" ({found})" if isinstance(found, str) else "") + (f"; {way_around}" if way_around else "")

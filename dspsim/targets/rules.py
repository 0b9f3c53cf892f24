"""How a core differs from the host kernels, as tables of rules, and the code that follows them.

The operator's own function checks the arguments and emits its calls. A route then rewrites the one call that computes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from dspsim.errors import DefectError, ErrorCode
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.program.dtypes import DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.tensor import Tensor
from dspsim.targets.advice import Advice, worded
from dspsim.targets.groups import Selection, selects
from dspsim.targets.target import Label, Release, Version


class Invocation:
    """One call of an operator, as a rule sees it. Indexing gives an argument by name."""

    def __init__(self, ctx: KernelRuntimeContext, operator: Operator, arguments: Mapping[str, Any]) -> None:
        self.ctx, self.operator, self.arguments = ctx, operator, arguments
        self.route: Route  # the one that applies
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

    def is_one_of(self, operators: Selection) -> bool:
        return selects(operators, self.operator)

    def change(self, **parameters: Any) -> None:
        self.call = self.call._replace(kernel=replace(self.kernel, **parameters))

    def change_requantization(self, **parameters: Any) -> None:
        self.change(requantization=self.kernel.requantization._replace(**parameters))

    def emit(self) -> None:
        for call in (self.call, *self.following):
            self.ctx.emit(call.kernel, call.inputs, call.outputs)


Condition = Callable[[Invocation], object]  # gives false, or true, or words for what was found
Rewrite = Callable[[Invocation], None]


@dataclass(frozen=True, eq=False)
class Code:
    """A body of code that a route leads to. Rules tell them apart by identity, and the title is only shown."""

    title: str
    vendor: bool = False  # it is the vendor's optimised library, and no plain loop


GENERIC_KERNEL = Code("the generic kernel")


class When(NamedTuple):
    words: str
    holds: Condition  # it sees only the arguments, which nothing has checked yet


@dataclass(frozen=True, kw_only=True)
class Rule:
    operators: Selection
    since: Version | None = None  # the first and the last release in which it holds; None is no limit
    until: Version | None = None

    def holds_in(self, version: Version) -> bool:
        return (self.since or version) <= version <= (self.until or version)

    def covers(self, operator: Operator, version: Version) -> bool:
        return self.holds_in(version) and selects(self.operators, operator)


@dataclass(frozen=True, kw_only=True)
class Route(Rule):
    """Which code runs. The first route that fits a call applies, and a call that fits none is generic."""

    runs: Code
    when: When | None = None
    rounding: str = ""  # its name in docs/arithmetic.md
    label: Label | None = None  # or that of the generic kernel
    rewrite: Rewrite | None = None  # emits what runs in the place of the call that computes
    arguments: Callable[[Invocation], Mapping[str, Any]] | None = None  # what the operator's function gets instead
    facts: Callable[[Release], Release] | None = None  # where this code is not as the release's host kernel is


@dataclass(frozen=True, kw_only=True)
class DefectRule(Rule):
    """A call on which the core's code writes nothing, aborts, leaves its memory or overflows. It is refused.

    An `early` one is looked for before the operator's function runs, on every route, and sees only the arguments.
    No other is looked for where the generic kernel runs. A `sized` one sees the arguments once they are checked and
    the outputs have their shapes, also if the operator only copies. The rest also see the call that computes.
    """

    name: str
    cause: str
    condition: Condition | None = None  # None for every call
    workaround: Advice = ""
    early: bool = False
    sized: bool = False


@dataclass(frozen=True, kw_only=True)
class OddityRule(Rule):
    """An odd but defined result, which is computed and noted. It is not looked for where the generic kernel runs.

    But an `early` one is looked for on every route, as an early defect is.
    """

    name: str
    effect: str
    severity: Literal["error", "warning"] = "warning"  # in `check`: an error ruins the layer, whatever its input
    condition: Condition | None = None  # None for every call
    workaround: Advice = ""
    rewrite: Rewrite | None = None  # changes the call that computes, before the route does
    early: bool = False
    label: Label | None = None  # of the call, if its bits are then less well known


@dataclass(frozen=True, kw_only=True)
class ScratchRule(Rule):
    """The temporary memory that the core's own code asks for, for `dspsim fit`. It sees only the arguments."""

    runs: Code | None = None  # it holds only on routes to this code; None is any but the generic kernel
    requests: Callable[[Invocation], list[int]] | None = None  # in bytes
    library_asks: bool = False  # for a further block, whose size only the vendor's library knows


_GENERIC_ROUTE = Route(operators=(), runs=GENERIC_KERNEL)


class Rules(NamedTuple):
    routes: tuple[Route, ...]
    defects: tuple[DefectRule, ...] = ()
    oddities: tuple[OddityRule, ...] = ()
    on_host: bool = True  # if not, another compiler builds the generic kernels, and no recording is of that build
    scratch: tuple[ScratchRule, ...] = ()

    def covering(self, operator: Operator, version: Version) -> "Rules":
        """The rules for one operator in one release. The last route, and no other, has no condition."""
        routes = []
        for route in (*(route for route in self.routes if route.covers(operator, version)), _GENERIC_ROUTE):
            routes.append(route)
            if route.when is None:
                break
        return self._replace(
            routes=tuple(routes),
            defects=tuple(defect for defect in self.defects if defect.covers(operator, version)),
            oddities=tuple(oddity for oddity in self.oddities if oddity.covers(operator, version)),
            scratch=tuple(rule for rule in self.scratch if rule.covers(operator, version)),
        )

    def route_of(self, invocation: Invocation) -> Route:
        """For the rules that `covering` gives."""
        return next(route for route in self.routes if not route.when or route.when.holds(invocation))

    def applied_to(self, operator: Operator, version: Version) -> Operator:
        """The operator as the core runs it. Its label and note are those of its last route, the usual one."""
        label = Label.MODELLED if operator.label == Label.RECORDED and not self.on_host else operator.label
        own = self.covering(operator, version)
        routes = tuple(replace(route, label=route.label or label) for route in own.routes)
        is_generic = own.routes == (_GENERIC_ROUTE,) and not own.defects and not own.oddities
        override = None if is_generic else partial(_prepare, own._replace(routes=routes))
        return replace(operator, label=routes[-1].label or label, note=_note(routes), override=override)


def _note(routes: tuple[Route, ...]) -> str:
    *others, usual = routes
    runs = "runs on" if all(route.runs is usual.runs for route in others) else "usually runs on"
    exceptions = [
        f"{other.label} if {other.when.words}" for other in others if other.when and other.label != usual.label
    ]
    return "; ".join([f"{runs} {usual.runs.title}", *exceptions])


def _prepare(own: Rules, ctx: KernelRuntimeContext, operator: Operator, arguments: dict[str, Any]) -> Any:
    """`own` has only this operator's rules."""
    invocation = Invocation(ctx, operator, arguments)
    invocation.route = route = own.route_of(invocation)
    ctx.label, ctx.note = route.label or ctx.label, f"runs on {route.runs.title}"
    _refuse_defects(invocation, [defect for defect in own.defects if defect.early])
    _note_oddities(invocation, [oddity for oddity in own.oddities if oddity.early])
    result = _call_function(invocation)
    if route.runs is not GENERIC_KERNEL:
        _refuse_defects(invocation, [defect for defect in own.defects if defect.sized])
        _rewrite_computing_call(invocation, own)
    return result


def _call_function(invocation: Invocation) -> Any:
    """With the route's arguments and facts."""
    ctx, route, target = invocation.ctx, invocation.route, invocation.ctx.target
    changed = route.arguments(invocation) if route.arguments else {}
    if route.facts:
        ctx.target = target._replace(release=route.facts(target.release))
    try:
        return invocation.operator.function(ctx, **{**invocation.arguments, **changed})
    finally:
        ctx.target = target


def _rewrite_computing_call(invocation: Invocation, own: Rules) -> None:
    """That is the first call that is no copy. An empty output has none."""
    ctx, calls = invocation.ctx, invocation.ctx.calls
    position = next((position for position, call in enumerate(calls) if not isinstance(call.kernel, Copy)), None)
    if position is None:
        return
    ctx.calls, invocation.call = calls[:position], calls[position]
    _refuse_defects(invocation, [defect for defect in own.defects if not (defect.early or defect.sized)])
    if ctx.passed_defects:
        return
    _note_oddities(invocation, [oddity for oddity in own.oddities if not oddity.early])
    if invocation.route.rewrite:
        invocation.route.rewrite(invocation)
    else:
        invocation.emit()
    ctx.calls += calls[position + 1 :]


def _note_oddities(invocation: Invocation, oddities: list[OddityRule]) -> None:
    ctx = invocation.ctx
    for oddity in oddities:
        if found := _found(oddity, invocation):
            ctx.note_oddity(oddity.name, _sentence(found, oddity.effect, worded(oddity.workaround, ctx.target)))
            ctx.label = oddity.label or ctx.label
            if oddity.rewrite:
                oddity.rewrite(invocation)


def _refuse_defects(invocation: Invocation, defects: list[DefectRule]) -> None:
    for defect in defects:
        if defect.name not in invocation.ctx.passed_defects and (found := _found(defect, invocation)):
            target = invocation.ctx.target
            message = f"on {target.name}, {_sentence(found, defect.cause, worded(defect.workaround, target))}"
            raise DefectError(ErrorCode.InvalidArgument, message, defect.name)


def _found(rule: DefectRule | OddityRule, invocation: Invocation) -> object:
    return rule.condition is None or rule.condition(invocation)


def _sentence(found: object, cause: str, workaround: str) -> str:
    sentence = f"{cause} ({found})" if isinstance(found, str) else cause
    return f"{sentence}; {workaround}" if workaround else sentence

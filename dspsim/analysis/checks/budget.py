"""Holds a method's arenas to the memory that a user has for them."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.errors import invalid
from dspsim.program.records import MethodSpec

NOT_BUDGETED = (
    "The budget covers the planned arenas only. The method allocator, the kernels' scratch memory and the stack come "
    "on top, and the constants go in flash: see `dspsim fit`."
)


def over_budget(spec: MethodSpec, budget: int | Mapping[int, int] | None) -> Iterator[Finding]:
    if budget is None:
        return
    sizes: dict[int | None, int] = {None: sum(spec.arena_sizes[1:]), **dict(enumerate(spec.arena_sizes[1:], 1))}
    allowed: Mapping[Any, Any] = budget if isinstance(budget, Mapping) else {None: budget}  # None is all together
    for arena, most in allowed.items():
        if not isinstance(most, Integral) or int(most) < 0:
            raise invalid(f"a budget must be a number of bytes, found {most!r}")
        if arena not in sizes:
            raise invalid(f"there is a budget for arena {arena!r}, but the method has arenas 1 to {len(sizes) - 1}")
        if sizes[arena] > int(most):
            subject = "the arenas take" if arena is None else f"arena {arena} takes"
            message = f"{subject} {sizes[arena]:,} bytes, {sizes[arena] - int(most):,} more than the budget of {most:,}"
            yield finding(None, "arena-budget", message, arena=arena, bytes=sizes[arena], budget=int(most))

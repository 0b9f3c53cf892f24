"""The severity of each rule of `check`. An error is certainly wrong on the target, and a warning may be intended."""

from functools import cache
from typing import Any

from dspsim.analysis.report.findings import Finding, Severity
from dspsim.errors import Error, ErrorCode, Site
from dspsim.ops.defects import OPERATOR_DEFECTS
from dspsim.targets.operators import rules_of
from dspsim.targets.target import CORES

_ON_EVERY_CORE: dict[str, Severity] = {
    "arena-budget": "error",
    "endless-loop": "error",
    "memory-overlap": "error",
    "misplaced-nop": "error",
    "misplaced-view": "error",
    "out-of-bounds-read": "error",
    "per-channel-ignored": "error",
    "refused": "error",
    "refused-dim-order": "error",
    "state-overwritten": "error",
    "unknown-operator": "error",
    "accumulator-overflow": "warning",
    "ambiguous-weight-layout": "warning",
    "batch-ignored": "warning",
    "dim-order-ignored": "warning",
    "dimension-past-bound": "warning",
    "exported-for-one-core": "warning",
    "ignored-argument": "warning",
    "ignored-batches": "warning",
    "ignored-bias": "warning",
    "lost-bias": "warning",
    "needs-portable-kernel": "warning",
    "non-finite": "warning",
    "reinterpreted-argument": "warning",
    "release-dependent": "warning",
    "saturation": "warning",
    "shift-overflow": "warning",
    "softmax-overflow": "warning",
    "state-never-read": "warning",
    "unregistered-operator": "warning",
    "wrapping-relu": "warning",
    "wrong-on-helium": "warning",
    "wrong-without-helium": "warning",
}


@cache
def severities() -> dict[str, Severity]:
    """Of every rule: those above, the operators' own defects, and those that the cores declare."""
    table = dict(_ON_EVERY_CORE)
    table |= dict.fromkeys(sorted(OPERATOR_DEFECTS), "error")
    for rules in filter(None, map(rules_of, CORES.values())):
        table |= {defect.name: "error" for defect in rules.defects}
        table |= {oddity.name: oddity.severity for oddity in rules.oddities}
    return table


def finding(site: Site | None, rule: str, message: str, **details: Any) -> Finding:
    """A rule that the table lacks, as an added operator may bring, counts as an error."""
    return Finding.at(site, severities().get(rule, "error"), rule, message, details)


def failure(site: Site | None, error: Error) -> Finding:
    """A refusal or a defect. One of dspsim's own limits is no fault of the target's, and is raised again."""
    if error.code in (ErrorCode.OutOfResources, ErrorCode.MemoryAllocationFailed):
        raise error
    return finding(site, error.rule, error.cause)

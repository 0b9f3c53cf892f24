"""The severity of each rule of `check`. An error is certainly wrong on the target, and a warning may be intended."""

from typing import Any

from dspsim.analysis.report.findings import Finding, Severity
from dspsim.errors import Site

SEVERITIES: dict[str, Severity] = {
    "arena-budget": "error",
    "memory-overlap": "error",
    "misplaced-nop": "error",
    "out-of-bounds-read": "error",
    "refused": "error",
    "refused-dim-order": "error",
    "unknown-operator": "error",
    "accumulator-overflow": "warning",
    "batch-ignored": "warning",
    "dim-order-ignored": "warning",
    "ignored-argument": "warning",
    "ignored-batches": "warning",
    "ignored-bias": "warning",
    "needs-portable-kernel": "warning",
    "reinterpreted-argument": "warning",
    "saturation": "warning",
    "unregistered-operator": "warning",
    "wrapping-relu": "warning",
}


def finding(site: Site | None, rule: str, message: str, **details: Any) -> Finding:
    from dspsim.targets.hifi.defects import DEFECTS

    default: Severity = "error" if rule in {d.rule for d in DEFECTS} else "warning"
    return Finding.at(site, SEVERITIES.get(rule, default), rule, message, details)

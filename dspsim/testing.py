"""Assertions for users' own tests."""

from collections.abc import Sequence
from typing import Any

from dspsim.analysis.diff import diff
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.verify import verify
from dspsim.api.program import Program
from dspsim.errors import invalid
from dspsim.formats.files import PathOrBytes

__all__ = ["assert_bit_exact"]
_EVIDENCE = ("etdump", "debug_buffer", "log", "expected", "trace", "tensor", "arena", "after")


def assert_bit_exact(
    program: Program | PathOrBytes, inputs: Sequence[Any] | None = None, *, against: str | None = None, **options: Any
) -> Verdict:
    """Raises AssertionError, with the whole diagnosis, unless `dspsim.verify` finds a match. It takes the same options.

    With `against`, a target, it is `dspsim.diff` that must find none but equal results.
    """
    __tracebackhide__ = True
    if against is None:
        verdict = verify(program, inputs, **options)
    elif given := [name for name in _EVIDENCE if name in options]:
        raise invalid(f"give either against or {given[0]}, not both")
    elif "opaque" in options:
        raise invalid("opaque takes results from evidence, so it does not go with against")
    else:
        verdict = diff(program, () if inputs is None else inputs, against=against, **options)
    if not verdict.ok:
        raise AssertionError(str(verdict))
    return verdict

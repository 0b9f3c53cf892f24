"""What keeps a valid method from loading."""

from collections.abc import Callable, Container

from dspsim.errors import Error, ErrorCode, source_suffix
from dspsim.program.dtypes import COMPLEX64
from dspsim.program.records import DelegateCall, Dynamism, MethodSpec, OperatorCall, TensorSpec, UnsupportedValue

_LISTED = 12
_EXPLAINED = 50  # missing operators; the search for each one's nearest name takes milliseconds


def check_supported(spec: MethodSpec) -> None:
    """Refuses what no weights or kernels could make loadable."""
    place = f"method {spec.name!r}"
    backends = {call.backend: None for call in spec.instructions if isinstance(call, DelegateCall)}
    if backends:
        names = _listed([repr(name) for name in backends])
        raise Error(ErrorCode.NotSupported, f"{place} delegates to the back end {names}, which dspsim does not model")

    for index, value in enumerate(spec.values):
        if isinstance(value, UnsupportedValue):
            raise Error(ErrorCode.NotSupported, f"{place}: value {index} is {value.reason}, which is not supported")
        if isinstance(value, TensorSpec) and value.dynamism == Dynamism.DYNAMIC_UNBOUND:
            cause = f"value {index} is a tensor of unbound shape; export it with an upper bound"
            raise Error(ErrorCode.NotSupported, f"{place}: {cause}")
    ends = [spec.values[index] for end in (*spec.inputs, *spec.outputs) for index in spec.tensors_of(end)]
    if any(map(_is_complex, ends)):
        cause = "takes or returns a complex tensor, which is not supported; export it with torch.view_as_real"
        raise Error(ErrorCode.NotSupported, f"{place} {cause}")


def check_real(spec: MethodSpec, task: str) -> None:
    """For what works only on real tensors. `task` completes "dspsim cannot"."""
    for index, value in enumerate(spec.values):
        if _is_complex(value):
            cause = f"value {index} is a complex tensor, and dspsim cannot {task} a method that has one"
            raise Error(ErrorCode.NotSupported, f"method {spec.name!r}: {cause}")


def _is_complex(value: object) -> bool:
    return isinstance(value, TensorSpec) and value.dtype == COMPLEX64


def check_loadable(spec: MethodSpec, operators: Container[str], why_missing: Callable[[str], str]) -> None:
    check_supported(spec)
    place = f"method {spec.name!r}"
    absent = [repr(v.name) for v in spec.values if isinstance(v, TensorSpec) and v.external and v.data is None]
    if absent:
        cause = f"needs the tensors {_listed(absent)} from a .ptd file; give it with --data, or data= in Python"
        raise Error(ErrorCode.InvalidExternalData, f"{place} {cause}")

    missing: dict[str, list[str]] = {}
    for position, call in enumerate(spec.instructions):
        if isinstance(call, OperatorCall) and call.operator not in operators:
            missing.setdefault(call.operator, []).append(f"{position}{source_suffix(spec.site(position))}")
    if missing:
        shown = list(missing.items())[:_EXPLAINED]
        lines = [f"  {name!r} at instruction {_listed(uses)}: {why_missing(name)}" for name, uses in shown]
        if len(missing) > _EXPLAINED:
            lines.append(f"  and {len(missing) - _EXPLAINED} more")
        lines.append("  To supply your own kernel: --kernels FILE.py, or kernels= in Python")
        raise Error(ErrorCode.OperatorMissing, "\n".join([f"{place} uses {len(missing)} missing operator(s):", *lines]))


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_LISTED]) + (f" and {len(items) - _LISTED} more" if len(items) > _LISTED else "")

"""What one call asks of a target beyond its tensors: temporary memory, and the vendor's library or a plain loop."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dspsim.program.dtypes import FLOAT32, is_floating
from dspsim.runtime.machine import Prepared
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.targets.groups import named
from dspsim.targets.operators import rules_of
from dspsim.targets.rules import GENERIC_KERNEL, Code, Invocation, Rules, ScratchRule
from dspsim.targets.target import Target

_ALIGNMENT = 16  # HiFi's kernels ask for this, and the others for less
_TOPK_PAIR = 16  # a value and an int64 index
_CMSIS_NN = Code("CMSIS-NN", vendor=True)
_FALLBACK = Code("the kernel's own loop")
_BY_NAMESPACE = {"cortex_m": _CMSIS_NN}  # these operators have their own kernels, whatever the core


class Demand(NamedTuple):
    code: Code
    temporary_bytes: int
    library_asks: bool  # for more, by a formula that is not published with ExecuTorch


def _topk(invocation: Invocation) -> list[int]:
    source = invocation["self"]
    return [_TOPK_PAIR * (source.shape[invocation["dim"]] if source.rank else 1)] if source.size else []


def _quantized_softmax(invocation: Invocation) -> list[int]:
    """From the heap: the dequantized input, and a row of the mask."""
    source = invocation["input"]
    masks = invocation.arguments.get("mask_type")  # 1.1 and 1.2 have none
    return [4 * source.size, source.shape[-1]] if masks else [4 * source.size]


_SOFTMAX = named("quantized softmax", cadence="quantized_softmax.out quantized_softmax.per_tensor_out")
# No other portable or generic kernel asks for memory.
GENERIC_SCRATCH = (
    ScratchRule(operators=named("topk", aten="topk.values"), requests=_topk),
    ScratchRule(operators=_SOFTMAX, requests=_quantized_softmax),
)


def _has_other_floats(invocation: Invocation) -> bool:
    """No core's kernels give the library any float type but float32."""
    return any(
        is_floating(tensor.dtype) and tensor.dtype != FLOAT32 for tensor in tensors_in(invocation.arguments.values())
    )


def has_vendor_library(target: Target) -> bool:
    rules = rules_of(target.core)
    return rules is not None and any(route.runs.vendor for route in rules.routes)


def demand_of(prepared: Prepared, target: Target) -> Demand:
    """Ask while the call's tensors have its shapes. With a known defect, it is still of the target's own code."""
    operator, version = prepared.operator, target.release.version
    arguments: Mapping[str, Any] = {**prepared.context.arguments, **operator.fixed}
    invocation = Invocation(prepared.context, operator, arguments)
    own = (rules_of(target.core) or Rules(routes=())).covering(operator, version)
    code = own.route_of(invocation).runs
    if code.vendor and _has_other_floats(invocation):
        code = _FALLBACK
    if code is GENERIC_KERNEL:
        scratch = [rule for rule in GENERIC_SCRATCH if rule.covers(operator, version)]
    else:
        scratch = [rule for rule in own.scratch if rule.runs in (None, code)]
    requests = [nbytes for rule in scratch if rule.requests for nbytes in rule.requests(invocation)]
    total = sum(nbytes + -nbytes % _ALIGNMENT for nbytes in requests)
    return Demand(_BY_NAMESPACE.get(operator.namespace, code), total, any(rule.library_asks for rule in scratch))


def demand_without_arguments(operator: Operator, target: Target) -> Demand | None:
    """For a call that could not be prepared. None if the answer depends on the arguments."""
    version = target.release.version
    own = (rules_of(target.core) or Rules(routes=())).covering(operator, version)
    if len({route.runs for route in own.routes}) > 1:
        return None
    if own.scratch or any(rule.covers(operator, version) for rule in GENERIC_SCRATCH):
        return None
    return Demand(_BY_NAMESPACE.get(operator.namespace, own.routes[-1].runs), 0, False)

"""What `check` looks for in one prepared instruction."""

from collections.abc import Callable, Iterator

import numpy as np

from dspsim.analysis.checks.layouts import misread_layouts
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.operand import Operand
from dspsim.ops.table import OperatorTable
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family

IsKnown = Callable[[Operand], bool]  # whether its values are there now, and the same in every run
_CORES_OWN_PER_CHANNEL_RULES = frozenset({"hifi-per-channel-ignored", "hifi-per-channel-unknown"})


def findings_for(prepared: Prepared, table: OperatorTable, is_known: IsKnown) -> Iterator[Finding]:
    found = [*prepared.context.oddities, *_ignored_bias(prepared, is_known), *_overflows(prepared, is_known)]
    if _CORES_OWN_PER_CHANNEL_RULES.isdisjoint(dict(found)):
        found += _first_channel_only(prepared, is_known)
    if "dim-order-ignored" not in dict(found) and not prepared.operator.traits.notes_dim_order:
        found += misread_layouts(prepared, table, is_known)
    for rule, message in found:
        yield finding(prepared.site, rule, message)
    yield from non_finite(prepared, is_known)


def _ignored_bias(prepared: Prepared, is_known: IsKnown) -> Iterator[tuple[str, str]]:
    """For a bias that an instruction makes, as the compiler's zeros are. The operator itself notes a constant one."""
    traits = prepared.operator.traits
    bias = prepared.context.arguments.get(traits.roles.bias)
    if traits.ignores_bias and isinstance(bias, Tensor) and not bias.raw.constant:
        if not is_known(bias.raw):
            yield "ignored-bias", "the bias is computed, and upstream's kernel ignores it"
        elif bias.raw.array().any():
            yield "ignored-bias", "the bias is not zero, and upstream's kernel ignores it"


def _overflows(prepared: Prepared, is_known: IsKnown) -> Iterator[tuple[str, str]]:
    for call in prepared.context.calls:
        if isinstance(call.kernel, IntegerProduct) and not call.kernel.float_sum:
            inputs = [Operand.of(item.array()) if is_known(item) else item for item in call.inputs]
            if (bound := call.kernel.sum_bound(inputs)) >= 2**31:
                cause = f"on some inputs a sum can reach {bound / 2**31:.3g} times the limit of its int32 accumulator"
                yield "accumulator-overflow", f"{cause}; dspsim then wraps, and a DSP may wrap or saturate"


def _first_channel_only(prepared: Prepared, is_known: IsKnown) -> Iterator[tuple[str, str]]:
    """Compares the parameters that the program gives for each channel with those that the kernel call got."""
    roles = prepared.operator.traits.roles

    def varies(name: str) -> bool:
        tensor = prepared.context.arguments.get(name)
        return isinstance(tensor, Tensor) and is_known(tensor.raw) and np.unique(tensor.raw.array()).size > 1

    for kernel in (call.kernel for call in prepared.context.calls if isinstance(call.kernel, IntegerProduct)):
        if kernel.requantization and not kernel.requantization.per_channel and varies(roles.bias_scale):
            target = prepared.context.target
            rule = "per-channel-ignored" if target.release_is_known else "ignored-argument"  # a later one may read all
            cause = f"in ExecuTorch {target.release.name}, every channel gets the first channel's {roles.bias_scale}"
            yield rule, f"{cause}; quantize the weights per tensor"
        if np.size(kernel.weight_zero) == 1 and varies(roles.weight_zero_point):
            cause = f"{roles.weight_zero_point} differs by channel, and every channel gets the first one"
            yield "ignored-argument", f"{cause}; quantize the weights symmetrically"


def non_finite(prepared: Prepared, is_known: IsKnown) -> Iterator[Finding]:
    traits = prepared.operator.traits
    source = prepared.context.arguments.get(traits.roles.input)
    if traits.family is Family.QUANTIZE and isinstance(source, Tensor) and is_known(source.raw):
        values = source.raw.array()
        nans, infinities = (int(np.count_nonzero(test(values))) for test in (np.isnan, np.isinf))
        if nans or infinities:
            message = (
                f"of the {source.size:,} values that it quantizes, {nans:,} are NaN and {infinities:,} are infinite; "
                "an infinity is clamped, and a NaN becomes a number that depends on the core"
            )
            yield finding(prepared.site, "non-finite", message, nans=nans, infinities=infinities, elements=source.size)

"""What `check` looks for in one prepared instruction."""

from collections.abc import Callable, Iterator

import numpy as np

from dspsim.analysis.checks.severities import finding
from dspsim.analysis.diagnose.trial import Trial, tensor_holding
from dspsim.analysis.report.findings import Finding
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.operand import Operand
from dspsim.ops.table import OperatorTable
from dspsim.program.dtypes import is_floating
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.text.words import listed

IsKnown = Callable[[Operand], bool]  # whether its values are there now, and the same in every run


def findings_for(prepared: Prepared, table: OperatorTable, is_known: IsKnown) -> Iterator[Finding]:
    found = [*prepared.context.oddities, *_ignored_bias(prepared, is_known), *_overflows(prepared, is_known)]
    if "dim-order-ignored" not in dict(found):
        found += _misread_layouts(prepared, table)
    for rule, message in found:
        yield finding(prepared.site, rule, message)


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


def _misread_layouts(prepared: Prepared, table: OperatorTable) -> Iterator[tuple[str, str]]:
    """Runs the instruction on the same values in their dim order and made contiguous. The results should agree."""
    tensors = [item for item in (*prepared.inputs, *prepared.outputs) if isinstance(item, Tensor)]
    permuted = [tensor for tensor in tensors if not tensor.view.contiguous]
    if not permuted or not prepared.context.calls:
        return
    trial, generator = Trial(prepared, table), np.random.default_rng(0)
    as_given, contiguous = {}, {}
    for name, tensor in trial.arguments.items():
        if isinstance(tensor, Tensor):
            values = tensor.view.array()
            if not tensor.raw.constant and (is_floating(tensor.dtype) or tensor.dtype.itemsize <= 2):
                values = generator.integers(1, 100, tensor.shape).astype(tensor.dtype)
            as_given[name], contiguous[name] = tensor_holding(values, tensor.dim_order), tensor_holding(values)
    ours, plain = trial.run(as_given), trial.run(contiguous)
    if ours and plain:
        with np.errstate(all="ignore"):  # float sums may be taken in another order
            pairs = [(a.astype(np.float64), b.astype(np.float64)) for a, b in zip(ours, plain, strict=True)]
            alike = all(np.allclose(a, b, 1e-2, 1e-3, equal_nan=True) for a, b in pairs)
        if not alike:
            names = listed([f"{prepared.context.name(tensor)} {list(tensor.dim_order)}" for tensor in permuted])
            yield "dim-order-ignored", f"the kernel ignores the dim order of {names}, and so mixes up the elements"

"""What `check` looks for in one prepared instruction."""

from collections.abc import Callable, Iterator

import numpy as np

from dspsim.analysis.diagnose.trial import Trial, tensor_holding
from dspsim.analysis.machines import input_tensors
from dspsim.analysis.report.findings import Finding, Severity
from dspsim.analysis.report.wording import listed
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import is_floating
from dspsim.runtime.machine import Machine, Prepared
from dspsim.runtime.tensor import Tensor

IsKnown = Callable[[Operand], bool]  # whether its values are there now, and the same in every run
_CERTAINLY_WRONG = ("misplaced-nop", "out-of-bounds-read")


def findings_for(machine: Machine, prepared: Prepared, is_known: IsKnown) -> Iterator[Finding]:
    found = [*prepared.context.oddities, *_ignored_bias(prepared, is_known), *_overflows(prepared, is_known)]
    if "dim-order-ignored" not in dict(found):
        found += _misread_layouts(machine, prepared)
    for rule, message in found:
        severity: Severity = "error" if rule in _CERTAINLY_WRONG else "warning"
        yield Finding(prepared.instruction, prepared.operator.name, severity, rule, message)


def _ignored_bias(prepared: Prepared, is_known: IsKnown) -> Iterator[tuple[str, str]]:
    """The operator itself remarks on a constant one. The compiler's is a tensor of zeros that an instruction makes."""
    bias = prepared.context.arguments.get("bias")
    if "::quantized_matmul" in prepared.operator.name and isinstance(bias, Tensor) and not bias.raw.constant:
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


def _misread_layouts(machine: Machine, prepared: Prepared) -> Iterator[tuple[str, str]]:
    """Runs the instruction on the same values as they lie and made contiguous. The results should be the same."""
    tensors = [item for item in (*input_tensors(prepared), *prepared.outputs) if isinstance(item, Tensor)]
    permuted = [tensor for tensor in tensors if not tensor.view.contiguous]
    if not permuted or not prepared.context.calls:
        return
    trial, generator = Trial(machine, prepared), np.random.default_rng(0)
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

"""Quantized results that are clamped to limits of the program's choosing, and not just to their type's."""

import numpy as np

from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import LookUp, every_byte
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import INT32, INT64
from dspsim.runtime.context import KernelRuntimeContext

Limits = tuple[int, int]


def emit_clamped(ctx: KernelRuntimeContext, kernel: Kernel, inputs: Operands, out: Operand, limits: Limits) -> None:
    """`kernel` saturates to its output's type. `out` gets min(max(value, low), high), which wraps if it does not fit.

    The clamp is a call of its own, so that the last step of the kernel can be diagnosed like any other. For bytes it
    is a table, which the optimiser moves into that step.
    """
    (low, high), (lowest, highest) = limits, integer_range(out.dtype)
    if limits == (lowest, highest):
        return ctx.emit(kernel, inputs, [out])
    saturated = Operand.temporary(out.dtype if lowest <= low and high <= highest else INT32, out.shape)
    ctx.emit(kernel, inputs, [saturated])
    if saturated.dtype.itemsize == 1:
        entries = np.minimum(np.maximum(every_byte(out.dtype).astype(INT64), low), high)
        ctx.emit(LookUp(entries.astype(out.dtype)), [saturated], [out])
    else:
        Term(saturated).to(INT64).clamp(low, high).store(ctx, out)

"""Cadence's choice between two numbers."""

from dspsim.ops.common.terms import Term, number
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, FLOAT32, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


@op("cadence::where_Scalar.out")
def where_scalar(ctx: KernelRuntimeContext, condition: Tensor, self: float, other: float, *, out: Tensor) -> None:
    ctx.check_dtype(condition, [BOOL, UINT8])
    result = ctx.expect(out, condition.shape, FLOAT32)
    number(self, FLOAT32).where(Term(condition.raw), other).store(ctx, result)

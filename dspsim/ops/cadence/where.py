"""Cadence's choice between two numbers."""

from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.terms import Term, number
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, FLOAT32, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits


@op(
    "cadence::where_Scalar.out",
    traits=Traits(Family.ELEMENTWISE, roles=Roles("condition")),
    upstream=generic("where_scalar"),
)
def where_scalar(ctx: KernelRuntimeContext, condition: Tensor, self: float, other: float, *, out: Tensor) -> None:
    ctx.check_dtype(condition, [BOOL, UINT8])
    result = ctx.expect(out, condition.shape, FLOAT32)
    number(self, FLOAT32).where(Term(condition.raw), other).store(ctx, result)

"""The smaller or the larger of two int8 tensors, in memory order."""

from math import prod

from dspsim.ops.common.arguments import broadcast_shape
from dspsim.ops.common.terms import Term
from dspsim.ops.cortex_m._common import check_int8, cortex_m_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits

_TRAITS = Traits(Family.ELEMENTWISE, roles=Roles("self", other="other"))


@op("cortex_m::minimum.out", traits=_TRAITS, upstream=cortex_m_file("minimum"), fixed={"function": "minimum"})
@op("cortex_m::maximum.out", traits=_TRAITS, upstream=cortex_m_file("maximum"), fixed={"function": "maximum"})
def extreme(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor, function: str) -> None:
    check_int8(ctx, self, other, out)
    shape = broadcast_shape(ctx, [self, other])
    ctx.check(len(shape) <= 5, f"the result may have rank 5 at most, found {list(shape)}")
    if not out.declared and self.shape == shape:
        out.dim_order = self.dim_order
    ctx.resize(out, shape, INT8)
    x, y = ((1, 1, 1, *tensor.shape)[-3:] for tensor in (self, other))
    if out.size and prod(shape[:-4]) > 1:
        ctx.meet_defect("broken-broadcast", f"CMSIS-NN writes only the last four dimensions of {out}")
    elif out.size and (_loses_its_place(x, y) or _loses_its_place(y, x)):
        cause = f"CMSIS-NN reads the wrong elements when it broadcasts {self} and {other}"
        ctx.meet_defect("broken-broadcast", f"{cause}; expand the smaller one first")
    Term(self.raw).binary(function, Term(other.raw)).store(ctx, out.raw)


def _loses_its_place(own: Shape, other: Shape) -> bool:
    """Whether CMSIS-NN's pointer into one operand is wrong after a plane. Shapes are [planes, rows, columns]."""
    (planes, rows, columns), (other_planes, other_rows, _) = own, other
    if own == other or 1 in (prod(own), prod(other)) or planes == other_planes == 1:
        return False
    rewind = columns if rows < other_rows else 0
    in_one_run = own[1:] == other[1:] or 1 in (prod(own[1:]), prod(other[1:]))
    moved = rows * columns if in_one_run else max(rows, other_rows) * (columns - rewind)
    moved += rewind if planes >= other_planes else -rows * (columns - rewind)
    return moved != (rows * columns if planes > 1 else 0)

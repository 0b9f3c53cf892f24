"""The embedding whose table is quantized by row, or by group of columns."""

from dspsim.kernels.movement.gathers import Gather
from dspsim.kernels.operand import Operand
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.moves import resolved
from dspsim.ops.common.quantized import BYTES, first_elements
from dspsim.ops.common.terms import Term
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Roles, Traits

_TRAITS = Traits(
    roles=Roles("indices", weight="weight", weight_scale="weight_scales", weight_zero_point="weight_zero_points"),
    upstream=generic("quantized_embedding_byte"),
)


@op("cadence::quantized_embedding_byte.out", traits=_TRAITS)
def quantized_embedding_byte(
    ctx: KernelRuntimeContext,
    weight: Tensor,
    weight_scales: Tensor,
    weight_zero_points: Tensor | None,
    indices: Tensor,
    pruned_weights: bool = False,
    *,
    out: Tensor,
) -> None:
    ctx.check_dtype(weight, BYTES)
    ctx.check_rank(weight, 2)
    ctx.check_dtype(indices, [INT64])
    (rows, length), count = weight.shape, indices.size
    groups = weight_scales.shape[1] if weight_scales.rank == 2 else 1
    ctx.check(groups and length % groups == 0, f"weight_scales, {weight_scales}, must divide the rows of {weight}")
    result = ctx.expect(out, (*indices.shape, length), FLOAT32).reshape((count, groups, length // groups))
    positions = resolved(ctx, indices.raw.reshape((count, 1, 1)), "indices", rows)

    def looked_up(table: Operand, width: int) -> Term:
        chosen = Operand.temporary(table.dtype, (count, groups, width))
        ctx.emit(Gather(0), [table.reshape((rows, groups, width)), positions.broadcast_to(chosen.shape)], [chosen])
        return Term(chosen).to(FLOAT32)

    values = looked_up(weight.raw, length // groups)
    if weight_zero_points is not None:
        values -= looked_up(first_elements(ctx, weight_zero_points, weight.dtype, rows * groups), 1)
    (values * looked_up(first_elements(ctx, weight_scales, FLOAT32, rows * groups), 1)).store(ctx, result)

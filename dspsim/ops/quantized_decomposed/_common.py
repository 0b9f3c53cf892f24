"""What the operators of this package share."""

from collections.abc import Sequence
from math import prod

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import check_min_rank, dimension
from dspsim.program.dtypes import FLOAT16, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

CODE_TYPES = (INT8, UINT8, INT16, UINT16, INT32)
REAL_TYPES = (FLOAT32, FLOAT16, FLOAT64)


def quantized_file(name: str) -> str:
    return f"kernels/quantized/cpu/{name}.cpp"


def around_axis(ctx: KernelRuntimeContext, input: Tensor, axis: int) -> Shape:
    """The input's elements as [before, channels, after]."""
    check_min_rank(ctx, input, 1)
    return split_at(input.shape, dimension(ctx, axis, input.rank, "axis"))


def split_at(sizes: Sequence[int], axis: int) -> Shape:
    return prod(sizes[:axis]), sizes[axis], prod(sizes[axis + 1 :])


def by_token(ctx: KernelRuntimeContext, input: Tensor) -> Shape:
    """As `around_axis`, where each row of the last dimension is a channel."""
    check_min_rank(ctx, input, 1)
    return 1, prod(input.shape[:-1]), input.shape[-1]


def for_channels(ctx: KernelRuntimeContext, parameters: Tensor, count: int) -> Operand:
    """In a shape that broadcasts to [before, channels, after]."""
    ctx.check(parameters.size == count, f"{ctx.name(parameters)} must have {count} element(s), found {parameters}")
    return parameters.raw.reshape((1, count, 1))


def known_parameters(ctx: KernelRuntimeContext, scale: Tensor, zero_point: Tensor) -> tuple[float, int] | None:
    """Those of a Tensor_out overload, if they are constant. Reading computed ones would make a plan for each value."""
    ctx.check_dtype(scale, [FLOAT64])
    ctx.check_dtype(zero_point, [INT64])
    operands = for_channels(ctx, scale, 1), for_channels(ctx, zero_point, 1)
    if not all(operand.constant for operand in operands):
        return None
    return ctx.read(operands[0]).item(), ctx.read(operands[1]).item()

"""Functions of one int8 tensor: any table, and the softmax."""

import numpy as np

from dspsim.kernels.quantize.fixed_softmax import FixedSoftmax
from dspsim.kernels.quantize.quantizers import LookUp
from dspsim.kernels.quantize.requantization import MAX_SHIFT
from dspsim.ops.common.affine import resize_as_input
from dspsim.ops.common.arguments import check_min_rank
from dspsim.ops.common.quantized import int32
from dspsim.ops.cortex_m._common import check_int8, cortex_m_file, unresized
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits, Values

_LARGEST_SUM = 256  # of a row's exponentials, each of which is at most 1
_TABLE = Traits(Family.ELEMENTWISE, roles=Roles("input"), values=Values.QUANTIZED)
_SOFTMAX = Traits(
    Family.SOFTMAX, Layout.FEATURES_LAST, Roles("input", output_zero_point="output_zero_point"), Values.QUANTIZED
)


@op("cortex_m::quantized_activation.out", traits=_TABLE, upstream=cortex_m_file("quantized_activation"))
def quantized_activation(ctx: KernelRuntimeContext, input: Tensor, lut: Tensor, *, out: Tensor) -> None:
    check_int8(ctx, input, lut)
    ctx.check(lut.size == 256, f"lut must have 256 elements, found {lut}")
    if not out.declared:
        resize_as_input(ctx, input, out, INT8)
    entries = np.roll(ctx.read(lut.raw.reshape((256,))), 128)  # the program's table starts at -128
    ctx.emit(LookUp(entries), [input.raw], [unresized(ctx, out, input.shape)])


@op("cortex_m::softmax.out", traits=_SOFTMAX, upstream=cortex_m_file("softmax"))
def softmax(
    ctx: KernelRuntimeContext,
    input: Tensor,
    dim: int,
    input_zero_point: int,
    output_zero_point: int,
    input_multiplier: int,
    input_shift: int,
    diff_min: int,
    *,
    out: Tensor,
) -> None:
    check_int8(ctx, input)
    check_min_rank(ctx, input, 1)
    ctx.check(dim in (-1, input.rank - 1), f"dim must be the last dimension of {input}, found {dim}")
    ctx.check(input.size, f"input, {input}, is empty")
    ctx.check(int32(output_zero_point) == -128, f"output_zero_point must be -128, found {output_zero_point}")
    ctx.check(0 <= input_shift <= MAX_SHIFT, f"input_shift must be from 0 to {MAX_SHIFT}, found {input_shift}")
    length = input.shape[-1]
    if length >= _LARGEST_SUM:
        cause = f"a flat row of {length} elements has exponentials that sum to {_LARGEST_SUM} or more"
        ctx.note_oddity("softmax-overflow", f"{cause}, and CMSIS-NN then overflows; dspsim does not")
    rows = input.size // length, length
    kernel = FixedSoftmax(int32(input_multiplier), input_shift, int32(diff_min))
    ctx.emit(kernel, [input.raw.reshape(rows)], [unresized(ctx, out, input.shape).reshape(rows)])

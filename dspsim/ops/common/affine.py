"""What the quantizers with PyTorch's schema share, in whichever namespace: their traits and their checks."""

from collections.abc import Collection

from dspsim.kernels.gemm.encoding import integer_range
from dspsim.ops.common.clamping import Limits
from dspsim.program.dtypes import DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits, Values

QUANTIZER = Traits(
    Family.QUANTIZE, roles=Roles("input", output_scale="scale", output_zero_point="zero_point"), values=Values.QUANTIZED
)
DEQUANTIZER = Traits(
    Family.DEQUANTIZE,
    roles=Roles("input", input_scale="scale", input_zero_point="zero_point"),
    values=Values.DEQUANTIZED,
)


def check_codes(ctx: KernelRuntimeContext, codes: Tensor, dtype: DType, allowed: Collection[DType]) -> None:
    """The argument `dtype` must name the type of the quantized tensor."""
    if dtype not in allowed:
        ctx.fail(f"dtype must be {' or '.join(each.name for each in allowed)}, found {dtype.name}")
    ctx.check_dtype(codes, [dtype])


def check_limits(ctx: KernelRuntimeContext, limits: Limits, dtype: DType) -> None:
    lowest, highest = integer_range(dtype)
    if limits[0] < lowest or limits[1] > highest:
        ctx.fail(f"quant_min and quant_max must be from {lowest} to {highest}, found {limits[0]} and {limits[1]}")


def resize_as_input(ctx: KernelRuntimeContext, input: Tensor, out: Tensor, dtype: DType) -> None:
    """For a kernel that goes through memory in order. An undeclared output takes the input's dim order."""
    if not out.declared:
        out.dim_order = input.dim_order
    ctx.resize(out, input.shape, dtype)

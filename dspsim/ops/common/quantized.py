"""What the quantized operators share: their types, and upstream's arithmetic on their parameters."""

from collections.abc import Collection
from typing import Annotated, Any

import numpy as np

from dspsim.kernels.gemm.encoding import wrapped
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization
from dspsim.ops.common.releases import require
from dspsim.program.dtypes import FLOAT32, INT8, INT16, INT32, INT64, UINT8, Array, DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

BYTES = (INT8, UINT8)

# Numbers in a `per_tensor` overload, and tensors that hold one number in the other.
Float = Annotated[float, FLOAT32]
Int = Annotated[int, INT32]
Long = Annotated[int, INT64]


def float32(value: float) -> float:
    return float(np.float32(value))


def int32(value: int) -> int:
    return wrapped(value, INT32)


def inverse(scale: float) -> float:
    """Divided in double, then narrowed. For a scale that is a float32, this equals division in float32."""
    return float32(np.float64(1) / scale)


def by_scale(ctx: KernelRuntimeContext, inverse_scale: float, zero_point: int) -> Requantization:
    return Requantization(ctx.target.release.quantizer_rounding, inverse_scale, int32(zero_point))


def by_multiplier(ctx: KernelRuntimeContext, multiplier: Any, shift: Any, zero_point: int) -> Requantization:
    """The host kernels make one float of the two. They may be numbers, or int32 arrays by channel."""
    scale = (np.asarray(multiplier, np.float64) / 2**31 * np.exp2(np.asarray(shift, np.float64))).astype(FLOAT32)
    rounding = ctx.target.release.quantizer_rounding
    if scale.ndim:
        return Requantization(rounding, scale, int32(zero_point), multiplier, shift)
    return Requantization(rounding, float(scale), int32(zero_point), int32(multiplier), int32(shift))


def check_product_types(
    ctx: KernelRuntimeContext, source: Tensor, weight: Tensor, types: Collection[DType] = (*BYTES, INT16)
) -> None:
    """The weights have the input's type, or are int8 under an int16 input."""
    ctx.check_dtype(source, types)
    if source.dtype == INT16:
        require(ctx, lambda release: release.products_take_int16, f"{ctx.name(source)} must have 8 bits, found int16")
    ctx.check_dtype(weight, (INT16, INT8) if source.dtype == INT16 else (source.dtype,))


def check_weight_zero_point(ctx: KernelRuntimeContext, zero_point: Tensor | None) -> None:
    if zero_point is None:
        cause = "weight_zero_point must be of type Tensor, found None"
        require(ctx, lambda release: release.weight_zero_point_is_optional, cause)


def check_float_sum_zero_points(ctx: KernelRuntimeContext, *zero_points: int) -> None:
    """Further out, upstream's differences are rounded or overflow, in a way that depends on its compiler."""
    if max(map(abs, zero_points)) > 2**23:
        ctx.fail(f"the zero points must be within 2**23 of 0, found {' and '.join(map(str, zero_points))}")


def first_elements(ctx: KernelRuntimeContext, tensor: Tensor, dtype: DType, count: int) -> Operand:
    """Upstream reads as many as it needs, whatever the tensor's shape."""
    ctx.check_dtype(tensor, [dtype])
    if tensor.size < count:
        ctx.fail(f"{ctx.name(tensor)} must have {count} element(s), found {tensor}")
    return tensor.raw.strided((count,), (1,))


def read_first(ctx: KernelRuntimeContext, tensor: Tensor, dtype: DType, count: int = 1) -> Array:
    """As `read_bytes_as`, for integers. It notes an oddity unless that gives the tensor's values."""
    if tensor.dtype.kind not in "iu" or (tensor.dtype != dtype and count > 1):
        ctx.note_oddity(
            "reinterpreted-argument", f"the bytes of {ctx.name(tensor)}, {tensor}, are read as {dtype.name}"
        )
    return read_bytes_as(ctx, tensor, dtype, count)


def read_bytes_as(ctx: KernelRuntimeContext, tensor: Tensor, dtype: DType, count: int) -> Array:
    return ctx.read(bytes_as(ctx, tensor, dtype, count)).copy()


def bytes_as(ctx: KernelRuntimeContext, tensor: Tensor, dtype: DType, count: int) -> Operand:
    """The first bytes of a parameter tensor, as `dtype` whatever its own type."""
    if tensor.nbytes < count * dtype.itemsize or tensor.offset % dtype.itemsize:
        ctx.fail(f"{ctx.name(tensor)} must hold {count} {dtype.name}, found {tensor}")
    return tensor.raw._replace(dtype=dtype, shape=(count,), strides=(1,))

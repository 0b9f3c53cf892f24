"""Quantized relu, add and mul."""

from itertools import dropwhile
from math import prod

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Combine, Relu
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.arguments import broadcast_shape
from dspsim.ops.common.moves import reshaped
from dspsim.ops.common.quantized import (
    BYTES,
    Float,
    Int,
    by_multiplier,
    by_scale,
    float32,
    int32,
    inverse,
    read_first,
)
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8, INT32, UINT8, DType
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits, Values

_ROLES = Roles("X", input_zero_point="X_zero_point", output_zero_point="out_zero_point")
_RELU = Traits(
    Family.RELU,
    roles=_ROLES._replace(multiplier="out_multiplier", shift="out_shift"),
    values=Values.QUANTIZED,
    upstream=generic("quantized_relu"),
)
_ADD_SCALAR = Traits(
    Family.ELEMENTWISE,
    roles=_ROLES._replace(input_scale="X_scale", other="Y", output_scale="out_scale"),
    values=Values.QUANTIZED,
    upstream=generic("quantized_add"),
)
_MUL_SCALAR = _ADD_SCALAR._replace(upstream=generic("quantized_mul"))
_ADD = _ADD_SCALAR.with_roles(other_scale="Y_scale", other_zero_point="Y_zero_point")
_MUL = _ADD._replace(upstream=generic("quantized_mul"))


@op("cadence::quantized_relu.per_tensor_out", traits=_RELU, fixed={"types": BYTES})
@op("cadence::quantized_relu_asym8s_asym8s.per_tensor_out", traits=_RELU, fixed={"types": (INT8,)})
@op("cadence::quantized_relu_asym8u_asym8u.per_tensor_out", traits=_RELU, fixed={"types": (UINT8,)})
def quantized_relu_per_tensor(
    ctx: KernelRuntimeContext,
    X: Tensor,
    X_zero_point: int,
    out_zero_point: int,
    out_multiplier: int,
    out_shift: int,
    *,
    out: Tensor,
    types: tuple[DType, ...],
) -> None:
    ctx.check_dtype(X, types)
    kernel = Relu(by_multiplier(ctx, out_multiplier, out_shift, out_zero_point), X_zero_point)
    ctx.emit(kernel, [X.raw], [ctx.expect(out, X.shape, X.dtype)])


@op("cadence::quantized_relu.out", "cadence::quantized_relu_per_tensor.out", traits=_RELU, fixed={"narrows": True})
def quantized_relu(
    ctx: KernelRuntimeContext,
    X: Tensor,
    X_zero_point: Tensor,
    out_zero_point: int,
    out_multiplier: Tensor,
    out_shift: Tensor,
    *,
    out: Tensor,
    narrows: bool,
) -> None:
    """This overload reads the zero point in the input's type. The host kernel also narrows the difference to it."""
    ctx.check_dtype(X, BYTES)
    zero_point = read_first(ctx, X_zero_point, X.dtype).item()
    multiplier, shift = (read_first(ctx, tensor, INT32).item() for tensor in (out_multiplier, out_shift))
    if narrows and X.dtype == INT8 and zero_point < 0:
        ctx.note_oddity(
            "wrapping-relu", f"X - X_zero_point is narrowed to int8, so values above {127 + zero_point} wrap"
        )
    kernel = Relu(by_multiplier(ctx, multiplier, shift, out_zero_point), zero_point, wraps=narrows)
    ctx.emit(kernel, [X.raw], [ctx.expect(out, X.shape, X.dtype)])


@op("cadence::quantized_add.per_tensor_out", traits=_ADD, fixed={"multiply": False, "types": BYTES})
@op("cadence::quantized_add.out", boxed=True, traits=_ADD, fixed={"multiply": False, "types": BYTES})
@op(
    "cadence::quantized_add_asym8sxasym8s_asym8s.per_tensor_out",
    traits=_ADD,
    fixed={"multiply": False, "types": (INT8,)},
)
@op(
    "cadence::quantized_add_asym8uxasym8u_asym8u.per_tensor_out",
    traits=_ADD,
    fixed={"multiply": False, "types": (UINT8,)},
)
@op("cadence::quantized_mul.per_tensor_out", traits=_MUL, fixed={"multiply": True, "types": BYTES})
@op("cadence::quantized_mul.out", boxed=True, traits=_MUL, fixed={"multiply": True, "types": BYTES})
def quantized_add_or_mul(
    ctx: KernelRuntimeContext,
    X: Tensor,
    X_scale: Float,
    X_zero_point: Int,
    Y: Tensor,
    Y_scale: Float,
    Y_zero_point: Int,
    out_scale: float,
    out_zero_point: int,
    *,
    out: Tensor,
    multiply: bool,
    types: tuple[DType, ...],
) -> None:
    ctx.check_dtype(X, types)
    ctx.check_dtype(Y, [X.dtype])
    result = ctx.expect(out, broadcast_shape(ctx, [X, Y]), X.dtype)
    requantization = by_scale(ctx, inverse(float32(out_scale)), out_zero_point)
    scales, zero_points = (float32(X_scale), float32(Y_scale)), (int32(X_zero_point), int32(Y_zero_point))
    repeats = not multiply and ctx.target.release.quantized_add_repeats_flat_inputs
    operands = [
        _repeated(ctx, item, result.shape) if repeats else item.raw.broadcast_to(result.shape) for item in (X, Y)
    ]
    ctx.emit(Combine(requantization, scales, zero_points, multiply), operands, [result])


def _repeated(ctx: KernelRuntimeContext, tensor: Tensor, shape: Shape) -> Operand:
    """Element i is the tensor's i modulo its size. That is broadcasting only along leading dimensions."""
    trailing = tuple(dropwhile(lambda size: size == 1, tensor.shape))
    if not prod(shape) or trailing == shape[len(shape) - len(trailing) :]:
        return tensor.raw.broadcast_to(shape)
    rows = tensor.raw.reshape((tensor.size,)).broadcast_to((prod(shape) // tensor.size, tensor.size))
    return reshaped(ctx, rows, shape)


@op("cadence::quantized_add_Scalar.out", boxed=True, traits=_ADD_SCALAR, fixed={"multiply": False})
@op("cadence::quantized_mul_Scalar.out", boxed=True, traits=_MUL_SCALAR, fixed={"multiply": True})
def quantized_add_or_mul_scalar(
    ctx: KernelRuntimeContext,
    X: Tensor,
    X_scale: Float,
    X_zero_point: Int,
    Y: Scalar,
    out_scale: float,
    out_zero_point: int,
    *,
    out: Tensor,
    multiply: bool,
) -> None:
    """Y is the quantized value 1 with the scale Y."""
    ctx.check_dtype(X, BYTES)
    requantization = by_scale(ctx, inverse(float32(out_scale)), out_zero_point)
    kernel = Combine(requantization, (X_scale, float32(Y)), (X_zero_point, 0), multiply)
    ones = Operand.of(np.ones((), X.dtype)).broadcast_to(X.shape)
    ctx.emit(kernel, [X.raw, ones], [ctx.expect(out, X.shape, X.dtype)])

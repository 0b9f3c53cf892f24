"""Operators that make a tensor from numbers."""

from math import ceil

import numpy as np

from dspsim import limits
from dspsim.kernels.operand import Operand
from dspsim.ops.common.promotion import (
    ALL_TYPES,
    NUMBERS,
    check_kernel_type,
    check_no_overflow,
    check_type,
    scalar_type,
)
from dspsim.ops.common.releases import require
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._elementwise import load_alike
from dspsim.ops.portable._traits import FILL, portable_file
from dspsim.ops.portable.conversion import CONTIGUOUS_FORMAT, PRESERVE_FORMAT
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT16, FLOAT32, FLOAT64, INT64, DType, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Effect

_EMPTY = FILL._replace(effect=Effect.UNWRITTEN)
_FILL_ALIKE = FILL._replace(unread=("self",))


def _fill(ctx: KernelRuntimeContext, name: str, value: Scalar, out: Tensor) -> None:
    check_no_overflow(ctx, name, value, out.dtype)
    number(value, out.dtype).store(ctx, out.raw)


@op("aten::full.out", traits=FILL, upstream=portable_file("op_full.cpp"))
def full(ctx: KernelRuntimeContext, size: list[int], fill_value: Scalar, *, out: Tensor) -> None:
    ctx.resize(out, size, scalar_type(fill_value))
    check_kernel_type(ctx, out)
    if "aten::full.out" in ctx.target.release.replaced_by_cadence and out.dtype == FLOAT16:
        ctx.note_oddity("needs-portable-kernel", "the stock build's full aborts for float16")
    _fill(ctx, "fill_value", fill_value, out)


@op("aten::full_like.out", traits=_FILL_ALIKE, upstream=portable_file("op_full_like.cpp"))
def full_like(
    ctx: KernelRuntimeContext, self: Tensor, fill_value: Scalar, memory_format: int | None = None, *, out: Tensor
) -> None:
    known = memory_format in (None, CONTIGUOUS_FORMAT, PRESERVE_FORMAT)
    ctx.check(known, f"memory_format must be None, 0 or 1, found {memory_format}")
    ctx.check_same_dim_order(self, out)
    ctx.check_default_dim_order(self)
    ctx.resize(out, self.shape, self.dtype)
    check_kernel_type(ctx, out)
    _fill(ctx, "fill_value", fill_value, out)


@op("aten::fill.Scalar_out", traits=_FILL_ALIKE, upstream=portable_file("op_fill.cpp"))
def fill(ctx: KernelRuntimeContext, self: Tensor, value: Scalar, *, out: Tensor) -> None:
    load_alike(ctx, self, out, ALL_TYPES)
    _fill(ctx, "value", value, out)


@op("aten::fill.Tensor_out", traits=_FILL_ALIKE, upstream=portable_file("op_fill.cpp"))
def fill_by_tensor(ctx: KernelRuntimeContext, self: Tensor, value: Tensor, *, out: Tensor) -> None:
    ctx.check_rank(value, 0)
    check_kernel_type(ctx, value)
    load_alike(ctx, self, out, ALL_TYPES)
    Term(value.raw).store(ctx, out.raw)


@op("aten::zeros.out", traits=FILL, upstream=portable_file("op_zeros.cpp"))
def zeros(ctx: KernelRuntimeContext, size: list[int], *, out: Tensor) -> None:
    ctx.resize(out, size, FLOAT32)
    number(0, out.dtype).store(ctx, out.raw)


@op("aten::ones.out", traits=FILL, upstream=portable_file("op_ones.cpp"))
def ones(ctx: KernelRuntimeContext, size: list[int], *, out: Tensor) -> None:
    ctx.resize(out, size, FLOAT32)
    check_kernel_type(ctx, out)
    number(1, out.dtype).store(ctx, out.raw)


def _through_int64(ctx: KernelRuntimeContext, dtype: DType) -> bool:
    """Whether `scalar_tensor` and `arange` cast a double to int64 before they cast it to `dtype`."""
    return ctx.target.release.fills_cast_through_int64 and not is_floating(dtype)


@op("aten::scalar_tensor.out", traits=FILL, upstream=portable_file("op_scalar_tensor.cpp"))
def scalar_tensor(ctx: KernelRuntimeContext, s: Scalar, *, out: Tensor) -> None:
    ctx.resize(out, (), FLOAT32)
    check_type(ctx, out, ALL_TYPES)
    check_no_overflow(ctx, "s", s, out.dtype)
    number(s, INT64 if _through_int64(ctx, out.dtype) else out.dtype).store(ctx, out.raw)


@op("aten::arange.out", traits=FILL, upstream=portable_file("op_arange.cpp"))
def arange(ctx: KernelRuntimeContext, end: Scalar, *, out: Tensor) -> None:
    arange_from(ctx, 0, end, 1, out=out)


@op("aten::arange.start_out", traits=FILL, upstream=portable_file("op_arange.cpp"))
def arange_from(ctx: KernelRuntimeContext, start: Scalar, end: Scalar, step: Scalar = 1, *, out: Tensor) -> None:
    """Upstream computes the values in double, whatever the types of the arguments and of `out`."""
    kinds = {type(start), type(end), type(step)}
    if bool in kinds:
        require(ctx, lambda release: release.arange_takes_bool, "start, end and step must be numbers, found a bool")
    first, last, stride = (float(number(value, FLOAT64).operand.array()) for value in (start, end, step))
    leads_there = (stride > 0 and last >= first) or (stride < 0 and last <= first)
    ctx.check(leads_there, f"a step of {step} does not lead from {start} to {end}")
    steps = (last - first) / stride
    ctx.check(steps <= 2**31 - 1, f"from {start} to {end} there are too many steps of {step}")
    ctx.resize(out, [ceil(steps)], FLOAT32 if float in kinds else INT64)
    check_kernel_type(ctx, out, NUMBERS)
    limits.SCRATCH_BYTES.check(out.size * FLOAT64.itemsize, "the range")
    values = Term(Operand.of(first + np.arange(out.size, dtype=FLOAT64) * stride))
    (values.to(INT64) if _through_int64(ctx, out.dtype) else values).store(ctx, out.raw)


@op("aten::empty.out", traits=_EMPTY, upstream=portable_file("op_empty.cpp"))
def empty(ctx: KernelRuntimeContext, size: list[int], memory_format: int | None = None, *, out: Tensor) -> None:
    """The output keeps the bytes that its memory holds."""
    ctx.resize(out, size, FLOAT32)


@op("dim_order_ops::_empty_dim_order.out", traits=_EMPTY, upstream=portable_file("op__empty_dim_order.cpp"))
def empty_in_dim_order(
    ctx: KernelRuntimeContext, size: list[int], dim_order: list[int] | None = None, *, out: Tensor
) -> None:
    """Upstream does not refuse an output of another dim order."""
    if not out.declared and dim_order is not None:
        out.dim_order = tuple(dim_order)
    ctx.resize(out, size, FLOAT32)

"""Comparisons, and logical and bitwise operators."""

from collections.abc import Callable
from math import inf

from dspsim.ops.common.promotion import (
    ALL_TYPES,
    INTEGERS_AND_BOOL,
    check_castable,
    check_kernel_type,
    check_type,
    common_type,
    compute_type,
    floating,
)
from dspsim.ops.portable._elementwise import load, load_alike, load_as
from dspsim.ops.portable._traits import BINARY, ELEMENTWISE, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, FLOAT32, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Traits


def _compare(ctx: KernelRuntimeContext, self: Tensor, other: Tensor | Scalar, out: Tensor, relation: str) -> None:
    common = common_type(self, other)
    if is_floating(common) and isinstance(other, Tensor) and other.dtype != self.dtype:
        common = FLOAT32  # even if one of them is float64
    check_type(ctx, out, ALL_TYPES)
    a, b = load_as(ctx, compute_type(common), [self, other], out, BOOL)
    a.compare(relation, b).store(ctx, out.raw)


def compare(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor, relation: str) -> None:
    _compare(ctx, self, other, out, relation)


def compare_scalar(ctx: KernelRuntimeContext, self: Tensor, other: Scalar, *, out: Tensor, relation: str) -> None:
    """An integer `other` is cast to the tensor's type first, so one that is out of range wraps."""
    _compare(ctx, self, other, out, relation)


def _bitwise(ctx: KernelRuntimeContext, self: Tensor, other: Tensor | Scalar, out: Tensor, function: str) -> None:
    ctx.check(not isinstance(other, float), f"other must be an integer or a bool, found {other}")
    common = common_type(self, other)
    a, b = load_as(ctx, common, [self, other], out, common, INTEGERS_AND_BOOL)
    check_castable(ctx, common, out)
    a.binary(function, b).store(ctx, out.raw)


def bitwise(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor, function: str) -> None:
    _bitwise(ctx, self, other, out, function)


def bitwise_scalar(ctx: KernelRuntimeContext, self: Tensor, other: Scalar, *, out: Tensor, function: str) -> None:
    _bitwise(ctx, self, other, out, function)


def logical(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor, function: str) -> None:
    check_type(ctx, out, ALL_TYPES)
    a, b = load_as(ctx, BOOL, [self, other], out, BOOL)
    a.binary(function, b).store(ctx, out.raw)


def _declare(name: str, overload: str, implementation: Callable[..., None], traits: Traits, **fixed: str) -> None:
    op(f"aten::{name}.{overload}", traits=traits, upstream=portable_file(f"op_{name}.cpp"), fixed=fixed)(implementation)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _declare(_name, "Tensor_out", compare, BINARY, relation=_name)
    _declare(_name, "Scalar_out", compare_scalar, ELEMENTWISE, relation=_name)
for _name in ("and", "or", "xor"):
    _declare(f"logical_{_name}", "out", logical, BINARY, function=_name)
    _declare(f"bitwise_{_name}", "Tensor_out", bitwise, BINARY, function=_name)
    _declare(f"bitwise_{_name}", "Scalar_out", bitwise_scalar, ELEMENTWISE, function=_name)
for _name in ("left_shift", "right_shift"):
    _declare(f"bitwise_{_name}", "Tensor_out", bitwise, BINARY, function=_name)
    _declare(f"bitwise_{_name}", "Tensor_Scalar_out", bitwise_scalar, ELEMENTWISE, function=_name)


@op("aten::logical_not.out", traits=ELEMENTWISE, upstream=portable_file("op_logical_not.cpp"))
def logical_not(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    check_kernel_type(ctx, out)
    (x,) = load(ctx, [self], out, BOOL)
    x.compare("eq", 0).store(ctx, out.raw)


@op("aten::bitwise_not.out", traits=ELEMENTWISE, upstream=portable_file("op_bitwise_not.cpp"))
def bitwise_not(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    load_alike(ctx, self, out, INTEGERS_AND_BOOL).binary("xor", -1).store(ctx, out.raw)


@op("aten::isnan.out", traits=ELEMENTWISE, upstream=portable_file("op_isnan.cpp"))
def isnan(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    ctx.check_dtype(out, [BOOL])
    (x,) = load_as(ctx, compute_type(floating(self.dtype)), [self], out, BOOL)
    x.compare("ne", x).store(ctx, out.raw)


@op("aten::isinf.out", traits=ELEMENTWISE, upstream=portable_file("op_isinf.cpp"))
def isinf(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    ctx.check_dtype(out, [BOOL])
    (x,) = load_as(ctx, compute_type(floating(self.dtype)), [self], out, BOOL)
    x.unary("abs").compare("eq", inf).store(ctx, out.raw)

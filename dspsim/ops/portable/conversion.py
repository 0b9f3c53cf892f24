"""Operators that copy a tensor, perhaps into another type or dim order."""

from dspsim.errors import ErrorCode
from dspsim.ops.common.arguments import broadcast_shape
from dspsim.ops.common.promotion import ALL_TYPES, check_type
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._elementwise import lined_up, load, same_but_for_leading_ones
from dspsim.ops.portable._traits import COMPLEX_MOVEMENT, ELEMENTWISE, MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.program.dim_order import is_channels_last, is_contiguous
from dspsim.program.dtypes import BOOL
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

CONTIGUOUS_FORMAT, PRESERVE_FORMAT = 0, 1
_ASSIGNMENT = MOVEMENT.with_roles(input="src")


def _check_options(ctx: KernelRuntimeContext, non_blocking: bool, memory_format: int | None = None) -> None:
    ctx.check(not non_blocking, "non_blocking must be False")
    ctx.check(memory_format in (None, CONTIGUOUS_FORMAT), f"memory_format must be None or 0, found {memory_format}")


@op("aten::alias_copy.out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_alias_copy.cpp"))
@op("aten::detach_copy.out", traits=MOVEMENT, upstream=portable_file("op_detach_copy.cpp"))
@op("aten::lift_fresh_copy.out", traits=MOVEMENT, upstream=portable_file("op_lift_fresh_copy.cpp"))
def duplicate(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    ctx.check_dtype(out, [self.dtype])
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, self.shape, self.dtype)
    Term(self.raw).store(ctx, out.raw)


@op("aten::clone.out", traits=MOVEMENT, upstream=portable_file("op_clone.cpp"))
def clone(ctx: KernelRuntimeContext, self: Tensor, memory_format: int | None = None, *, out: Tensor) -> None:
    _check_options(ctx, False, memory_format)
    duplicate(ctx, self, out=out)


@op("aten::_to_copy.out", traits=ELEMENTWISE, upstream=portable_file("op_to_copy.cpp"))
def to_copy(
    ctx: KernelRuntimeContext,
    self: Tensor,
    non_blocking: bool = False,
    memory_format: int | None = None,
    *,
    out: Tensor,
) -> None:
    """The type to convert to is that of `out`."""
    _check_options(ctx, non_blocking, memory_format)
    ctx.check_default_dim_order(self)
    check_type(ctx, out, ALL_TYPES)
    load(ctx, [self], out, self.dtype)[0].store(ctx, out.raw)


@op(
    "dim_order_ops::_to_dim_order_copy.out",
    traits=MOVEMENT,
    upstream=portable_file("op__to_dim_order_copy.cpp"),
    fixed={"clones": False},
)
@op(
    "dim_order_ops::_clone_dim_order.out",
    traits=COMPLEX_MOVEMENT,
    upstream=portable_file("op__clone_dim_order.cpp"),
    fixed={"clones": True},
)
def to_dim_order(
    ctx: KernelRuntimeContext,
    self: Tensor,
    non_blocking: bool = False,
    dim_order: list[int] | None = None,
    *,
    out: Tensor,
    clones: bool,
) -> None:
    _check_options(ctx, non_blocking)
    order = self.dim_order if dim_order is None else tuple(dim_order)
    if dim_order is not None and not (len(order) == self.rank and (is_contiguous(order) or is_channels_last(order))):
        ctx.fail(f"dim_order must be the default or the channels-last order of {self}, found {dim_order}")
    if not out.declared:
        out.dim_order = order
    if out.dim_order != order:
        ctx.fail_dim_order(f"out must have the dim order {list(order)}, found {list(out.dim_order)}")
    ctx.resize(out, self.shape, self.dtype)
    if clones:
        ctx.check_dtype(out, [self.dtype])
    copies_bytes = clones and order == self.dim_order  # which works for any type
    if self.size and not copies_bytes:
        check_type(ctx, self, ALL_TYPES)
        check_type(ctx, out, ALL_TYPES)
    Term(self.view).store(ctx, out.view)


def _assign(ctx: KernelRuntimeContext, self: Tensor, src: Tensor, out: Tensor) -> None:
    ctx.check(broadcast_shape(ctx, [self, src]) == self.shape, f"src, {src}, must broadcast to self, {self}")
    copies_bytes = src.size and src.dtype == out.dtype and same_but_for_leading_ones(src.shape, out.shape)
    if not (copies_bytes and ctx.target.release.copy_takes_any_type):
        check_type(ctx, self, ALL_TYPES)
        check_type(ctx, src, ALL_TYPES)
    lined_up(ctx, [src], out)[0].store(ctx, out.raw)


@op("aten::copy.out", traits=_ASSIGNMENT, upstream=portable_file("op_copy.cpp"))
def copy(ctx: KernelRuntimeContext, self: Tensor, src: Tensor, non_blocking: bool = False, *, out: Tensor) -> None:
    _check_options(ctx, non_blocking)
    ctx.check_dtype(out, [self.dtype])
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, self.shape, self.dtype)
    _assign(ctx, self, src, out)


@op(
    "aten::copy_",
    traits=_ASSIGNMENT._replace(replaces_target=True),
    upstream=portable_file("op_copy.cpp"),
    mutates="self",
)
def copy_in_place(ctx: KernelRuntimeContext, self: Tensor, src: Tensor, non_blocking: bool = False) -> None:
    _check_options(ctx, non_blocking)
    ctx.check_same_dim_order(self, src)
    _assign(ctx, self, src, self)


@op(
    "aten::native_dropout.out",
    traits=MOVEMENT.with_roles(input="input"),
    upstream=portable_file("op_native_dropout.cpp"),
)
def native_dropout(
    ctx: KernelRuntimeContext, input: Tensor, p: float, train: bool | None, *, out0: Tensor, out1: Tensor
) -> None:
    """`out1` is the mask of the elements that are kept. At inference, all are."""
    ctx.check(0 <= p <= 1, f"p must be from 0 to 1, found {p}")
    ctx.check_dtype(out1, [BOOL])
    ctx.check_same_dim_order(input, out0, out1)
    ctx.resize(out1, input.shape, BOOL)
    duplicate(ctx, input, out=out0)
    if p and train is not False:
        ctx.fail("dropout in training is random, so it has no bits to reproduce", ErrorCode.NotSupported)
    number(True, BOOL).store(ctx, out1.raw)

"""Operators that reorder dimensions. Most of upstream's kernels ignore dim order, so these use `raw`, not `view`."""

from math import prod

from dspsim.ops.common.arguments import check_contiguous, check_min_rank, dimension, resize_like
from dspsim.ops.common.moves import store
from dspsim.ops.common.promotion import ALL_TYPES, check_kernel_type
from dspsim.ops.portable._traits import COMPLEX_MOVEMENT, MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import COMPLEX64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Layout

_SHUFFLE = MOVEMENT._replace(layout=Layout.PLANES)


@op("aten::permute_copy.out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_permute_copy.cpp"))
def permute_copy(ctx: KernelRuntimeContext, self: Tensor, dims: list[int], *, out: Tensor) -> None:
    order = [dim + self.rank if dim < 0 else dim for dim in dims]
    ctx.check(sorted(order) == list(range(self.rank)), f"dims must permute the dimensions of {self}, found {dims[:32]}")
    check_kernel_type(ctx, self, [*ALL_TYPES, COMPLEX64.name])
    ctx.check_same_dim_order(self, out)
    resize_like(ctx, out, [self.shape[dim] for dim in order], self)
    store(ctx, self.raw.permute(order), out.raw)


@op("aten::transpose_copy.int_out", traits=MOVEMENT, upstream=portable_file("op_transpose_copy.cpp"))
def transpose_copy(ctx: KernelRuntimeContext, self: Tensor, dim0: int, dim1: int, *, out: Tensor) -> None:
    dim0, dim1 = dimension(ctx, dim0, self.rank, "dim0"), dimension(ctx, dim1, self.rank, "dim1")
    order = [dim1 if dim == dim0 else dim0 if dim == dim1 else dim for dim in range(self.rank)]
    check_kernel_type(ctx, self)
    ctx.check_same_dim_order(self, out)
    resize_like(ctx, out, [self.shape[dim] for dim in order], self)
    store(ctx, self.view.permute(order), out.raw)  # upstream honours the input's dim order, but not the output's


@op("aten::t_copy.out", traits=MOVEMENT, upstream=portable_file("op_t_copy.cpp"))
def t_copy(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    ctx.check_rank(self, 0, 1, 2)
    transpose_copy(ctx, self, 0, -1, out=out)


@op("aten::pixel_shuffle.out", traits=_SHUFFLE, upstream=portable_file("op_pixel_shuffle.cpp"))
def pixel_shuffle(ctx: KernelRuntimeContext, self: Tensor, upscale_factor: int, *, out: Tensor) -> None:
    check_min_rank(ctx, self, 3)
    (*batch, channels, height, width), factor = self.shape, upscale_factor
    ctx.check(0 < factor < 32768, f"upscale_factor must be from 1 to 32767, found {factor}")
    ctx.check(channels % factor**2 == 0, f"the channels of {self} must be a multiple of {factor**2}")
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, [*batch, channels // factor**2, height * factor, width * factor], self)
    blocks = self.raw.reshape((prod(out.shape[:-2]), factor, factor, height, width)).permute((0, 3, 1, 4, 2))
    store(ctx, blocks, out.raw.reshape(blocks.shape))


@op("aten::pixel_unshuffle.out", traits=_SHUFFLE, upstream=portable_file("op_pixel_unshuffle.cpp"))
def pixel_unshuffle(ctx: KernelRuntimeContext, self: Tensor, downscale_factor: int, *, out: Tensor) -> None:
    check_min_rank(ctx, self, 3)
    (*batch, channels, height, width), factor = self.shape, downscale_factor
    if factor <= 0 or height % factor or width % factor:
        ctx.fail(f"downscale_factor must be a positive divisor of the height and width of {self}, found {factor}")
    height, width = height // factor, width // factor
    resize_like(ctx, out, [*batch, channels * factor**2, height, width], self)
    blocks = self.raw.reshape((prod(self.shape[:-2]), height, factor, width, factor)).permute((0, 2, 4, 1, 3))
    store(ctx, blocks, out.raw.reshape(blocks.shape))

"""Operators that reorder dimensions."""

from dspsim.kernels.copies import Copy
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


@op("aten::permute_copy.out")
def permute_copy(ctx: KernelRuntimeContext, self: Tensor, dims: list[int], *, out: Tensor) -> None:
    order = [dim + self.rank if dim < 0 else dim for dim in dims]
    ctx.check(sorted(order) == list(range(self.rank)), f"dims must permute the dimensions of {self}, found {dims}")
    ctx.check_dtype(out, [self.dtype])
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, [self.shape[dim] for dim in order], self.dtype)
    ctx.emit(Copy(), [self.view.permute(order)], [out.view])

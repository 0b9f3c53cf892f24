"""What the gathering and scattering operators share: index tensors, masks and NumPy's advanced indexing."""

from math import prod

import numpy as np

from dspsim import limits
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import check_shape, common_shape
from dspsim.ops.common.moves import constant, resolved
from dspsim.program.dtypes import BOOL, INT32, INT64, UINT8, Array
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


def at_least_1d(tensor: Tensor) -> Operand:
    return tensor.raw.reshape(tensor.shape or (1,))


def check_index_fits(ctx: KernelRuntimeContext, index: Tensor, tensor: Tensor, free_dim: int | None) -> None:
    """For `gather` and `scatter`: `index` has the tensor's rank, and is no larger except in `free_dim`."""
    ctx.check_dtype(index, [INT64])
    wanted, present = index.shape or (1,), tensor.shape or (1,)
    larger = [dim for dim, (a, b) in enumerate(zip(wanted, present, strict=False)) if a > b and dim != free_dim]
    if larger or (index.size and len(wanted) != len(present)):
        ctx.fail(f"index, {index}, must have the rank of {ctx.name(tensor)}, {tensor}, and fit within it")


def true_positions(ctx: KernelRuntimeContext, mask: Tensor, shape: Shape) -> Array:
    """The row-major positions at which the mask, broadcast to `shape`, is true.

    Their number decides an output's shape, so the mask is read now and not by a kernel.
    """
    limits.SCRATCH_BYTES.check(prod(shape) * INT64.itemsize, "a mask's positions")
    return np.flatnonzero(np.broadcast_to(ctx.read(mask.raw), shape) != 0)


class IndexedElements:
    """NumPy's `source[indices]`, reduced to a `take` along one dimension.

    Permuting the source by `order` puts the indexed dimensions, `dims`, side by side. Reshaping it to `merged` makes
    them the one dimension `dim`, into which `positions()` points. The result has `shape`.
    """

    def __init__(self, ctx: KernelRuntimeContext, source: Tensor, indices: list[Tensor | None]) -> None:
        self._ctx = ctx
        self._indices: list[tuple[Operand, str, int]] = []  # each with its name and the length that it indexes
        self.dims: list[int] = []
        at = 0
        for number, index in enumerate(indices):
            is_mask = index is not None and index.dtype in (BOOL, UINT8)
            end = at + (index.rank if index is not None and is_mask else 1)
            ctx.check(end <= source.rank, f"indices has more dimensions than self, {source}")
            if index is not None:
                ctx.check_dtype(index, [INT64, INT32, BOOL, UINT8])
                operand = index.raw
                if is_mask:
                    ctx.check(index.rank, f"indices[{number}] is a mask of rank 0")
                    check_shape(ctx, index, source.shape[at:end])
                    operand = Operand.of(true_positions(ctx, index, index.shape))
                self._indices.append((operand, f"indices[{number}]", prod(source.shape[at:end])))
                self.dims += range(at, end)
            at = end
        others = [dim for dim in range(source.rank) if dim not in self.dims]
        adjacent = self.dims and self.dims[-1] - self.dims[0] < len(self.dims)
        self.dim = self.dims[0] if adjacent else 0
        self.order = others[: self.dim] + self.dims + others[self.dim :]
        self.index_shape = common_shape(ctx, [operand.shape for operand, _, _ in self._indices] or [()], "indices")
        sizes = tuple([source.shape[dim] for dim in others])
        self.merged = (*sizes[: self.dim], prod(source.shape[dim] for dim in self.dims), *sizes[self.dim :])
        self.shape = sizes[: self.dim] + self.index_shape + sizes[self.dim :]
        ctx.check(
            len(self.shape) <= limits.MAX_RANK, f"the selection has rank {len(self.shape)}, past ExecuTorch's limit"
        )

    def positions(self) -> Operand:
        """The positions along `dim`. The kernels that compute them also check each index's range."""
        result = constant(0, INT64)
        for operand, name, length in self._indices:
            result = resolved(self._ctx, operand.broadcast_to(self.index_shape), name, length, wraps=True, outer=result)
        return result

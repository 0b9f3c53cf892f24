"""What the reducing operators share: their shapes, and the order in which they read their terms."""

from collections.abc import Sequence
from math import prod

from dspsim.errors import ErrorCode
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import dimensions
from dspsim.program.dtypes import DType
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


class Reduction:
    """A tensor and the dimensions to fold: all of them, if none is named.

    `terms` is the tensor with the folded dimensions last, `count` the terms of each result, and `shape` the
    output's.
    """

    def __init__(self, ctx: KernelRuntimeContext, source: Tensor, dims: Sequence[int] | None, keepdim: bool) -> None:
        self._ctx, self._source = ctx, source
        ctx.check_default_or_channels_last(source)
        named, every = dimensions(ctx, dims or [], source.rank), range(source.rank)
        self.folded = [dim for dim in every if dim in named or not named]
        self.kept = [dim for dim in every if dim not in self.folded]
        self.shape: Shape = tuple([source.shape[d] if d in self.kept else 1 for d in (every if keepdim else self.kept)])
        self.count = prod(source.shape[dim] for dim in self.folded)
        strides = source.view.strides
        gaps = any(source.shape[dim] * strides[dim] != strides[dim - 1] for dim in self.folded[1:])
        if named and gaps and source.size and not ctx.target.release.reduces_any_dim_order:
            cause = (
                f"upstream reads the wrong elements when it reduces dimensions {self.folded} of a channels-last tensor"
            )
            ctx.fail(cause, ErrorCode.NotSupported)
        self.terms = (source.view if named else source.raw).permute(self.kept + self.folded)
        self._along_rows = named == [source.rank - 1] and strides[-1] == 1

    def takes_row_path(self, result: DType) -> bool:
        """Whether upstream runs its separate loop for the last dimension, which starts from 0.0, not the first term."""
        return self._along_rows and result == self._source.dtype and self._ctx.target.release.row_sums_start_from_zero

    def resized(self, out: Tensor, natural_dtype: DType) -> Operand:
        """Resizes `out`, and gives its memory without the folded dimensions.

        Upstream writes it row-major, whatever its dim order.
        """
        self._ctx.check_default_or_channels_last(out)
        self._ctx.resize(out, self.shape, natural_dtype)
        return out.raw.reshape(self.terms.shape[: len(self.kept)])

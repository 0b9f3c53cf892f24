"""What the reducing operators share: their shapes, and the order in which they read their terms."""

from collections.abc import Sequence
from math import inf, prod

import numpy as np

from dspsim.errors import ErrorCode
from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.reduce.reductions import Fold, Reduce
from dspsim.ops.common.arguments import dimensions
from dspsim.ops.common.moves import compute, converted
from dspsim.ops.common.promotion import release_of
from dspsim.program.dtypes import BOOL, UINT8, DType, is_floating
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


class Reduction:
    """A tensor and the dimensions to fold: all of them, if none is named."""

    def __init__(self, ctx: KernelRuntimeContext, source: Tensor, dims: Sequence[int] | None, keepdim: bool) -> None:
        self._ctx, self._source = ctx, source
        ctx.check_default_or_channels_last(source)
        named, every = dimensions(ctx, dims or [], source.rank), range(source.rank)
        self.folded = [dim for dim in every if dim in named or not named]
        self.kept = [dim for dim in every if dim not in self.folded]
        self.shape: Shape = tuple([source.shape[d] if d in self.kept else 1 for d in (every if keepdim else self.kept)])
        self.count = prod(source.shape[dim] for dim in self.folded)
        strides = source.view.strides
        if named and any(source.shape[dim] * strides[dim] != strides[dim - 1] for dim in self.folded[1:]):
            cause = (
                f"upstream reads the wrong elements when it reduces dimensions {self.folded} of a channels-last tensor"
            )
            ctx.fail(cause, ErrorCode.NotSupported)
        self.terms = (source.view if named else source.raw).permute(self.kept + self.folded)
        self._along_rows = named == [source.rank - 1] and strides[-1] == 1

    def takes_row_path(self, result: DType) -> bool:
        """Whether upstream runs its separate loop for the last dimension, which starts from 0.0, not the first term."""
        return self._along_rows and result == self._source.dtype and release_of(self._ctx).row_sums_start_from_zero

    def resized(self, out: Tensor, natural_dtype: DType) -> Operand:
        """The output's memory, without the folded dimensions. Upstream writes it row-major, whatever its dim order."""
        self._ctx.check_default_or_channels_last(out)
        self._ctx.resize(out, self.shape, natural_dtype)
        return out.raw.reshape(self.terms.shape[: len(self.kept)])


def fold(
    ctx: KernelRuntimeContext,
    kind: Fold,
    terms: Operand,
    out: Operand,
    precision: DType,
    from_zero: bool = False,
    divisor: float | None = None,
) -> Operand:
    """Casts the terms to `precision` and folds them in it. Without `from_zero`, a sum begins with its first term."""
    terms, working = converted(ctx, terms, precision), working_dtype(precision)
    if precision == BOOL:
        kind = {Fold.SUM: Fold.MAXIMUM, Fold.PRODUCT: Fold.MINIMUM}.get(kind, kind)
        terms, working, lowest, highest = terms._replace(dtype=UINT8), UINT8, 0.0, 1.0
        out = out._replace(dtype=UINT8) if out.dtype == BOOL else out
    elif is_floating(precision):
        lowest, highest = -inf, inf
    else:
        lowest, highest = np.iinfo(precision).min, np.iinfo(precision).max
        working = UINT8 if precision == UINT8 else working
    initial = [0.0 if from_zero or not terms.size else -0.0, 1, lowest, highest][kind]
    return compute(ctx, Reduce(kind, initial, precision, divisor), [converted(ctx, terms, working)], out)

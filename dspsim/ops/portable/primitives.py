"""The runtime's own operators on tensors: sizes, items, views and the stacking of a loop's results."""

from math import prod

from dspsim.errors import Error, ErrorCode
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.ops.common.promotion import C_TYPES, check_type
from dspsim.ops.portable._traits import MOVEMENT, PRIMITIVES_FILE
from dspsim.ops.registry import op
from dspsim.program.dtypes import UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Effect, Family, Roles, Traits

_NUMBER = Traits(Family.SCALAR, roles=Roles(input="self"), upstream=PRIMITIVES_FILE)
_SIZE = _NUMBER._replace(unread=("self",))
_VIEW = MOVEMENT._replace(effect=Effect.VIEW, takes_complex=True)


@op("aten::sym_size.int", traits=_SIZE, primitive=True)
def sym_size(ctx: KernelRuntimeContext, self: Tensor, dim: int) -> Scalar:
    ctx.check(0 <= dim < self.rank, f"dim must be a dimension of {self}, counted from 0, found {dim}")
    return self.shape[dim]


@op("aten::sym_numel", traits=_SIZE, primitive=True)
def sym_numel(ctx: KernelRuntimeContext, self: Tensor) -> Scalar:
    return self.size


@op("aten::_local_scalar_dense", traits=_NUMBER, primitive=True)
def local_scalar_dense(ctx: KernelRuntimeContext, self: Tensor) -> Scalar:
    if not self.size:  # loops call this in each turn, so the message is worded only if it is needed
        ctx.fail(f"self must have an element, found {self}")
    check_type(ctx, self, C_TYPES)
    first: Scalar = ctx.read(self.raw.strided((), ())).item()
    return first


def _resize(ctx: KernelRuntimeContext, tensor: Tensor, shape: list[int], like: Tensor, code: ErrorCode) -> None:
    """Primitive operators report a failed resize with error codes of their own."""
    try:
        ctx.resize(tensor, shape, like.dtype)
    except Error as error:
        ctx.fail(error.message, code)


@op("executorch_prim::et_view.default", traits=_VIEW, upstream="kernels/prim_ops/et_view.cpp", primitive=True)
def et_view(ctx: KernelRuntimeContext, self: Tensor, size: list[int], *, out: Tensor) -> None:
    """`out` takes the memory of `self`, whatever their dim orders."""
    ctx.check_dtype(out, [self.dtype])
    ctx.check_rank(out, len(size))
    known = [length for length in size if length != -1]
    inferred = len(size) - len(known)
    valid = inferred <= 1 and all(length >= inferred for length in known)
    ctx.check(valid, f"size must hold lengths and at most one -1, which needs the others above 0, found {size}")
    shape = [self.size // prod(known) if length == -1 else length for length in size]
    if out.declared:
        _resize(ctx, out, shape, self, ErrorCode.Internal)
    ctx.check(prod(shape) == self.size, f"size {size} does not fit the {self.size} elements of {self}")
    ctx.resize(out, shape, self.dtype)
    memory = self.raw
    out.storage, out.offset = memory.storage, memory.offset


@op(
    "executorch_prim::et_copy_index.tensor",
    traits=MOVEMENT.with_roles(input="copy_from"),
    upstream="kernels/prim_ops/et_copy_index.cpp",
    primitive=True,
    mutates="copy_to",
)
def et_copy_index(ctx: KernelRuntimeContext, copy_to: Tensor, copy_from: Tensor, index: int) -> None:
    """Makes `copy_from` row `index` of `copy_to`, which is resized to end with that row."""
    ctx.check(index >= 0, f"index must not be negative, found {index}")
    ctx.check_rank(copy_to, copy_from.rank + 1)
    always_resizes = ctx.target.release.copy_index_always_resizes
    if index or always_resizes:
        ctx.check(copy_to.shape[1:] == copy_from.shape, f"copy_from, {copy_from}, must be a row of copy_to, {copy_to}")
    if copy_to.shape[0] <= index or always_resizes:
        _resize(ctx, copy_to, [index + 1, *copy_from.shape], copy_from, ErrorCode.InvalidState)
    source, rows = copy_from.raw, copy_to.raw
    ctx.check((index + 1) * source.nbytes <= rows.nbytes, f"{index + 1} of {copy_from} do not fit in {copy_to}")
    if source.dtype != rows.dtype:
        ctx.note_oddity(
            "reinterpreted-argument", f"the bytes of copy_from, {copy_from}, are stored as {rows.dtype.name}"
        )
        source = Operand.dense(source.storage, source.offset, UINT8, (source.nbytes,))
    ctx.emit(Copy(), [source], [source._replace(storage=rows.storage, offset=rows.offset + index * source.nbytes)])

"""Embeddings whose table has 8, 4 or 2 bits for an element, and a scale for each row or group of columns."""

import numpy as np

from dspsim.kernels.movement.gathers import Gather
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import check_shape
from dspsim.ops.common.moves import computed, resolved
from dspsim.ops.common.promotion import check_type
from dspsim.ops.common.quantized import BYTES
from dspsim.ops.common.terms import Term
from dspsim.ops.quantized_decomposed._common import quantized_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT32, INT64, UINT8, DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Roles, Traits

_REAL_TYPES = ("float32", "float16", "bfloat16")
_SHIFTS = {4: (4, 0), 2: (0, 2, 4, 6)}  # of a byte's elements, in order
_ROLES = Roles("indices", weight="weight", weight_scale="weight_scales", weight_zero_point="weight_zero_points")
_BYTE = Traits(roles=_ROLES, upstream=quantized_file("op_embedding"))
_PACKED = Traits(roles=_ROLES, upstream=quantized_file("embeddingxb"))


@op("quantized_decomposed::embedding_byte.out", traits=_BYTE, fixed={"bits": 8, "typed": False, "dtype": None})
@op("quantized_decomposed::embedding_4bit.out", traits=_PACKED, fixed={"bits": 4, "typed": False, "dtype": None})
@op("quantized_decomposed::embedding_2bit.out", traits=_PACKED, fixed={"bits": 2, "typed": False, "dtype": None})
@op("quantized_decomposed::embedding_byte.dtype_out", traits=_BYTE, fixed={"bits": 8, "typed": True})
@op("quantized_decomposed::embedding_4bit.dtype_out", traits=_PACKED, fixed={"bits": 4, "typed": True})
@op("quantized_decomposed::embedding_2bit.dtype_out", traits=_PACKED, fixed={"bits": 2, "typed": True})
def embedding(
    ctx: KernelRuntimeContext,
    weight: Tensor,
    weight_scales: Tensor,
    weight_zero_points: Tensor | None,
    weight_quant_min: int,
    weight_quant_max: int,
    indices: Tensor,
    dtype: ScalarType | None = None,
    *,
    out: Tensor,
    bits: int,
    typed: bool,
) -> None:
    """Scales and zero points are both read as the type of the scales if it is `typed`, and else as that of `out`."""
    ctx.check_dtype(weight, BYTES if bits == 8 else [UINT8])
    ctx.check_dtype(indices, [INT64] if bits == 8 else [INT64, INT32])
    ctx.check_rank(weight, 2)
    ctx.check_rank(weight_scales, 1, 2)
    ctx.check(weight_quant_min <= weight_quant_max, "weight_quant_min must not exceed weight_quant_max")
    rows, length, count = weight.shape[0], weight.shape[1] * 8 // bits, indices.size
    groups = weight_scales.shape[1] if weight_scales.rank == 2 else 1
    if weight_scales.shape[0] != rows or not groups or length % groups:
        ctx.fail(f"weight_scales, {weight_scales}, must have {rows} rows, and divide their {length} elements evenly")
    ctx.resize(out, (*indices.shape, length), weight_scales.dtype if dtype is None else dtype)
    for tensor in (weight_scales, out):
        check_type(ctx, tensor, _REAL_TYPES)
    if dtype is not None:
        ctx.check_dtype(out, [dtype])
    positions = resolved(ctx, indices.raw.reshape((count, 1)), "indices", rows)

    def chosen_rows(table: Operand) -> Operand:
        chosen = Operand.temporary(table.dtype, (count, table.shape[1]))
        ctx.emit(Gather(0), [table, positions.broadcast_to(chosen.shape)], [chosen])
        return chosen

    def by_group(parameters: Tensor) -> Term:
        table = _read_as(ctx, parameters, weight_scales.dtype if typed else out.dtype).reshape((rows, groups))
        return Term(chosen_rows(table).unsqueeze(2)).to(FLOAT32)

    shape = count, groups, length // groups
    values = Term(_unpacked(ctx, chosen_rows(weight.raw), bits).reshape(shape)).to(FLOAT32)
    if weight_zero_points is not None:
        ctx.check_dtype(weight_zero_points, [out.dtype])
        check_shape(ctx, weight_zero_points, weight_scales.shape)
        values -= by_group(weight_zero_points)
    (values * by_group(weight_scales)).store(ctx, out.raw.reshape(shape))


def _unpacked(ctx: KernelRuntimeContext, packed: Operand, bits: int) -> Operand:
    """An element of under 8 bits is stored with half its range added."""
    if bits == 8:
        return packed
    shifts = Term(Operand.of(np.array(_SHIFTS[bits], INT32)))
    fields = Term(packed.unsqueeze(2)).to(INT32).binary("right_shift", shifts).binary("and", 2**bits - 1)
    return computed(ctx, fields - 2 ** (bits - 1))


def _read_as(ctx: KernelRuntimeContext, parameters: Tensor, dtype: DType) -> Operand:
    if parameters.dtype != dtype:
        cause = f"the bytes of {ctx.name(parameters)}, {parameters}, are read as {dtype.name}"
        if dtype.itemsize > parameters.dtype.itemsize:
            ctx.fail(f"{cause}, and so past their end", rule="out-of-bounds-read")
        ctx.note_oddity("reinterpreted-argument", cause)
    return parameters.raw._replace(dtype=dtype)

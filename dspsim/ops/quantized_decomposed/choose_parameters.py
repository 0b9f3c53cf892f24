"""Scales and zero points that are chosen from a tensor's values as the program runs."""

from dspsim.kernels.quantize.ranges import ChooseParameters
from dspsim.ops.common.quantized import int32
from dspsim.ops.quantized_decomposed._common import by_token, quantized_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits

_TRAITS = Traits(Family.REDUCTION, roles=Roles("input"), upstream=quantized_file("op_choose_qparams"))


@op("quantized_decomposed::choose_qparams.Tensor_out", traits=_TRAITS)
def choose_qparams(
    ctx: KernelRuntimeContext,
    input: Tensor,
    quant_min: int,
    quant_max: int,
    eps: float,
    dtype: ScalarType,
    *,
    scale_out: Tensor,
    zero_point_out: Tensor,
) -> None:
    """Upstream ignores `eps` and `dtype`."""
    found = f"found {quant_min} and {quant_max}"
    ctx.check(quant_min < quant_max, f"quant_min must be less than quant_max, {found}")
    fits = all(int32(value) == value for value in (quant_min, quant_max, quant_max - quant_min))
    ctx.check(fits, f"quant_min, quant_max and their difference must fit in int32, {found}")
    for tensor, natural in ((scale_out, FLOAT64), (zero_point_out, INT64)):
        if not tensor.declared:
            tensor.declare(natural, (1,))
        ctx.check(tensor.size == 1, f"{ctx.name(tensor)} must have one element, found {tensor}")
    _choose(ctx, ChooseParameters(quant_min, quant_max), input, input.size, scale_out, zero_point_out)


@op("quantized_decomposed::choose_qparams_per_token_asymmetric.out", traits=_TRAITS)
def choose_qparams_per_token_asymmetric(
    ctx: KernelRuntimeContext, input: Tensor, dtype: ScalarType, *, scale_out: Tensor, zero_point_out: Tensor
) -> None:
    """For int8, whatever `dtype` says."""
    length = by_token(ctx, input)[2]
    ctx.resize(scale_out, (*input.shape[:-1], 1), FLOAT64)
    ctx.resize(zero_point_out, (*input.shape[:-1], 1), INT64)
    _choose(ctx, ChooseParameters(-128, 127), input, length, scale_out, zero_point_out)


def _choose(
    ctx: KernelRuntimeContext, kernel: ChooseParameters, input: Tensor, length: int, scales: Tensor, zeros: Tensor
) -> None:
    ctx.check_dtype(input, [FLOAT32])
    ctx.check_dtype(scales, [FLOAT64])
    ctx.check_dtype(zeros, [INT64])
    ctx.check(length or not scales.size, f"input, {input}, is empty, so it has no range")
    ctx.emit(kernel, [input.raw.reshape((scales.size, length))], [scales.raw, zeros.raw])

"""Between floats and quantized integers, and between two quantizations."""

from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Dequantize, Quantize
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.affine import DEQUANTIZER, QUANTIZER
from dspsim.ops.common.quantized import Float, Int, by_scale, float32, int32, inverse
from dspsim.ops.common.releases import require
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT8, INT16, INT32, UINT8, UINT16, DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits, Values

_SHORT_TYPES = (INT8, UINT8, INT16, UINT16)
_SUFFIXES: dict[str, tuple[DType, ...]] = {
    "": (*_SHORT_TYPES, INT32),
    "_asym8s": (INT8,),
    "_asym8u": (UINT8,),
    "_asym16s": (INT16,),
    "_asym16u": (UINT16,),
    "_asym32s": (INT32,),
}
_PARAMETER_TYPES = {"in_scale": FLOAT32, "in_zero_point": INT32, "out_scale": FLOAT32, "out_zero_point": INT32}

_QUANTIZE = QUANTIZER._replace(upstream=generic("quantize_per_tensor"))
_DEQUANTIZE = DEQUANTIZER._replace(upstream=generic("dequantize_per_tensor"))
_REQUANTIZE = Traits(
    Family.REQUANTIZE,
    roles=Roles(
        "input",
        input_scale="in_scale",
        input_zero_point="in_zero_point",
        output_scale="out_scale",
        output_zero_point="out_zero_point",
    ),
    values=Values.QUANTIZED,
    upstream=generic("requantize"),
)


def _check_integers(ctx: KernelRuntimeContext, tensor: Tensor, types: tuple[DType, ...]) -> None:
    ctx.check_dtype(tensor, types)
    if tensor.dtype == INT32:
        require(ctx, lambda release: release.quantizes_int32, f"{ctx.name(tensor)} must have 8 or 16 bits, found int32")


def quantize_per_tensor(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
    types: tuple[DType, ...],
) -> None:
    """Upstream clamps to the range of the output's type, and ignores `quant_min`, `quant_max` and `dtype`."""
    ctx.check_dtype(input, [FLOAT32])
    result = ctx.expect(out, input.shape, out.dtype if out.declared else dtype)
    _check_integers(ctx, out, types)
    ctx.emit(Quantize(by_scale(ctx, inverse(scale), zero_point)), [input.raw], [result])


def dequantize_per_tensor(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
    types: tuple[DType, ...],
) -> None:
    _check_integers(ctx, input, types)
    ctx.emit(Dequantize(float32(scale), int32(zero_point)), [input.raw], [ctx.expect(out, input.shape, FLOAT32)])


for _suffix, _types in _SUFFIXES.items():
    op(f"cadence::quantize_per_tensor{_suffix}.out", traits=_QUANTIZE, fixed={"types": _types})(quantize_per_tensor)
    op(f"cadence::dequantize_per_tensor{_suffix}.out", traits=_DEQUANTIZE, fixed={"types": _types})(
        dequantize_per_tensor
    )


@op("cadence::requantize.per_tensor_out", traits=_REQUANTIZE)
@op("cadence::requantize.out", traits=_REQUANTIZE, boxed=True)
def requantize(
    ctx: KernelRuntimeContext,
    input: Tensor,
    in_scale: Float,
    in_zero_point: Int,
    out_scale: Float,
    out_zero_point: Int,
    out_dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    for name, dtype in _PARAMETER_TYPES.items():
        if isinstance(value := ctx.arguments[name], Tensor):
            ctx.check_dtype(value, [dtype])
    ctx.check_dtype(input, _SHORT_TYPES)
    result = ctx.expect(out, input.shape, out_dtype)
    ctx.check_dtype(out, _SHORT_TYPES)
    reals = Operand.temporary(FLOAT32, input.shape)
    ctx.emit(Dequantize(float32(in_scale), int32(in_zero_point)), [input.raw], [reals])
    ctx.emit(Quantize(by_scale(ctx, inverse(out_scale), out_zero_point)), [reals], [result])

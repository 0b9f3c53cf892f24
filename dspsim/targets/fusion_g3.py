"""What a Fusion G3 build runs, from ExecuTorch's backends/cadence/fusion_g3/. None of that code was ever run.

A stock build does not define OP_ARG_CHECK, which leaves out its kernels' checks and their resizing of outputs.
"""

from functools import partial
from math import prod

from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.operand import Operand
from dspsim.ops.common.quantized import float32, int32, inverse
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import FLOAT32, INT32
from dspsim.targets import dsp
from dspsim.targets.groups import UNTYPED_DEQUANTIZE, UNTYPED_QUANTIZE, named
from dspsim.targets.rules import (
    GENERIC_KERNEL,
    Code,
    DefectRule,
    Invocation,
    OddityRule,
    Route,
    Rules,
    ScratchRule,
)
from dspsim.targets.target import Label

_OWN = Code("Fusion G3's own kernel", vendor=True)  # it calls the library for the usual types
_MOST_RANK = 5
_PERMUTED_TYPES = frozenset({"float32", "int8", "int16", "int32", "uint8", "uint16", "uint32"})

_LAYER_NORM = named("float layer norm", aten="native_layer_norm.out")
_DIVISIONS = named("div", aten="div.out div.out_mode")
# The result depends on the vendor's exp, reciprocal, square root or order of summation.
_MATHS = named("Fusion G3's maths", aten="_softmax.out exp.out mean.out rsqrt.out sigmoid.out sqrt.out tanh.out")
_SUMS = dsp.ADD_TENSORS + named("scalar add and sub without rsub", aten="add.Scalar_out sub.Scalar_out")
_BROADCASTING = named("other operators that broadcast", aten="clamp.Tensor_out lt.Tensor_out mul.out where.self_out")
_TRANSPOSE = named("transpose", aten="transpose_copy.int_out")
_OTHERS = named(
    "other moves and single operations",
    aten="cat.out clamp.out hardtanh.out lt.Scalar_out mul.Scalar_out slice_copy.Tensor_out",
)
_EXACT = _SUMS + _BROADCASTING + dsp.PERMUTE + _TRANSPOSE + _OTHERS
_APPROXIMATE = _MATHS + _DIVISIONS + _LAYER_NORM


def _quantize(invocation: Invocation) -> None:
    """The scale is narrowed before it is inverted, and quant_min and quant_max are honoured."""
    invocation.change_requantization(scale=inverse(float32(invocation["scale"])))
    (out,), limits = invocation.call.outputs, integer_range(invocation.call.outputs[0].dtype)
    low, high = (min(max(int32(invocation[name]), limits[0]), limits[1]) for name in ("quant_min", "quant_max"))
    if (low, high) == limits:
        return invocation.emit()
    unclamped = Operand.temporary(out.dtype, out.shape)
    invocation.ctx.emit(invocation.kernel, invocation.call.inputs, [unclamped])
    Term(unclamped).to(INT32).binary("maximum", low).binary("minimum", high).store(invocation.ctx, out)


def _rank_too_high(invocation: Invocation) -> str:
    rank = max(tensor.rank for tensor in dsp.inputs_of(invocation))
    return f"it is {rank}" if rank > _MOST_RANK else ""


def _negative_dims(invocation: Invocation) -> str:
    return dsp.negative_dims(invocation) if invocation.dtype.name in _PERMUTED_TYPES else ""


def _absent_rows(invocation: Invocation) -> list[int]:
    """A row of ones for an absent weight, and one of zeros for an absent bias."""
    nbytes = FLOAT32.itemsize * prod(invocation["normalized_shape"])
    return [nbytes for name in ("weight", "bias") if invocation[name] is None and invocation.dtype == FLOAT32]


_rank_defect = partial(
    DefectRule,
    name="fusion-g3-rank",
    condition=_rank_too_high,
    cause=f"a buffer on the stack overflows if a rank is above {_MOST_RANK}",
    workaround=f"view the tensors with at most {_MOST_RANK} dimensions",
    sized=True,
)

_ROUTES = (
    Route(operators=UNTYPED_QUANTIZE, runs=_OWN, rewrite=_quantize),
    Route(operators=UNTYPED_DEQUANTIZE, runs=_OWN),
    Route(operators=_APPROXIMATE, runs=dsp.FLOAT_LIBRARY, label=Label.APPROXIMATE),
    Route(operators=_SUMS, when=dsp.SCALED_FLOATS, runs=_OWN, label=Label.APPROXIMATE, facts=dsp.as_portable),
    Route(operators=_EXACT, runs=_OWN, facts=dsp.as_portable),
    Route(
        operators=named("portable copies and fills", aten="embedding.out full.out view_copy.out"),
        until=(1, 0),
        runs=GENERIC_KERNEL,
        facts=dsp.as_portable,
    ),
    *dsp.FUSABLE_PRODUCT_ROUTES,
    *dsp.FUSABLE_ROUTES,
)
_DEFECTS = (
    _rank_defect(operators=dsp.ADD_TENSORS + _DIVISIONS + _BROADCASTING + dsp.PERMUTE + _TRANSPOSE + UNTYPED_QUANTIZE),
    _rank_defect(operators=UNTYPED_DEQUANTIZE, until=(1, 3)),
    DefectRule(
        name="fusion-g3-not-resized",
        operators=_EXACT + _APPROXIMATE,
        condition=dsp.below_bound,
        cause="a stock build never resizes the output, and so leaves stale bytes or reads past its inputs",
        workaround="pad the inputs to their bounds, or build with OP_ARG_CHECK defined",
        sized=True,
    ),
)
_ODDITIES = (
    OddityRule(
        name="fusion-g3-dynamic-output",
        operators=_EXACT + _APPROXIMATE,
        condition=dsp.has_dynamic_output,
        effect="a stock build never resizes this dynamic output, so only a call at the bound is right",
        workaround="pad the inputs to their bounds, or build with OP_ARG_CHECK defined",
        early=True,
    ),
    OddityRule(
        name="fusion-g3-permute-negative",
        operators=dsp.PERMUTE,
        condition=_negative_dims,
        effect="negative dims go to the library as they are, with an unknown effect; dspsim permutes as was meant",
        workaround="count the dimensions from 0",
        early=True,
        label=Label.APPROXIMATE,
    ),
)
_SCRATCH = (ScratchRule(operators=_LAYER_NORM, requests=_absent_rows),)

RULES = Rules(_ROUTES, _DEFECTS, _ODDITIES, on_host=False, scratch=_SCRATCH)

"""What a Fusion G3 build runs, from ExecuTorch's backends/cadence/fusion_g3/. None of that code was ever run.

A stock build does not define OP_ARG_CHECK, which leaves out its kernels' checks and their resizing of outputs.
"""

from functools import partial
from math import prod

import numpy as np

from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.operand import Operand
from dspsim.ops.common.quantized import float32, int32, inverse
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import BOOL, FLOAT32, INT32, is_floating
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
    When,
)
from dspsim.targets.target import Label

_OWN = Code("Fusion G3's own kernel", vendor=True)  # it calls the library for the usual types
_MOST_RANK = 5
_LARGEST = float(np.finfo(FLOAT32).max)
_MOVED_TYPES = frozenset({"float32", "int8", "int16", "int32", "uint8", "uint16", "uint32"})  # by the library

_LAYER_NORM = named("float layer norm", aten="native_layer_norm.out")
_DIVISIONS = named("div", aten="div.out div.out_mode")
# The result depends on the vendor's exp, reciprocal, square root or order of summation.
_MATHS = named("Fusion G3's maths", aten="_softmax.out exp.out mean.out rsqrt.out sigmoid.out sqrt.out tanh.out")
_SUMS = dsp.ADD_TENSORS + named("scalar add and sub without rsub", aten="add.Scalar_out sub.Scalar_out")
_BROADCASTING = named("other operators that broadcast", aten="clamp.Tensor_out lt.Tensor_out mul.out where.self_out")
_TRANSPOSE = named("transpose", aten="transpose_copy.int_out")
_OTHERS = named(
    "other moves and single operations",
    aten="clamp.out hardtanh.out lt.Scalar_out mul.Scalar_out slice_copy.Tensor_out",
)
_CLAMP = named("clamp", aten="clamp.out clamp.Tensor_out")
_CAT = named("cat", aten="cat.out")
_MEAN = named("mean", aten="mean.out")
_SIGMOID = named("sigmoid", aten="sigmoid.out")
_WITHOUT_BFLOAT16 = named("cat, softmax and clamp by scalars", aten="_softmax.out cat.out clamp.out")
_EXACT = _SUMS + _BROADCASTING + dsp.PERMUTE + _TRANSPOSE + _OTHERS  # and cat, which has a route of its own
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


def _has_one_float32_bound(invocation: Invocation) -> bool:
    tensors = [*dsp.inputs_of(invocation), invocation["out"]]
    all_float32 = all(tensor.dtype == FLOAT32 for tensor in tensors if tensor.declared)
    return all_float32 and (invocation["min"] is None) != (invocation["max"] is None)


def _clamp_to_finite(invocation: Invocation) -> None:
    """The library is given the largest finite float32, or its negative, for the absent bound."""
    values, bound = (Term(operand) for operand in invocation.call.inputs)
    result = values.clamp(-_LARGEST, bound) if invocation["min"] is None else values.clamp(bound, _LARGEST)
    result.store(invocation.ctx, invocation.call.outputs[0])


def _unhandled_type(invocation: Invocation) -> str:
    if invocation.is_one_of(_SIGMOID):
        return "it is bool" if invocation.dtype == BOOL else ""
    unhandled = ("bfloat16", "float16") if invocation.is_one_of(_LAYER_NORM) else ("bfloat16",)
    return dsp.first_of_types([*dsp.inputs_of(invocation), *dsp.outputs_of(invocation)], unhandled)


def _mean_without_axes(invocation: Invocation) -> bool:
    out = invocation["out"]
    result_type = out.dtype if out.declared else invocation["dtype"] or invocation.dtype
    in_library = invocation.dtype == result_type == FLOAT32 and 0 < invocation.source.rank <= _MOST_RANK
    return in_library and not invocation["dim"]


def _cat_of_unequal_ranks(invocation: Invocation) -> bool:
    """The portable kernel skips an empty tensor, whatever its rank."""
    tensors = invocation["tensors"]
    types = {tensor.dtype.name for tensor in (*tensors, invocation["out"]) if tensor.declared}
    return len(types) == 1 and types <= _MOVED_TYPES and len({tensor.rank for tensor in tensors}) > 1


def _cat_misreads(invocation: Invocation) -> str:
    """Upstream's test for equal types lacks brackets, and so holds only for an int32 output."""
    out = invocation["out"].dtype
    if out == INT32 or out.name not in _MOVED_TYPES:
        return ""
    for tensor in invocation["tensors"]:
        if tensor.size and (tensor.dtype.itemsize, is_floating(tensor.dtype)) != (out.itemsize, is_floating(out)):
            return f"{tensor.dtype.name} to {out.name}"
    return ""


def _rank_too_high(invocation: Invocation) -> str:
    rank = max(tensor.rank for tensor in dsp.inputs_of(invocation))
    return f"it is {rank}" if rank > _MOST_RANK else ""


def _negative_dims(invocation: Invocation) -> str:
    return dsp.negative_dims(invocation) if invocation.dtype.name in _MOVED_TYPES else ""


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
    Route(
        operators=_CLAMP,
        when=When("float32 has one bound, so that the other is the largest finite one", _has_one_float32_bound),
        runs=_OWN,
        rewrite=_clamp_to_finite,
    ),
    Route(operators=_CAT, runs=_OWN, facts=lambda release: release._replace(cat_copies_bytes_of_equal_size=False)),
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
        operators=_EXACT + _CAT + _APPROXIMATE,
        condition=dsp.below_bound,
        cause="a stock build never resizes the output, and so leaves stale bytes or reads past its inputs",
        workaround="pad the inputs to their bounds, or build with OP_ARG_CHECK defined",
        sized=True,
    ),
    DefectRule(
        name="fusion-g3-unhandled-type",
        operators=_WITHOUT_BFLOAT16 + _LAYER_NORM + _SIGMOID,
        condition=_unhandled_type,
        cause="the kernel fails on bfloat16, layer norm on float16 too, and sigmoid only on bool",
        workaround="compute this in float32",
        sized=True,
    ),
    DefectRule(
        name="fusion-g3-cat-types",
        operators=_CAT,
        until=(1, 2),
        condition=_cat_misreads,
        cause="for a float32, int16 or 8-bit output, the kernel copies the bytes of another type without converting",
        workaround="convert the operands to the result's type first",
        sized=True,
    ),
)
_ODDITIES = (
    OddityRule(
        name="fusion-g3-dynamic-output",
        operators=_EXACT + _CAT + _APPROXIMATE,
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
    OddityRule(
        name="fusion-g3-mean-no-axes",
        operators=_MEAN,
        condition=_mean_without_axes,
        effect="an absent or empty dim goes to the library as no axes, with an unknown effect; dspsim takes them all",
        workaround="list every dimension in dim",
        early=True,
    ),
    OddityRule(
        name="fusion-g3-cat-ranks",
        operators=_CAT,
        condition=_cat_of_unequal_ranks,
        effect="an empty tensor of another rank goes to the library, which is told only one rank; dspsim skips it",
        workaround="leave the empty tensor out",
        early=True,
        label=Label.APPROXIMATE,
    ),
)
_SCRATCH = (ScratchRule(operators=_LAYER_NORM, requests=_absent_rows),)

RULES = Rules(_ROUTES, _DEFECTS, _ODDITIES, on_host=False, scratch=_SCRATCH)

"""The defects and oddities of HiFi's own ATen kernels, from backends/cadence/hifi/operators/ of 1.0 to 1.4.1."""

from functools import partial
from math import prod

from dspsim.program.dtypes import BOOL, FLOAT32, INT8, INT32, INT64, UINT8, is_floating
from dspsim.targets.dsp import (
    ADD_TENSORS,
    PERMUTE,
    SOFTMAX,
    SUB,
    below_bound,
    first_of_types,
    has_dynamic_output,
    has_rank_0,
    inputs_of,
    negative_dims,
    outputs_of,
)
from dspsim.targets.groups import named
from dspsim.targets.rules import DefectRule, Invocation, OddityRule
from dspsim.targets.target import Label

_MOST_CAT_INPUTS = 16
_MOST_RANK = 4  # that the library takes in a mean, and where operands broadcast
_MOST_PERMUTED_RANK = 5

DIV_WITH_MODE = named("div with a mode", aten="div.out_mode")
BMM = named("bmm", aten="bmm.out")
MEAN = named("mean", aten="mean.out")
BITWISE = named("bitwise", aten="bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out")
POW_AND_ATAN2 = named("pow and atan2", aten="pow.Tensor_Tensor_out atan2.out")
_CAT = named("cat", aten="cat.out")
_FULL = named("full", aten="full.out")
_FMOD = named("fmod", aten="fmod.Tensor_out")
_RSQRT = named("rsqrt", aten="rsqrt.out")
_TANH = named("tanh", aten="tanh.out")
_SIGMOID = named("sigmoid", aten="sigmoid.out")
_COMPARISONS = named(
    "comparisons of tensors",
    aten="eq.Tensor_out ge.Tensor_out gt.Tensor_out le.Tensor_out lt.Tensor_out ne.Tensor_out",
)
_CHOSEN_BY_INPUTS = named(
    "other arithmetic on tensors", aten="clamp.Tensor_out div.out maximum.out minimum.out mul.out remainder.Tensor_out"
)
_WITHOUT_SHORT_FLOATS = named(
    "kernels without 16-bit floats",
    aten="div.out div.out_mode full.out masked_fill.Scalar_out split_with_sizes_copy.out",
)
_WITHOUT_BFLOAT16 = named(
    "kernels without bfloat16", aten="_softmax.out bmm.out maximum.out mean.out minimum.out mul.out sub.out"
)
_SWITCHED_ON_INPUTS = named(
    "kernels with a case for each input type", aten="maximum.out mean.out minimum.out split_with_sizes_copy.out"
)


def _all_float32(invocation: Invocation) -> bool:
    return all(tensor.dtype == FLOAT32 for tensor in inputs_of(invocation))


def _has_scalar_operand(invocation: Invocation) -> bool:
    return any(tensor.rank == 0 for tensor in inputs_of(invocation))


def _library_takes_shapes(invocation: Invocation) -> bool:
    """Of an elementwise call that has something to compute. For other shapes, a portable loop runs."""
    out = invocation["out"]
    broadcasts = any(tensor.shape != out.shape for tensor in inputs_of(invocation))
    return out.size > 0 and not (broadcasts and out.rank > _MOST_RANK)


def _types(invocation: Invocation) -> str:
    operands = " and ".join(tensor.dtype.name for tensor in inputs_of(invocation))
    return f"{operands} to {invocation['out'].dtype.name}"


def _too_many_tensors(invocation: Invocation) -> str:
    count = sum(tensor.size > 0 for tensor in invocation["tensors"])
    in_library = invocation["out"].dtype in (FLOAT32, INT32)
    return f"there are {count}" if in_library and count > _MOST_CAT_INPUTS else ""


def _other_element_size(invocation: Invocation) -> str:
    """Between types of one size, the portable kernel copies the bytes too."""
    out = invocation["out"]
    others = [tensor for tensor in invocation["tensors"] if tensor.size and tensor.dtype.itemsize != out.dtype.itemsize]
    return f"{others[0].dtype.name} to {out.dtype.name}" if others else ""


def _fills_int64(invocation: Invocation) -> bool:
    out = invocation["out"]
    return type(invocation["fill_value"]) is int and (out.dtype == INT64 or not out.declared)


def _mean_in_library(invocation: Invocation) -> bool:
    out, dtype = invocation["out"], invocation["dtype"]
    result_type = out.dtype if out.declared else dtype or invocation.dtype
    return result_type == FLOAT32 and invocation.source.rank <= _MOST_RANK


def _fmod_of_others(invocation: Invocation) -> str:
    """Upstream's test is the wrong way round: the float routine gets the calls in which neither operand is float32."""
    neither = all(tensor.dtype != FLOAT32 for tensor in inputs_of(invocation))
    in_library = neither and not _has_scalar_operand(invocation) and _library_takes_shapes(invocation)
    return _types(invocation) if in_library else ""


def _unequal_ranks(invocation: Invocation) -> str:
    first, second = inputs_of(invocation)
    out = invocation["out"]
    in_library = out.dtype == (BOOL if invocation.is_one_of(BITWISE) else FLOAT32) and out.size > 0
    return f"they are {first.rank} and {second.rank}" if in_library and first.rank != second.rank else ""


def _read_as_float32(invocation: Invocation) -> str:
    out = invocation["out"]
    if out.dtype != FLOAT32 or not out.size or _all_float32(invocation):
        return ""
    if invocation.is_one_of(ADD_TENSORS) and not (invocation["alpha"] == 1 and _library_takes_shapes(invocation)):
        return ""
    return "" if invocation.is_one_of(MEAN) and not _mean_in_library(invocation) else _types(invocation)


def _written_as_other_type(invocation: Invocation) -> str:
    is_float32 = invocation["out"].dtype == FLOAT32
    if invocation.is_one_of(_COMPARISONS):  # the library gets those with a float32 output, and writes bools
        wrong = is_float32 and not _has_scalar_operand(invocation)
    elif invocation.is_one_of(ADD_TENSORS):
        wrong = not is_float32 and _all_float32(invocation) and _has_scalar_operand(invocation)
    elif invocation.is_one_of(DIV_WITH_MODE):
        wrong = not is_float32 and _all_float32(invocation) and not has_no_mode(invocation)
    else:
        wrong = not is_float32 and _all_float32(invocation)
    return _types(invocation) if wrong and _library_takes_shapes(invocation) else ""


def _skips_resizing(invocation: Invocation) -> bool:
    return invocation["out"].dtype == FLOAT32 and (invocation.is_one_of(_RSQRT) or _all_float32(invocation))


def _unhandled_type(invocation: Invocation) -> str:
    if invocation.is_one_of(_SIGMOID):
        return "it is bool" if invocation.dtype == BOOL else ""
    unhandled = ("bfloat16", "float16") if invocation.is_one_of(_WITHOUT_SHORT_FLOATS) else ("bfloat16",)
    inputs = inputs_of(invocation) if invocation.is_one_of(_SWITCHED_ON_INPUTS) else []
    return first_of_types([*outputs_of(invocation), *inputs], unhandled)


def _divides_wide_integers(invocation: Invocation) -> bool:
    """float32 holds every integer of 16 bits, and their rounded quotients."""
    dtypes = [tensor.dtype for tensor in inputs_of(invocation)]
    return not any(map(is_floating, dtypes)) and any(dtype.itemsize >= 4 for dtype in dtypes)


def _transpose_overruns(invocation: Invocation) -> str:
    (batches, rows, depth), columns = invocation["self"].shape, invocation["mat2"].shape[2]
    overruns = invocation.dtype == FLOAT32 and depth > batches * rows and columns > 0
    return f"B, M and K are {batches}, {rows} and {depth}" if overruns else ""


def _negative_dims_of_bytes(invocation: Invocation) -> str:
    in_library = invocation.dtype in (INT8, UINT8) and invocation.source.rank <= _MOST_PERMUTED_RANK
    return negative_dims(invocation) if in_library else ""


def _negative_dims_of_floats(invocation: Invocation) -> str:
    in_library = invocation.dtype == FLOAT32 and invocation.source.rank <= _MOST_PERMUTED_RANK
    return negative_dims(invocation) if in_library else ""


def _negative_dims_abort(invocation: Invocation) -> str:
    """These releases ask the input for `size(dims[i])`, at any rank."""
    return negative_dims(invocation) if invocation.dtype in (FLOAT32, INT8, UINT8) else ""


def _empty_dim_list(invocation: Invocation) -> bool:
    return invocation["dim"] == [] and invocation.source.rank > 0 and _mean_in_library(invocation)


def subtracts_from_scalar(invocation: Invocation) -> bool:
    return has_rank_0(invocation) and _all_float32(invocation)


def has_no_mode(invocation: Invocation) -> bool:
    return invocation["rounding_mode"] is None


_defect = partial(DefectRule, sized=True)
_CONVERT_FIRST = "convert the operands to the result's type first"

ATEN_DEFECTS = (
    _defect(
        name="hifi-cat-count",
        operators=_CAT,
        condition=_too_many_tensors,
        cause=f"a buffer on the stack overflows with over {_MOST_CAT_INPUTS} non-empty float32 or int32 tensors",
        workaround=f"concatenate or stack at most {_MOST_CAT_INPUTS} at a time",
    ),
    _defect(
        name="hifi-cat-types",
        operators=_CAT,
        condition=_other_element_size,
        cause="the kernel copies bytes without converting them, and so misreads a tensor of another type",
        workaround=_CONVERT_FIRST,
    ),
    _defect(
        name="hifi-full-int64",
        operators=_FULL,
        condition=lambda invocation: _fills_int64(invocation) and invocation["out"].size > 1,
        cause="the kernel writes int32 values into an int64 output, whose second half keeps stale bytes",
        workaround="fill an int32 tensor, or register the values as a buffer",
    ),
    _defect(
        name="hifi-mean-of-all",
        operators=MEAN,
        condition=lambda invocation: invocation["dim"] is None and _mean_in_library(invocation),
        cause=f"the kernel aborts on a float32 mean of rank {_MOST_RANK} or less if dim is None",
        workaround="list every dimension in dim",
    ),
    _defect(
        name="hifi-fmod-types",
        operators=_FMOD,
        condition=_fmod_of_others,
        cause="if neither operand is float32, the kernel gives their bytes to the float32 routine",
        workaround="convert the operands to float32 first",
    ),
    _defect(
        name="hifi-unequal-ranks",
        operators=BITWISE + POW_AND_ATAN2,
        condition=_unequal_ranks,
        cause="for bool or float32 operands of unequal ranks, the shorter shape is left-aligned and partly unset",
        workaround="unsqueeze the operands to one rank",
    ),
    _defect(
        name="hifi-read-as-float",
        operators=ADD_TENSORS + POW_AND_ATAN2 + _RSQRT + MEAN,
        condition=_read_as_float32,
        cause="with a float32 output, the kernel reads the bytes of any other type as float32",
        workaround=_CONVERT_FIRST,
    ),
    _defect(
        name="hifi-output-type",
        operators=ADD_TENSORS + _CHOSEN_BY_INPUTS + DIV_WITH_MODE + _COMPARISONS,
        condition=_written_as_other_type,
        cause="the kernel writes float32, or bools for a comparison, into an output of another type",
        workaround="give the output the result's own type",
    ),
    _defect(
        name="hifi-not-resized",
        operators=_TANH + _RSQRT,
        condition=lambda invocation: _skips_resizing(invocation) and below_bound(invocation),
        cause="the kernel never resizes a float32 output, and so leaves stale bytes or reads past its input",
        workaround="pad the input to its bound",
    ),
    _defect(
        name="hifi-unhandled-type",
        operators=_WITHOUT_SHORT_FLOATS + _WITHOUT_BFLOAT16 + _SIGMOID,
        condition=_unhandled_type,
        cause="the kernel fails on a 16-bit float that the portable one takes, and sigmoid fails on bool",
        workaround="compute this in float32",
    ),
    _defect(
        name="hifi-softmax-rank",
        operators=SOFTMAX,
        condition=has_rank_0,
        cause="the kernel aborts on a tensor of rank 0",
        workaround="unsqueeze it first",
    ),
    _defect(
        name="hifi-permute-aborts",
        operators=PERMUTE,
        until=(1, 1),
        condition=_negative_dims_abort,
        cause="the kernel aborts on negative dims for a float32 or 8-bit tensor",
        workaround="count the dimensions from 0",
    ),
)

_UNKNOWN_PERMUTATION = "go to the library as they are, with an unknown effect; dspsim permutes as was meant"
_unknown_permutation = partial(
    OddityRule,
    name="hifi-permute-negative",
    operators=PERMUTE,
    since=(1, 2),
    workaround="count the dimensions from 0",
    early=True,
    label=Label.APPROXIMATE,
)

ATEN_ODDITIES = (
    # Not refused: the block is the last one taken, so the result is right in a pool that has room after it.
    OddityRule(
        name="hifi-bmm-scratch",
        severity="error",
        operators=BMM,
        condition=_transpose_overruns,
        effect=(
            "if K is above B * M, a float32 transpose of K * N overruns its temporary block of B * M * N; the result"
            " is right only if the memory after that block is spare"
        ),
        workaround="use mm for each batch, or give the runtime a temporary pool of the size that dspsim fit reports",
    ),
    # Not refused: the compiler makes one for quantized_softmax's pos, which is not read without a mask.
    OddityRule(
        name="hifi-full-upper-half",
        operators=_FULL,
        condition=lambda invocation: _fills_int64(invocation) and prod(invocation["size"]) == 1,
        effect="the upper four bytes of a single int64 stay stale, which harms any reader of them; dspsim writes all",
        workaround="fill an int32 tensor, or register the value as a buffer",
        early=True,
    ),
    OddityRule(
        name="hifi-sub-alpha",
        severity="error",
        operators=SUB,
        condition=lambda invocation: subtracts_from_scalar(invocation) and invocation["alpha"] != 1,
        effect="alpha is ignored where self is a float32 of rank 0",
        workaround="multiply in an instruction of its own",
        early=True,
    ),
    OddityRule(
        name="hifi-div-floors",
        severity="error",
        operators=DIV_WITH_MODE,
        condition=has_no_mode,
        effect="a rounding_mode of None is taken as floor",
        workaround="leave rounding_mode out",
        early=True,
    ),
    OddityRule(
        name="hifi-div-in-float",
        operators=DIV_WITH_MODE,
        condition=_divides_wide_integers,
        effect="integers are divided in float32, which can be wrong for operands beyond 2^24; dspsim divides exactly",
        workaround="keep the operands within 2^24, or register the portable div in its place",
        early=True,
        label=Label.APPROXIMATE,
    ),
    OddityRule(
        name="hifi-mean-no-axes",
        operators=MEAN,
        condition=_empty_dim_list,
        effect="an empty dim goes to the library as no axes, with an unknown effect; dspsim takes the mean of all",
        workaround="list every dimension in dim",
        early=True,
    ),
    OddityRule(
        name="hifi-dynamic-output",
        operators=_TANH + _RSQRT,
        condition=lambda invocation: _skips_resizing(invocation) and has_dynamic_output(invocation),
        effect="the kernel never resizes its dynamic output, so only a call at the bound is right",
        workaround="pad the input to its bound",
        early=True,
    ),
    _unknown_permutation(
        condition=_negative_dims_of_bytes, effect=f"an 8-bit tensor's negative dims {_UNKNOWN_PERMUTATION}"
    ),
    _unknown_permutation(
        condition=_negative_dims_of_floats,
        effect=f"a float32 tensor's negative dims {_UNKNOWN_PERMUTATION}",
        until=(1, 2),
    ),
)

"""Layer, group and batch normalisation."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan, prod

from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.reduce.norms import Moments, Normalize
from dspsim.kernels.reduce.reductions import Fold
from dspsim.ops.common.arguments import check_contiguous, check_min_rank, check_shape, resize_like
from dspsim.ops.common.folds import fold
from dspsim.ops.common.moves import along, computed, constant, converted, store
from dspsim.ops.common.promotion import FLOATS, check_kernel_type
from dspsim.ops.common.releases import label_unknown_formula
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, FLOAT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_BY_CHANNEL = Traits(Family.NORMALIZATION, Layout.CHANNELS_FIRST, Roles(input="input", weight="weight", bias="bias"))
_BY_FEATURE = _BY_CHANNEL._replace(layout=Layout.FEATURES_LAST)


def _squares_in_input_type(ctx: KernelRuntimeContext, input: Tensor) -> bool:
    """For float32, all releases do the same."""
    return input.dtype != FLOAT32 and ctx.target.release.norms_square_in_input_type


def _check(
    ctx: KernelRuntimeContext, input: Tensor, shape: Sequence[int], parameters: Sequence[Tensor | None], *outs: Tensor
) -> None:
    check_kernel_type(ctx, input, FLOATS)
    label_unknown_formula(ctx, input)
    given = [tensor for tensor in parameters if tensor is not None]
    check_contiguous(ctx, input, *given, *outs)
    for tensor in given:
        ctx.check_dtype(tensor, [input.dtype])
        check_shape(ctx, tensor, shape)


def _affine(input: Tensor, weight: Tensor | None, bias: Tensor | None, count: int) -> list[Operand]:
    """The weight and the bias. Upstream applies 1 and 0 in place of absent ones, which turns -0.0 into 0.0."""
    return [
        constant(default, input.dtype).broadcast_to((count,)) if tensor is None else tensor.raw.reshape((count,))
        for tensor, default in ((weight, 1), (bias, 0))
    ]


def _normalize(ctx: KernelRuntimeContext, kernel: Normalize, inputs: list[Operand], *outs: Tensor) -> None:
    """`outs` are the result, the means and the inverse deviations. Empty rows have 0 and NaN for the last two."""
    if not inputs[0].size:
        for out, value in zip(outs[1:], (0, nan), strict=True):
            store(ctx, constant(value, out.dtype).broadcast_to(out.shape), out.raw)
        return
    dtype = working_dtype(inputs[0].dtype)
    results = [out.raw if out.dtype == dtype else Operand.temporary(dtype, out.shape) for out in outs]
    ctx.emit(replace(kernel, fused=ctx.fuses(dtype)), [converted(ctx, operand, dtype) for operand in inputs], results)
    for out, result in zip(outs, results, strict=True):
        if out.dtype != dtype:
            store(ctx, result, out.raw)


@op(
    "aten::native_layer_norm.out",
    traits=_BY_FEATURE,
    upstream=portable_file("op_native_layer_norm.cpp"),
    contracts=True,
)
def layer_norm(
    ctx: KernelRuntimeContext,
    input: Tensor,
    normalized_shape: list[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    *,
    out0: Tensor,
    out1: Tensor,
    out2: Tensor,
) -> None:
    rank = len(normalized_shape)
    if not rank or list(input.shape[-rank:]) != normalized_shape:
        ctx.fail(f"normalized_shape must be the last sizes of input, {input}, found {normalized_shape[:32]}")
    _check(ctx, input, normalized_shape, [weight, bias], out0, out1, out2)
    rows, length = input.shape[:-rank], prod(normalized_shape)
    for out, shape in ((out0, input.shape), (out1, rows + (1,) * rank), (out2, rows + (1,) * rank)):
        resize_like(ctx, out, shape, input)
    release = ctx.target.release
    wide = input.dtype == FLOAT64 and release.layer_norm_keeps_float64
    kernel = Normalize(float(number(eps, input.dtype).operand.array()), wide, _squares_in_input_type(ctx, input))
    inputs = [input.raw.reshape((prod(rows), length, 1)), *_affine(input, weight, bias, length)]
    _normalize(ctx, kernel, inputs, out0, out1, out2)


@op(
    "aten::native_group_norm.out",
    traits=_BY_CHANNEL,
    upstream=portable_file("op_native_group_norm.cpp"),
    contracts=True,
)
def group_norm(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
    *,
    out0: Tensor,
    out1: Tensor,
    out2: Tensor,
) -> None:
    if input.shape[:2] != (N, C) or input.size != N * C * HxW or HxW < 0:
        ctx.fail(f"N, C and HxW must describe input, {input}, found {N}, {C} and {HxW}")
    ctx.check(group > 0 and C % group == 0, f"group must divide the {C} channels, found {group}")
    _check(ctx, input, [C], [weight, bias], out0, out1, out2)
    for out, shape in ((out0, input.shape), (out1, (N, group)), (out2, (N, group))):
        resize_like(ctx, out, shape, input)
    affine = [] if weight is None and bias is None else _affine(input, weight, bias, C)
    release = ctx.target.release
    wide = input.dtype == FLOAT64 or release.group_norm_in_float64
    kernel = Normalize(eps, wide, _squares_in_input_type(ctx, input), group)
    _normalize(ctx, kernel, [input.raw.reshape((N * group, C // group, HxW)), *affine], out0, out1, out2)


def _inverse_deviation(variance: Term, eps: float) -> Term:
    return (1.0 / (variance.to(FLOAT64) + eps).unary("sqrt")).to(variance.dtype)


def _scale_channels(
    ctx: KernelRuntimeContext,
    input: Tensor,
    mean: Operand,
    scale: Operand,
    weight: Tensor | None,
    bias: Tensor | None,
    out: Tensor,
) -> None:
    shape = (mean.size,) + (1,) * (input.rank - 2)
    vectors = mean, scale, *_affine(input, weight, bias, mean.size)
    means, scales, weights, biases = [Term(along(vector, 0, shape)) for vector in vectors]
    biases.plus_product(ctx, (Term(input.raw) - means) * scales, weights).store(ctx, out.raw)


@op(
    "aten::_native_batch_norm_legit_no_training.out",
    traits=_BY_CHANNEL,
    upstream=portable_file("op_native_batch_norm.cpp"),
    contracts=True,
)
def batch_norm_no_training(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
    *,
    out0: Tensor,
    out1: Tensor,
    out2: Tensor,
) -> None:
    check_min_rank(ctx, input, 2)
    _check(ctx, input, input.shape[1:2], [weight, bias, running_mean, running_var], out0, out1, out2)
    for out, shape in ((out0, input.shape), (out1, (0,)), (out2, (0,))):
        resize_like(ctx, out, shape, input)
    scale = computed(ctx, _inverse_deviation(Term(running_var.raw), eps))
    _scale_channels(ctx, input, running_mean.raw, scale, weight, bias, out0)


@op(
    "aten::_native_batch_norm_legit.out",
    traits=_BY_CHANNEL,
    upstream=portable_file("op_native_batch_norm.cpp"),
    contracts=True,
)
def batch_norm(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    training: bool,
    momentum: float,
    eps: float,
    *,
    out: Tensor,
    save_mean: Tensor,
    save_invstd: Tensor,
) -> None:
    ctx.check(not training, "training must be False")
    statistics = running_mean, running_var
    batch_norm_no_training(
        ctx, input, weight, bias, *statistics, momentum, eps, out0=out, out1=save_mean, out2=save_invstd
    )


@op(
    "aten::_native_batch_norm_legit.no_stats_out",
    traits=_BY_CHANNEL,
    upstream=portable_file("op_native_batch_norm.cpp"),
    contracts=True,
)
def batch_norm_no_stats(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    *,
    out: Tensor,
    save_mean: Tensor,
    save_invstd: Tensor,
) -> None:
    """Normalises by the batch's own statistics. Instance norm is exported as this operator too."""
    check_min_rank(ctx, input, 2)
    (batch, channels), pixels, dtype = input.shape[:2], prod(input.shape[2:]), input.dtype
    _check(ctx, input, [channels], [weight, bias], out, save_mean, save_invstd)
    for tensor, shape in ((out, input.shape), (save_mean, (channels,)), (save_invstd, (channels,))):
        resize_like(ctx, tensor, shape, input)
    moments = [Operand.temporary(FLOAT32, (batch, channels)) for _ in range(2)]
    rows = converted(ctx, input.raw.reshape((batch * channels, pixels)), working_dtype(dtype))
    ctx.emit(Moments(ctx.fuses(rows.dtype)), [rows], moments)
    total, squares = [
        Term(fold(ctx, Fold.SUM, each.permute((1, 0)), Operand.temporary(dtype, (channels,)), dtype, from_zero=True))
        for each in moments
    ]
    (total / (batch * pixels)).store(ctx, save_mean.raw)
    mean = Term(save_mean.raw)
    variance = (squares / (batch * pixels)).less_product(ctx, mean, mean)
    _inverse_deviation(variance, eps).store(ctx, save_invstd.raw)
    _scale_channels(ctx, input, save_mean.raw, save_invstd.raw, weight, bias, out)

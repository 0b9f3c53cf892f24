"""The `w8a32` layers: float32 activations, with int8 weights and biases.

Upstream publishes no kernel for them, only a Python reference, which dequantizes and calls PyTorch. These do the same,
and sum in order from the bias. A device's last bits may differ, so all are labelled approximate.
"""

from math import prod

from dspsim.kernels.gemm.products import FloatProduct, as_product
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Dequantize
from dspsim.ops.common.arguments import check_min_rank, check_shape
from dspsim.ops.common.moves import computed, store
from dspsim.ops.common.quantized import float32
from dspsim.ops.common.terms import Term
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT8
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits
from dspsim.targets.target import Label

_REFERENCE = "backends/cadence/aot/ref_implementations.py"
_ROLES = Roles("input", weight="weight", weight_scale="w_scale", bias="bias", bias_scale="b_scale")
_LINEAR = Traits(Family.LINEAR, Layout.FEATURES_LAST, _ROLES, upstream=_REFERENCE)
_CONV = Traits(
    Family.CONVOLUTION,
    Layout.CHANNELS_LAST,
    _ROLES,
    result_layout=Layout.CHANNELS_FIRST,
    weight_channel_axis=1,
    upstream=_REFERENCE,
)
_GRU = Traits(layout=Layout.FEATURES_LAST, roles=Roles("inputs"), upstream=_REFERENCE)


@op("cadence::quantized_w8a32_linear.out", traits=_LINEAR, label=Label.APPROXIMATE)
def quantized_w8a32_linear(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    w_scale: float,
    bias: Tensor,
    b_scale: float,
    *,
    output: Tensor,
) -> None:
    """The compiler writes the weight as [outputs, inputs]. The reference takes [inputs, outputs]. The shape decides."""
    ctx.check_dtype(input, [FLOAT32])
    check_min_rank(ctx, input, 1)
    ctx.check_rank(weight, 2)
    depth = input.shape[-1]
    ctx.check(depth in weight.shape, f"input, {input}, and weight, {weight}, do not fit")
    if weight.shape == (depth, depth) and depth > 1:
        cause = "the weight is square: dspsim takes it as the compiler wrote it, and upstream's reference transposes it"
        ctx.note_oddity("ambiguous-weight-layout", cause)
    weights = _dequantized(ctx, weight, weight.shape, w_scale)
    weights = weights if weight.shape[1] == depth else weights.permute([1, 0])
    rows, columns = prod(input.shape[:-1]), weights.shape[0]
    result = ctx.expect(output, (*input.shape[:-1], columns), FLOAT32).reshape((rows, columns))
    start = _dequantized(ctx, bias, (columns,), b_scale)
    ctx.emit(FloatProduct(), *as_product(input.raw.reshape((rows, depth)), weights, start, result))


@op("cadence::quantized_w8a32_conv.out", traits=_CONV, label=Label.APPROXIMATE)
def quantized_w8a32_conv(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    w_scale: float,
    bias: Tensor,
    b_scale: float,
    *,
    output: Tensor,
) -> None:
    """From [batch, length, channels], with a weight [3, filters, channels], to [batch, filters, length - 2]."""
    ctx.check_dtype(input, [FLOAT32])
    ctx.check_rank(input, 3)
    ctx.check_rank(weight, 3)
    (batch, length, channels), filters = input.shape, weight.shape[1]
    if length < 3 or not weight.size or channels % 4 or filters % 4:
        ctx.fail(f"the length must be 3 or more, and all channels multiples of 4, found {input} and {weight}")
    weights = _dequantized(ctx, weight, (3, filters, channels), w_scale).permute([1, 0, 2])
    result = ctx.expect(output, (batch, filters, length - 2), FLOAT32).permute([0, 2, 1])
    inputs = [input.raw.unsqueeze(2), weights.unsqueeze(2), _dequantized(ctx, bias, (filters,), b_scale)]
    ctx.emit(FloatProduct(), inputs, [result.unsqueeze(2)])


def _gru_up_to_1_2(
    ctx: KernelRuntimeContext,
    inputs: Tensor,
    hidden: Tensor,
    weights_inputs: Tensor,
    w_i_scale: float,
    weights_hidden: Tensor,
    w_h_scale: float,
    bias_inputs: Tensor,
    b_i_scale: float,
    bias_hidden: Tensor,
    b_h_scale: float,
    *,
    out: Tensor,
) -> None:
    """Each bias has a scale, but both get the mean of the two. The reference says that the kernel does so too."""
    weights, b_scale = (weights_inputs, w_i_scale, weights_hidden, w_h_scale), (b_i_scale + b_h_scale) / 2
    quantized_w8a32_gru(ctx, inputs, hidden, *weights, bias_inputs, b_scale, bias_hidden, out=out)


@op("cadence::quantized_w8a32_gru.out", traits=_GRU, libm=True, earlier=_gru_up_to_1_2)
def quantized_w8a32_gru(
    ctx: KernelRuntimeContext,
    inputs: Tensor,
    hidden: Tensor,
    weights_inputs: Tensor,
    w_i_scale: float,
    weights_hidden: Tensor,
    w_h_scale: float,
    bias_inputs: Tensor,
    b_scale: float,
    bias_hidden: Tensor,
    *,
    out: Tensor,
) -> None:
    """One step of one sequence. The new state is written twice, as the output and as the state."""
    for tensor in (inputs, hidden):
        ctx.check_dtype(tensor, [FLOAT32])
        check_min_rank(ctx, tensor, 1)
        ctx.check(0 < tensor.size == tensor.shape[-1], f"{ctx.name(tensor)} must hold one vector, found {tensor}")
    size = hidden.size
    ctx.check(size % 4 == 0, f"the length of hidden must be a multiple of 4, found {hidden}")

    def gates(vector: Tensor, weight: Tensor, scale: float, bias: Tensor) -> list[Term]:
        weights = _dequantized(ctx, weight, (3 * size, vector.size), scale)
        start, sums = _dequantized(ctx, bias, (3 * size,), b_scale), Operand.temporary(FLOAT32, (1, 3 * size))
        ctx.emit(FloatProduct(), *as_product(vector.raw.reshape((1, vector.size)), weights, start, sums))
        return [Term(sums.narrow(1, gate * size, size)) for gate in range(3)]

    input_reset, input_update, input_new = gates(inputs, weights_inputs, w_i_scale, bias_inputs)
    hidden_reset, hidden_update, hidden_new = gates(hidden, weights_hidden, w_h_scale, bias_hidden)
    reset, update = (input_reset + hidden_reset).unary("sigmoid"), (input_update + hidden_update).unary("sigmoid")
    new = (input_new + reset * hidden_new).unary("tanh")
    state = computed(ctx, (1 - update) * new + update * Term(hidden.raw.reshape((1, size))))
    store(ctx, state.broadcast_to((2, size)), ctx.expect(out, (2, 1, 1, size), FLOAT32).reshape((2, size)))


def _dequantized(ctx: KernelRuntimeContext, codes: Tensor, shape: Shape, scale: float) -> Operand:
    ctx.check_dtype(codes, [INT8])
    check_shape(ctx, codes, shape)
    reals = Operand.temporary(FLOAT32, shape)
    ctx.emit(Dequantize(float32(scale), 0), [codes.raw], [reals])
    return reals

"""What the host kernels of each ExecuTorch release do, wherever two releases differ. Private.

Operators ask for a fact and never compare versions. To add a release, `_replace` the facts in which it differs from
its neighbour. A new difference is a new field, whose default is what 1.4 does.
"""

from typing import NamedTuple

from dspsim.kernels.quantize.requantization import Rounding


class Release(NamedTuple):
    version: tuple[int, int]

    # Cadence's kernels.
    quantizer_rounding: Rounding = Rounding.HALF_EVEN_THEN_ZERO  # wherever a float is scaled to an integer
    linear_sums_in_float32: bool = False  # quantized_linear.out; otherwise it sums in int32
    linear_scales_per_channel: bool = True  # otherwise quantized_linear.out takes one out_multiplier
    im2row_keeps_channels_last: bool = False  # otherwise a row is by channel, then by tap, for both layouts
    conv_scales_per_channel: bool = False  # otherwise it reads the first bias_scale and weight_zero_point
    weight_zero_point_is_optional: bool = False  # where it is a tensor
    layer_norm_takes_int16: bool = False  # quantized_layer_norm
    layer_norm_sums_exactly: bool = False  # otherwise in int32, with a variance that comes from the rounded mean
    products_take_int16: bool = True  # quantized convolution, linear and matmul
    quantized_add_repeats_flat_inputs: bool = False  # where it should broadcast them
    quantizes_int32: bool = True  # quantize_per_tensor and dequantize_per_tensor
    depthwise_weights_can_be_channels_last: bool = True  # as [..., output channels], in an NHWC convolution
    typed_conv1d_reads_first_elements: bool = False  # of stride, padding and dilation, where the last are meant
    avg_pool_always_takes_divisor: bool = True  # otherwise divisor_override holds only with count_include_pad
    # The ATen operators for which the stock build has a narrower kernel of Cadence's in place of the portable one.
    replaced_by_cadence: frozenset[str] = frozenset()

    # The operators whose portable kernels are not compiled for a 16-bit float type.
    without_float16: frozenset[str] = frozenset()
    without_bfloat16: frozenset[str] = frozenset()

    # What portable and primitive kernels accept.
    checks_scalar_overflow: bool = True  # a number that is out of range for the tensor's type is refused, not narrowed
    add_checks_alpha: bool = True  # it must fit in the operands' type, and be a bool only if they are
    amax_refuses_empty_input: bool = True  # and amin, even if no reduced dimension is empty
    sigmoid_takes_bool: bool = True
    sym_float_takes_bool: bool = True
    copy_takes_any_type: bool = True  # where it can copy the bytes: between tensors of one type and shape
    index_takes_any_type: bool = True  # where it can copy the bytes: with a single index of rank 1
    fractions_fit_up_to_next_integer: bool = False  # as 127.5 does in int8; otherwise up to the type's maximum
    arange_takes_bool: bool = False
    convolution_takes_3d: bool = False
    transposed_weights_take_any_dim_order: bool = False
    narrow_takes_negative_dim: bool = False
    pad_takes_negative_amounts: bool = False  # constant_pad_nd
    reduces_any_dim_order: bool = False  # otherwise several dimensions of a channels-last tensor may be misread

    # The precision of portable kernels.
    math_in_float64: bool = False  # exp, floor and the like call C's double function for every type
    math_casts_input_to_output_type: bool = False  # before exp, sqrt and the like
    logit_log_in_float64: bool = True
    gelu_adds_one_in_float64: bool = True  # to the tanh; otherwise in the tensor's type
    glu_sigmoid_in_float64: bool = False  # of an exp in the output's type; otherwise all is in the input's type
    softmax_widens_short_floats: bool = True  # it sums 16-bit floats in float32
    sum_widens_short_floats: bool = True  # and mean
    row_sums_start_from_zero: bool = True  # sum, mean and var_mean have loops of their own for the last dimension
    norms_square_in_input_type: bool = False  # otherwise layer and group norm narrow one factor to float32
    layer_norm_keeps_float64: bool = False  # otherwise it normalises float64 with float32 statistics
    group_norm_in_float64: bool = True  # after its two sums, for every type; otherwise for float64 alone
    fills_cast_through_int64: bool = False  # scalar_tensor and arange, from a double to an integer type or bool
    floor_divide_as_pytorch: bool = False  # of floats; otherwise it is not rounded, and 0 / 0 is infinite
    windows_widen_short_floats: bool = False  # convolution and avg_pool2d compute them in float32, and round once
    transposed_conv_sums_by_ascending_tap: bool = False  # and adds the bias last; otherwise it starts with the bias
    antialiasing_taps: int | None = None  # the most that _upsample_bilinear2d_aa takes along an axis
    # The operators whose formula in this release is unknown, for all types or for 16-bit floats. They get 1.4's.
    approximate: frozenset[str] = frozenset()
    approximate_for_short_floats: frozenset[str] = frozenset()

    # How portable and primitive kernels walk memory.
    broadcast_strides_all_inputs: bool = True  # if one input broadcasts; otherwise only that one is read by strides
    glu_follows_strides: bool = True  # otherwise it reads its input as if that had the default dim order
    cat_copies_bytes_of_equal_size: bool = True  # between two types of one size, where it should convert
    copy_index_always_resizes: bool = True  # otherwise et_copy_index only grows, and row 0 may have any shape

    # The kernels of quantized_decomposed and cortex_m.
    decomposed_quantize_is_exact: bool = False  # it adds the zero point exactly, saturates, and takes NaN for 0
    per_channel_dequantize_is_sound: bool = False  # also with any dim order, and with int32 zero points
    mixed_products_widen_float16: bool = False  # mixed_mm and mixed_linear compute it in float32
    cortex_m_conv_checks_output_order: bool = False  # otherwise it writes channels-last into any dim order
    cortex_m_conv_takes_four_paddings: bool = False
    cortex_m_pad_knows_channels_last: bool = True  # otherwise it takes every tensor for a contiguous one
    cortex_m_add_is_sound: bool = True  # otherwise it gives CMSIS-NN its arguments in the wrong order

    @property
    def name(self) -> str:
        return f"{self.version[0]}.{self.version[1]}"

    def is_approximate(self, operator: str, on_short_floats: bool) -> bool:
        return operator in self.approximate or (on_short_floats and operator in self.approximate_for_short_floats)

    def types_lacking(self, operator: str) -> list[str]:
        """The names of the types that this operator's kernel is not compiled for, though other releases' are."""
        lists = {"float16": self.without_float16, "bfloat16": self.without_bfloat16}
        return [name for name, operators in lists.items() if operator in operators]


def _aten(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


V1_4 = Release((1, 4))
V1_5 = V1_4._replace(version=(1, 5))
V1_6 = V1_5._replace(
    version=(1, 6),
    conv_scales_per_channel=True,
    weight_zero_point_is_optional=True,
    layer_norm_takes_int16=True,
    layer_norm_sums_exactly=True,
    fractions_fit_up_to_next_integer=True,
    arange_takes_bool=True,
    convolution_takes_3d=True,
    transposed_weights_take_any_dim_order=True,
    narrow_takes_negative_dim=True,
    pad_takes_negative_amounts=True,
    reduces_any_dim_order=True,
    floor_divide_as_pytorch=True,
    windows_widen_short_floats=True,
    transposed_conv_sums_by_ascending_tap=True,
    approximate=_aten("_native_batch_norm_legit.no_stats_out"),
    approximate_for_short_floats=_aten("addmm.out var.correction_out var.out var_mean.correction_out"),
    decomposed_quantize_is_exact=True,
    per_channel_dequantize_is_sound=True,
    mixed_products_widen_float16=True,
    cortex_m_conv_checks_output_order=True,
    cortex_m_conv_takes_four_paddings=True,
)

V1_3 = V1_4._replace(
    version=(1, 3),
    im2row_keeps_channels_last=True,
    sym_float_takes_bool=False,
    softmax_widens_short_floats=False,
    sum_widens_short_floats=False,
    antialiasing_taps=4,
)
V1_2 = V1_3._replace(
    version=(1, 2),
    typed_conv1d_reads_first_elements=True,
    avg_pool_always_takes_divisor=False,
    row_sums_start_from_zero=False,
    cortex_m_pad_knows_channels_last=False,
    approximate_for_short_floats=_aten("grid_sampler_2d.out native_layer_norm.out"),
)
V1_1 = V1_2._replace(
    version=(1, 1),
    depthwise_weights_can_be_channels_last=False,
    norms_square_in_input_type=True,
    layer_norm_keeps_float64=True,
    approximate=_aten("_native_batch_norm_legit.no_stats_out"),  # it adds to whatever two of its outputs held
    approximate_for_short_floats=V1_2.approximate_for_short_floats | _aten("native_group_norm.out"),
)
V1_0 = V1_1._replace(
    version=(1, 0),
    linear_sums_in_float32=True,
    linear_scales_per_channel=False,
    products_take_int16=False,
    quantized_add_repeats_flat_inputs=True,
    quantizes_int32=False,
    typed_conv1d_reads_first_elements=False,
    replaced_by_cadence=_aten("add.out embedding.out full.out view_copy.out"),
    copy_index_always_resizes=False,
    cortex_m_add_is_sound=False,
)

_WITHOUT_SHORT_FLOATS_IN_0_5 = _aten("""
    _cdist_forward.out _native_batch_norm_legit.no_stats_out _native_batch_norm_legit.out
    _native_batch_norm_legit_no_training.out _pdist_forward.out abs.out amax.out amin.out arange.out arange.start_out
    argmax.out argmin.out avg_pool2d.out constant_pad_nd.out fill.Scalar_out fill.Tensor_out gelu.out glu.out
    hardtanh.out leaky_relu.out logical_not.out logit.out masked_fill.Scalar_out max.dim_max
    max_pool2d_with_indices.out min.dim_min native_group_norm.out native_layer_norm.out neg.out nonzero.out ones.out
    relu.out round.out scatter_add.out select_scatter.out sign.out split_copy.Tensor_out split_with_sizes_copy.out
    stack.out sum.IntList_out tril.out unbind_copy.int_out var.correction_out var.out var_mean.correction_out
""")
_WITHOUT_BFLOAT16_IN_0_5 = _aten("""
    any.all_out any.dims_out any.out cat.out ceil.out clamp.out convolution.out diagonal_copy.out flip.out floor.out
    full.out full_like.out gather.out index.Tensor_out mean.dtype_out mean.out prod.int_out prod.out roll.out
    scatter.src_out scatter.value_out topk.values trunc.out
""")
V0_5 = V1_4._replace(
    version=(0, 5),
    quantizer_rounding=Rounding.ZERO_THEN_HALF_AWAY,
    linear_sums_in_float32=True,
    linear_scales_per_channel=False,
    im2row_keeps_channels_last=True,
    replaced_by_cadence=_aten("add.out embedding.out full.out view_copy.out"),
    without_float16=_WITHOUT_SHORT_FLOATS_IN_0_5,
    without_bfloat16=_WITHOUT_SHORT_FLOATS_IN_0_5 | _WITHOUT_BFLOAT16_IN_0_5,
    checks_scalar_overflow=False,
    add_checks_alpha=False,
    amax_refuses_empty_input=False,
    sigmoid_takes_bool=False,
    sym_float_takes_bool=False,
    copy_takes_any_type=False,
    index_takes_any_type=False,
    math_in_float64=True,
    math_casts_input_to_output_type=True,
    logit_log_in_float64=False,
    gelu_adds_one_in_float64=False,
    glu_sigmoid_in_float64=True,
    softmax_widens_short_floats=False,
    sum_widens_short_floats=False,
    row_sums_start_from_zero=False,
    norms_square_in_input_type=True,
    layer_norm_keeps_float64=True,
    group_norm_in_float64=False,
    fills_cast_through_int64=True,
    broadcast_strides_all_inputs=False,
    glu_follows_strides=False,
    cat_copies_bytes_of_equal_size=False,
    copy_index_always_resizes=False,
)

RELEASES = {release.version: release for release in (V0_5, V1_0, V1_1, V1_2, V1_3, V1_4, V1_5, V1_6)}

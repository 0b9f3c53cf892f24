"""The operators that each module declares, so that a program imports only the modules that it needs.

tests/support/operator_index.py writes this file.
"""

MODULES = {
    "cadence.attention": """
        cadence::rope.out cadence::rope_rotate_stacked_halves.out cadence::sdpa_bitwise_mask_gen.out
    """,
    "cadence.average_pool": """
        cadence::avg_pool2d.out
    """,
    "cadence.float_convolution": """
        cadence::conv1d.out cadence::conv2d.out cadence::conv3d.out
    """,
    "cadence.geometry": """
        cadence::linalg_svd.out cadence::roi_align_box_processor.out
    """,
    "cadence.idma": """
        cadence::idma_copy.out cadence::idma_load.out cadence::idma_store.out cadence::idma_wait.out
    """,
    "cadence.im2row": """
        cadence::im2row.out cadence::im2row.per_tensor_out cadence::transposed_im2row.out
    """,
    "cadence.quantize": """
        cadence::dequantize_per_tensor.out cadence::dequantize_per_tensor_asym16s.out
        cadence::dequantize_per_tensor_asym16u.out cadence::dequantize_per_tensor_asym32s.out
        cadence::dequantize_per_tensor_asym8s.out cadence::dequantize_per_tensor_asym8u.out
        cadence::quantize_per_tensor.out cadence::quantize_per_tensor_asym16s.out
        cadence::quantize_per_tensor_asym16u.out cadence::quantize_per_tensor_asym32s.out
        cadence::quantize_per_tensor_asym8s.out cadence::quantize_per_tensor_asym8u.out cadence::requantize.out
        cadence::requantize.per_tensor_out
    """,
    "cadence.quantized_conv": """
        cadence::quantized_conv.out cadence::quantized_conv.per_tensor_out
        cadence::quantized_conv1d_nchw_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv1d_nchw_asym8uxsym8u_asym8u.per_tensor_out cadence::quantized_conv1d_ncl.out
        cadence::quantized_conv1d_ncl.per_tensor_out cadence::quantized_conv1d_ncl_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv1d_ncl_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv1d_nhwc_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv1d_nhwc_asym8uxsym8u_asym8u.per_tensor_out cadence::quantized_conv1d_nlc.out
        cadence::quantized_conv1d_nlc.per_tensor_out cadence::quantized_conv1d_nlc_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv1d_nlc_asym8uxsym8u_asym8u.per_tensor_out cadence::quantized_conv2d_depthwise_nhwc.out
        cadence::quantized_conv2d_nchw.out cadence::quantized_conv2d_nchw.per_tensor_out
        cadence::quantized_conv2d_nchw_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv2d_nchw_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv2d_nchw_depthwise_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv2d_nchw_depthwise_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv2d_nchw_dilated_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv2d_nchw_dilated_asym8uxsym8u_asym8u.per_tensor_out cadence::quantized_conv2d_nhwc.out
        cadence::quantized_conv2d_nhwc.per_tensor_out cadence::quantized_conv2d_nhwc_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv2d_nhwc_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv2d_nhwc_depthwise_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv2d_nhwc_depthwise_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv2d_nhwc_dilated_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv2d_nhwc_dilated_asym8uxsym8u_asym8u.per_tensor_out cadence::quantized_conv_nchw.out
        cadence::quantized_conv_nchw.per_tensor_out cadence::quantized_conv_nchw_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv_nchw_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv_nchw_depthwise_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv_nchw_depthwise_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv_nchw_dilated_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv_nchw_dilated_asym8uxsym8u_asym8u.per_tensor_out cadence::quantized_conv_nhwc.out
        cadence::quantized_conv_nhwc.per_tensor_out cadence::quantized_conv_nhwc_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv_nhwc_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv_nhwc_depthwise_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv_nhwc_depthwise_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_conv_nhwc_dilated_asym8sxsym8s_asym8s.per_tensor_out
        cadence::quantized_conv_nhwc_dilated_asym8uxsym8u_asym8u.per_tensor_out
        cadence::quantized_depthwise_conv1d_ncl.out cadence::quantized_depthwise_conv1d_ncl.per_tensor_out
        cadence::quantized_depthwise_conv1d_nlc.out cadence::quantized_depthwise_conv1d_nlc.per_tensor_out
    """,
    "cadence.quantized_embedding": """
        cadence::quantized_embedding_byte.out
    """,
    "cadence.quantized_matmul": """
        cadence::quantized_fully_connected.out cadence::quantized_fully_connected.per_tensor_out
        cadence::quantized_fully_connected_asym8sxasym8s_asym8s.per_tensor_out
        cadence::quantized_fully_connected_asym8uxasym8u_asym8u.per_tensor_out cadence::quantized_linear.out
        cadence::quantized_linear.per_tensor_out cadence::quantized_linear_asym8sxasym8s_asym8s.per_tensor_out
        cadence::quantized_linear_asym8uxasym8u_asym8u.per_tensor_out cadence::quantized_matmul.out
        cadence::quantized_matmul_asym8sxasym8s_asym8s.out cadence::quantized_matmul_asym8uxasym8u_asym8u.out
    """,
    "cadence.quantized_packed": """
        cadence::quantized_fully_connected_packed.out
    """,
    "cadence.quantized_pointwise": """
        cadence::quantized_add.out cadence::quantized_add.per_tensor_out cadence::quantized_add_Scalar.out
        cadence::quantized_add_asym8sxasym8s_asym8s.per_tensor_out
        cadence::quantized_add_asym8uxasym8u_asym8u.per_tensor_out cadence::quantized_mul.out
        cadence::quantized_mul.per_tensor_out cadence::quantized_mul_Scalar.out cadence::quantized_relu.out
        cadence::quantized_relu.per_tensor_out cadence::quantized_relu_asym8s_asym8s.per_tensor_out
        cadence::quantized_relu_asym8u_asym8u.per_tensor_out cadence::quantized_relu_per_tensor.out
    """,
    "cadence.quantized_pool": """
        cadence::quantized_max_pool2d.out cadence::quantized_max_pool2d_nchw.out cadence::quantized_max_pool2d_nhwc.out
    """,
    "cadence.quantized_rows": """
        cadence::quantized_layer_norm.out cadence::quantized_layer_norm.per_tensor_out cadence::quantized_softmax.out
        cadence::quantized_softmax.per_tensor_out
    """,
    "cadence.transposed_convolution": """
        cadence::quantized_transposed_conv.out cadence::transposed_convolution.out
    """,
    "cadence.weight_only": """
        cadence::quantized_w8a32_conv.out cadence::quantized_w8a32_gru.out cadence::quantized_w8a32_linear.out
    """,
    "cadence.where": """
        cadence::where_Scalar.out
    """,
    "cortex_m.activations": """
        cortex_m::quantized_activation.out cortex_m::softmax.out
    """,
    "cortex_m.arithmetic": """
        cortex_m::quantized_add.out cortex_m::quantized_div.out cortex_m::quantized_mul.out
    """,
    "cortex_m.convolution": """
        cortex_m::quantized_conv2d.out cortex_m::quantized_conv2d_nhwc.out cortex_m::quantized_depthwise_conv2d.out
        cortex_m::quantized_depthwise_conv2d_nhwc.out cortex_m::quantized_transpose_conv2d.out
        cortex_m::quantized_transpose_conv2d_nhwc.out
    """,
    "cortex_m.extremes": """
        cortex_m::maximum.out cortex_m::minimum.out
    """,
    "cortex_m.matmul": """
        cortex_m::quantized_batch_matmul.out cortex_m::quantized_linear.out
    """,
    "cortex_m.movement": """
        cortex_m::pad.out cortex_m::transpose.out
    """,
    "cortex_m.pooling": """
        cortex_m::quantized_avg_pool2d.out cortex_m::quantized_avg_pool2d_nhwc.out cortex_m::quantized_max_pool2d.out
        cortex_m::quantized_max_pool2d_nhwc.out
    """,
    "cortex_m.quantize": """
        cortex_m::dequantize_per_tensor.out cortex_m::quantize_per_tensor.out
    """,
    "portable.activations": """
        aten::elu.out aten::gelu.out aten::glu.out aten::hardtanh.out aten::leaky_relu.out aten::sigmoid.out
    """,
    "portable.arithmetic": """
        aten::add.Scalar_out aten::add.out aten::atan2.out aten::maximum.out aten::minimum.out aten::mul.Scalar_out
        aten::mul.out aten::pow.Scalar_out aten::pow.Tensor_Scalar_out aten::pow.Tensor_Tensor_out aten::rsub.Scalar_out
        aten::sub.Scalar_out aten::sub.out
    """,
    "portable.bicubic": """
        aten::_upsample_bicubic2d_aa.out
    """,
    "portable.conversion": """
        aten::_to_copy.out aten::alias_copy.out aten::clone.out aten::copy.out aten::copy_ aten::detach_copy.out
        aten::lift_fresh_copy.out aten::native_dropout.out dim_order_ops::_clone_dim_order.out
        dim_order_ops::_to_dim_order_copy.out
    """,
    "portable.convolution": """
        aten::convolution.out
    """,
    "portable.distances": """
        aten::_cdist_forward.out aten::_pdist_forward.out
    """,
    "portable.division": """
        aten::div.Scalar_mode_out aten::div.Scalar_out aten::div.out aten::div.out_mode aten::floor_divide.out
        aten::fmod.Scalar_out aten::fmod.Tensor_out aten::remainder.Scalar_out aten::remainder.Tensor_out
    """,
    "portable.extremes": """
        aten::amax.out aten::amin.out aten::any.all_out aten::any.dims_out aten::any.out aten::argmax.out
        aten::argmin.out aten::max.dim_max aten::max.unary_out aten::min.dim_min aten::min.unary_out aten::topk.values
    """,
    "portable.fills": """
        aten::arange.out aten::arange.start_out aten::empty.out aten::fill.Scalar_out aten::fill.Tensor_out
        aten::full.out aten::full_like.out aten::ones.out aten::scalar_tensor.out aten::zeros.out
        dim_order_ops::_empty_dim_order.out
    """,
    "portable.gathers": """
        aten::embedding.out aten::gather.out aten::index.Tensor_out aten::index_select.out aten::masked_select.out
        aten::nonzero.out aten::repeat_interleave.Tensor_out
    """,
    "portable.joins": """
        aten::cat.out aten::split_copy.Tensor_out aten::split_with_sizes_copy.out aten::stack.out
        aten::unbind_copy.int_out
    """,
    "portable.logic": """
        aten::bitwise_and.Scalar_out aten::bitwise_and.Tensor_out aten::bitwise_left_shift.Tensor_Scalar_out
        aten::bitwise_left_shift.Tensor_out aten::bitwise_not.out aten::bitwise_or.Scalar_out
        aten::bitwise_or.Tensor_out aten::bitwise_right_shift.Tensor_Scalar_out aten::bitwise_right_shift.Tensor_out
        aten::bitwise_xor.Scalar_out aten::bitwise_xor.Tensor_out aten::eq.Scalar_out aten::eq.Tensor_out
        aten::ge.Scalar_out aten::ge.Tensor_out aten::gt.Scalar_out aten::gt.Tensor_out aten::isinf.out aten::isnan.out
        aten::le.Scalar_out aten::le.Tensor_out aten::logical_and.out aten::logical_not.out aten::logical_or.out
        aten::logical_xor.out aten::lt.Scalar_out aten::lt.Tensor_out aten::ne.Scalar_out aten::ne.Tensor_out
    """,
    "portable.matmul": """
        aten::addmm.out aten::bmm.out aten::linear.out aten::mm.out cadence::fully_connected.out
    """,
    "portable.nops": """
        aten::_cat_nop.out aten::_select_copy_nop.int_out aten::_slice_copy_nop.Tensor_out
    """,
    "portable.norms": """
        aten::_native_batch_norm_legit.no_stats_out aten::_native_batch_norm_legit.out
        aten::_native_batch_norm_legit_no_training.out aten::native_group_norm.out aten::native_layer_norm.out
    """,
    "portable.overwrites": """
        aten::select_scatter.out aten::slice_scatter.out aten::tril.out
    """,
    "portable.padding": """
        aten::constant_pad_nd.out aten::flip.out aten::reflection_pad1d.out aten::reflection_pad2d.out
        aten::reflection_pad3d.out aten::replication_pad1d.out aten::replication_pad2d.out aten::replication_pad3d.out
        aten::roll.out
    """,
    "portable.permute": """
        aten::permute_copy.out aten::pixel_shuffle.out aten::pixel_unshuffle.out aten::t_copy.out
        aten::transpose_copy.int_out
    """,
    "portable.pooling": """
        aten::_adaptive_avg_pool2d.out aten::avg_pool2d.out aten::max_pool2d_with_indices.out
    """,
    "portable.primitives": """
        aten::_local_scalar_dense aten::sym_numel aten::sym_size.int executorch_prim::et_copy_index.tensor
        executorch_prim::et_view.default
    """,
    "portable.reshape": """
        aten::expand_copy.out aten::repeat.out aten::squeeze_copy.dim_out aten::squeeze_copy.dims_out
        aten::unsqueeze_copy.out aten::view_copy.out
    """,
    "portable.scalars": """
        executorch_prim::add.Scalar executorch_prim::ceil.Scalar executorch_prim::eq.Scalar
        executorch_prim::floordiv.Scalar executorch_prim::floordiv.int executorch_prim::ge.Scalar
        executorch_prim::gt.Scalar executorch_prim::le.Scalar executorch_prim::lt.Scalar executorch_prim::mod.Scalar
        executorch_prim::mod.int executorch_prim::mul.Scalar executorch_prim::neg.Scalar executorch_prim::round.Scalar
        executorch_prim::sub.Scalar executorch_prim::sym_float.Scalar executorch_prim::sym_int.Scalar
        executorch_prim::sym_ite.Scalar executorch_prim::sym_max.Scalar executorch_prim::sym_min.Scalar
        executorch_prim::sym_not.Scalar executorch_prim::truediv.Scalar executorch_prim::trunc.Scalar
    """,
    "portable.scatters": """
        aten::index_put.out aten::index_put_ aten::masked_scatter.out aten::scatter.src_out aten::scatter.value_out
        aten::scatter_add.out
    """,
    "portable.searches": """
        aten::bucketize.Scalar_out aten::bucketize.Tensor_out aten::cummin.out
    """,
    "portable.selection": """
        aten::clamp.Tensor_out aten::clamp.out aten::masked_fill.Scalar_out aten::where.self_out
    """,
    "portable.slices": """
        aten::as_strided_copy.out aten::diagonal_copy.out aten::narrow_copy.out aten::select_copy.int_out
        aten::slice_copy.Tensor_out aten::unfold_copy.out
    """,
    "portable.softmax": """
        aten::_log_softmax.out aten::_softmax.out cadence::_softmax_f32_f32.out
    """,
    "portable.spectra": """
        aten::_fft_r2c.out aten::view_as_real_copy.out
    """,
    "portable.sums": """
        aten::cumsum.out aten::mean.dtype_out aten::mean.out aten::prod.int_out aten::prod.out aten::sum.IntList_out
    """,
    "portable.unary": """
        aten::abs.out aten::acos.out aten::acosh.out aten::asin.out aten::asinh.out aten::atan.out aten::atanh.out
        aten::ceil.out aten::cos.out aten::cosh.out aten::erf.out aten::exp.out aten::expm1.out aten::floor.out
        aten::log.out aten::log10.out aten::log1p.out aten::log2.out aten::logit.out aten::neg.out aten::reciprocal.out
        aten::relu.out aten::round.out aten::rsqrt.out aten::sign.out aten::sin.out aten::sinh.out aten::sqrt.out
        aten::tan.out aten::tanh.out aten::trunc.out
    """,
    "portable.upsampling": """
        aten::_upsample_bilinear2d_aa.out aten::grid_sampler_2d.out aten::upsample_bilinear2d.vec_out
        aten::upsample_nearest2d.vec_out
    """,
    "portable.variance": """
        aten::var.correction_out aten::var.out aten::var_mean.correction_out
    """,
    "quantized_decomposed.add": """
        quantized_decomposed::add.out
    """,
    "quantized_decomposed.choose_parameters": """
        quantized_decomposed::choose_qparams.Tensor_out quantized_decomposed::choose_qparams_per_token_asymmetric.out
    """,
    "quantized_decomposed.dequantize": """
        quantized_decomposed::dequantize_per_channel.out quantized_decomposed::dequantize_per_tensor.Tensor_out
        quantized_decomposed::dequantize_per_tensor.out quantized_decomposed::dequantize_per_token.out
    """,
    "quantized_decomposed.embedding": """
        quantized_decomposed::embedding_2bit.dtype_out quantized_decomposed::embedding_2bit.out
        quantized_decomposed::embedding_4bit.dtype_out quantized_decomposed::embedding_4bit.out
        quantized_decomposed::embedding_byte.dtype_out quantized_decomposed::embedding_byte.out
    """,
    "quantized_decomposed.mixed": """
        quantized_decomposed::mixed_linear.out quantized_decomposed::mixed_mm.out
    """,
    "quantized_decomposed.quantize": """
        quantized_decomposed::quantize_per_channel.out quantized_decomposed::quantize_per_tensor.Tensor_out
        quantized_decomposed::quantize_per_tensor.out quantized_decomposed::quantize_per_token.out
    """,
}

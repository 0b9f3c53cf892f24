"""Calls in which a compiler fuses multiply-adds. tests/data/builds/fma.npz has a Cortex-M7 build's results for them."""

import numpy as np


def _calls():
    stream = np.random.PCG64(7)

    def integers(dtype, *shape):
        return stream.random_raw(shape).astype(dtype)

    def floats(*shape):
        return (integers(np.int32, *shape) / 2**30).astype(np.float32)

    def affine(count):
        return {"weight": floats(count), "bias": floats(count)}

    def steps(count, padding=1):
        return {"stride": [1] * count, "padding": [padding] * count, "dilation": [1] * count}

    image, rows, matrix = floats(1, 4, 5, 6), floats(9, 21), floats(21, 7)
    transposed = {"stride": [2, 2], "padding": [1, 1], "dilation": [1, 1], "output_padding": [0, 0], "groups": 1}
    yield "aten::add.out", {"self": rows, "other": floats(21), "alpha": 0.3}
    yield "aten::sub.out", {"self": rows, "other": floats(9, 21), "alpha": 0.3}
    yield "aten::rsub.Scalar_out", {"self": rows, "other": 0.7, "alpha": 0.3}
    yield "aten::gelu.out", {"self": 2 * rows, "approximate": "tanh"}
    yield "aten::mm.out", {"self": rows, "mat2": matrix}
    yield "aten::bmm.out", {"self": rows.reshape(3, 3, 21), "mat2": floats(3, 21, 5)}
    for offsets in (floats(7), floats(9, 7)):
        yield "aten::addmm.out", {"self": offsets, "mat1": rows, "mat2": matrix, "beta": 0.7, "alpha": 0.3}
    yield "aten::addmm.out", {"self": floats(7), "mat1": rows, "mat2": matrix, "beta": 0.7}
    yield "cadence::fully_connected.out", {"input": rows, "weight": floats(5, 21), "bias": floats(5)}

    for groups in (1, 4):
        layer = {
            "input": image,
            "weight": floats(4, 4 // groups, 3, 3),
            "bias": floats(4),
            **steps(2),
            "groups": groups,
        }
        yield "cadence::conv2d.out", layer
        yield "aten::convolution.out", {**layer, "transposed": False, "output_padding": [0, 0]}
    for name, rank in (("cadence::conv1d.out", 1), ("cadence::conv3d.out", 3)):
        tensors = {"input": floats(1, 2, *[4] * rank), "weight": floats(9, 2, *[2] * rank), "bias": floats(9)}
        yield name, {**tensors, **steps(rank, 0), "groups": 1}
    layer = {"input": image, "weight": floats(4, 4, 2, 4), "bias": floats(4), **transposed}
    yield "aten::convolution.out", {**layer, "transposed": True}
    yield "cadence::transposed_convolution.out", layer

    running = {"running_mean": floats(4), "running_var": abs(floats(4)), "momentum": 0.1, "eps": 1e-5}
    yield "aten::native_layer_norm.out", {"input": rows + 1, "normalized_shape": [21], **affine(21), "eps": 1e-5}
    sizes = {"N": 3, "C": 9, "HxW": 7, "group": 3}
    yield "aten::native_group_norm.out", {"input": rows.reshape(3, 9, 7), **affine(9), **sizes, "eps": 1e-5}
    yield "aten::_native_batch_norm_legit_no_training.out", {"input": image, **affine(4), **running}
    own = {"training": True, "momentum": 0.1, "eps": 1e-5}
    yield "aten::_native_batch_norm_legit.no_stats_out", {"input": rows.reshape(3, 9, 7) + 1, **affine(9), **own}
    for dim in (0, 1):
        yield "aten::var.correction_out", {"self": rows, "dim": [dim]}
        yield "aten::var_mean.correction_out", {"self": rows, "dim": [dim]}
    yield "aten::_cdist_forward.out", {"x1": rows, "x2": floats(4, 21), "p": 2.0, "compute_mode": None}
    yield "aten::_pdist_forward.out", {"self": rows}

    tables = {"sin_tensor": floats(4, 3), "cos_tensor": floats(4, 3), "pos": None}
    yield "cadence::rope.out", {"input": image, **tables}
    yield "cadence::rope_rotate_stacked_halves.out", {"input": image, **tables}
    for aligned in (False, True):
        resizing = {"output_size": [7, 11], "align_corners": aligned}
        yield "aten::upsample_bilinear2d.vec_out", {"input": image, **resizing, "scale_factors": None}
        yield "aten::_upsample_bilinear2d_aa.out", {"self": floats(1, 2, 17, 23), **resizing}
        for interpolation, padding in ((0, 0), (0, 1), (0, 2), (2, 0), (2, 2)):
            modes = {"interpolation_mode": interpolation, "padding_mode": padding, "align_corners": aligned}
            yield "aten::grid_sampler_2d.out", {"input": image, "grid": floats(1, 3, 4, 2) * np.float32(0.6), **modes}

    # Large products that nearly cancel, so that their last bits show in an int16 result.
    weights = integers(np.int16, 8, 1, 2, 2) | 1
    shorts = {
        "input": 32767 - integers(np.uint8, 1, 2, 9, 9).astype(np.int16),
        "weight": np.hstack([weights, -weights]),
    }
    zeros = {"input_zero_point": 3, "weight_zero_point": 0, "out_zero_point": 0, "out_multiplier": 0, "out_shift": 0}
    layer = {**shorts, "bias": integers(np.int16, 8).astype(np.int32), **steps(2, 0), "groups": 1, **zeros}
    yield "cadence::quantized_conv2d_nchw.per_tensor_out", {**layer, "bias_scale": 1.0, "out_scale": 700.0}

    weights = {"input": rows, "weight_zero_points": None}
    yield (
        "quantized_decomposed::mixed_mm.out",
        {**weights, "weight": integers(np.int8, 21, 5), "weight_scales": floats(21)},
    )
    weights |= {"weight": integers(np.int8, 5, 21), "weight_scales": floats(5, 3)}
    yield "quantized_decomposed::mixed_linear.out", weights


CALLS = list(_calls())

"""Temporary memory and routes. The sizes follow from the calls of `allocate_temp_memory` in upstream's kernels."""

import pytest

import dspsim
from dspsim.ops.table import BUILT_IN
from dspsim.targets.demands import GENERIC_SCRATCH
from dspsim.targets.hifi.scratch import SCRATCH
from support.sequences import document, loaded, op
from support.target_calls import S16, U8, conv, linear, matmul, max_pool


def in_blocks(*requests):
    return sum(16 * -(-request // 16) for request in requests)


def cost(program, target="hifi4"):
    [layer] = dspsim.fit(program, target=target).layers
    return layer


# A convolution has 2 x 4 x 6 x 9 inputs, 8 filters of 2 x 3 and 2 x 8 x 7 x 9 results; in 1-D, without the rows.
@pytest.mark.parametrize(
    ("example", "requests", "library_scratch", "on_library"),
    [
        (conv("conv2d_nchw"), [432 + 8, 192 + 8], True, True),
        (conv("conv2d_nchw", groups=4), [1008 + 8], True, True),
        (conv("conv2d_nchw%"), [432 + 8, 192 + 8], True, True),
        (conv("conv2d_nchw_depthwise%", groups=4), [1008 + 8], True, True),
        (conv("conv2d_nchw", dilation=2), [], False, False),
        (conv("conv2d_nchw", S16), [], False, False),
        (conv("conv2d_nhwc"), [], True, True),
        (conv("conv2d_nhwc", groups=2), [], False, False),
        (conv("conv1d_ncl"), [72 + 8, 96 + 8, 32, 32], True, True),
        (conv("conv1d_ncl", U8), [72 + 8, 96 + 8], True, True),
        (conv("conv1d_ncl", stride=2), [], False, False),
        (conv("conv1d_nlc", padding=0), [32, 32], True, True),
        (conv("depthwise_conv1d_nlc", groups=4), [24 + 8], True, True),
        (matmul(), [4 * 7 * 9], False, True),
        (matmul(transposed=False), [4 * 7 * 9, 7 * 9], False, True),
        (matmul(S16), [], False, False),
        (linear(), [], False, True),
        (max_pool(), [], True, True),
    ],
    ids=str,
)
def test_quantized_layers_on_hifi4(example, requests, library_scratch, on_library):
    program, _ = example.program()
    layer = cost(program)
    assert layer.temporary_bytes == in_blocks(*requests)
    assert (layer.library_scratch, layer.on_library) == (library_scratch, on_library)
    plain = cost(program, "generic")
    assert (plain.temporary_bytes, plain.library_scratch, plain.on_library) == (0, False, False)


_MATRIX, _ROW = "float32[3, 5]", "float32[1, 5]"


@pytest.mark.parametrize(
    ("operator", "inputs", "target", "requests"),
    [
        ("mm.out", {"self": _MATRIX, "mat2": "float32[5, 7]"}, "hifi4", [140, 12]),
        ("mm.out", {"self": "int32[3, 5]", "mat2": "int32[5, 7]"}, "hifi4", []),
        ("bmm.out", {"self": "float32[2, 3, 5]", "mat2": "float32[2, 5, 7]"}, "hifi4", [168, 168]),
        ("atan2.out", {"self": "float32[3, 1]", "other": _ROW}, "hifi4", [60, 60]),
        ("pow.Tensor_Tensor_out", {"self": _MATRIX, "exponent": _ROW}, "hifi4", [60]),
        ("bitwise_or.Tensor_out", {"self": "bool[3, 5]", "other": "bool[1, 5]"}, "hifi4", [15]),
        ("clamp.Tensor_out", {"self": _ROW, "min": _MATRIX, "max": _MATRIX}, "hifi4", [60]),
        ("clamp.Tensor_out", {"self": _ROW, "min": _MATRIX}, "hifi4", []),
        ("where.self_out", {"condition": "bool[1, 5]", "self": _MATRIX, "other": _MATRIX}, "hifi4@1.2", [60]),
        ("where.self_out", {"condition": "bool[1, 5]", "self": _MATRIX, "other": _MATRIX}, "hifi4@1.3", []),
    ],
)
def test_aten_operators(operator, inputs, target, requests):
    program = loaded(document([op(f"aten::{operator}", "y", **{name: name for name in inputs})], inputs))
    assert cost(program, target).temporary_bytes == in_blocks(*requests)


@pytest.mark.parametrize(
    ("target", "dim", "requests", "on_library"),
    [
        ("hifi4@1.2", 0, [60, 60], True),
        ("hifi4@1.2", 1, [], True),
        ("hifi4@1.3", 0, [], False),
        ("hifi4@1.3", -1, [], True),
        ("vision", -2, [60, 60], True),
    ],
)
def test_a_softmax_across_rows_is_transposed_or_left_to_a_loop(target, dim, requests, on_library):
    layer = cost(loaded(document([op("aten::_softmax.out", "y", self="x", dim=dim)], {"x": _MATRIX})), target)
    assert (layer.temporary_bytes, layer.on_library) == (in_blocks(*requests), on_library)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_only_float32_goes_to_a_float_library(dtype):
    product = loaded(document([op("aten::mm.out", "y", self="x", mat2="x")], {"x": f"{dtype}[4, 4]"}))
    assert dspsim.fit(product, target="hifi4").plain_macs == (0 if dtype == "float32" else 64)
    for target in ("hifi4", "fusion-g3"):
        layer = cost(loaded(document([op("aten::tanh.out", "y", self="x")], {"x": f"{dtype}[4]"})), target)
        assert layer.on_library == (dtype == "float32")


@pytest.mark.parametrize("target", ["generic", "hifi4"])
def test_topk_sorts_in_temporary_memory(target):
    call = {"op": "aten::topk.values", "self": "x", "k": 2, "values": "v", "indices": "i"}
    assert cost(loaded(document([call], {"x": _MATRIX})), target).temporary_bytes == 5 * 16


def test_the_rules_name_operators_that_exist():
    names = {name for rule in (*SCRATCH, *GENERIC_SCRATCH) for group in rule.operators for name in group.names}
    assert names and names <= set(BUILT_IN)

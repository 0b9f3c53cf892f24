"""Random op sequences, rich in what the optimiser rewrites: 8-bit chains, permutations, slices and constants."""

import numpy as np

import dspsim
from dspsim.kernels.gemm.encoding import integer_range
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS
from support.kernels import edgy

_LARGEST = 6000  # elements of a value


def _pick(rng, items):
    return items[rng.integers(len(items))]


def _quantization(rng, dtype):
    info = np.iinfo(dtype)
    return _pick(rng, [0.05, 0.125, 0.3]), int(rng.integers(info.min, info.max))


def _movement(rng, x, others):
    dim, order = int(rng.integers(x.ndim)), rng.permutation(x.ndim).tolist()
    factor = _pick(rng, [f for f in range(1, 9) if x.size % f == 0])
    sizes = [[x.shape[d] for d in order], [factor, -1], [1, factor, 1, -1], [*x.shape[:-2], -1], [-1, factor, 1]]
    start = int(rng.integers(x.shape[dim]))
    return _pick(
        rng,
        [
            ("aten::permute_copy.out", [x, order]),
            ("aten::permute_copy.out", [x, order]),
            ("aten::view_copy.out", [x, _pick(rng, sizes)]),
            ("executorch_prim::et_view.default", [x, _pick(rng, sizes)]),
            ("aten::slice_copy.Tensor_out", [x, dim, start, None, int(rng.integers(1, 3))]),
            ("aten::expand_copy.out", [x, [3 if size == 1 else size for size in x.shape]]),
            ("aten::cat.out", [[x, _pick(rng, others), x], dim]),
            ("aten::constant_pad_nd.out", [x, [1, 2], 3]),
        ],
    )


def _on_floats(rng, x, others):
    dtype = _pick(rng, ["int8", "int8", "uint8"])
    shape = _pick(rng, [(), x.shape, x.shape[-1:], (*x.shape[:2], *[1] * (x.ndim - 2))])
    other = _pick(rng, [_pick(rng, others), rng.normal(size=shape).astype(np.float32)])
    quantize = (
        "cadence::quantize_per_tensor.out",
        [x, *_quantization(rng, dtype), *integer_range(np.dtype(dtype)), dtype],
    )
    return _pick(
        rng,
        [
            *[quantize] * 4,
            (f"aten::{_pick(rng, ['sigmoid', 'tanh', 'relu', 'neg', 'gelu', 'hardtanh', 'sqrt'])}.out", [x]),
            *[(f"aten::{_pick(rng, ['add', 'mul', 'div', 'maximum'])}.out", [x, other])] * 3,
            ("aten::_softmax.out", [x, _pick(rng, [-1, -1, 1]), False]),
            ("aten::mean.out", [x, [int(rng.integers(x.ndim))], True]),
        ],
    )


def _on_bytes(rng, x, others):
    (scale, zero), (_, out_zero) = _quantization(rng, x.dtype), _quantization(rng, x.dtype)
    channels, count = x.shape[min(1, x.ndim - 1)], _pick(rng, [4, 8, 19])
    groups, outputs = _pick(rng, [(1, count), (channels, channels)])
    weights, biases = edgy(rng, x.dtype, (outputs, channels // groups, 3, 3)), edgy(rng, "int8", 200).astype(np.int32)
    conv = [x, weights, biases, [1, 1], [1, 1], [1, 1], groups, zero, 0, 2e-4, scale, out_zero, 2**30, -6]
    linear = [x, edgy(rng, x.dtype, (count, x.shape[-1])), biases, zero, 5, 2**30, -8, out_zero]
    pair = [x, scale, zero, _pick(rng, others), 0.1, 7, 0.3, out_zero]
    return _pick(
        rng,
        [
            *[("cadence::dequantize_per_tensor.out", [x, scale, zero, 0, 0, x.dtype.name])] * 4,
            *[("cadence::quantized_conv2d_nchw.per_tensor_out", conv)] * 2,
            ("cadence::quantized_relu.per_tensor_out", [x, zero, int(np.iinfo(x.dtype).min), 3 << 29, 1]),
            ("cadence::quantized_linear.per_tensor_out", linear),
            ("cadence::quantized_matmul.out", [x, zero, _pick(rng, others), 3, None, 2**30, -8, out_zero, True]),
            (f"cadence::quantized_{_pick(rng, ['add', 'mul'])}.per_tensor_out", pair),
            ("cadence::quantized_max_pool2d_nchw.out", [x, [2, 2], [1, 2], [0, 0], [1, 1], False]),
            ("cadence::requantize.per_tensor_out", [x, scale, zero, _pick(rng, [scale, 0.2]), zero, x.dtype.name]),
        ],
    )


def random_sequence(rng, length, target="generic"):
    """A document and its input. Calls that the target refuses are left out."""
    shape = (_pick(rng, [1, 1, 2]), _pick(rng, [1, 4, 6, 32]), _pick(rng, [1, 4, 9]), _pick(rng, [2, 6, 32]))
    values, instructions = [rng.normal(0, 3, shape).astype(np.float32)], []
    operators = operators_for(TARGETS["generic"])

    def written(argument):
        if isinstance(argument, list):
            return [written(item) for item in argument]
        return next((f"v{i}" for i, value in enumerate(values) if value is argument), argument)

    while len(instructions) < length:
        x = _pick(rng, values[-1:] * 6 + values[-5:])
        others = [value for value in values if (value.shape, value.dtype) == (x.shape, x.dtype)]
        family = _movement if rng.random() < 0.3 else _on_floats if x.dtype == np.float32 else _on_bytes
        name, arguments = family(rng, x, others)
        try:
            result = dspsim.call(name, *arguments, target=target)
        except dspsim.Error:
            continue
        if 0 < result.size <= _LARGEST:
            named = {p.name: written(a) for p, a in zip(operators[name].schema.parameters, arguments, strict=False)}
            instructions.append({"op": name, **named, "out": f"v{len(values)}"})
            values.append(result)
    outputs = [f"v{index}" for index in (len(values) - 1, *rng.integers(len(values), size=rng.integers(3)))]
    document = {"version": 1, "inputs": {"v0": f"float32{list(shape)}"}, "instructions": instructions}
    return {**document, "outputs": outputs}, values[0]

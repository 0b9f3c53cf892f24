"""Valid layers of a network's size. The recorded calls are too small for the paths that pack, tile and transform."""

from functools import partial

import numpy as np

from fuzz import exercises
from fuzz.targets import any_target

_CHANNELS = (1, 3, 8, 15, 16, 17, 32, 33, 48, 63, 64, 96)


def layer_case(rng, makers):
    name, arguments = rng.choice(makers)(rng, rng.choice([np.int8, np.int8, np.uint8, np.int16]))
    return partial(exercises.call_operator, rng, name, arguments, any_target(rng))


def _tensor(rng, dtype, *shape):
    """Its values and its zero point. The spread decides which exact shortcuts may be taken."""
    bounds, spread = np.iinfo(dtype), rng.choice([2, 12, 40, 128, 2**16])
    zero = rng.choice([(bounds.min + bounds.max + 1) // 2] * 3 + [bounds.min, rng.randint(bounds.min, bounds.max)])
    noise = np.random.default_rng(rng.getrandbits(32)).integers(-spread, spread, shape, endpoint=True)
    return (zero + noise).clip(bounds.min, bounds.max).astype(dtype), zero


def _bias(rng, count):
    return np.random.default_rng(rng.getrandbits(32)).integers(-5000, 5000, count, np.int32)


def _convolution(rng, dtype):
    channels, columns, groups = rng.choice(_CHANNELS), rng.choice(_CHANNELS), rng.choice([1, 1, 1, 2])
    if rng.random() < 0.2:
        channels, columns, groups = 1, rng.choice([1, 1, 2]), rng.choice(_CHANNELS)
    taps = rng.choice([(3, 3), (3, 3), (3, 3), (1, 1), (5, 5), (1, 7), (rng.randint(1, 6), rng.randint(1, 6))])
    largest = rng.choice([1, 1, 3])
    stride, dilation = ([rng.randint(1, largest) for _ in taps] for _ in range(2))
    sizes = [(size - 1) * apart + rng.randint(1, 20) for size, apart in zip(taps, dilation, strict=True)]
    image, image_zero = _tensor(rng, dtype, rng.choice([1, 1, 2]), *sizes, groups * channels)
    weight, weight_zero = _tensor(rng, np.int8 if dtype == np.int16 else dtype, groups * columns, *taps, channels)
    if (layout := rng.choice(["nhwc", "nchw"])) == "nchw":
        image, weight = image.transpose(0, 3, 1, 2), weight.transpose(0, 3, 1, 2)
    return f"cadence::quantized_conv2d_{layout}.per_tensor_out", {
        **{"input": image, "weight": weight, "bias": _bias(rng, len(weight)), "groups": groups},
        **{"stride": stride, "padding": [rng.randrange(3) for _ in taps], "dilation": dilation},
        **{"input_zero_point": image_zero, "weight_zero_point": weight_zero, "out_zero_point": rng.randrange(9)},
        **{"bias_scale": 2.0 ** -rng.randint(3, 12), "out_scale": 0.7, "out_multiplier": 0, "out_shift": 0},
    }


def _product_sizes(rng):
    return rng.randint(1, 40), rng.randint(1, 300), rng.randint(1, 70)


def _requantization(rng):
    return {"out_multiplier": rng.randint(2**30, 2**31 - 1), "out_shift": -rng.randint(3, 12), "out_zero_point": 3}


def _linear(rng, dtype):
    rows, depth, columns = _product_sizes(rng)
    source, source_zero = _tensor(rng, dtype, rows, depth)
    weight, weight_zero = _tensor(rng, np.int8 if dtype == np.int16 else dtype, columns, depth)
    return "cadence::quantized_linear.per_tensor_out", {
        **{"src": source, "weight": weight, "bias": _bias(rng, columns)},
        **{"src_zero_point": source_zero, "weight_zero_point": weight_zero, **_requantization(rng)},
    }


def _matmul(rng, dtype):
    (rows, depth, columns), batch, transposed = _product_sizes(rng), rng.randint(1, 3), rng.random() < 0.5
    x, x_zero = _tensor(rng, dtype, batch, rows, depth)
    y, y_zero = _tensor(rng, dtype, batch, *((columns, depth) if transposed else (depth, columns)))
    arguments = {"X": x, "X_zero_point": x_zero, "Y": y, "Y_zero_point": y_zero, "transposed": transposed}
    return "cadence::quantized_matmul.out", arguments | _requantization(rng)


def _float_product(rng, dtype):
    (rows, depth, columns), batch = _product_sizes(rng), rng.randint(1, 3)
    left, right = (_tensor(rng, dtype, batch, *shape)[0] / np.float32(7) for shape in ((rows, depth), (depth, columns)))
    return "aten::bmm.out", {"self": left.astype(np.float32), "mat2": right.astype(np.float32)}


def makers():
    return [*[_convolution] * 5, _linear, _linear, _matmul, _float_product]

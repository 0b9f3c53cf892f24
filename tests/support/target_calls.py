"""Calls of the quantized operators on seeded data, each with its result by a named rounding of the slow models."""

from typing import Any, NamedTuple

import numpy as np

import dspsim
from dspsim.api.operator_call import _arguments
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.targets.operators import operators_for
from dspsim.targets.target import target_named
from support import target_models as model
from support.small_programs import program_of
from support.target_models import F

S8, U8, S16, U16, S32 = np.int8, np.uint8, np.int16, np.uint16, np.int32
_TYPED = {S8: "asym8s", U8: "asym8u", S16: "asym16s", U16: "asym16u", S32: "asym32s"}


class Example(NamedTuple):
    operator: str
    arguments: dict
    expected: Any = None  # a function of the rounding's name

    def __str__(self):
        return self.operator.partition("::")[2]

    def changed(self, /, **arguments):
        return self._replace(arguments=self.arguments | arguments)

    def call(self, target):
        return dspsim.call(self.operator, target=target, **self.arguments)

    def prepared(self, target):
        """The context, with its label, note and oddities."""
        operator = operators_for(target_named(target))[self.operator]
        context = KernelRuntimeContext(target_named(target), operator.label)
        operator.prepare(context, _arguments(operator, self.arguments, []))
        return context

    def program(self):
        """Of this one instruction, and its inputs: the first array is the input, and the others are constants."""
        arrays = {name: value for name, value in self.arguments.items() if isinstance(value, np.ndarray)}
        name = next(iter(arrays))
        source = arrays.pop(name)
        instruction = {"op": self.operator, **self.arguments, **{key: key for key in (name, *arrays)}, "out": "out"}
        inputs = {name: {"dtype": source.dtype.name, "shape": list(source.shape)}}
        return program_of(instruction, inputs=inputs, constants=arrays), [source]


def values(dtype, *shape, spread=None, around=0):
    """Over the whole type, or within `spread` of `around`."""
    low, high = (around - spread, around + spread) if spread else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.random.default_rng([*shape, 7]).integers(low, high, shape, dtype, endpoint=True)


def _zeros(dtype):
    """Of the input, the weights and the output. The last is odd, so that it matters when it is added."""
    return (121, 126, 131) if dtype == U8 else (-7, 2, 3)


def _scaled(rounding, acc, multiplier, shift, zero):
    if rounding in ("generic", "onednn"):
        return getattr(model, f"{rounding}_rounding")(F(acc) * model.float_scale(multiplier, shift), zero)
    return model.requantized(acc, multiplier, shift, rounding) + zero


def linear(dtype=S8, kind="linear", form="per_tensor", rows=9, multiplier=2**30, shift=-3):
    """`form` is "per_tensor", "typed" or "tensor". One sum in 16 is a tie."""
    zero, weight_zero, out_zero = _zeros(dtype)
    source, bias = values(dtype, rows, 10, spread=20, around=zero), values(S32, 70, spread=300)
    weight = values(S8 if dtype == S16 else dtype, 70, 10, spread=15, around=weight_zero)
    parameters = {"weight_zero_point": weight_zero, "out_multiplier": multiplier, "out_shift": shift}
    if form == "tensor":
        parameters = {name: np.array([value], S32) for name, value in parameters.items()}
    typed = "_{0}x{0}_{0}".format(_TYPED[dtype]) * (form == "typed")
    arguments = {"src": source, "weight": weight, "bias": bias, "src_zero_point": zero, "out_zero_point": out_zero}

    def expected(rounding):
        sums = model.product_sums(source, zero, weight, weight_zero) + bias.astype(object)
        return model.each(lambda acc: _scaled(rounding, acc, multiplier, shift, out_zero), sums, dtype)

    name = f"cadence::quantized_{kind}{typed}.{'out' if form == 'tensor' else 'per_tensor_out'}"
    return Example(name, arguments | parameters, expected)


def matmul(dtype=S8, typed=False, sizes=(7, 9, 11), transposed=True, reads_y=None):
    """`reads_y` gives each batch's [N, K] as the kernel sees it."""
    (m, k, n), (zero, y_zero, out_zero) = sizes, _zeros(dtype)
    x = values(dtype, 2, m, k, spread=20, around=zero)
    y = values(dtype, 2, *((n, k) if transposed else (k, n)), spread=15, around=y_zero)
    arguments = {"X": x, "X_zero_point": zero, "Y": y, "Y_zero_point": y_zero, "bias": values(S32, n, spread=99)}
    arguments |= {"out_multiplier": 2**30, "out_shift": -3, "out_zero_point": out_zero, "transposed": transposed}

    def expected(rounding):
        columns = np.array([reads_y(one) if reads_y else one if transposed else one.T for one in y])
        sums = model.product_sums(x, zero, columns, y_zero)
        return model.each(lambda acc: _scaled(rounding, acc, 2**30, -3, out_zero), sums, dtype)

    return Example(f"cadence::quantized_matmul{'_{0}x{0}_{0}'.format(_TYPED[dtype]) * typed}.out", arguments, expected)


def conv(name, dtype=S8, groups=1, stride=1, padding=1, dilation=1, outputs=8, length=9, seen=None, **changed):
    """`name` follows "quantized_", with % for a typed suffix. `seen` replaces what the kernel is taken to see."""
    flat, last, (zero, _, out_zero) = "1d" in name, "nhwc" in name or "nlc" in name, _zeros(dtype)
    image = values(dtype, 2, 4, 1 if flat else 6, length, spread=20, around=zero)
    weights = values(S8 if dtype == S16 else dtype, outputs, 4 // groups, 1 if flat else 2, 3, spread=9, around=20)
    arguments = {"bias": values(S32, outputs, spread=300), "groups": groups, "input_zero_point": zero}
    arguments |= {"weight_zero_point": 20 * (dtype == U8), "bias_scale": 2.0**-7, "out_scale": 0.25}
    arguments |= {"out_zero_point": out_zero, "out_multiplier": 12345, "out_shift": 5} | changed
    window = {"stride": [1, stride], "padding": [padding * (not flat), padding], "dilation": [1, dilation]}
    size = model.output_size(image, weights.shape[2:], *window.values())

    def laid_out(array):
        array = array[:, :, 0] if flat else array
        return np.moveaxis(array, 1, -1) if last else array

    def expected(rounding):
        given = arguments | window | {"image": image, "weights": weights, "dtype": dtype} | (seen or {})
        names = ("image", "input_zero_point", "weights", "weight_zero_point", "bias", *window)
        given |= {key: given[key].astype(given["dtype"]) for key in ("image", "weights") if dtype != S16}
        sums = model.convolution_sums(*(given[key] for key in names), size)
        scales, last_zero = (given["bias_scale"], given["out_scale"]), given["out_zero_point"]

        def rounded(acc):
            if rounding == "conv":
                return model.hifi_conv_rounding(acc, *scales, last_zero)
            return getattr(model, f"{rounding}_rounding")(F(acc) * F(scales[0]) * (F(1) / F(scales[1])), last_zero)

        return laid_out(model.each(rounded, sums, given["dtype"]).astype(dtype))

    by_taps = "nhwc" in name and groups == 4
    weight = np.moveaxis(weights[:, 0], 0, -1) if by_taps else laid_out(weights)
    given = {"input": laid_out(image), "weight": weight, **arguments}
    given |= {key: value[flat:] for key, value in window.items()}
    if name.endswith(".out"):
        kinds = {"weight_zero_point": S32, "bias_scale": F, "out_multiplier": S32, "out_shift": S32}
        given |= {key: np.array([given[key]], kind) for key, kind in kinds.items()}
    suffix = "_{0}x{1}_{0}".format(_TYPED[dtype], _TYPED[dtype][1:])
    return Example(
        f"cadence::quantized_{name.replace('%', suffix)}{'.per_tensor_out' * ('.' not in name)}", given, expected
    )


def relu(dtype=S8, form="per_tensor", out_zero=None, multiplier=2**30, shift=0):
    """Of every byte. `form` is "per_tensor", "typed", or the name of an overload that takes tensors."""
    source, zero = np.arange(256).astype(dtype), 200 if dtype == U8 else -7
    out_zero = int(np.iinfo(dtype).min) if out_zero is None else out_zero
    arguments = {"X_zero_point": zero, "out_multiplier": multiplier, "out_shift": shift}
    if "." in form:
        arguments = {key: np.array([value], dtype if "X" in key else S32) for key, value in arguments.items()}
    name = form if "." in form else f"quantized_relu{f'_{_TYPED[dtype]}' * 2 * (form == 'typed')}.per_tensor_out"

    def expected(rounding):
        return model.each(lambda x: _scaled(rounding, x - zero, multiplier, shift, out_zero), source, dtype)

    return Example(f"cadence::{name}", {"X": source, **arguments, "out_zero_point": out_zero}, expected)


def _quantization(dtype, scale, zero):
    limits = {"quant_min": int(np.iinfo(dtype).min), "quant_max": int(np.iinfo(dtype).max)}
    return {"scale": scale, "zero_point": zero, **limits, "dtype": np.dtype(dtype).name}


def quantize(dtype=S8, typed=False, scale=0.3, clamps_as=None):
    """At and beside each tie, and far out of range."""
    ties = ((np.arange(-200, 200) + 0.5) * scale).astype(F)
    source = np.concatenate([ties, np.nextafter(ties, F(0)), np.nextafter(ties, 2 * ties), F([3e4, -3e4, 0])])
    zero = _zeros(dtype)[2]
    roundings = {
        "generic": lambda x: model.generic_rounding(F(x) * F(1 / scale), zero),
        "int8 quantize": lambda x: model.half_away(float(F(x) * (F(1) / F(scale)))) + zero,
        "local": lambda x: model.local_rounding(F(x) * F(1 / scale), zero),
        "onednn": lambda x: model.onednn_rounding(F(x) / F(scale), zero),
    }
    return Example(
        f"cadence::quantize_per_tensor{f'_{_TYPED[dtype]}' * typed}.out",
        {"input": source, **_quantization(dtype, scale, zero)},
        lambda rounding: model.each(roundings[rounding], source, clamps_as or dtype).astype(dtype),
    )


def dequantize(dtype=S8, typed=False, reads_as=None):
    source, zero = values(dtype, 1001) // (2 if dtype == S32 else 1), 77
    source[-1] = 2**24 + 1 if dtype == S32 else zero  # not a float32, though its difference is

    def expected(rounding):
        read = source.view(reads_as or dtype)[: source.size]
        result = model.each(lambda q: (F(q) - F(zero)) * F(0.3), read, F)
        first = {"generic": 0, "pairs": -1, "onednn": source.size}[rounding]
        result[first:] = model.each(lambda q: F(q - zero) * F(0.3), read[first:], F)
        return result

    name = f"cadence::dequantize_per_tensor{f'_{_TYPED[dtype]}' * typed}.out"
    return Example(name, {"input": source, **_quantization(dtype, 0.3, zero)}, expected)


def add(dtype=S8, typed=True):
    (zero, y_zero, out_zero), x, y = _zeros(dtype), values(dtype, 6, 40), values(dtype, 40)
    arguments = {"X": x, "X_scale": 0.5, "X_zero_point": zero, "Y": y, "Y_scale": 0.25, "Y_zero_point": y_zero}

    def expected(rounding):
        reals = (x.astype(int) - zero) * 0.5 + (y.astype(int) - y_zero) * 0.25
        return model.each(lambda real: getattr(model, f"{rounding}_rounding")(F(real), out_zero), reals, dtype)

    name = f"cadence::quantized_add{'_{0}x{0}_{0}'.format(_TYPED[dtype]) * typed}.per_tensor_out"
    return Example(name, arguments | {"out_scale": 1.0, "out_zero_point": out_zero}, expected)


def layer_norm(dtype=S8):
    """The rows lie far from the zero point, so that the variance depends on the precision of each step."""
    source, (zero, _, out_zero) = values(dtype, 20, 30, spread=2, around=5 if dtype == U8 else 120), _zeros(dtype)
    weight, bias = np.linspace(0.5, 1.5, 30, dtype=F), np.linspace(-0.2, 0.2, 30, dtype=F)
    arguments = {"input": source, "in_scale": 0.037, "in_zero_point": zero, "normalized_shape": [30], "weight": weight}
    arguments |= {"bias": bias, "eps": 1e-5, "output_scale": 0.021, "output_zero_point": out_zero}
    return Example(
        "cadence::quantized_layer_norm.per_tensor_out",
        arguments,
        lambda _: model.hifi_layer_norm(source, 0.037, zero, weight, bias, 1e-5, 0.021, out_zero),
    )


def max_pool(dtype=S8, layout="nhwc", dilation=1, seen_dilation=1, width=9):
    image, order = values(dtype, 2, 5, 7, width), (0, 2, 3, 1) if layout == "nhwc" else (0, 1, 2, 3)
    window = {"kernel_size": [2, 3], "stride": [2, 1], "padding": [1, 1], "dilation": [1, dilation]}
    size = model.output_size(image, *window.values())
    return Example(
        f"cadence::quantized_max_pool2d_{layout}.out",
        {"input": image.transpose(order), **window},
        lambda _: model.max_pool(image, [2, 3], [2, 1], [1, 1], [1, seen_dilation], size).transpose(order),
    )

"""The probes, the most telling first. No call leaves its memory on any target, and none reveals a release.

A last bit is asked only of kernels that use the C library. Where a build would call its vendor's routine, whose bits
dspsim does not know, the probe either takes a type that the routine lacks, or an operator that the build lacks.
"""

import math

from dspsim.probes.programs import PREVIOUS, Probe, ProbeStep, Question, constant
from dspsim.probes.steps import AS_FLOAT, HALF, aten, cadence, convolution, last_bits, linear, quantize, relu, scaled

_ODD = [1, 3, 5, 7, 11, 13, -1, -3, -5, -7, -11, -13]
_HALVES = [value / 2 for value in _ODD]
_TO_EVEN, _AWAY, _UP = "to even", "away from zero", "up"
_AWAY_AFTER_ZERO, _EVEN_AFTER_ZERO = "away from zero, after the zero point", "to even, after the zero point"
# With a scale of 0.017, only the way of scaling decides: a tie would go up under every rule.
_NEAR_TIES = [0.025499998, 0.0255, 0.0595, 0.0935, 0.1955, 0.2635, 0.3315, 0.3995, 0.6035]

_QUANTIZE = [
    Question(
        "quantize-ties",
        quantize(_HALVES, zero_point=-5),
        {_TO_EVEN: "generic", _AWAY: "hifi4", _AWAY_AFTER_ZERO: "reference", _EVEN_AFTER_ZERO: "onednn"},
    ),
    Question(
        "quantize-scaling",
        quantize(_NEAR_TIES, scale=0.017),
        {
            "multiplies by float32(1 / scale)": "generic",
            "multiplies by 1 / float32(scale)": "hifi4",
            "divides by the scale": "onednn",
        },
    ),
    Question("quantize-overflow", quantize([127.4, 128, 300, 7e4, 1e9, -129, -300, -1e9]), {"saturates": "generic"}),
]
_LINEAR = [
    Question(
        "linear-rounding",
        linear([1, 5, 9, 13, 41, 401], [HALF], [-1]),
        {"rounds once": "generic", "rounds twice": "hifi4"},
    ),
    Question(
        "linear-ties",
        linear([2 * value for value in _ODD], [HALF], [-1], zero_point=-5),
        {
            _TO_EVEN: "generic",
            _AWAY: "hifi4",
            _UP: "hifi4-single",
            _AWAY_AFTER_ZERO: "reference",
            _EVEN_AFTER_ZERO: "onednn",
        },
    ),
    Question(  # without a right shift, the multiplication's is the only rounding
        "linear-first-ties",
        linear(_ODD, [HALF], [0]),
        {_TO_EVEN: "generic", _UP: "hifi4", _AWAY: "reference"},
    ),
    Question(  # in float32, the bias of 2^24 loses each product
        "linear-sums",
        linear([2**24 + 4], [HALF + 2**23 - 128], [-17]),
        {"in int32": "generic", "in float32": "reference"},
    ),
]
_OVERFLOW = [
    Question(
        "sum-overflow",
        linear([2**31 - 1, 2**31, 2**31 + 3], [HALF], [-24]),
        {"wraps": "generic", "saturates, or sums in a wider type": (64, 64, 64)},
    ),
    Question(
        "shift-overflow",
        linear([2**23 + 1, 2**24, 2**24 + 1, -(2**24), -(2**24) - 1], [2**7], [8]),
        {"saturates, or shifts in a wider type": "generic", "wraps": (-128, 0, 0, 0, 0)},
    ),
]
_RELU = [
    Question(
        "relu-first-ties",
        relu([1, 3, 5, 7, 11, 13], shift=0, zero_point=-128),
        {_TO_EVEN: "generic", "down": "hifi4", _UP: "hifi4-single"},
    ),
    Question(
        "relu-ties",
        relu([2, 6, 10, 14, 22, 26], shift=-1, zero_point=-128),
        {_TO_EVEN: "generic", _UP: "hifi4", "down": "reference"},
    ),
    Question(
        "relu-negatives",
        relu([-8, -4, -2, 0, 2, 4], shift=1, zero_point=10),
        {"become 0": "generic", "come through": "hifi4"},
    ),
]

# 3 times each of these needs 25 bits, and the first operand is that product rounded.
_FACTORS = [2**23 + odd for odd in (1, 3, 5, 7)]
_FUSING = Question(
    "multiply-add",
    [
        aten(
            "sub.out",
            self=constant("float32", [4 * round(3 * factor / 4) for factor in _FACTORS]),
            other=constant("float32", _FACTORS),
            alpha=3.0,
        )
    ],
    {"not fused": "generic", "fused": "generic+fma"},
)

# Inputs on which the libraries differ. Those of exp are float16, which Fusion G3 leaves to the C library.
_EXP_INPUTS = [0.1046142578125, 0.3818359375, 1.296875, 5.23046875, 3.169921875, -0.97314453125, -1.724609375]
_SIGMOID_INPUTS = [value / 4096 for value in (-8170, -8168, -8158, -8112, -8125, -4141, -3789)]
_GELU_INPUTS = [value / 4096 for value in (-1066, -701, -667, -363, 363, 667, 701)]
_LIBRARIES = {"glibc's": "generic", "newlib's": "generic+newlib", "newlib's, fused": "generic+newlib-fma"}


def _gelu(x: float) -> float:
    return x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


_EXP = Question(
    "exp",
    [
        aten("exp.out", "float32", self=constant("float16", _EXP_INPUTS)),
        *last_bits([math.exp(x) for x in _EXP_INPUTS]),
    ],
    _LIBRARIES,
)
_SIGMOID = Question(
    "sigmoid",
    [  # expand_copy changes nothing, but HiFi and Fusion G3 lack it
        aten("expand_copy.out", self=constant("float32", _SIGMOID_INPUTS), size=[len(_SIGMOID_INPUTS)]),
        aten("sigmoid.out", self=PREVIOUS),
        *last_bits([1 / (1 + math.exp(-x)) for x in _SIGMOID_INPUTS]),
    ],
    _LIBRARIES,
)
_GELU = Question(
    "gelu",
    [
        aten("gelu.out", self=constant("float32", _GELU_INPUTS), approximate="tanh"),
        *last_bits([_gelu(x) for x in _GELU_INPUTS]),
    ],
    {
        "glibc's or newlib's": "generic",
        "newlib's, fused": "generic+newlib-fma",
        "newlib's, fused, in 0.5": "reference+newlib-fma",
    },
)

_FLOOR = Question(  # with operands of two types, no build calls its vendor's routine
    "floor-division",
    [
        aten(
            "div.out_mode",
            self=constant("int32", [9, 5, 3, 22]),
            other=constant("float32", [0.1, 0.7, 0.9, 0.9]),
            rounding_mode="floor",
        ),
        *last_bits([89, 7, 3, 24]),
    ],
    {"not whole, as up to 1.5": "generic", "whole, as from 1.6": "generic@1.6"},
)
_IM2ROW = Question(
    "im2row-order",
    cadence(
        "im2row.per_tensor_out",
        input=constant("int8", list(range(1, 9)), [1, 2, 2, 2]),
        kernel_size=[2, 2],
        dilation=[1, 1],
        padding=[0, 0],
        stride=[1, 1],
        in_zero_point=0,
        channel_last=True,
    ),
    {"by channel, as from 1.4": "generic", "by tap, as up to 1.3 and on Vision": "generic@1.3"},
)
_ZERO_SUM = Question(
    "sum-of-negative-zeros",
    [  # a printf may drop the sign of a zero, and cannot be trusted with an infinity
        aten("sum.IntList_out", self=constant("float32", -0.0, [1, 2]), dim=[1]),
        aten("div.out", self=constant("float32", [1]), other=PREVIOUS),
        aten("hardtanh.out", self=PREVIOUS, min_val=-1.0, max_val=1.0),
    ],
    {"positive, as from 1.3": "generic", "negative, as up to 1.2": "generic@1.2"},
)
_SHORT_SUM = Question(
    "sum-of-float16",
    [aten("sum.IntList_out", self=constant("float16", [[2048, 1, 1, 1, 1]]), dim=[1]), AS_FLOAT],
    {"in float32, as from 1.4": "generic", "in float16, as up to 1.3": "generic@1.3"},
)
_GROUP_NORM = Question(
    "norm-squares",
    [  # float32 loses the fractions, and with them part of the variance
        ProbeStep(
            "aten::native_group_norm.out",
            {
                "input": constant("float64", [[[2**20 + 0.03125, 2**20 + 512.03125]]]),
                **{"N": 1, "C": 1, "HxW": 2, "group": 1, "eps": 0.0},
            },
            output="out0",
        ),
        aten("mul.out", self=PREVIOUS, other=constant("float64", 10.5, [1, 1, 2])),
        aten("_to_copy.out", "int32", self=PREVIOUS),
        AS_FLOAT,
    ],
    {"of float32, as from 1.2": "generic", "of float64, as up to 1.1": "generic@1.1"},
)
_ADD = Question(
    "add-ties",
    cadence(
        "quantized_add_asym8sxasym8s_asym8s.per_tensor_out",
        X=constant("int8", _ODD),
        X_scale=1.0,
        X_zero_point=0,
        Y=constant("int8", 0, [len(_ODD)]),
        Y_scale=1.0,
        Y_zero_point=0,
        out_scale=2.0,
        out_zero_point=-5,
    ),
    {_TO_EVEN: "generic", _AWAY_AFTER_ZERO: "hifi4"},
)

_USED, _IGNORED = "is subtracted", "is ignored"
_PIXEL = constant("int8", 2, [1, 1, 1, 1])
_FILTERS = constant("int8", [4, 8, -4, -8], [4, 1, 1, 1])
_CONV2D = [
    Question(
        "conv-ties",
        convolution(
            "quantized_conv2d_nchw.out",
            _PIXEL,
            constant("int8", 0, [len(_ODD), 1, 1, 1]),
            _ODD,
            scale=0.5,
            zero_point=-5,
            tensor_parameters=True,
        ),
        {_TO_EVEN: "generic", _UP: "hifi4", _AWAY_AFTER_ZERO: "vision"},
    ),
    Question(
        "conv-weight-zero",
        convolution("quantized_conv2d_nchw.out", _PIXEL, _FILTERS, [0] * 4, 0.5, 3, tensor_parameters=True),
        {_USED: "generic", _IGNORED: "hifi4"},
    ),
]
_NHWC = Question(  # one pixel and one filter, so that a kernel which misreads the layout stays in bounds
    "nhwc-weight-zero",
    convolution("quantized_conv2d_nhwc.out", _PIXEL, constant("int8", 8, [1] * 4), [0], 0.5, 3, tensor_parameters=True),
    {_USED: "generic", _IGNORED: "hifi4"},
)
_INT16 = [
    Question(
        "int16-ties",
        quantize(_HALVES, zero_point=1001, dtype="int16"),
        {_TO_EVEN: "generic", _AWAY_AFTER_ZERO: "hifi4"},
    ),
    Question(
        "int16-negatives",
        quantize([-1, -2, -300, -32768, 1, 300], dtype="int16"),
        {"are kept": "generic", "are lost": (0, 0, 0, 0, 1, 300)},
    ),
]
_LIMITS = Question(
    "quantize-limits",
    quantize([-100, -10, 10, 100], limits=(-50, 50)),
    {"are ignored": "generic", "are honoured": "fusion-g3"},
)
_PER_CHANNEL = Question(
    "linear-per-channel",
    linear([64] * 4, [HALF, HALF + HALF // 2, HALF, HALF + HALF // 4], [0, 0, -1, -2]),
    {"each has its own scale": "generic", "all get the first scale": "hifi4"},
)
_MATMUL = Question(
    "matmul-untransposed",
    cadence(
        "quantized_matmul.out",
        X=constant("int8", [[[1, 0], [0, 1], [1, 1]]]),
        X_zero_point=0,
        Y=constant("int8", [[[2, 4, 6], [20, 40, 60]]]),
        Y_zero_point=0,
        out_multiplier=HALF,
        out_shift=0,
        out_zero_point=0,
        transposed=False,
    ),
    {"is right": "generic", "mixes up Y": "hifi4"},
)
_ROW = [2, 4, 6, 8]
_CONV1D_SCALE = Question(
    "conv1d-scale",
    convolution(
        "quantized_conv1d_ncl.per_tensor_out", constant("int8", _ROW, [1, 1, 4]), constant("int8", 1, [1] * 3), [0], 2.0
    ),
    {"may pass 1": "generic", "is capped at 1": "hifi4"},
)
_CONV1D_PADDING = Question(
    "conv1d-padding",
    convolution(
        "quantized_conv1d_nlc.per_tensor_out",
        constant("int8", _ROW, [1, 4, 1]),
        constant("int8", 1, [1, 3, 1]),
        [20],
        scale=0.5,
        padding=1,
    ),
    {"is right": "generic", "leaves only the bias": "hifi4"},
)
_UINT8 = Question(
    "conv-uint8",
    convolution(
        "quantized_conv2d_nchw_asym8uxsym8u_asym8u.per_tensor_out",
        constant("uint8", [2, 100, 200, 250], [1, 1, 1, 4]),
        constant("uint8", 1, [1] * 4),
        [0],
        scale=0.5,
    ),
    {"is unsigned": "generic", "is read as int8": "hifi4"},
)
_POOL = Question(
    "pool-dilation",
    cadence(
        "quantized_max_pool2d_nhwc.out",
        input=constant("int8", [1, 2, 3, 4, 5, 6], [1, 1, 6, 1]),
        kernel_size=[1, 2],
        stride=[1, 1],
        padding=[0, 0],
        dilation=[1, 2],
        ceil_mode=False,
    ),
    {"is honoured": "generic", _IGNORED: "hifi4"},
)
_UINT16 = Question(
    "quantize-uint16",
    [
        quantize([1, 30000, 40000, 65535], dtype="uint16", operator="quantize_per_tensor_asym16u.out")[0],
        ProbeStep(
            "cadence::dequantize_per_tensor.out",
            {"input": PREVIOUS, "scale": 1.0, "zero_point": 0, "quant_min": 0, "quant_max": 65535, "dtype": "uint16"},
        ),
    ],
    {"is right": "generic", "is clamped to int16": "hifi4"},
)
_INT32 = Question(
    "dequantize-int32",
    [
        ProbeStep(
            "cadence::dequantize_per_tensor_asym32s.out",
            {
                "input": constant("int32", [1, 2, 70000, -3]),
                **{"scale": 1.0, "zero_point": 0, "quant_min": -(2**31), "quant_max": 2**31 - 1, "dtype": "int32"},
            },
        )
    ],
    {"is right": "generic", "is read as int16": "hifi4"},
)
_SCALAR_SUB = Question(
    "scalar-sub-alpha",
    [aten("sub.out", self=constant("float32", 100, []), other=constant("float32", [1, 2, 3]), alpha=2.0)],
    {"is honoured": "generic", _IGNORED: "hifi4"},
)
_NO_MODE = Question(
    "div-without-mode",
    [
        aten(
            "div.out_mode", self=constant("float32", [1, 3, -1]), other=constant("float32", 2, [3]), rounding_mode=None
        ),
        scaled([2, 2, 2]),
    ],
    {"is a true division": "generic", "floors": "hifi4"},
)

_TOPICS = {
    "quantize": _QUANTIZE,
    "linear": _LINEAR,
    "fusing": [_FUSING],
    "exp": [_EXP],
    "floor-division": [_FLOOR],
    "im2row": [_IM2ROW],
    "conv-nhwc": [_NHWC],
    "relu": _RELU,
    "conv": _CONV2D,
    "overflow": _OVERFLOW,
    "sigmoid": [_SIGMOID],
    "gelu": [_GELU],
    "sum-zeros": [_ZERO_SUM],
    "sum-float16": [_SHORT_SUM],
    "group-norm": [_GROUP_NORM],
    "add": [_ADD],
    "quantize-int16": _INT16,
    "quantize-limits": [_LIMITS],
    "per-channel": [_PER_CHANNEL],
    "matmul": [_MATMUL],
    "conv1d-scale": [_CONV1D_SCALE],
    "conv1d-padding": [_CONV1D_PADDING],
    "conv-uint8": [_UINT8],
    "pool": [_POOL],
    "quantize-uint16": [_UINT16],
    "dequantize-int32": [_INT32],
    "scalar-sub": [_SCALAR_SUB],
    "div-mode": [_NO_MODE],
}
PROBES = tuple(Probe(number, topic, questions) for number, (topic, questions) in enumerate(_TOPICS.items(), 1))

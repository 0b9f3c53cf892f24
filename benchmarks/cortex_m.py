"""cortex_m networks beside their Cadence twins, on one thread and in alternating rounds.

A pair has the same layers and weights, each written with the operators and layouts that its compiler emits: one is
channels-last and per channel, the other contiguous and per tensor. The shapes are those of MLPerf Tiny's four networks.
Exits with 1 if any time ratio is above the goal.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from tables import print_header, print_row
from timing import alternating, cpu_name

import dspsim
from dspsim.kernels.isa import current_isa
from dspsim.ops.table import BUILT_IN

GOAL = 1.3
_INT8 = (0.02, 0, -128, 127, "int8")  # a quantizer's arguments
_MULTIPLIER = 1_500_000_000


class Value(NamedTuple):
    name: str
    channels: int
    zero_point: int = 0


def _tensor(array: np.ndarray) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "shape": array.shape, "data": array.ravel().tolist()}


class Twin:
    """Writes a network as an op sequence. As in real exports, the zero point is 0, or -128 after a ReLU."""

    def __init__(self, cortex_m: bool) -> None:
        self.cortex_m, self.namespace = cortex_m, "cortex_m" if cortex_m else "cadence"
        self.instructions: list[dict[str, Any]] = []
        self._random = np.random.default_rng(0)

    def call(self, operator: str, channels: int, *args: Any, zero_point: int = 0) -> Value:
        parameters = BUILT_IN[operator].schema.parameters
        result = Value(f"v{len(self.instructions)}", channels, zero_point)
        named = {parameter.name: value for parameter, value in zip(parameters, args, strict=False)}
        self.instructions.append({"op": operator, **named, parameters[-1].name: result.name})
        return result

    def _parameters(self, *shape: int) -> tuple[np.ndarray, dict[str, Any], int]:
        """Weights, a bias, and a shift that keeps the results in range."""
        weights = self._random.normal(0, 35, shape).clip(-127, 127).astype(np.int8)
        bias = self._random.integers(-500, 500, shape[0], np.int32)
        return weights, _tensor(bias), -round(np.log2(18 * prod(shape[1:]) ** 0.5))

    def _relu(self, x: Value) -> Value:
        return self.call(
            "cadence::quantized_relu.per_tensor_out", x.channels, x.name, 0, -128, _MULTIPLIER, 1, zero_point=-128
        )

    def conv(
        self, x: Value, filters: int, taps: tuple[int, int], stride: int = 1, depthwise: bool = False, relu: bool = True
    ) -> Value:
        groups = x.channels if depthwise else 1
        weights, bias, shift = self._parameters(filters, x.channels // groups, *taps)
        geometry = [stride, stride], [taps[0] // 2, (taps[1] - 1) // 2], [1, 1]
        if not self.cortex_m:
            scaling = x.zero_point, 0, _MULTIPLIER * 2.0 ** (shift - 31), 1.0, 0, _MULTIPLIER, shift
            y = self.call(
                "cadence::quantized_conv2d_nchw.per_tensor_out",
                filters,
                x.name,
                _tensor(weights),
                bias,
                *geometry,
                groups,
                *scaling,
            )
            return self._relu(y) if relu else y
        multipliers = _tensor(_MULTIPLIER + 99_991 * np.arange(filters, dtype=np.int32))
        shifts = _tensor(shift - np.arange(filters, dtype=np.int32) % 2)
        zero = -128 if relu else 0
        last = -x.zero_point, zero, multipliers, shifts, -128, 127
        if x.channels == groups:  # the compiler makes a depthwise layer of any with one input channel
            weight = _tensor(weights.transpose(1, 2, 3, 0))
            return self.call(
                "cortex_m::quantized_depthwise_conv2d.out",
                filters,
                x.name,
                weight,
                bias,
                *geometry,
                filters // groups,
                *last,
                zero_point=zero,
            )
        weight = _tensor(weights.transpose(0, 2, 3, 1))
        return self.call(
            "cortex_m::quantized_conv2d.out", filters, x.name, weight, bias, *geometry, *last, zero_point=zero
        )

    def add(self, x: Value, y: Value) -> Value:
        if self.cortex_m:
            addends = x.name, x.zero_point, 2**30, 0, y.name, y.zero_point, _MULTIPLIER, -1
            return self.call(
                "cortex_m::quantized_add.out", x.channels, *addends, -128, _MULTIPLIER, -19, zero_point=-128
            )
        addends = x.name, 0.5, x.zero_point, y.name, 0.35, y.zero_point
        return self._relu(self.call("cadence::quantized_add.per_tensor_out", x.channels, *addends, 0.7, 0))

    def mean(self, x: Value, height: int, width: int) -> Value:
        if self.cortex_m:
            window = [height, width]
            pooled = self.call("cortex_m::quantized_avg_pool2d.out", x.channels, x.name, window, window, [0, 0])
            return self.call("cortex_m::transpose.out", x.channels, pooled.name, [0, 2, 3, 1], zero_point=x.zero_point)
        means = self.call("aten::mean.out", x.channels, self.dequantize(x).name, [2, 3], False, None)
        return self.quantize(means)

    def linear(self, x: Value, columns: int, relu: bool = False) -> Value:
        weights, bias, shift = self._parameters(columns, x.channels)
        if self.cortex_m:
            zero = -128 if relu else 0
            last = -x.zero_point, 0, zero, [_MULTIPLIER], [shift], 127, -128
            return self.call(
                "cortex_m::quantized_linear.out", columns, x.name, _tensor(weights), bias, None, *last, zero_point=zero
            )
        last = x.zero_point, 0, _MULTIPLIER, shift, 0, None
        y = self.call("cadence::quantized_linear.per_tensor_out", columns, x.name, _tensor(weights), bias, *last)
        return self._relu(y) if relu else y

    def quantize(self, x: Value) -> Value:
        return self.call(f"{self.namespace}::quantize_per_tensor.out", x.channels, x.name, *_INT8)

    def dequantize(self, x: Value) -> Value:
        return self.call(f"{self.namespace}::dequantize_per_tensor.out", x.channels, x.name, *_INT8)


def ds_cnn(net: Twin, x: Value) -> Value:
    x = net.conv(x, 64, (10, 4), 2)
    for _ in range(4):
        x = net.conv(net.conv(x, 64, (3, 3), depthwise=True), 64, (1, 1))
    return net.linear(net.mean(x, 25, 5), 12)


def resnet8(net: Twin, x: Value) -> Value:
    x = net.conv(x, 16, (3, 3))
    for filters, stride in ((16, 1), (32, 2), (64, 2)):
        y = net.conv(net.conv(x, filters, (3, 3), stride), filters, (3, 3), relu=False)
        x = net.add(x if stride == 1 else net.conv(x, filters, (1, 1), stride, relu=False), y)
    return net.linear(net.mean(x, 8, 8), 10)


def mobilenet(net: Twin, x: Value) -> Value:
    x = net.conv(x, 8, (3, 3), 2)
    for filters, stride in ((16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5, (256, 2), (256, 1)):
        x = net.conv(net.conv(x, x.channels, (3, 3), stride, depthwise=True), filters, (1, 1))
    return net.linear(net.mean(x, 3, 3), 2)


def autoencoder(net: Twin, x: Value) -> Value:
    for columns in (128, 128, 128, 128, 8, 128, 128, 128, 128):
        x = net.linear(x, columns, relu=True)
    return net.linear(x, 640)


NETWORKS = {ds_cnn: (1, 1, 49, 10), resnet8: (1, 3, 32, 32), mobilenet: (1, 3, 96, 96), autoencoder: (1, 640)}


def runner(layers: Callable[[Twin, Value], Value], shape: tuple[int, ...], cortex_m: bool) -> Callable[[], object]:
    net = Twin(cortex_m)
    net.dequantize(layers(net, net.quantize(Value("x", shape[1]))))
    order = [0, 2, 3, 1] if cortex_m and len(shape) == 4 else list(range(len(shape)))
    inputs = {"x": {"dtype": "float32", "shape": shape, "dim_order": order}}
    program = dspsim.load(json.dumps({"version": 1, "inputs": inputs, "instructions": net.instructions}).encode())
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    return partial(program.load_method(threads=1).execute, [x])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = max(parser.parse_args().rounds, 1)
    ratios = []
    print(f"{cpu_name()}, {current_isa().name}; the goal is a ratio of at most {GOAL}\n")
    print_header("Network", "Cadence, µs", "`cortex_m`, µs", "Ratio")
    for layers, shape in NETWORKS.items():
        times = alternating([runner(layers, shape, cortex_m) for cortex_m in (False, True)], rounds)
        ratios.append(times[1] / times[0])
        print_row(layers.__name__, *(f"{1e6 * seconds:.1f}" for seconds in times), f"{ratios[-1]:.2f}")
    return int(max(ratios) > GOAL)


if __name__ == "__main__":
    sys.exit(main())

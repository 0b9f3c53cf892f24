"""A make-believe device: it runs a program as dspsim does, except where a test plants a fault.

The faulty results come from the slow NumPy model here, which shares nothing with the product's hypotheses.
"""

import itertools
from functools import cache

import numpy as np

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.api.program import executable_of
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import snapshot
from support import DATA

DEVICE = DATA / "device"


@cache
def bundled(name):
    """A program of tests/data/device, and its own inputs."""
    program = dspsim.load(DEVICE / f"{name}.bpte")
    return program, executable_of(program).spec.test_sets[0].inputs


def dump_of(name):
    return {"etdump": DEVICE / f"{name}.etdp", "debug_buffer": DEVICE / f"{name}.bin"}


class Site:
    """An instruction about to run: its arguments as arrays, its right result, and what lay in its place before."""

    def __init__(self, operator, arguments, right, stale):
        self.operator, self.arguments, self.right, self.stale = operator, arguments, right, stale

    @property
    def modelled(self):
        names = ("quantized_linear.per", "quantized_matmul.", "quantized_conv2d_nchw.per", "quantized_conv1d_ncl.per")
        return any(name in self.operator for name in names)

    def sums(self, pad_with_zero=False, **changed):
        given = self.arguments | changed
        if "linear" in self.operator:
            rows = given["src"].astype(np.int64) - given["src_zero_point"]
            return rows @ (given["weight"].astype(np.int64) - given["weight_zero_point"]).T + given["bias"]
        if "matmul" in self.operator:
            left, right = (given[name].astype(np.int64) - given[f"{name}_zero_point"] for name in "XY")
            return left @ (right.swapaxes(-1, -2) if given["transposed"] else right)
        return _convolved(given, self.right.shape, pad_with_zero)

    def scaled(self, **changed):
        given, sums = self.arguments, self.sums(**changed).astype(np.float32)
        if "conv" in self.operator:
            return np.float32(given["bias_scale"]) * sums * np.float32(1 / np.float64(np.float32(given["out_scale"])))
        return sums * np.float32(given["out_multiplier"] / 2**31 * 2.0 ** given["out_shift"])

    def narrowed(self, whole, zero_point=None):
        shifted = whole + (self.arguments["out_zero_point"] if zero_point is None else zero_point)
        limits = np.iinfo(self.right.dtype)
        return np.clip(shifted, limits.min, limits.max).astype(self.right.dtype).reshape(self.right.shape)


def _convolved(given, shape, pad_with_zero):
    weight = given["weight"].astype(np.int64) - given["weight_zero_point"]
    count, zero_point, groups = weight.ndim - 2, given["input_zero_point"], given["groups"]
    stride, padding, dilation = (given[name][-count:] for name in ("stride", "padding", "dilation"))
    widths = [(0, 0), (0, 0), *((width, width) for width in padding)]
    image = np.pad(given["input"].astype(np.int64), widths, constant_values=0 if pad_with_zero else zero_point)
    sums = np.zeros(shape, np.int64) + given["bias"].reshape(-1, *[1] * count)
    for tap in itertools.product(*map(range, weight.shape[2:])):
        window = [slice(t * d, t * d + n * s, s) for t, d, n, s in zip(tap, dilation, shape[2:], stride, strict=True)]
        seen = (image[(..., *window)] - zero_point).reshape(shape[0], groups, weight.shape[1], -1)
        sums += (weight[(..., *tap)].reshape(groups, -1, weight.shape[1]) @ seen).reshape(shape)
    return sums


def run_device(program, inputs, faults=None, target="generic", method=None):
    """`faults` maps an instruction to a function from its Site to a wrong result. Returns trace, outputs and sites."""
    interpreter, steps, sites = interpreter_of(program.load_method(method, target)), [], {}
    for prepared in interpreter.walk(inputs):
        arguments, out = (
            {name: snapshot(value) for name, value in prepared.context.arguments.items()},
            prepared.outputs[0],
        )
        stale = snapshot(out)
        interpreter.run(prepared)
        if isinstance(out, Tensor) and prepared.context.calls:
            site = sites[prepared.instruction] = Site(prepared.operator.name, arguments, snapshot(out), stale)
            if faults and prepared.instruction in faults:
                out.view.array()[...] = faults[prepared.instruction](site)
        steps.append(dspsim.TraceStep(prepared.instruction, prepared.operator.name, snapshot(prepared.outputs), ""))
    return steps, snapshot(interpreter.outputs()), sites

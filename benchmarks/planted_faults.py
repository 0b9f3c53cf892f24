"""A make-believe board with one fault, for causes.py. It computes the faulty instruction in NumPy, from its arguments.

Nothing here uses the product's hypotheses. A fault takes a `Site` and gives the wrong result, or None where it does
not apply.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from math import frexp
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
F32 = np.float32
KINDS = {
    "cadence::quantized_conv2d_nchw.per_tensor_out": "conv",
    "cadence::quantized_conv1d_ncl.per_tensor_out": "conv",
    "cadence::quantized_depthwise_conv1d_ncl.per_tensor_out": "conv",
    "cadence::quantized_linear.per_tensor_out": "linear",
    "cadence::quantized_relu.per_tensor_out": "relu",
    "cadence::quantized_add.per_tensor_out": "add",
}
LAYERS, MODELLED = ("conv", "linear"), ("conv", "linear", "relu", "add")


@dataclass
class Site:
    """All tensors are contiguous."""

    kind: str  # empty if the operator has no model here, so that only its output can be damaged
    given: dict[str, Any]
    right: Array
    before: Array  # what lay in the output's memory
    earlier: Array | None  # what lay in the input's memory before that was written
    offsets: dict[str, int]  # in their arenas
    random: np.random.Generator

    @property
    def source(self) -> str:
        return {"conv": "input", "linear": "src"}.get(self.kind, "X")

    def sums(self, **changed: Any) -> Array:
        given = self.given | changed
        values = given[self.source].astype(np.float64) - given[f"{self.source}_zero_point"]
        if self.kind == "relu":
            return np.maximum(values, 0)
        weight = given["weight"].astype(np.float64) - given["weight_zero_point"]
        if self.kind == "linear":
            return (values @ weight.T + given["bias"]).reshape(self.right.shape)
        shape, count, groups = self.right.shape, weight.ndim - 2, given["groups"]
        stride, padding, dilation = (given[name][-count:] for name in ("stride", "padding", "dilation"))
        beyond = [n * s + k * d for n, s, k, d in zip(shape[2:], stride, weight.shape[2:], dilation, strict=True)]
        image = np.pad(
            values, [(0, 0), (0, 0), *zip(padding, beyond, strict=True)], constant_values=given.get("rim", 0)
        )
        sums = np.zeros(shape) + given["bias"].reshape(-1, *[1] * count)
        for tap in itertools.product(*map(range, weight.shape[2:])):
            spans = zip(tap, dilation, shape[2:], stride, strict=True)
            seen = image[(..., *(slice(t * d, t * d + n * s, s) for t, d, n, s in spans))]
            taps = weight[(..., *tap)].reshape(groups, -1, weight.shape[1])
            sums += (taps @ seen.reshape(shape[0], groups, weight.shape[1], -1)).reshape(shape)
        return sums

    def scaled(self, sums: Array | None = None, **changed: Any) -> Array:
        given = self.given | changed
        if self.kind == "add":
            x, y = (F32(given[f"{n}_scale"]) * (given[n].astype(F32) - F32(given[f"{n}_zero_point"])) for n in "XY")
            return np.asarray((x + y) * (F32(1) / F32(given["out_scale"])))
        values = (self.sums(**changed) if sums is None else sums).astype(F32)
        if self.kind == "conv":
            return F32(given["bias_scale"]) * values * F32(1 / np.float64(F32(given["out_scale"])))
        return np.asarray(values * F32(given["out_multiplier"] / 2**31 * 2.0 ** given["out_shift"]))

    def stored(self, scaled: Array, low: int = -128, high: int = 127) -> Array:
        return np.clip(np.rint(scaled) + self.given["out_zero_point"], low, high).astype(np.int64).astype(np.int8)

    def computed(self, **changed: Any) -> Array:
        return self.stored(self.scaled(**changed))

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, max(high, low) + 1))

    def signed(self, low: int, high: int) -> int:
        return self.between(low, high) * int(self.random.choice([-1, 1]))


Fault = Callable[[Site], Array | None]
Places = Callable[[Site, int, int], list[slice]]  # from a tensor's size and offset
Content = Callable[[Site, Array, str], Array | None]  # from its bytes and its name


def lines(count: int) -> Places:
    def places(site: Site, size: int, offset: int) -> list[slice]:
        line = int(site.random.choice([32, 64, 128]))
        starts = [site.between(0, size - 1) for _ in range(count)]
        return [slice(max(at - (at + offset) % line, 0), at - (at + offset) % line + line) for at in starts]

    return places


def stretch(site: Site, size: int, offset: int) -> list[slice]:
    start = site.between(0, size - 8)
    return [slice(start, start + site.between(8, min(size // 4, 400)))]


def tail(site: Site, size: int, offset: int) -> list[slice]:
    return [slice(-site.between(1, 15), None)]


def one_byte(site: Site, size: int, offset: int) -> list[slice]:
    start = site.between(0, size - 1)
    return [slice(start, start + 1)]


def everything(site: Site, size: int, offset: int) -> list[slice]:
    return [slice(None)]


def as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def stale(site: Site, data: Array, name: str) -> Array | None:
    return as_bytes(site.before) if name == "out" else site.earlier


def zeros(site: Site, data: Array, name: str) -> Array:
    return np.zeros_like(data)


def noise(site: Site, data: Array, name: str) -> Array:
    return site.random.integers(0, 256, len(data), np.uint8)


def poison(site: Site, data: Array, name: str) -> Array:
    return np.resize(as_bytes(np.array([site.random.choice([0xDEADBEEF, 0xA5A5A5A5])], np.uint32)), len(data))


def stray_copy(site: Site, data: Array, name: str) -> Array:
    source = as_bytes(site.given[site.source])
    return np.resize(np.roll(source, site.between(0, len(source))), len(data))


def flipped(site: Site, data: Array, name: str) -> Array:
    return data ^ np.uint8(1 << site.between(0, 7))


def swapped(site: Site, data: Array, name: str) -> Array | None:
    return None if len(data) % 4 else data.view(np.uint32).byteswap().view(np.uint8)


def shifted(site: Site, data: Array, name: str) -> Array:
    distance = int(site.random.choice([1, 2, 4, 8]))
    return np.concatenate([as_bytes(site.before)[:distance], data[:-distance]])[: len(data)]


def damage(name: str, places: Places, content: Content) -> Fault:
    def fault(site: Site) -> Array | None:
        key = site.source if name == "input" else name
        values = site.right if name == "out" else site.given[key]
        data = as_bytes(values).copy()
        if (other := content(site, data, name)) is None:
            return None
        for place in places(site, len(data), site.offsets.get(key, 0)):
            data[place] = other[place]
        wrong = data.view(values.dtype).reshape(values.shape)
        return wrong if name == "out" else site.computed(**{key: wrong})

    return fault


def moved(name: str, most: int) -> Fault:
    def fault(site: Site) -> Array:
        key = name.replace("input", site.source)
        return site.computed(**{key: site.given[key] + site.signed(1, most)})

    return fault


def rescaled(site: Site) -> Array:
    name = "out_scale" if site.kind in ("conv", "add") else "out_multiplier"
    value = site.given[name] * site.random.uniform(0.7, 0.99)
    return site.computed(**{name: value if name == "out_scale" else int(value)})


def in_one_channel(fault: Fault) -> Fault:
    def confined(site: Site) -> Array | None:
        axis, wrong = 1 if site.kind == "conv" else -1, site.right.copy()
        channel = site.between(0, wrong.shape[axis] - 1)
        if (everywhere := fault(site)) is None:
            return None
        np.moveaxis(wrong, axis, 0)[channel] = np.moveaxis(everywhere, axis, 0)[channel]
        return wrong

    return confined


def stray_bias(site: Site) -> Array:
    return site.computed(bias=site.given["bias"] + site.random.integers(-5000, 5000, len(site.given["bias"])))


def geometry(name: str, value: int) -> Fault:
    return lambda site: site.computed(**{name: [value] * len(site.given[name])})


def rounded_twice(values: Array, scale: float) -> Array:
    """gemmlowp's rule: a doubling high multiply, then a rounding shift."""
    fraction, shift = frexp(scale)
    high = ((values.astype(np.int64) << max(shift, 0)) * round(fraction * 2**31) + 2**30) >> 31
    return high if shift >= 0 else np.sign(high) * ((abs(high) + 2 ** (-shift - 1)) >> -shift)


def integer_linear(site: Site) -> Array:
    scale = site.given["out_multiplier"] / 2**31 * 2.0 ** site.given["out_shift"]
    return site.stored(rounded_twice(site.sums(), scale))


def wrapped_sums(site: Site) -> Array:
    return site.stored(site.scaled(site.sums().astype(np.int64).astype(np.int16)))


def unsigned(name: str) -> Fault:
    def fault(site: Site) -> Array:
        key = name.replace("input", site.source)
        return site.computed(**{key: site.given[key].view(np.uint8)})

    return fault


def channels_last(site: Site) -> Array:
    return np.moveaxis(site.right, 1, -1).reshape(site.right.shape)


ANY = (*MODELLED, "")
# The causes that are true of it, the kinds of operator that it applies to, and the fault.
FAULTS: dict[str, tuple[tuple[str, ...], tuple[str, ...], Fault]] = {
    "output: a stale line": (("unwritten",), ANY, damage("out", lines(1), stale)),
    "output: three stale lines": (("unwritten",), ANY, damage("out", lines(3), stale)),
    "output: a stale tail": (("unwritten",), ANY, damage("out", tail, stale)),
    "output: a zeroed stretch": (("damaged-output",), ANY, damage("out", stretch, zeros)),
    "output: a poisoned line": (("damaged-output",), ANY, damage("out", lines(1), poison)),
    "output: a stray copy": (("damaged-output",), MODELLED, damage("out", stretch, stray_copy)),
    "output: a line of noise": (("damaged-output",), ANY, damage("out", lines(1), noise)),
    "output: one byte": (("damaged-output",), ANY, damage("out", one_byte, noise)),
    "output: shifted": (("damaged-output",), ANY, damage("out", everything, shifted)),
    "output: byte-swapped": (("damaged-output",), ANY, damage("out", everything, swapped)),
    "output: channels-last": (("layout",), ("conv",), channels_last),
    "input: a stale line": (("damaged-input",), MODELLED, damage("input", lines(1), stale)),
    "input: two zeroed lines": (("damaged-input",), MODELLED, damage("input", lines(2), zeros)),
    "input: a line of noise": (("damaged-input",), MODELLED, damage("input", lines(1), noise)),
    "input: one byte": (("damaged-input",), LAYERS, damage("input", one_byte, noise)),
    "input: byte-swapped": (("damaged-input",), LAYERS, damage("input", everything, swapped)),
    "input: unsigned": (("signedness",), MODELLED, unsigned("input")),
    "weights: a zeroed stretch": (("damaged-weights",), LAYERS, damage("weight", stretch, zeros)),
    "weights: a stretch of noise": (("damaged-weights",), LAYERS, damage("weight", stretch, noise)),
    "weights: one byte": (("damaged-weights", "flipped-bit"), LAYERS, damage("weight", one_byte, noise)),
    "weights: one bit": (("flipped-bit",), LAYERS, damage("weight", one_byte, flipped)),
    "weights: byte-swapped": (("damaged-weights",), LAYERS, damage("weight", everything, swapped)),
    "weights: unsigned": (("signedness",), LAYERS, unsigned("weight")),
    "bias: a zeroed stretch": (("damaged-bias", "bias"), LAYERS, damage("bias", stretch, zeros)),
    "bias: a stretch of noise": (("damaged-bias", "bias"), LAYERS, damage("bias", stretch, noise)),
    "bias: another in one channel": (("bias", "flipped-bit"), LAYERS, in_one_channel(stray_bias)),
    "bias: a constant for each channel": (("bias",), LAYERS, stray_bias),
    "bias: 8 bits": (("narrowing",), LAYERS, lambda site: site.computed(bias=site.given["bias"].astype(np.int8))),
    "sums: 16 bits": (("narrowing",), LAYERS, wrapped_sums),
    "another input zero point": (("zero-point",), MODELLED, moved("input_zero_point", 20)),
    "another weight zero point": (("zero-point",), LAYERS, moved("weight_zero_point", 5)),
    "another shift": (("scale",), ("linear", "relu"), moved("out_shift", 2)),
    "another scale": (("scale",), MODELLED, rescaled),
    "another scale in one channel": (("scale",), LAYERS, in_one_channel(rescaled)),
    "dilation ignored": (("parameter",), ("conv",), geometry("dilation", 1)),
    "stride ignored": (("parameter",), ("conv",), geometry("stride", 1)),
    "padding ignored": (("parameter",), ("conv",), geometry("padding", 0)),
    "padded with 0": (("padding",), ("conv",), lambda site: site.computed(rim=-site.given["input_zero_point"])),
    "a fused clamp": (("clamp",), LAYERS, lambda site: site.stored(site.scaled(), site.between(-60, 0), 100)),
    "no bias": (("bias",), LAYERS, lambda site: site.computed(bias=0 * site.given["bias"])),
    "truncated": (("rounding",), MODELLED, lambda site: site.stored(np.trunc(site.scaled()))),
    "rounded twice": (("rounding", "ties"), ("linear",), integer_linear),
}

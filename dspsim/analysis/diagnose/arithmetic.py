"""Mistakes in a kernel's arithmetic: narrow sums, a wrong sign bit, a clamp too many or too few, a stray constant."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import frexp
from typing import NamedTuple

import numpy as np

from dspsim.analysis.diagnose.case import Case, Focus, Hypothesis
from dspsim.analysis.diagnose.layer import product_of
from dspsim.analysis.diagnose.places import stretches_over
from dspsim.analysis.diagnose.roundings import LastStep, real_scale, requantized, rounding_words
from dspsim.analysis.diagnose.trial import Results, Trial, tensor_holding
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.kernel import Kernel
from dspsim.kernels.quantize.quantizers import Combine, IntegerCombine, Relu, every_byte
from dspsim.kernels.quantize.requantization import MAX_SHIFT, Requantization, Rounding
from dspsim.program.dtypes import Array
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family
from dspsim.text.words import listed, numbered

_HEADROOM = 20  # bits by which integer libraries widen the operands of an add
_FARTHEST_ZERO = 256  # by which a zero point is moved inside a kernel: from -128 to 128


class _Offsets(NamedTuple):
    values: Array  # by channel
    results: Results | None
    bits: Array  # that it takes to name each
    is_open: Array  # all of the channel's results saturate, so any larger one fits too


def _with_kernel(trial: Trial, old: Kernel, new: Kernel, changed: Mapping[str, Tensor] = {}) -> Results | None:
    return trial.run(
        changed, rewrite=lambda call: call._replace(kernel=new) if type(call.kernel) is type(old) else call
    )


def _in_integers(rounding: Rounding, scale: float, zero_point: int) -> Requantization | None:
    fraction, shift = frexp(scale)
    multiplier = min(round(fraction * 2**31), 2**31 - 1) if 0 < scale < np.inf else 0
    return (
        Requantization(rounding, 0, zero_point, multiplier, shift) if multiplier and abs(shift) <= MAX_SHIFT else None
    )


def integer_add_or_mul(case: Case) -> Iterator[Hypothesis]:
    """A mul scales the integer product. An add first brings both operands, widened, to twice the larger scale."""
    trial = case.trial
    call = next((call for call in trial.calls if isinstance(call.kernel, Combine)), None)
    if call is None or not isinstance(kernel := call.kernel, Combine) or (own := kernel.requantization) is None:
        return
    values = [every_byte(call.inputs[0].dtype).astype(np.int64) - zero for zero in kernel.zero_points]
    first, second = map(float, kernel.scales)
    common = 2 * max(first, second)
    out_scale = trial.arguments.get(trial.roles.output_scale)
    divisor = float(np.float32(out_scale)) if isinstance(out_scale, float) else 0
    inverse = 1 / divisor if divisor else float(real_scale(own))
    for rounding in (Rounding.DOUBLE, Rounding.DOUBLE_NEGATED, Rounding.SINGLE) if common > 0 else ():
        terms = values
        if not kernel.multiply:
            steps = [_in_integers(rounding, scale / common, 0) for scale in (first, second)]
            terms = [requantized(row << _HEADROOM, step) for row, step in zip(values, steps, strict=True) if step]
        scale = (first * second if kernel.multiply else common / 2**_HEADROOM) * inverse
        if (last := _in_integers(rounding, scale, own.zero_point)) and len(terms) == 2:
            other = IntegerCombine(last, np.array(terms).astype(np.int32), kernel.multiply)
            text = f"the other side {rounding_words(last)}, while {trial.target.name} {rounding_words(own)}"
            yield Hypothesis("rounding", text, _with_kernel(trial, kernel, other))


def _narrowings(values: Array, widths: tuple[int, ...]) -> Iterator[tuple[str, Array]]:
    for bits in widths:
        half = 1 << bits - 1
        if values.size and not -half <= values.min() <= values.max() < half:
            yield f"wrapped to {bits} bits", (values + half) % (2 * half) - half
            yield f"saturated to {bits} bits", np.clip(values, -half, half - 1)


def narrowed(case: Case) -> Iterator[Hypothesis]:
    trial = case.trial
    bias = trial.inputs.get(trial.roles.bias)
    if bias is not None and bias.dtype.kind == "i":
        for words, values in _narrowings(bias.view.array().astype(np.int64), (16, 8)):
            results = trial.run({trial.roles.bias: tensor_holding(values.astype(bias.dtype))})
            yield Hypothesis("narrowing", f"the bias is {words}", results, subject="bias")
    if (step := LastStep.of(trial)) and (sums := step.sums()) is not None:
        for words, values in _narrowings(sums, (24, 16)):
            yield Hypothesis("narrowing", f"the sums are {words}", step.giving_for(values), subject="sums")


def operand_signedness(case: Case) -> Iterator[Hypothesis]:
    """A byte that is read with the other sign is one with its top bit flipped, under a zero point that is 128 off."""
    trial, roles = case.trial, case.trial.roles
    pairs = {roles.input: roles.input_zero_point, roles.other: roles.other_zero_point}
    for name, zero_name in (pairs | {roles.weight: roles.weight_zero_point}).items():
        tensor, zero = trial.inputs.get(name), trial.arguments.get(zero_name)
        if tensor is None or tensor.dtype.kind not in "iu" or tensor.dtype.itemsize > 1 or zero is None:
            continue
        move, other = (-128, "uint8") if tensor.dtype.kind == "i" else (128, "int8")
        flipped = tensor_holding((tensor.view.array().view(np.uint8) ^ 0x80).view(tensor.dtype), tensor.dim_order)
        results = _with_zero_moved(trial, {name: flipped}, zero_name, move)
        yield Hypothesis("signedness", f"{name} is read as {other}", results)


def result_signedness(case: Case) -> Iterator[Hypothesis]:
    if (step := LastStep.of(case.trial)) and step.dtype.itemsize == 1 and (values := step.unclamped()) is not None:
        limits = np.iinfo(np.uint8 if step.dtype.kind == "i" else np.int8)
        results = step.giving(np.clip(values, limits.min, limits.max), wrap=True)
        yield Hypothesis("signedness", f"the results are clamped to the range of {limits.dtype}", results)


def _with_zero_moved(trial: Trial, changed: dict[str, Tensor], name: str, move: int) -> Results | None:
    """A product takes it in its kernel, since its operator may narrow or negate the argument."""
    if (found := product_of(trial.calls)) and isinstance(kernel := found[1], IntegerProduct):
        if name == trial.roles.input_zero_point:
            return _with_kernel(trial, kernel, replace(kernel, input_zero=kernel.input_zero + move), changed)
        return _with_kernel(trial, kernel, replace(kernel, weight_zero=kernel.weight_zero + move), changed)
    zero = trial.arguments[name]
    if isinstance(zero, Tensor):
        return trial.run({**changed, name: tensor_holding((zero.view.array().astype(int) + move).astype(zero.dtype))})
    return trial.run({**changed, name: zero + move})


def with_number(trial: Trial, name: str, value: int) -> Results | None:
    """An operator may narrow a zero point that lies beyond its type, where a faulty kernel would not."""
    if (found := product_of(trial.calls)) and isinstance(kernel := found[1], IntegerProduct):
        zeros = {trial.roles.input_zero_point: kernel.input_zero, trial.roles.weight_zero_point: kernel.weight_zero}
        own = trial.arguments[name]
        if zeros.get(name) == own != 0 and abs(value - own) <= _FARTHEST_ZERO:
            return _with_zero_moved(trial, {}, name, value - own)
    return trial.run({name: value})


def other_clamps(case: Case) -> Iterator[Hypothesis]:
    trial, ours = case.trial, case.simulated[0]
    for kernel in (call.kernel for call in trial.calls if isinstance(call.kernel, Relu)):
        results = _with_kernel(trial, kernel, replace(kernel, rectifies=False))
        yield Hypothesis("clamp", "the ReLU does not clamp: values below zero pass", results)
    source = trial.inputs.get(trial.roles.input) or next(iter(trial.inputs.values()), None)
    if (
        trial.operator.traits.family is Family.RELU
        and source
        and (source.dtype.kind, source.shape) == ("f", ours.shape)
    ):
        yield Hypothesis("clamp", "the ReLU does not clamp: values below zero pass", [source.view.array()])
    zero = trial.arguments.get(trial.roles.output_zero_point, 0 if ours.dtype.kind == "f" else None)
    if type(zero) is int and ours.dtype.kind in "iuf" and ours.size and ours.min() < zero <= ours.max():
        results = case.with_result(0, np.maximum(ours, ours.dtype.type(zero)))
        yield Hypothesis("clamp", "the results are clamped at zero, as by a fused ReLU", results)
    if (focus := case.focus) and focus.observed.dtype.kind in "iuf":
        low, high = focus.observed.min(), focus.observed.max()
        bounds = [f"at least {low}"] if focus.simulated.min() < low else []
        bounds += [f"at most {high}"] if focus.simulated.max() > high else []
        if low < high and bounds:
            results = case.with_result(focus.result, np.clip(focus.simulated, low, high))
            text = f"the results are clamped to {' and '.join(bounds)}, as by a fused activation"
            yield Hypothesis("clamp", text, results, freedom=8 * len(bounds))


def channel_offsets(case: Case) -> Iterator[Hypothesis]:
    """A constant for each channel or column of a product, as from another bias."""
    focus, found = case.focus, product_of(case.trial.calls)
    if focus is None or found is None or not focus.mask.ndim:
        return
    axis = focus.mask.ndim - 1 if focus.axes.channel is None else focus.axes.channel
    fitted = (_float_offsets if focus.simulated.dtype.kind == "f" else _sum_offsets)(case, focus, axis)
    if fitted is None:
        return
    offsets, results, bits, is_open = fitted
    channels, noun = np.flatnonzero(offsets), "channel" if focus.axes.spatial else "column"
    amounts = listed([f"{offsets[at]:.6g}{' or beyond' if is_open[at] else ''}" for at in channels])
    which = f"each {noun}" if len(channels) == len(offsets) > 1 else numbered(noun, channels.tolist())
    text = f"a constant is added to the sums of {which}, as by another bias: about {amounts}"
    bias = case.trial.inputs.get(case.trial.roles.bias)
    if bias is not None and bias.size == len(offsets) > len(channels) > 0:
        stretches = [
            (start * bias.dtype.itemsize, end * bias.dtype.itemsize)
            for start, end in stretches_over(offsets != 0, offsets != 0)
        ]
        text += f". That would be {case.memory.words(case.trial.roles.bias, bias, stretches)}"
    yield Hypothesis("bias", text, results, freedom=float((bits[channels] + 2).sum() + np.log2(len(offsets))))


def _by_channel(values: Array, axis: int) -> Array:
    return np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])


def _float_offsets(case: Case, focus: Focus, axis: int) -> _Offsets:
    """Each is read where the values are smallest, since least of it is rounded away there."""
    ours, theirs = _by_channel(focus.simulated, axis), _by_channel(focus.observed, axis)
    rows = np.argmin(np.maximum(abs(ours), abs(theirs)), 0)
    offsets = (theirs - ours)[rows, np.arange(len(rows))]
    added = np.moveaxis(np.moveaxis(focus.simulated, axis, -1) + offsets, -1, axis)
    bits = np.full(len(offsets), 8.0 * offsets.itemsize)
    return _Offsets(offsets, case.with_result(focus.result, added), bits, np.zeros(len(offsets), bool))


def _sum_offsets(case: Case, focus: Focus, axis: int) -> _Offsets | None:
    """Each result confines its channel's offset to a range."""
    step = LastStep.of(case.trial)
    if step is None or (sums := step.sums()) is None or step.dtype != focus.observed.dtype:
        return None
    theirs, own = _by_channel(focus.observed, axis).astype(np.float64), step.requantization
    if theirs.shape != (flat := _by_channel(sums, -1)).shape or not (real_scale(own) > 0).all():
        return None
    lows = np.where(theirs > step.range.min, (theirs - own.zero_point - 0.5) / real_scale(own) - flat, -np.inf).max(0)
    highs = np.where(theirs < step.range.max, (theirs - own.zero_point + 0.5) / real_scale(own) - flat, np.inf).min(0)
    if (lows > highs + 2).any():
        return None
    middles = np.where(np.isinf(lows), highs - 1, np.where(np.isinf(highs), lows + 1, (lows + highs) / 2))
    offsets = np.where(_by_channel(focus.mask, axis).any(0), np.rint(middles), 0).astype(np.int64)
    # Saturated results leave a wide range, but say no more than others do.
    bits = np.log2(2 + 2 * abs(offsets) / np.minimum(highs - lows, 1 / real_scale(own)).clip(1))
    return _Offsets(offsets, step.giving_for(sums + offsets), bits, np.isinf(highs - lows))

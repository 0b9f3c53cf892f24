"""Any one parameter with another value, in all channels or in one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import reproduces
from dspsim.analysis.comparison.pieces import in_pieces
from dspsim.analysis.diagnose.arithmetic import with_number
from dspsim.analysis.diagnose.case import Case, Focus, Hypothesis, indices_along
from dspsim.analysis.diagnose.layer import Product, product_of
from dspsim.analysis.diagnose.trial import Results, Trial, tensor_holding
from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.kernel import Call
from dspsim.program.dtypes import Array
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family

_FEWEST_MOVED = 4  # elements that must differ; with fewer, some other value would fit by chance
_NEAR = (1, -1, 2, -2, 3, -3, 4, -4)
_OCTAVE = 2**23  # steps of a float32
_ROUNDING_STEPS = 32  # a scale that is nearer than this is another rounding, and no other value


class _Setting(NamedTuple):
    """A number, or a tensor of them that all move together. It moves in whole steps: those of float32, for a float."""

    name: str
    value: Any
    cause: str
    is_factor: bool  # it scales, so that a small step is no more than rounding

    @property
    def array(self) -> Array:
        return np.asarray(self.value.view.array() if isinstance(self.value, Tensor) else self.value)

    @property
    def reaches(self) -> tuple[int, ...]:
        if self.array.dtype.kind == "f":
            return (_OCTAVE // 8, 10 * _OCTAVE)
        return (_OCTAVE // 8, _OCTAVE) if self.is_factor else (4, 32, 255, 2**16 - 1)

    def moved(self, steps: int) -> Array:
        own = self.array
        if own.dtype.kind == "f":
            bits = abs(own).astype(np.float32).view(np.int32).astype(np.int64)
            moved = np.clip(bits + steps, 0, 0x7F000000).astype(np.int32).view(np.float32)
            return np.asarray(np.copysign(moved, own).astype(own.dtype))
        if self.is_factor:
            return np.asarray(np.clip(np.rint(own * 2.0 ** (steps / _OCTAVE)), 1 - 2**31, 2**31 - 1).astype(own.dtype))
        limits = np.iinfo(own.dtype)
        return np.asarray(np.clip(own.astype(np.int64) + steps, limits.min, limits.max).astype(own.dtype))

    def argument(self, steps: int) -> dict[str, Any]:
        moved = self.moved(steps)
        return {self.name: tensor_holding(moved) if isinstance(self.value, Tensor) else moved.item()}

    def words(self, steps: int) -> str:
        own, moved = self.array.flat[0], self.moved(steps).flat[0]
        if self.array.size > 1 and (self.is_factor or self.array.dtype.kind == "f"):
            return f"{self.name} is about {moved / own:.5g} times its value"
        if self.array.size > 1:
            return f"{self.name} is {abs(steps)} too {'high' if steps > 0 else 'low'}"
        if self.is_factor or self.array.dtype.kind == "f":
            return f"{self.name} is about {moved:.6g} instead of {own:.6g}"
        return f"{self.name} is {moved} instead of {own}"


def _parameters(case: Case) -> list[_Setting]:
    """The shift comes first, since it is the simplest way to another scale."""
    roles, found = case.trial.roles, []
    factors = [roles.input_scale, roles.other_scale, roles.weight_scale, roles.bias_scale, roles.output_scale]
    factors.append(roles.multiplier)
    for name, value in case.trial.arguments.items():
        is_scale = name in (*factors, roles.shift)
        cause = "zero-point" if name in roles.zero_points else "scale" if is_scale else "parameter"
        is_number = type(value) is float or (type(value) is int and abs(value) < 2**32)
        if is_number or (
            isinstance(value, Tensor) and value.size and value.dtype.kind in "iuf" and cause != "parameter"
        ):
            found.append(_Setting(name, value, cause, name in factors))
    return sorted(found, key=lambda parameter: parameter.name != roles.shift)


def _run(trial: Trial, parameter: _Setting, steps: int) -> Results | None:
    if type(parameter.value) is int:
        return with_number(trial, parameter.name, parameter.moved(steps).item())
    return trial.run(parameter.argument(steps))


def other_values(case: Case) -> Iterator[Hypothesis]:
    if case.focus is None:
        yield from _nearby_values(case)
    elif case.focus.mask.sum() >= _FEWEST_MOVED:
        yield from _solved(case, case.focus)
    yield from _other_options(case)


def other_values_in_one_channel(case: Case) -> Iterator[Hypothesis]:
    focus = case.focus
    if focus is None or (axis := focus.axes.channel) is None:
        return
    if focus.mask.sum() < min(_FEWEST_MOVED, focus.mask.size // focus.mask.shape[axis]):
        return
    channels = indices_along(focus.mask, axis)
    if len(channels) == 1 < focus.mask.shape[axis]:
        within: Array = np.indices(focus.mask.shape, sparse=True)[axis] == channels[0]
        for found in _solved(case, focus, within, f"in channel {channels[0]} alone, "):
            yield found._replace(freedom=found.freedom + float(np.log2(focus.mask.shape[axis])))


def _nearby_values(case: Case) -> Iterator[Hypothesis]:
    """A checksum does not say which way to go."""
    for parameter in _parameters(case):
        if parameter.is_factor or parameter.array.dtype.kind != "f":
            for steps in (near * _OCTAVE if parameter.is_factor else near for near in _NEAR):
                results = _run(case.trial, parameter, steps)
                yield Hypothesis(parameter.cause, parameter.words(steps), results, freedom=6)


def _solved(case: Case, focus: Focus, within: Array | None = None, lead: str = "") -> Iterator[Hypothesis]:
    """For the results `within` a mask, or all. Scales that only act as one product make one hypothesis."""
    scales = []
    for parameter in _parameters(case):

        def results_at(steps: int, parameter: _Setting = parameter) -> Array | None:
            results = _run(case.trial, parameter, steps)
            if not results or (values := results[focus.result]).shape != focus.mask.shape:
                return None
            return values if within is None else np.where(within, values, focus.simulated)

        is_fine = parameter.is_factor or parameter.array.dtype.kind == "f"
        if found := _bisect(results_at, focus, _ROUNDING_STEPS if is_fine else 0, parameter.reaches):
            steps, results = found[0], case.with_result(focus.result, found[1])
            freedom = 3 + (10 if is_fine else float(np.log2(2 * abs(steps))))
            hypothesis = Hypothesis(parameter.cause, parameter.words(steps), results, freedom=freedom)
            if parameter.cause == "scale":
                scales.append(hypothesis)
            else:
                yield hypothesis._replace(text=lead + hypothesis.text, subject=parameter.name)
    if scales:
        quantizes_inputs = case.reads_inputs and case.trial.operator.traits.family is Family.QUANTIZE
        doubt = "Inputs of another scale would give the same" if quantizes_inputs else ""
        yield scales[0]._replace(text=lead + ", or ".join(found.text for found in scales), doubt=doubt)


def _bisect(
    results_at: Callable[[int], Array | None], focus: Focus, nearest: int, reaches: tuple[int, ...]
) -> tuple[int, Array] | None:
    """The steps that give the observed values, if each result only rises or only falls with the parameter.

    Then a wrong value leaves all results short of the observed ones, or all past them. Two runs rule most out.
    """
    for sign in (1, -1):
        short, past, pending = nearest, None, list(reaches)
        while (past - short > 1) if past is not None else pending:
            steps = pending.pop(0) if past is None else (short + past) // 2
            state = _progress(focus, values := results_at(sign * steps))
            if state is None:
                break
            if state == 0:
                assert values is not None
                is_rounding = nearest and _progress(focus, results_at(sign * nearest)) == 0
                return None if is_rounding else (sign * steps, values)
            short, past = (steps, past) if state < 0 else (short, steps)
    return None


def _progress(focus: Focus, values: Array | None) -> int | None:
    """-1 if short of the observed values, 0 if equal, 1 if past or refused, and None if no step further can fit."""
    if values is None:
        return 1
    if reproduces(values, focus.observed, ()):
        return 0
    is_short = is_past = False
    for ours, tried, theirs in in_pieces(focus.simulated, values, focus.observed):
        rises, falls, is_below, is_above = theirs > ours, theirs < ours, tried < theirs, tried > theirs
        is_backwards = (rises & (tried < ours)).any() or (falls & (tried > ours)).any()
        is_short = is_short or bool((rises & is_below).any() or (falls & is_above).any())
        is_past = is_past or bool((is_above & ~falls).any() or (is_below & ~rises).any())
        if is_backwards or (is_short and is_past):
            return None
    return 1 if is_past else -1 if is_short else None


def _other_options(case: Case) -> Iterator[Hypothesis]:
    """Flags, and short lists such as a pool's kernel size."""
    trial = case.trial
    for name, value in trial.arguments.items():
        others: list[Any] = [not value] if type(value) is bool else []
        is_list = isinstance(value, list) and 0 < len(value) <= 3 and all(type(item) is int for item in value)
        if is_list and not product_of(trial.calls):
            others = [[item + near for item in value] for near in (1, -1)]
        for other in others:
            results = trial.run({name: other})
            yield Hypothesis("parameter", f"{name} is {other} instead of {value}", results, freedom=2, subject=name)


def other_windows(case: Case) -> Iterator[Hypothesis]:
    """A convolution with another stride, padding or dilation, which fills an output of the same shape."""
    trial = case.trial
    if not (found := product_of(trial.calls)) or not trial.roles.padding:
        return
    own, image = found[1].window, trial.calls[found[0]].inputs[0]
    axes = [axis for axis in (0, 1) if image.shape[axis - 3] > 1]
    for name, least in (("dilation", 1), ("stride", 1), ("padding", 0)):
        pair = getattr(own, name)
        moves = [{max(pair[axis] + near, least) for near in (-1, 0, 1)} | {least, pair[1 - axis]} for axis in (0, 1)]
        for other in sorted(product(*(moves[axis] if axis in axes else {pair[axis]} for axis in (0, 1)))):
            if other == pair:
                continue
            changed: dict[str, Any] = {name: other}
            window = own._replace(**changed)

            def rewrite(call: Call, window: Window = window) -> Call:
                if not isinstance(call.kernel, Product):
                    return call
                return call._replace(kernel=replace(call.kernel, window=window))

            theirs, ours = ([values[axis] for axis in axes] for values in (other, pair))
            text = f"the {name} is {theirs} instead of {ours}"
            yield Hypothesis("parameter", text, trial.run(rewrite=rewrite), freedom=4, subject=name)

"""Mistakes in the last step of a quantized kernel, which scales a value, rounds it and clamps it to its type."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dspsim.analysis.diagnose.case import Case, Hypothesis
from dspsim.analysis.diagnose.trial import Results, Trial
from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Quantize
from dspsim.kernels.quantize.requantization import Requantization, Requantizing, Rounding
from dspsim.program.dtypes import FLOAT32, INT32, Array

_SCALE_PRECISION = 2.0**-20  # a few roundings of float32
_WORDS = {
    Rounding.HALF_EVEN_THEN_ZERO: "scales in float32 and takes ties to even",
    Rounding.ZERO_THEN_HALF_AWAY: "scales in float32, adds the zero point and then takes ties away from zero",
    Rounding.HALF_AWAY_THEN_ZERO: "scales in float32 and takes ties away from zero",
    Rounding.ZERO_THEN_HALF_EVEN: "scales in float32, adds the zero point and then takes ties to even",
    Rounding.DOUBLE: "scales in integers and rounds twice",
    Rounding.DOUBLE_NEGATED: "scales in integers and rounds twice, with the first ties going down",
    Rounding.SINGLE: "scales in integers and rounds once",
}
_OTHER_RULES: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "ties go up": ("ties", lambda values: np.floor(values + 0.5)),
    "ties go down": ("ties", lambda values: np.ceil(values - 0.5)),
    "ties go towards zero": ("ties", lambda values: np.copysign(np.ceil(abs(values) - 0.5), values)),
    "values are cut towards zero instead of rounded": ("rounding", np.trunc),
    "values are rounded down, as by a plain right shift": ("rounding", np.floor),
}


def rounding_words(requantization: Requantization) -> str:
    twice = requantization.rounding == Rounding.DOUBLE
    return _WORDS[Rounding.SINGLE if twice and np.min(requantization.shift) >= 0 else requantization.rounding]


def scales_alike(first: Requantization, second: Requantization) -> bool:
    """Whether the two differ in nothing but how they round, their scales' own last bits included."""
    alike = np.allclose(real_scale(first), real_scale(second), rtol=_SCALE_PRECISION, atol=0)
    return alike and first.zero_point == second.zero_point


def real_scale(requantization: Requantization) -> Array:
    if requantization.rounding >= Rounding.DOUBLE:
        return np.asarray(requantization.multiplier * 2.0 ** (np.asarray(requantization.shift) - 31))
    return np.asarray(requantization.scale, np.float64) * requantization.prescale


def requantization_of(call: Call) -> Requantization | None:
    return call.kernel.requantization if isinstance(call.kernel, Requantizing) else None


def requantized(sums: Array, requantization: Requantization) -> Array:
    """Of int32 sums with their channels last. Nothing is clamped."""
    source = Operand.of(sums.astype(INT32 if requantization.rounding >= Rounding.DOUBLE else FLOAT32))
    call = Call(Quantize(requantization), (source,), (Operand.temporary(INT32, sums.shape),))
    return evaluate(call)[0].array().astype(np.int64)


class LastStep:
    """The requantization of an instruction that has exactly one, to 8 or 16 bits. Arrays have its kernel's layout."""

    def __init__(self, trial: Trial, call: Call, requantization: Requantization) -> None:
        self._trial, self._out, self.requantization = trial, call.outputs[0], requantization
        self._kernel = call.kernel
        self.dtype, self.range = self._out.dtype, np.iinfo(self._out.dtype)

    @classmethod
    def of(cls, trial: Trial) -> "LastStep | None":
        found = [(call, requantization) for call in trial.calls if (requantization := requantization_of(call))]
        return cls(trial, *found[0]) if len(found) == 1 and found[0][0].outputs[0].dtype.itemsize <= 2 else None

    def unclamped(self, requantization: Requantization | None = None) -> Array | None:
        """What it gives, or another in its place, if the output's type were wide enough."""
        wide = Operand.allocated(INT32, self._out.shape)
        chosen = requantization or self.requantization

        def widen(call: Call) -> Call:
            assert isinstance(call.kernel, Requantizing)
            kernel = replace(call.kernel, requantization=chosen)
            if isinstance(kernel, IntegerProduct) and chosen.rounding >= Rounding.DOUBLE:
                kernel = replace(kernel, float_sum=None)
            return call._replace(kernel=kernel, outputs=(wide,))

        return None if self._run(widen) is None else wide.array().astype(np.int64)

    def sums(self) -> Array | None:
        """What it scales, if that is a product's integer sums."""
        if not isinstance(self._kernel, IntegerProduct):
            return None
        wide, kernel = Operand.allocated(INT32, self._out.shape), replace(self._kernel, requantization=None)
        results = self._run(lambda call: call._replace(kernel=kernel, outputs=(wide,)))
        return None if results is None else wide.array().astype(np.int64)

    def giving_for(self, sums: Array) -> Results | None:
        """The instruction's results if these were the sums."""
        own = self.requantization
        if not own.per_channel:
            return self.giving(requantized(sums, own))
        values = np.empty_like(sums)
        parts = {name: np.ravel(getattr(own, name)) for name in ("scale", "prescale", "multiplier", "shift")}
        for channel in range(sums.shape[-1]):
            single = {name: part[channel % len(part)].item() for name, part in parts.items()}
            values[..., channel] = requantized(sums[..., channel], own._replace(**single))
        return self.giving(values)

    def unrounded(self) -> Array | None:
        """The scaled values without the zero point, to a small fraction of a step. Huge ones are whole."""
        own = self.requantization
        fraction = 2.0 ** (29 - self.range.bits)
        scale = own.multiplier * 2.0 ** (np.asarray(own.shift) - 31) if own.rounding >= Rounding.DOUBLE else own.scale
        prescale = 1.0 if own.rounding >= Rounding.DOUBLE else own.prescale
        fine = self.unclamped(Requantization(Rounding.HALF_EVEN_THEN_ZERO, scale * fraction, 0, prescale=prescale))
        whole = self.unclamped(own._replace(zero_point=0))
        if fine is None or whole is None:
            return None
        return np.where(abs(whole) < 2 << self.range.bits, fine / fraction, whole)

    def giving(self, values: Array | None, wrap: bool = False) -> Results | None:
        """The instruction's results if this step gave `values`, clamped or wrapped to the output's type."""
        if values is None:
            return None
        narrow = (values if wrap else np.clip(values, self.range.min, self.range.max)).astype(self.dtype)
        return self._run(lambda call: Call(Copy(), (Operand.of(narrow),), call.outputs))

    def _run(self, rewrite: Callable[[Call], Call]) -> Results | None:
        return self._trial.run(rewrite=lambda call: rewrite(call) if requantization_of(call) else call)


def other_requantizations(case: Case) -> Iterator[Hypothesis]:
    if (step := LastStep.of(case.trial)) is None:
        return
    own, target = step.requantization, case.trial.target.name
    wrapping = step.giving(step.unclamped(), wrap=True)
    yield Hypothesis(
        "wrapping", f"values beyond the range of {step.dtype.name} wrap around instead of saturating", wrapping
    )
    # No rounding moves a layer's results far, and each trial of one costs a run of the layer.
    may_be_rounding = case.focus is None or case.is_slight or not case.trial.operator.traits.is_weighted_layer
    for rounding in Rounding:
        if rounding != own.rounding and (other := _with_rounding(own, rounding, case.trial)):
            text = f"the other side {rounding_words(other)}, while {target} {rounding_words(own)}"
            cause = "rounding"
            if not scales_alike(other, own):
                cause, text = "multiplier", "it scales by the program's multiplier and shift, which give another scale"
            if may_be_rounding or cause == "multiplier":
                yield Hypothesis(cause, text, step.giving(step.unclamped(other)))
    if may_be_rounding and (values := step.unrounded()) is not None:
        for text, (cause, rule) in _OTHER_RULES.items():
            yield Hypothesis(cause, text, step.giving(rule(values) + own.zero_point))
    negated = own._replace(scale=-own.scale, multiplier=-own.multiplier)
    text = "the multiplier has the wrong sign, which mirrors the results about the zero point"
    yield Hypothesis("multiplier-sign", text, step.giving(step.unclamped(negated)))


def _with_rounding(own: Requantization, rounding: Rounding, trial: Trial) -> Requantization | None:
    """A convolution ignores the program's multiplier and shift on every target, but another library may use them."""
    multiplier, shift = trial.arguments.get(trial.roles.multiplier), trial.arguments.get(trial.roles.shift)
    if rounding < Rounding.DOUBLE <= own.rounding:
        return Requantization(rounding, own.multiplier * 2.0 ** (np.asarray(own.shift) - 31), own.zero_point)
    if rounding < Rounding.DOUBLE:
        return own._replace(rounding=rounding)
    if isinstance(multiplier, int) and isinstance(shift, int) and abs(multiplier) < 2**31:
        return own._replace(rounding=rounding, multiplier=multiplier, shift=shift)
    return own._replace(rounding=rounding) if np.any(own.multiplier) else None


def distance_from_ties(case: Case) -> Array | None:
    """For each element of the result, in steps. Those that lie far from a tie may all get the same distance."""
    step = LastStep.of(case.trial)
    if step is None or (values := step.unrounded()) is None:
        return None
    # The distances have the kernel's layout. To give them the result's, they are sent through the instruction's
    # remaining copies, coded as small integers: n stands for a distance of up to 2^-n.
    distances = abs(values - np.floor(values) - 0.5)
    codes = step.giving(np.floor(-np.log2(np.maximum(distances, 2.0**-100))))
    if codes is None or codes[0].dtype != step.dtype:
        return None
    return np.where(codes[0] == 100, 0, 2.0 ** -codes[0].astype(np.float64))
